/* 3 x 3 convolution by Winograd's method: tiles are transformed into planes, in each of which the
 * convolution is one matrix product over the channels. The transpose in the input is a convolution
 * too, with the weight turned round. */
#include "ad/conv/conv.h"
#include "ad/multiply.h"
#include "ad/walk.h"
#include <string.h>

enum { TAPS = 9, LINE = 16 };

typedef struct {
    const ad_convolution *conv;
    ad_tiling wide, narrow; /* the sides whose tiles overlap, and do not */
    int64_t block;          /* the tiles that are transformed at once */
    int64_t weight_step;    /* from one plane of the weight to the next */
    const ad_gemm_kernels *gemm;
    const void *weight; /* packed */
    void *gradients;    /* of the weight, for each thread: [planes, outputs, inputs] */
    void *scratch;
} plan;

/* The choice goes by one image, so that its result does not depend on the rest of the batch. */
bool ad_winograd_suits(const ad_convolution *conv)
{
    const ad_windows *w = conv->windows;
    for (int axis = 0; axis < 2; axis++)
        if (w->taps[axis] != 3 || w->stride[axis] != 1 || w->dilation[axis] != 1 ||
            w->windows[axis] < 2)
            return false;
    return conv->groups == 1 && conv->inputs >= AD_LEAST_TILED_CHANNELS &&
           conv->outputs >= AD_LEAST_TILED_CHANNELS && ad_area(w->windows) >= 32;
}

static int64_t divide_up(int64_t count, int64_t unit)
{
    return (count + unit - 1) / unit;
}

/* An odd number of cache lines, so that the planes do not compete for one set of the cache. */
static int64_t plane_step(int64_t count)
{
    return (divide_up(count, LINE) | 1) * LINE;
}

static plan plan_for(const ad_convolution *conv)
{
    const ad_windows *w = conv->windows;
    bool turned = conv->wanted == AD_INPUT_SIDE;
    plan p = {conv,
              {.channels = turned ? conv->outputs : conv->inputs,
               .image = conv->sides[turned ? AD_OUTPUT_SIDE : AD_INPUT_SIDE]},
              {.channels = turned ? conv->inputs : conv->outputs,
               .image = conv->sides[turned ? AD_INPUT_SIDE : AD_OUTPUT_SIDE],
               .bias = conv->bias,
               .accumulate = conv->accumulate}};
    for (int axis = 0; axis < 2; axis++) {
        p.wide.pixels[axis] = turned ? w->windows[axis] : w->pixels[axis];
        p.wide.padding[axis] = turned ? 2 - w->padding[axis] : w->padding[axis];
        p.narrow.pixels[axis] = turned ? w->pixels[axis] : w->windows[axis];
        p.wide.tiles[axis] = p.narrow.tiles[axis] = divide_up(p.narrow.pixels[axis], AD_TILE);
    }
    p.block = conv->wanted == AD_WEIGHT_SIDE ? 64 : 48;
    p.wide.plane_step = plane_step(p.block * p.wide.channels);
    p.narrow.plane_step = plane_step(p.block * p.narrow.channels);
    p.gemm =
        conv->wanted == AD_WEIGHT_SIDE
            ? ad_gemm_kernels_for(conv->tape, conv->outputs, conv->inputs, p.block)
            : ad_gemm_kernels_for(conv->tape, AD_MANY_ROWS, p.narrow.channels, p.wide.channels);
    int64_t panel = p.gemm->panel;
    p.weight_step = conv->wanted == AD_WEIGHT_SIDE
                        ? plane_step(conv->inputs * conv->outputs)
                        : p.wide.channels * ad_round_up(p.narrow.channels, panel);
    return p;
}

/* The weight as one tile of an image [3, 3, outputs * inputs]. */
static ad_tiling weight_tiling(const plan *p, void *by_tap, void *planes)
{
    int64_t pairs = p->conv->inputs * p->conv->outputs;
    return (ad_tiling){{3, 3}, {1, 1}, .end = 1, .channels = pairs, plane_step(pairs),
                       by_tap, planes};
}

static void arrange(const ad_convolution *conv, void *packed)
{
    const ad_tape *tape = conv->tape;
    plan p = plan_for(conv);
    bool turned = conv->wanted == AD_INPUT_SIDE;
    int64_t pairs = conv->inputs * conv->outputs;
    void *by_tap = ad_conv_scratch(conv, TAPS * pairs);
    void *planes = ad_conv_scratch(conv, AD_PLANES * plane_step(pairs));
    if (tape->failed)
        return;
    ad_operand to = {ad_advance(tape, by_tap, turned ? (TAPS - 1) * pairs : 0),
                     {turned ? -pairs : pairs, 1}};
    ad_walk(tape, AD_COPY, &AD_SHAPE(TAPS, pairs), 2,
            (ad_operand[]){to, {conv->sides[AD_WEIGHT_SIDE], {1, TAPS}}});
    ad_tiling tiling = weight_tiling(&p, by_tap, planes);
    tape->kernels->winograd->run[AD_FROM_WEIGHT](&tiling);
    for (int64_t plane = 0; plane < AD_PLANES; plane++) {
        ad_matrix matrix = {ad_advance(tape, planes, plane * tiling.plane_step),
                            turned ? conv->inputs : 1, turned ? 1 : conv->inputs};
        p.gemm->pack(matrix, p.wide.channels, p.narrow.channels,
                     ad_advance(tape, packed, plane * p.weight_step));
    }
}

