/* Reductions, and broadcasting, which is the transpose of a sum. */
#include "ad/walk.h"
#include <float.h>
#include <math.h>

static bool broadcasts_to(const ad_shape *small, const ad_shape *large)
{
    ad_shape both = *small;
    return small->rank >= 0 && small->rank <= large->rank && large->rank <= AD_MAX_RANK &&
           ad_broadcast_shapes(&both, large) && ad_shape_equal(both, *large);
}

static ad_shape reduced_shape(const ad_call *call)
{
    const ad_shape *shape = call->settings;
    if (!broadcasts_to(shape, &ad_input(call, 0)->shape))
        return ad_reject(call, "cannot reduce to %s", ad_shape_format(*shape).text);
    return *shape;
}

/* Skips the op where it would change nothing but the shape. */
static ad_tensor resize(const ad_op *op, ad_tensor x, const ad_shape *shape)
{
    const ad_node *node = ad_node_of(x);
    if (node && ad_same_shape(&node->shape, shape))
        return x;
    return ad_apply(op, 1, &x, shape, sizeof *shape);
}

typedef struct {
    const ad_call *call;
    void *parts;
    int64_t part_step;
} partial_sums;

static ad_tile_op summing_kernel(const ad_call *call)
{
    return call->count == 2 ? AD_REDUCE_DOT : AD_REDUCE_SUM;
}

static void sum_rows(int64_t first, int64_t end, int thread, void *context)
{
    const partial_sums *job = context;
    const ad_call *call = job->call;
    ad_shape rows = ad_input(call, 0)->shape;
    ad_operand operands[AD_TILE_OPERANDS];
    ad_call_operands(call, &rows, ad_advance(call->tape, job->parts, thread * job->part_step),
                     operands);
    for (int i = 1; i <= call->count; i++)
        operands[i].data = ad_advance(call->tape, operands[i].data, first * operands[i].steps[0]);
    rows.dims[0] = end - first;
    ad_walk_alone(call->tape, summing_kernel(call), &rows, call->count + 1, operands);
}

/* Over many rows, each thread sums the rows that it has most likely just made. */
static void sum_forward(const ad_call *call, void *output)
{
    enum { LEAST_ROWS = 16, LINE = 16 };
    ad_tape *tape = call->tape;
    const ad_node *x = ad_input(call, 0), *sum = ad_output_node(call);
    if (!call->accumulate)
        ad_fill(tape, output, sum->size, 0);
    int threads = ad_threads_for(tape, x->size);
    if (threads == 1 || x->shape.dims[0] < (int64_t)LEAST_ROWS * threads ||
        (sum->shape.rank == x->shape.rank && sum->shape.dims[0] > 1)) {
        ad_walk_call(call, summing_kernel(call), &x->shape, output, NULL);
        return;
    }
    partial_sums job = {call, .part_step = ad_round_up(sum->size, LINE)};
    job.parts = ad_tape_alloc(tape, threads * job.part_step * tape->element_size);
    if (!job.parts)
        return;
    ad_fill(tape, job.parts, threads * job.part_step, 0);
    ad_parallel(threads, x->shape.dims[0], sum_rows, &job);
    ad_sum_parts(tape, job.parts, threads, job.part_step, sum->size);
    ad_deposit(tape, output, job.parts, sum->size, true);
}

static ad_tensor sum_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    return ad_broadcast(cotangent, ad_input(call, input)->shape);
}

ad_tensor ad_sum_to(ad_tensor x, ad_shape shape)
{
    static const ad_op op = {"sum",
                             AD_LINEAR,
                             .accumulates = true,
                             .shape = reduced_shape,
                             .forward = sum_forward,
                             .pull = sum_pull};
    return resize(&op, x, &shape);
}

static ad_tensor dot_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    return ad_mul(cotangent, call->inputs[1 - input]);
}

ad_tensor ad_dot_to(ad_tensor a, ad_tensor b, ad_shape shape)
{
    static const ad_op op = {"dot",
                             AD_MULTILINEAR,
                             .accumulates = true,
                             .shape = reduced_shape,
                             .forward = sum_forward,
                             .pull = dot_pull};
    const ad_node *first = ad_node_of(a), *second = ad_node_of(b);
    if (first && second && !ad_same_shape(&first->shape, &shape) &&
        ad_same_shape(&first->shape, &second->shape))
        return ad_apply(&op, 2, (ad_tensor[]){a, b}, &shape, sizeof shape);
    return ad_sum_to(ad_mul(a, b), shape);
}

static ad_shape broadcast_shape(const ad_call *call)
{
    const ad_shape *shape = call->settings;
    if (!broadcasts_to(&ad_input(call, 0)->shape, shape))
        return ad_reject(call, "cannot broadcast to %s", ad_shape_format(*shape).text);
    return *shape;
}

static void broadcast_forward(const ad_call *call, void *output)
{
    ad_walk_call(call, call->factor ? AD_MUL : AD_COPY, &ad_output_node(call)->shape, output,
                 call->factor);
}

static ad_tensor broadcast_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    return ad_sum_to(cotangent, ad_input(call, input)->shape);
}

