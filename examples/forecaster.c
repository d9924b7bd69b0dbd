/* A transformer for series x [rows, steps, channels]. Its attention is causal, so the velocity at a
 * step depends on no later step, and neither does a sample's value there. */
#include <tapeflow/nn.h>

static ad_tensor forecaster(nn_scope *net, const nn_field_input *in)
{
    int width = in->settings->width;
    ad_tensor context = ad_silu(nn_linear(net, "context", nn_context(net, in), width));
    ad_shape steps = AD_SHAPE(ad_dim(in->x, 1), width);
    ad_tensor h = ad_add(nn_linear(net, "in", in->x, width),
                         nn_parameter(net, "positions", steps, (nn_init){.normal = 0.02}));
    if (ad_present(in->known))
        h = ad_add(h, nn_linear(net, "known", ad_reshape(in->known, ad_shape_of(in->x)), width));
    for (int i = 0; i < in->settings->depth; i++) {
        nn_scope *block = nn_child(net, "block%d", i);
        ad_tensor y = nn_adaptive_layer_norm(block, "norm1", h, context);
        h = ad_add(h, nn_masked_attention(block, "mix", y, 4, (ad_attention_mask){.causal = true}));
        y = nn_linear(block, "up", nn_adaptive_layer_norm(block, "norm2", h, context), 4 * width);
        h = ad_add(h, nn_linear(block, "down", ad_gelu(y), width));
    }
    return nn_zero_linear(net, "out", h, in->outputs * ad_dim(in->x, -1));
}

NN_PLUGIN(forecaster);
