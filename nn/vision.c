/* Layers for images and signals. */
#include "nn/store.h"
#include <math.h>
#include <tapeflow/nn/vision.h>

static ad_tensor conv(nn_scope *net, const char *name, ad_tensor x, int64_t outputs, int size,
                      ad_conv_options options, double gain)
{
    int64_t inputs = ad_dim(x, -1), groups = options.groups > 0 ? options.groups : 1;
    if (inputs % groups)
        return ad_tape_fail(x.tape, "conv \"%s\": %lld channels do not split into %d groups", name,
                            (long long)inputs, options.groups);
    ad_shape shape = AD_SHAPE(outputs, inputs / groups, size, size);
    shape.rank = ad_shape_of(x).rank == 3 ? 3 : 4;
    double fan_in = (double)shape.dims[1] * pow(size, shape.rank - 2);
    nn_init init = {.uniform = gain / sqrt(fan_in)};
    return ad_conv(x, nn_member(net, name, "weight", shape, init),
                   nn_member(net, name, "bias", AD_SHAPE(outputs), init), options);
}

ad_tensor nn_conv(nn_scope *net, const char *name, ad_tensor x, int64_t outputs, int size,
                  ad_conv_options options)
{
    return conv(net, name, x, outputs, size, options, 1);
}

ad_tensor nn_zero_conv(nn_scope *net, const char *name, ad_tensor x, int64_t outputs, int size,
                       ad_conv_options options)
{
    return conv(net, name, x, outputs, size, options, 0);
}

ad_tensor nn_group_norm(nn_scope *net, const char *name, ad_tensor x, int groups)
{
    ad_shape channels = AD_SHAPE(ad_dim(x, -1));
    return ad_mul_add(ad_group_norm(x, groups, 1e-5),
                      nn_member(net, name, "weight", channels, (nn_init){.mean = 1}),
                      nn_member(net, name, "bias", channels, (nn_init){0}));
}

ad_tensor nn_attention(nn_scope *net, const char *name, ad_tensor x, int heads)
{
    return nn_masked_attention(net, name, x, heads, (ad_attention_mask){0});
}

ad_tensor nn_masked_attention(nn_scope *net, const char *name, ad_tensor x, int heads,
                              ad_attention_mask mask)
{
    int64_t features = ad_dim(x, -1);
    nn_init xavier = {.uniform = sqrt(1.5 / (double)features)}, zeros = {0};
    ad_tensor all = ad_linear(
        x, nn_member(net, name, "in_proj_weight", AD_SHAPE(3 * features, features), xavier),
        nn_member(net, name, "in_proj_bias", AD_SHAPE(3 * features), zeros));
    ad_tensor mixed = ad_masked_self_attention(all, heads, mask);
    nn_init linear = {.uniform = 1 / sqrt((double)features)};
    return ad_linear(mixed,
                     nn_member(net, name, "out_proj.weight", AD_SHAPE(features, features), linear),
                     nn_member(net, name, "out_proj.bias", AD_SHAPE(features), zeros));
}
