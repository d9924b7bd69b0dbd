/* The network of the model beside this file. */
#include <tapeflow/nn.h>

static ad_tensor velocity(nn_scope *net, const nn_field_input *in)
{
    int width = in->settings->width;
    ad_tensor h = nn_linear(net, "in", ad_concat(in->x, nn_context(net, in), -1), width);
    for (int i = 0; i < in->settings->depth; i++) {
        nn_scope *block = nn_child(net, "block%d", i);
        ad_tensor normed = nn_layer_norm(block, "norm", h);
        ad_tensor gate = ad_sigmoid(nn_linear(block, "gate", normed, width));
        h = ad_mul_add(gate, ad_silu(nn_linear(block, "mix", normed, width)), h);
    }
    return nn_zero_linear(net, "out", h, ad_dim(in->x, -1) * in->outputs);
}

NN_PLUGIN(velocity);
