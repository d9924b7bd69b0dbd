#include "ad/conv/conv.h"
#include "ad/walk.h"

static int64_t weight_size(const ad_convolution *conv)
{
    return conv->outputs * (conv->inputs / conv->groups) * ad_area(conv->windows->taps);
}

void *ad_conv_scratch(const ad_convolution *conv, int64_t count)
{
    return ad_tape_alloc(conv->tape, count * conv->tape->element_size);
}

int ad_conv_threads(const ad_convolution *conv, int64_t parts)
{
    int64_t windows = conv->windows->images * ad_area(conv->windows->windows);
    int threads = ad_threads_for(conv->tape, windows * (weight_size(conv) / 8 + 1));
    return threads < parts ? threads : (int)parts;
}

const void *ad_arranged_weight(const ad_convolution *conv, const void *key, int64_t count,
                               void (*arrange)(const ad_convolution *conv, void *arranged))
{
    ad_tape *tape = conv->tape;
    bool found;
    ad_layout *layout = conv->parameter ? ad_find_layout(conv->parameter, key, &found) : NULL;
    if (layout && layout->data)
        return layout->data;
    void *arranged =
        layout ? ad_layout_alloc(tape, count * tape->element_size) : ad_conv_scratch(conv, count);
    size_t before_scratch = tape->arena.position;
    if (arranged)
        arrange(conv, arranged);
    ad_arena_rewind(&tape->arena, before_scratch);
    if (layout)
        layout->data = arranged;
    return tape->failed ? NULL : arranged;
}

void ad_swap_axes(const ad_tape *tape, void *to, const void *from, int64_t count, int64_t rows,
                  int64_t cols)
{
    ad_operand operands[] = {{to, {rows * cols, rows, 1}}, {(void *)from, {rows * cols, 1, cols}}};
    ad_walk(tape, AD_COPY, &AD_SHAPE(count, cols, rows), 2, operands);
}

void ad_deliver_weight(const ad_convolution *conv, const void *gradient, int64_t inner)
{
    int64_t size = weight_size(conv), taps = ad_area(conv->windows->taps);
    void *weight = conv->sides[AD_WEIGHT_SIDE];
    void *swapped = conv->accumulate ? ad_conv_scratch(conv, size) : weight;
    if (!swapped)
        return;
    ad_swap_axes(conv->tape, swapped, gradient, size / taps / inner, taps, inner);
    if (conv->accumulate)
        ad_deposit(conv->tape, weight, swapped, size, true);
}
