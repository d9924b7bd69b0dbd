/* Convolution as products with copies of the windows, a block that stays in cache at a time. */
#include "ad/conv/conv.h"
#include "ad/multiply.h"
#include "ad/walk.h"

typedef struct {
    const ad_convolution *conv;
    int64_t inputs, outputs; /* channels of one group */
    int64_t window_size;     /* taps * inputs */
    int64_t block, unit;     /* windows that are copied at once, and that stay with one thread */
    int64_t weight_step;     /* from one group's weight to the next */
    const ad_gemm_kernels *gemm;
    const void *weight; /* packed */
    void *gradients;    /* of the weight, for each thread: [outputs, taps, inputs] */
    void *copies, *scratch;
} plan;

static plan plan_for(const ad_convolution *conv)
{
    enum { CACHED_ELEMENTS = 32768, LEAST_BLOCK = 48, MOST_BLOCK = 240 };
    plan p = {conv, conv->inputs / conv->groups, conv->outputs / conv->groups};
    p.window_size = ad_area(conv->windows->taps) * p.inputs;
    p.block = ad_round_up(CACHED_ELEMENTS / p.window_size + 1, LEAST_BLOCK);
    p.block = p.block < MOST_BLOCK ? p.block : MOST_BLOCK;
    p.unit = conv->wanted == AD_INPUT_SIDE ? ad_area(conv->windows->windows) : 1;
    if (conv->wanted == AD_WEIGHT_SIDE)
        p.gemm = ad_gemm_kernels_for(conv->tape, p.outputs, p.window_size, p.block);
    else if (conv->wanted == AD_INPUT_SIDE)
        p.gemm = ad_gemm_kernels_for(conv->tape, AD_MANY_ROWS, p.window_size, p.outputs);
    else
        p.gemm = ad_gemm_kernels_for(conv->tape, AD_MANY_ROWS, p.outputs, p.window_size);
    int64_t panel = p.gemm->panel;
    p.weight_step = conv->wanted == AD_OUTPUT_SIDE ? p.window_size * ad_round_up(p.outputs, panel)
                                                   : p.outputs * ad_round_up(p.window_size, panel);
    return p;
}

static void arrange(const ad_convolution *conv, void *packed)
{
    const ad_tape *tape = conv->tape;
    plan p = plan_for(conv);
    void *by_tap = ad_conv_scratch(conv, conv->outputs * p.window_size);
    if (!by_tap)
        return;
    ad_swap_axes(tape, by_tap, conv->sides[AD_WEIGHT_SIDE], conv->outputs, p.inputs,
                 ad_area(conv->windows->taps));
    for (int64_t group = 0; group < conv->groups; group++) {
        const void *from = ad_advance(tape, by_tap, group * p.outputs * p.window_size);
        void *to = ad_advance(tape, packed, group * p.weight_step);
        if (conv->wanted == AD_OUTPUT_SIDE)
            p.gemm->pack((ad_matrix){from, 1, p.window_size}, p.window_size, p.outputs, to);
        else
            p.gemm->pack((ad_matrix){from, p.window_size, 1}, p.outputs, p.window_size, to);
    }
}

/* The product for one group, over the windows of a job. */
static ad_gemm product_for(const plan *p, const ad_window_job *job, int64_t group, int thread)
{
    const ad_convolution *conv = p->conv;
    const ad_tape *tape = conv->tape;
    int64_t count = job->end - job->first, size = p->window_size, channel = group * p->outputs;
    void *y = ad_advance(tape, conv->sides[AD_OUTPUT_SIDE], job->first * conv->outputs + channel);
    ad_matrix copies = {job->items, size, 1};
    if (conv->wanted == AD_WEIGHT_SIDE) {
        void *gradient = ad_advance(tape, p->gradients, (thread * conv->outputs + channel) * size);
        return (ad_gemm){p->outputs, size,          count, {y, 1, conv->outputs},
                         copies,     .c = gradient, size,  true};
    }
    const void *weight = ad_advance(tape, p->weight, group * p->weight_step);
    if (conv->wanted == AD_INPUT_SIDE)
        return (ad_gemm){count, size,   p->outputs,      {y, conv->outputs, 1},
                         {0},   weight, .c = job->items, size};
    const void *bias = conv->bias ? ad_advance(tape, conv->bias, channel) : NULL;
    return (ad_gemm){count,  p->outputs, size, copies,        {0},
                     weight, bias,       y,    conv->outputs, conv->accumulate};
}

static void run_range(int64_t first, int64_t end, int thread, void *context)
{
    const plan *p = context;
    const ad_convolution *conv = p->conv;
    const ad_tape *tape = conv->tape;
    const ad_kernels *kernels = tape->kernels;
    void *scratch = ad_advance(tape, p->scratch, thread * p->gemm->scratch_count);
    ad_window_job job = {conv->windows, .channels = p->inputs, .pixel_step = conv->inputs,
                         .items = ad_advance(tape, p->copies, thread * p->block * p->window_size)};
    int64_t count = (end - first) * p->unit, blocks = (count + p->block - 1) / p->block;
    for (int64_t block = 0; block < blocks; block++)
        for (int64_t group = 0; group < conv->groups; group++) {
            job.first = first * p->unit + count * block / blocks;
            job.end = first * p->unit + count * (block + 1) / blocks;
            job.image = ad_advance(tape, conv->sides[AD_INPUT_SIDE], group * p->inputs);
            ad_gemm gemm = product_for(p, &job, group, thread);
            if (conv->wanted != AD_INPUT_SIDE)
                kernels->window->unfold(&job);
            p->gemm->multiply(&gemm, scratch);
            if (conv->wanted == AD_INPUT_SIDE)
                kernels->window->fold(&job);
        }
}

void ad_convolve_unfolded(const ad_convolution *conv)
{
    static const char keys[AD_SIDE_COUNT] = {0};
    ad_tape *tape = conv->tape;
    const ad_windows *w = conv->windows;
    plan p = plan_for(conv);
    int64_t parts = w->images * ad_area(w->windows) / p.unit, size = conv->outputs * p.window_size;
    int threads = ad_conv_threads(conv, parts);
    if (conv->wanted == AD_WEIGHT_SIDE) {
        p.gradients = ad_conv_scratch(conv, threads * size);
    } else {
        /* The packing depends on the groups, and the key does not. */
        ad_convolution source = *conv;
        source.parameter = conv->groups == 1 ? conv->parameter : NULL;
        p.weight =
            ad_arranged_weight(&source, &keys[conv->wanted], conv->groups * p.weight_step, arrange);
    }
    p.copies = ad_conv_scratch(conv, threads * p.block * p.window_size);
    p.scratch = ad_gemm_scratch(tape, p.gemm, threads);
    if (tape->failed)
        return;
    if (p.gradients)
        ad_fill(tape, p.gradients, threads * size, 0);
    if (conv->wanted == AD_INPUT_SIDE && !conv->accumulate)
        ad_fill(tape, conv->sides[AD_INPUT_SIDE], w->images * ad_area(w->pixels) * conv->inputs, 0);
    ad_parallel(threads, parts, run_range, &p);
    if (p.gradients) {
        ad_sum_parts(tape, p.gradients, threads, size, size);
        ad_deliver_weight(conv, p.gradients, p.inputs);
    }
}
