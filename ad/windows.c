#include "ad/windows.h"

const char *ad_place_windows(ad_shape x, const int64_t *size, const ad_conv_options *options,
                             ad_windows *windows, ad_shape *result)
{
    if (x.rank != 3 && x.rank != 4)
        return "x must be [rows, height, width, channels] or [rows, length, channels]";
    *windows = (ad_windows){x.dims[0], {1, 1}, {1, 1}, {1, 1}, {1, 1}, {0, 0}, {1, 1}};
    *result = x;
    for (int i = 0, axis = 4 - x.rank; axis < 2; i++, axis++) {
        if (options->stride[i] < 0 || options->padding[i] < 0 || options->dilation[i] < 0)
            return "stride, padding and dilation cannot be negative";
        windows->pixels[axis] = x.dims[1 + i];
        windows->taps[axis] = size[i];
        windows->stride[axis] = options->stride[i] ? options->stride[i] : 1;
        windows->padding[axis] = options->padding[i];
        windows->dilation[axis] = options->dilation[i] ? options->dilation[i] : 1;
        int64_t last = windows->pixels[axis] + 2 * windows->padding[axis] - 1;
        if (size[i] - 1 > last / windows->dilation[axis])
            return "the window is larger than x with its padding";
        int64_t slack = last - (size[i] - 1) * windows->dilation[axis];
        windows->windows[axis] = result->dims[1 + i] = slack / windows->stride[axis] + 1;
    }
    return NULL;
}

typedef struct {
    const ad_tape *tape;
    void (*kernel)(const ad_window_job *);
    ad_window_job all;
    int64_t unit; /* the windows that must stay with one thread */
} pooling;

static void pool_range(int64_t first, int64_t end, int thread, void *context)
{
    (void)thread;
    const pooling *job = context;
    ad_window_job part = job->all;
    part.first = first * job->unit;
    part.end = end * job->unit;
    part.items = ad_advance(job->tape, part.items, part.first * part.channels);
    if (part.winners)
        part.winners = ad_advance(job->tape, part.winners, part.first * part.channels);
    job->kernel(&part);
}

void ad_run_pooling(const ad_tape *tape, void (*kernel)(const ad_window_job *), ad_window_job job)
{
    const ad_windows *w = job.windows;
    int64_t count = w->images * ad_area(w->windows);
    int64_t unit = kernel == tape->kernels->window->spread ? ad_area(w->windows) : 1;
    job.pixel_step = job.channels;
    ad_parallel(ad_threads_for(tape, count * ad_area(w->taps) * job.channels), count / unit,
                pool_range, &(pooling){tape, kernel, job, unit});
}
