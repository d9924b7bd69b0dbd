/* Ops on images [rows, height, width, channels] and signals [rows, length, channels]. Like all
 * ops, they have derivatives of every order, in both modes, and misuse fails the tape. */
#ifndef TAPEFLOW_AD_VISION_H
#define TAPEFLOW_AD_VISION_H

#include <tapeflow/ad/tape.h>

TAPEFLOW_BEGIN_API

/* Each pair is for height, then width; a signal uses the first. All zeros are the defaults. */
typedef struct {
    int stride[2];   /* 0 means 1 */
    int padding[2];  /* zeros added at both ends */
    int dilation[2]; /* 0 means 1 */
    int groups;      /* runs of channels that are convolved apart; 0 means 1 */
} ad_conv_options;

/* What PyTorch's conv1d and conv2d compute, with its weight: [out, channels / groups, size] for a
 * signal and [out, channels / groups, height, width] for an image. Bias [out] may be absent. */
ad_tensor ad_conv(ad_tensor x, ad_tensor weight, ad_tensor bias, ad_conv_options options);

/* The mean of each window of `size` along every inner axis, `stride` apart. Padding, which is at
 * most half a window, counts as zeros. */
ad_tensor ad_avg_pool(ad_tensor x, int size, int stride, int padding);

/* The largest value in the same windows. Padding never wins, NaN always does, and at a tie the
 * derivative follows the first. */
ad_tensor ad_max_pool(ad_tensor x, int size, int stride, int padding);

/* Repeats each position `factor` times along every inner axis. */
ad_tensor ad_upsample(ad_tensor x, int factor);

/* (x - mean) / sqrt(variance + epsilon) for x [rows, ..., channels], where each row has one mean
 * and variance for each of `groups` runs of channels. There is no learned scale or shift. */
ad_tensor ad_group_norm(ad_tensor x, int groups, double epsilon);

/* softmax(q k^T / sqrt(d)) v, for each row and head. All are [rows, ..., features]: the inner axes
 * list the tokens, and the features are `heads` runs of d. Keys and values have one shape, and the
 * result has the queries'. Memory grows with the number of tokens, not its square, except in
 * derivatives other than ad_backward(). */
ad_tensor ad_attention(ad_tensor queries, ad_tensor keys, ad_tensor values, int heads);

/* The same, where the thirds of the last axis are the queries, keys and values. */
ad_tensor ad_self_attention(ad_tensor all, int heads);

/* Which keys each query sees, in every head. All zeros hide nothing, and with both members set a
 * key must pass both. */
typedef struct {
    bool causal; /* query i sees only keys 0 to i */
    /* Unless absent, 0 where a key is hidden: [rows, queries, keys], where the first two axes
     * broadcast. So [rows, 1, keys] hides padding. It has no derivative. */
    ad_tensor visible;
} ad_attention_mask;

/* Attention in which a hidden key has exactly no weight: however large it and its value are, if
 * finite, they change no bit of that query's result or derivatives. A query that sees no key gives
 * zeros. */
ad_tensor ad_masked_attention(ad_tensor queries, ad_tensor keys, ad_tensor values, int heads,
                              ad_attention_mask mask);
ad_tensor ad_masked_self_attention(ad_tensor all, int heads, ad_attention_mask mask);

TAPEFLOW_END_API

#endif
