/* The cases of the ops on images. */
#include "ad/op_cases.h"

static ad_tensor image_conv(ad_tensor x, ad_tensor weight, ad_tensor bias)
{
    return ad_conv(x, weight, bias, (ad_conv_options){.stride = {1, 2}, .padding = {1, 2}});
}

static ad_tensor signal_conv(ad_tensor x, ad_tensor weight)
{
    return ad_conv(x, weight, AD_NONE, (ad_conv_options){{2}, {2}, {2}, .groups = 2});
}

static ad_tensor depthwise_conv(ad_tensor x, ad_tensor weight, ad_tensor bias)
{
    ad_conv_options options = {.padding = {1, 1}, .groups = (int)ad_dim(x, -1)};
    return ad_conv(x, weight, bias, options);
}

/* Large enough for Winograd's method. A case's sizes are single digits, so these are reshaped. */
static ad_tensor wide_conv(ad_tensor x, ad_tensor weight)
{
    return ad_conv(ad_reshape(x, AD_SHAPE(1, 5, 7, 18)), ad_reshape(weight, AD_SHAPE(16, 18, 3, 3)),
                   AD_NONE, (ad_conv_options){.padding = {1, 1}});
}

static ad_tensor averaged(ad_tensor x)
{
    return ad_avg_pool(x, 3, 2, 1);
}

static ad_tensor largest_in_window(ad_tensor x)
{
    return ad_max_pool(x, 3, 2, 1);
}

static ad_tensor doubled(ad_tensor x)
{
    return ad_upsample(x, 2);
}

static ad_tensor in_two_groups(ad_tensor x)
{
    return ad_group_norm(x, 2, 1e-3);
}

static ad_tensor with_two_heads(ad_tensor queries, ad_tensor keys, ad_tensor values)
{
    return ad_attention(queries, keys, values, 2);
}

static ad_tensor on_itself(ad_tensor x)
{
    return ad_self_attention(ad_reshape(x, AD_SHAPE(ad_dim(x, 0), ad_dim(x, 1), -1)), 2);
}

/* Each third pair of a query and a key is hidden, which leaves some queries with no key. */
static ad_tensor under_a_mask(ad_tensor queries, ad_tensor keys, ad_tensor values)
{
    void *shown;
    ad_shape shape = AD_SHAPE(ad_dim(queries, 0), ad_dim(queries, 1), ad_dim(keys, 1));
    ad_attention_mask mask = {true, ad_empty(keys.tape, shape, &shown)};
    for (int64_t i = 0; shown && i < ad_size(mask.visible); i++)
        ad_store(ad_tape_settings(keys.tape).dtype, shown, i, (double)(i % 3));
    return ad_masked_attention(queries, keys, values, 2, mask);
}

static ad_tensor on_its_past(ad_tensor x)
{
    return ad_masked_self_attention(ad_reshape(x, AD_SHAPE(ad_dim(x, 0), ad_dim(x, 1), -1)), 2,
                                    (ad_attention_mask){.causal = true});
}

static const ad_op_case cases[] = {
    {"conv", {"2hwc", "kc32", "k"}, .ternary = image_conv},
    {"conv, 1-D in groups", {"al6", "433"}, .binary = signal_conv},
    {"conv, depthwise", {"2hwc", "c133", "c"}, .ternary = depthwise_conv},
    {"conv, 3 x 3", {"5729", "44299"}, .binary = wide_conv},
    {"avg_pool", {"2hwc"}, averaged},
    {"max_pool", {"2hwc"}, largest_in_window},
    {"upsample", {"alc"}, doubled},
    {"group_norm", {"ab6"}, in_two_groups},
    {"attention", {"2n6", "2m6", "2m6"}, .ternary = with_two_heads},
    {"self_attention", {"2n62"}, on_itself},
    {"masked_attention", {"2n6", "2m6", "2m6"}, .ternary = under_a_mask},
    {"masked_self_attention", {"2n62"}, on_its_past},
};

const ad_op_case *ad_vision_case_at(int index)
{
    return index < (int)(sizeof cases / sizeof *cases) ? &cases[index] : NULL;
}