static void multiply_planes(const plan *p, const ad_tiling *wide, const ad_tiling *narrow,
                            int thread, bool first_block)
{
    const ad_tape *tape = p->conv->tape;
    const ad_gemm_kernels *kernels = p->gemm;
    int64_t tiles = wide->end - wide->first, from = wide->channels, to = narrow->channels;
    for (int64_t plane = 0; plane < AD_PLANES; plane++) {
        ad_matrix x = {ad_advance(tape, wide->planes, plane * wide->plane_step), from, 1};
        void *y = ad_advance(tape, narrow->planes, plane * narrow->plane_step);
        ad_gemm gemm;
        if (p->gradients) {
            void *sum =
                ad_advance(tape, p->gradients, (thread * AD_PLANES + plane) * p->weight_step);
            gemm = (ad_gemm){to, from, tiles, {y, 1, to}, x, .c = sum, from, !first_block};
        } else {
            const void *weight = ad_advance(tape, p->weight, plane * p->weight_step);
            gemm = (ad_gemm){tiles, to, from, x, {0}, weight, .c = y, to};
        }
        kernels->multiply(&gemm, ad_advance(tape, p->scratch, thread * kernels->scratch_count));
    }
}

static void run_range(int64_t first, int64_t end, int thread, void *context)
{
    const plan *p = context;
    const ad_tape *tape = p->conv->tape;
    const ad_winograd_kernels *transforms = tape->kernels->winograd;
    ad_tiling wide = p->wide, narrow = p->narrow;
    wide.planes = ad_advance(tape, wide.planes, thread * AD_PLANES * wide.plane_step);
    narrow.planes = ad_advance(tape, narrow.planes, thread * AD_PLANES * narrow.plane_step);
    int64_t blocks = divide_up(end - first, p->block);
    for (int64_t block = 0; block < blocks; block++) {
        wide.first = narrow.first = first + (end - first) * block / blocks;
        wide.end = narrow.end = first + (end - first) * (block + 1) / blocks;
        transforms->run[AD_FROM_INPUT](&wide);
        if (p->gradients)
            transforms->run[AD_FROM_OUTPUT](&narrow);
        multiply_planes(p, &wide, &narrow, thread, block == 0);
        if (!p->gradients)
            transforms->run[AD_TO_OUTPUT](&narrow);
    }
}

static void deliver_weight(const plan *p, int threads)
{
    const ad_convolution *conv = p->conv;
    ad_tiling tiling = weight_tiling(p, NULL, p->gradients);
    tiling.image = ad_conv_scratch(conv, TAPS * tiling.channels);
    if (!tiling.image)
        return;
    int64_t step = AD_PLANES * p->weight_step;
    for (int thread = 0; thread < threads; thread++) {
        tiling.planes = ad_advance(conv->tape, p->gradients, thread * step);
        tiling.accumulate = thread > 0;
        conv->tape->kernels->winograd->run[AD_TO_WEIGHT](&tiling);
    }
    ad_deliver_weight(conv, tiling.image, tiling.channels);
}

void ad_convolve_winograd(const ad_convolution *conv)
{
    static const char keys[AD_SIDE_COUNT] = {0};
    ad_tape *tape = conv->tape;
    plan p = plan_for(conv);
    int64_t tiles = conv->windows->images * ad_area(p.wide.tiles);
    int threads = ad_conv_threads(conv, tiles);
    if (conv->wanted == AD_WEIGHT_SIDE)
        p.gradients = ad_conv_scratch(conv, threads * AD_PLANES * p.weight_step);
    else
        p.weight =
            ad_arranged_weight(conv, &keys[conv->wanted], AD_PLANES * p.weight_step, arrange);
    void *zeros = ad_conv_scratch(conv, conv->inputs + conv->outputs);
    p.wide.planes = ad_conv_scratch(conv, threads * AD_PLANES * p.wide.plane_step);
    p.narrow.planes = ad_conv_scratch(conv, threads * AD_PLANES * p.narrow.plane_step);
    p.scratch = ad_gemm_scratch(tape, p.gemm, threads);
    if (tape->failed)
        return;
    p.wide.zeros = p.narrow.zeros =
        memset(zeros, 0, (conv->inputs + conv->outputs) * tape->element_size);
    ad_parallel(threads, tiles, run_range, &p);
    if (p.gradients)
        deliver_weight(&p, threads);
}
