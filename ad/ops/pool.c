/* Pooling and upsampling. A weighted sum over windows and its transpose make all three: max pooling
 * weighs by which tap won, and upsampling is the transpose of a plain sum. */
#include "ad/walk.h"
#include "ad/windows.h"

enum { MOST_TAPS = 1 << 24 }; /* that float32 can number */

typedef struct {
    ad_windows windows;
    ad_shape fine, coarse;
    double scale;
} pooling;

static ad_shape fine_shape(const ad_call *call)
{
    return ((const pooling *)call->settings)->fine;
}

static ad_shape coarse_shape(const ad_call *call)
{
    return ((const pooling *)call->settings)->coarse;
}

/* A second input holds the winners. */
static void run(const ad_call *call, void (*kernel)(const ad_window_job *), void *image,
                void *items)
{
    const pooling *how = call->settings;
    ad_run_pooling(call->tape, kernel,
                   (ad_window_job){&how->windows, .channels = how->fine.dims[how->fine.rank - 1],
                                   .image = image, .items = items,
                                   .winners = call->count > 1 ? ad_input(call, 1)->data : NULL,
                                   .scale = how->scale});
}

static void pool_forward(const ad_call *call, void *output)
{
    if (!call->accumulate)
        ad_fill(call->tape, output, ad_output_node(call)->size, 0);
    run(call, call->tape->kernels->window->pool, ad_input(call, 0)->data, output);
}

static void spread_forward(const ad_call *call, void *output)
{
    if (!call->accumulate)
        ad_fill(call->tape, output, ad_output_node(call)->size, 0);
    run(call, call->tape->kernels->window->spread, output, ad_input(call, 0)->data);
}

static void winners_forward(const ad_call *call, void *output)
{
    run(call, call->tape->kernels->window->find_winners, ad_input(call, 0)->data, output);
}

static ad_tensor transpose(const ad_call *call, int input, ad_tensor cotangent);

#define POOLING_OP(name, shape_rule, kernel)                                                       \
    {                                                                                              \
        name, AD_LINEAR, .constant_inputs = 2, .accumulates = true, .shape = (shape_rule),         \
                         .forward = (kernel), .pull = transpose                                    \
    }
static const ad_op pool_op = POOLING_OP("pool", coarse_shape, pool_forward);
static const ad_op upsample_op = POOLING_OP("upsample", fine_shape, spread_forward);

static ad_tensor transpose(const ad_call *call, int input, ad_tensor cotangent)
{
    (void)input;
    return ad_apply(ad_output_node(call)->op == &pool_op ? &upsample_op : &pool_op, call->count,
                    (ad_tensor[]){cotangent, call->inputs[1]}, call->settings, sizeof(pooling));
}

static const char *place(ad_shape fine, int size, int stride, int padding, pooling *how)
{
    *how = (pooling){.fine = fine, .scale = 1};
    if (size < 1 || stride < 1)
        return "the window's size and stride must be at least 1";
    if (padding > size / 2)
        return "the padding is more than half the window";
    ad_conv_options options = {{stride, stride}, {padding, padding}};
    return ad_place_windows(fine, (int64_t[]){size, size}, &options, &how->windows, &how->coarse);
}

static ad_tensor refuse(const char *op, ad_tensor x, const char *why)
{
    return ad_tape_fail(x.tape, "%s(%s): %s", op, ad_shape_format(ad_shape_of(x)).text, why);
}

ad_tensor ad_avg_pool(ad_tensor x, int size, int stride, int padding)
{
    pooling how;
    const char *fault = place(ad_shape_of(x), size, stride, padding, &how);
    if (fault)
        return refuse("avg_pool", x, fault);
    how.scale = 1 / (double)ad_area(how.windows.taps);
    return ad_apply(&pool_op, 1, &x, &how, sizeof how);
}

ad_tensor ad_max_pool(ad_tensor x, int size, int stride, int padding)
{
    static const ad_op winners_op = {"pool_winners", .constant_inputs = 1, .shape = coarse_shape,
                                     .forward = winners_forward};
    pooling how;
    const char *fault = place(ad_shape_of(x), size, stride, padding, &how);
    if (fault || ad_area(how.windows.taps) > MOST_TAPS)
        return refuse("max_pool", x, fault ? fault : "the window has over 2^24 positions");
    ad_tensor winners = ad_apply(&winners_op, 1, &x, &how, sizeof how);
    return ad_apply(&pool_op, 2, (ad_tensor[]){x, winners}, &how, sizeof how);
}

ad_tensor ad_upsample(ad_tensor x, int factor)
{
    if (factor < 1 || factor > 1 << 16)
        return refuse("upsample", x, "the factor must be from 1 to 65536");
    ad_shape fine = ad_shape_of(x);
    for (int axis = 1; axis < fine.rank - 1; axis++)
        fine.dims[axis] *= factor;
    pooling how;
    const char *fault = place(fine, factor, factor, 0, &how);
    return fault ? refuse("upsample", x, fault) : ad_apply(&upsample_op, 1, &x, &how, sizeof how);
}
