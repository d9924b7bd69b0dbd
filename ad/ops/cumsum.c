/* Running sums along an axis. The transpose runs the other way. */
#include "ad/walk.h"

typedef struct {
    int axis;
    bool backwards;
} direction;

typedef struct {
    const ad_tape *tape;
    ad_scan scan;
} scan_job;

static void scan_range(int64_t first, int64_t end, int thread, void *context)
{
    (void)thread;
    const scan_job *job = context;
    job->tape->kernels->rows->running_sum(&job->scan, first, end);
}

static void cumsum_forward(const ad_call *call, void *output)
{
    const direction *along = call->settings;
    const ad_node *x = ad_input(call, 0);
    ad_scan scan = {x->shape.dims[along->axis], 1, x->data, output, along->backwards};
    for (int axis = along->axis + 1; axis < x->shape.rank; axis++)
        scan.inner *= x->shape.dims[axis];
    ad_parallel(ad_threads_for(call->tape, x->size), x->size / (scan.length * scan.inner),
                scan_range, &(scan_job){call->tape, scan});
}

static ad_tensor cumsum_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    (void)input;
    const direction *along = call->settings;
    return ad_apply(ad_output_node(call)->op, 1, &cotangent,
                    &(direction){along->axis, !along->backwards}, sizeof(direction));
}

ad_tensor ad_cumsum(ad_tensor x, int axis)
{
    static const ad_op op = {"cumsum", AD_LINEAR, .forward = cumsum_forward, .pull = cumsum_pull};
    return ad_apply(&op, 1, &x, &(direction){ad_resolve_axis("cumsum", x, axis)},
                    sizeof(direction));
}
