/* Layers for images and signals, whose channels are on the last axis, and fields made of them. */
#ifndef TAPEFLOW_NN_VISION_H
#define TAPEFLOW_NN_VISION_H

#include <tapeflow/nn/network.h>

TAPEFLOW_BEGIN_API

/* ad_conv() to `outputs` channels, with a learned `weight` and `bias`. The window has `size`
 * positions along every inner axis. */
ad_tensor nn_conv(nn_scope *net, const char *name, ad_tensor x, int64_t outputs, int size,
                  ad_conv_options options);

/* The same, starting at zero: for the last layer of a network or of a residual branch. */
ad_tensor nn_zero_conv(nn_scope *net, const char *name, ad_tensor x, int64_t outputs, int size,
                       ad_conv_options options);

/* ad_group_norm() with epsilon 1e-5, then a learned `weight` and `bias` for each channel. */
ad_tensor nn_group_norm(nn_scope *net, const char *name, ad_tensor x, int groups);

/* Self-attention among the inner positions of x [rows, ..., features], with the parameters of
 * PyTorch's MultiheadAttention. `heads` divides the features. */
ad_tensor nn_attention(nn_scope *net, const char *name, ad_tensor x, int heads);

/* The same under a mask, such as (ad_attention_mask){.causal = true}. */
ad_tensor nn_masked_attention(nn_scope *net, const char *name, ad_tensor x, int heads,
                              ad_attention_mask mask);

/* A U-Net for images of any size. The first level has `width` channels. Each further one has twice
 * that, and halves the image, until no side is over 8. Each has `depth` residual blocks on the way
 * down and one more on the way up, all told of nn_context(). The middle has attention, and so have
 * the blocks of level `attention_level`, counted from 1. With a `patch` above 1, it takes squares
 * of that many pixels a side as one pixel. */
ad_tensor nn_unet(nn_scope *net, const nn_field_input *in);

/* A diffusion transformer for images of any size: `depth` blocks of `width` features on squares of
 * `patch` pixels a side, modulated by nn_context(). A `patch` of 0 suits the image and width. */
ad_tensor nn_dit(nn_scope *net, const nn_field_input *in);

TAPEFLOW_END_API

#endif