ad_tensor ad_broadcast(ad_tensor x, ad_shape shape)
{
    static const ad_op op = {"broadcast",
                             AD_LINEAR,
                             .scales = true,
                             .shape = broadcast_shape,
                             .forward = broadcast_forward,
                             .pull = broadcast_pull};
    return resize(&op, x, &shape);
}

static ad_shape collapsed(const char *op, ad_tensor x, int axis)
{
    axis = ad_resolve_axis(op, x, axis);
    ad_shape shape = ad_shape_of(x);
    if (axis >= 0)
        shape.dims[axis] = 1;
    return shape;
}

ad_tensor ad_mean_to(ad_tensor x, ad_shape shape)
{
    ad_tensor sum = ad_sum_to(x, shape);
    return ad_scale(sum, (double)ad_size(sum) / (double)ad_size(x));
}

ad_tensor ad_sum(ad_tensor x, int axis)
{
    return ad_sum_to(x, collapsed("sum", x, axis));
}

ad_tensor ad_mean(ad_tensor x, int axis)
{
    return ad_mean_to(x, collapsed("mean", x, axis));
}

ad_tensor ad_sum_all(ad_tensor x)
{
    return ad_sum_to(x, (ad_shape){0});
}

ad_tensor ad_mean_all(ad_tensor x)
{
    return ad_mean_to(x, (ad_shape){0});
}

static void max_forward(const ad_call *call, void *output)
{
    ad_fill(call->tape, output, ad_output_node(call)->size, -INFINITY);
    ad_walk_call(call, AD_REDUCE_MAX, &ad_input(call, 0)->shape, output, NULL);
}

/* 1 at each largest element, else 0. */
static ad_tensor winners(const ad_call *call)
{
    return ad_sub(ad_scalar(call->tape, 1), ad_greater(call->output, call->inputs[0]));
}

static ad_tensor max_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    (void)input;
    ad_tensor won = winners(call);
    return ad_mul(won, ad_div(cotangent, ad_sum_to(won, ad_output_node(call)->shape)));
}

static ad_tensor max_push(const ad_call *call, int input, ad_tensor tangent)
{
    (void)input;
    ad_tensor won = winners(call);
    ad_shape shape = ad_output_node(call)->shape;
    return ad_div(ad_sum_to(ad_mul(won, tangent), shape), ad_sum_to(won, shape));
}

ad_tensor ad_max(ad_tensor x, int axis)
{
    static const ad_op op = {"max", .shape = reduced_shape, .forward = max_forward,
                             .pull = max_pull, .push = max_push};
    ad_shape shape = collapsed("max", x, axis);
    return resize(&op, x, &shape);
}

ad_tensor ad_min(ad_tensor x, int axis)
{
    ad_resolve_axis("min", x, axis);
    return ad_neg(ad_max(ad_neg(x), axis));
}

typedef struct {
    const ad_call *call;
    void *output;
    int64_t length, inner; /* of the input as [blocks, length, inner] */
} search;

static void search_range(int64_t first, int64_t end, int thread, void *context)
{
    (void)thread;
    const search *job = context;
    ad_dtype dtype = job->call->dtype;
    const void *x = ad_input(job->call, 0)->data;
    for (int64_t line = first; line < end; line++) {
        int64_t start = line / job->inner * job->length * job->inner + line % job->inner, best = 0;
        double largest = ad_load(dtype, x, start);
        for (int64_t i = 1; i < job->length && !isnan(largest); i++) {
            double value = ad_load(dtype, x, start + i * job->inner);
            best = value <= largest ? best : i;
            largest = value <= largest ? largest : value;
        }
        ad_store(dtype, job->output, line, (double)best);
    }
}

static ad_shape argmax_shape(const ad_call *call)
{
    int axis = *(const int *)call->settings;
    if (call->dtype == AD_F32 && ad_dim(call->inputs[0], axis) > 1 << FLT_MANT_DIG)
        return ad_reject(call, "float32 cannot hold every position of axis %d", axis);
    return collapsed("argmax", call->inputs[0], axis);
}

static void argmax_forward(const ad_call *call, void *output)
{
    int along = *(const int *)call->settings;
    const ad_node *x = ad_input(call, 0);
    search job = {call, output, x->shape.dims[along], 1};
    for (int axis = along + 1; axis < x->shape.rank; axis++)
        job.inner *= x->shape.dims[axis];
    ad_parallel(ad_threads_for(call->tape, 4 * x->size), x->size / job.length, search_range, &job);
}

ad_tensor ad_argmax(ad_tensor x, int axis)
{
    static const ad_op op = {"argmax", .constant_inputs = 1, .shape = argmax_shape,
                             .forward = argmax_forward};
    axis = ad_resolve_axis("argmax", x, axis);
    return ad_apply(&op, 1, &x, &axis, sizeof axis);
}

ad_tensor ad_logsumexp(ad_tensor x, int axis)
{
    if (ad_resolve_axis("logsumexp", x, axis) < 0)
        return ad_handle(x.tape, NULL);
    /* The shift cancels, so it needs no derivative. It is finite, so that infinities survive. */
    double largest = x.tape->options.dtype == AD_F64 ? DBL_MAX : FLT_MAX;
    ad_tensor shift = ad_stop_gradient(ad_clamp(ad_max(x, axis), -largest, largest));
    return ad_add(ad_log(ad_sum(ad_exp(ad_sub(x, shift)), axis)), shift);
}
