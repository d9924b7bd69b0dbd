/* A field for particles x [rows, count, dimensions]. It sees only lengths, and moves each particle
 * along its own position and its offsets from the others. So rotating or permuting x does the same
 * to the velocity, and leaves the density as it is. */
#include <tapeflow/nn.h>

static ad_tensor particles(nn_scope *net, const nn_field_input *in)
{
    int width = in->settings->width;
    ad_tensor x = in->x, h = nn_linear(net, "in", ad_log1p(ad_sum(ad_square(x), -1)), width);
    h = ad_add(h, ad_unsqueeze(nn_linear(net, "context", nn_context(net, in), width), 1));
    for (int i = 0; i < in->settings->depth; i++) {
        nn_scope *layer = nn_child(net, "layer%d", i);
        ad_tensor offsets = ad_sub(ad_unsqueeze(x, 2), ad_unsqueeze(x, 1));
        ad_tensor pairs = ad_add(ad_unsqueeze(nn_linear(layer, "own", h, width), 2),
                                 ad_unsqueeze(nn_linear(layer, "other", h, width), 1));
        ad_tensor lengths =
            nn_linear(layer, "length", ad_log1p(ad_sum(ad_square(offsets), -1)), width);
        pairs = ad_silu(nn_linear(layer, "message", ad_silu(ad_add(pairs, lengths)), width));
        h = ad_add(h, nn_linear(layer, "update", ad_squeeze(ad_mean(pairs, 2), 2), width));
        ad_tensor pull = ad_mean(ad_mul(offsets, nn_zero_linear(layer, "pull", pairs, 1)), 2);
        x = ad_add(ad_mul_add(x, nn_zero_linear(layer, "gain", ad_silu(h), 1), x),
                   ad_squeeze(pull, 2));
    }
    return ad_sub(x, in->x);
}

NN_PLUGIN(particles);
