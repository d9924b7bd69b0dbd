/* A convolution that keeps every channel apart is pooling with a factor for each tap and channel.
 */
#include "ad/conv/conv.h"
#include "ad/walk.h"

static void arrange(const ad_convolution *conv, void *factors)
{
    ad_swap_axes(conv->tape, factors, conv->sides[AD_WEIGHT_SIDE], 1, conv->inputs,
                 ad_area(conv->windows->taps));
}

static ad_window_job pooling_job(const ad_convolution *conv, const void *factors)
{
    return (ad_window_job){conv->windows,
                           .channels = conv->inputs,
                           .pixel_step = conv->inputs,
                           .image = conv->sides[AD_INPUT_SIDE],
                           .items = conv->sides[AD_OUTPUT_SIDE],
                           .factors = (void *)factors};
}

typedef struct {
    const ad_convolution *conv;
    void *parts;
    int64_t step;
} correlation;

static void correlate_range(int64_t first, int64_t end, int thread, void *context)
{
    const correlation *job = context;
    const ad_tape *tape = job->conv->tape;
    ad_window_job part = pooling_job(job->conv, ad_advance(tape, job->parts, thread * job->step));
    part.first = first;
    part.end = end;
    part.items = ad_advance(tape, part.items, first * part.channels);
    tape->kernels->window->correlate(&part);
}

static void find_weight(const ad_convolution *conv, int64_t windows, int64_t size)
{
    int threads = ad_conv_threads(conv, windows);
    correlation job = {conv, ad_conv_scratch(conv, threads * size), size};
    if (!job.parts)
        return;
    ad_fill(conv->tape, job.parts, threads * size, 0);
    ad_parallel(threads, windows, correlate_range, &job);
    ad_sum_parts(conv->tape, job.parts, threads, size, size);
    ad_deliver_weight(conv, job.parts, conv->inputs);
}

void ad_convolve_depthwise(const ad_convolution *conv)
{
    static const char key = 0;
    const ad_tape *tape = conv->tape;
    const ad_windows *w = conv->windows;
    int64_t channels = conv->inputs, windows = w->images * ad_area(w->windows);
    if (conv->wanted == AD_WEIGHT_SIDE) {
        find_weight(conv, windows, ad_area(w->taps) * channels);
        return;
    }
    const void *factors = ad_arranged_weight(conv, &key, ad_area(w->taps) * channels, arrange);
    if (!factors)
        return;
    bool to_output = conv->wanted == AD_OUTPUT_SIDE;
    ad_operand result = {conv->sides[conv->wanted], {channels, 1}};
    int64_t pixels = to_output ? windows : w->images * ad_area(w->pixels);
    if (conv->bias)
        ad_walk(tape, conv->accumulate ? AD_ADD : AD_COPY, &AD_SHAPE(pixels, channels),
                2 + conv->accumulate, (ad_operand[]){result, {(void *)conv->bias, {0, 1}}, result});
    else if (!conv->accumulate)
        ad_fill(tape, result.data, pixels * channels, 0);
    ad_run_pooling(tape, to_output ? tape->kernels->window->pool : tape->kernels->window->spread,
                   pooling_job(conv, factors));
}
