/* The ways to compute a convolution. The sum of output * conv(input, weight) is linear in each of
 * its three sides, and its gradient in one side, given the other two, is the convolution itself or
 * one of its two transposes. */
#ifndef AD_CONV_CONV_H
#define AD_CONV_CONV_H

#include "ad/windows.h"

typedef enum { AD_INPUT_SIDE, AD_WEIGHT_SIDE, AD_OUTPUT_SIDE, AD_SIDE_COUNT } ad_conv_side;

typedef struct {
    ad_tape *tape;
    const ad_windows *windows;
    int64_t groups, inputs, outputs; /* channels, over all groups */
    ad_conv_side wanted;
    void *sides[AD_SIDE_COUNT];
    ad_node *parameter; /* the weight's node if that is a parameter, else NULL */
    const void *bias;   /* for the output, or NULL */
    bool accumulate;
} ad_convolution;

/* Any convolution, as products with copies of its windows. */
void ad_convolve_unfolded(const ad_convolution *conv);

/* One with a group for each input and output channel, as weighted pooling. */
void ad_convolve_depthwise(const ad_convolution *conv);

/* A 3 x 3 one that ad_winograd_suits(), with as little as a quarter of the multiplications. */
bool ad_winograd_suits(const ad_convolution *conv);
void ad_convolve_winograd(const ad_convolution *conv);

/* ---- What they share ---- */

/* Scratch of `count` elements. NULL fails the tape. */
void *ad_conv_scratch(const ad_convolution *conv, int64_t count);

/* The threads that the convolution is worth, if it splits into this many parts. */
int ad_conv_threads(const ad_convolution *conv, int64_t parts);

/* `count` elements that `arrange` makes from the weight. A parameter keeps them under the key, for
 * all slices of a step. NULL if the tape has failed. */
const void *ad_arranged_weight(const ad_convolution *conv, const void *key, int64_t count,
                               void (*arrange)(const ad_convolution *conv, void *arranged));

/* Copies [count, rows, cols] to [count, cols, rows]. */
void ad_swap_axes(const ad_tape *tape, void *to, const void *from, int64_t count, int64_t rows,
                  int64_t cols);

/* Delivers the weight's gradient, from an array whose taps come before its last `inner` channels:
 * [size / taps / inner, taps, inner]. */
void ad_deliver_weight(const ad_convolution *conv, const void *gradient, int64_t inner);

#endif
