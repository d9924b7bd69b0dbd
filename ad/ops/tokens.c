/* Ops in which each row has an index into the last axis, as a token has into its logits. */
#include "ad/walk.h"

/* In every op here they are the last input. */
static const ad_node *indices_of(const ad_call *call)
{
    return ad_input(call, call->count - 1);
}

static int64_t last_dim(const ad_node *node)
{
    return node->shape.dims[node->shape.rank - 1];
}

/* The indices' shape, with a last axis of the size in the settings. */
static ad_shape spread_shape(const ad_call *call)
{
    ad_shape shape = indices_of(call)->shape;
    if (shape.rank == AD_MAX_RANK)
        return ad_reject(call, "the result would have more than %d axes", AD_MAX_RANK);
    shape.dims[shape.rank++] = *(const int64_t *)call->settings;
    return shape;
}

/* One result for each row of input 0. */
static ad_shape picked_shape(const ad_call *call)
{
    ad_shape shape = ad_input(call, 0)->shape;
    shape.rank--;
    if (!ad_same_shape(&shape, &indices_of(call)->shape))
        return ad_reject(call, "values [..., k] need indices [...]");
    shape.dims[shape.rank++] = 1;
    return shape;
}

/* Where the row's indexed entry lies among rows of `count`. */
static int64_t position(const ad_call *call, int64_t row, int64_t count)
{
    return row * count + (int64_t)ad_load(call->dtype, indices_of(call)->data, row);
}

/* ---- Picking one entry of each row, and its transpose ---- */

/* Puts each value of input 0, or else 1, at its row's index. */
static void place_forward(const ad_call *call, void *output)
{
    const ad_node *node = ad_output_node(call);
    if (!ad_check_indices(call, last_dim(node)))
        return;
    if (!call->accumulate)
        ad_fill(call->tape, output, node->size, 0);
    for (int64_t row = 0; row < indices_of(call)->size; row++) {
        int64_t at = position(call, row, last_dim(node));
        double value = call->count == 2 ? ad_load(call->dtype, ad_input(call, 0)->data, row) : 1;
        ad_store(call->dtype, output, at, ad_load(call->dtype, output, at) + value);
    }
}

ad_tensor ad_one_hot(ad_tensor indices, int64_t count)
{
    static const ad_op op = {"one_hot", .constant_inputs = 1, .shape = spread_shape,
                             .forward = place_forward};
    return ad_apply(&op, 1, &indices, &count, sizeof count);
}

static void pick_forward(const ad_call *call, void *output)
{
    const ad_node *x = ad_input(call, 0);
    if (!ad_check_indices(call, last_dim(x)))
        return;
    for (int64_t row = 0; row < indices_of(call)->size; row++)
        ad_store(call->dtype, output, row,
                 ad_load(call->dtype, x->data, position(call, row, last_dim(x))));
}

static ad_tensor place_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    (void)input;
    return ad_pick(cotangent, call->inputs[1]);
}

static ad_tensor pick_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    static const ad_op op = {"place",
                             AD_LINEAR,
                             .constant_inputs = 2,
                             .accumulates = true,
                             .shape = spread_shape,
                             .forward = place_forward,
                             .pull = place_pull};
    int64_t count = last_dim(ad_input(call, input));
    return ad_apply(&op, 2, (ad_tensor[]){cotangent, call->inputs[1]}, &count, sizeof count);
}

ad_tensor ad_pick(ad_tensor x, ad_tensor indices)
{
    static const ad_op op = {"pick",
                             AD_LINEAR,
                             .constant_inputs = 2,
                             .shape = picked_shape,
                             .forward = pick_forward,
                             .pull = pick_pull};
    return ad_apply(&op, 2, (ad_tensor[]){x, indices}, NULL, 0);
}

/* ---- Cross-entropy ---- */

typedef struct {
    void (*kernel)(const ad_logits *logits, int64_t first, int64_t end);
    ad_logits logits;
} logits_job;

static void run_range(int64_t first, int64_t end, int thread, void *context)
{
    (void)thread;
    const logits_job *job = context;
    job->kernel(&job->logits, first, end);
}

static void run(const ad_call *call, bool gradient, void *normalisers, void *output)
{
    const ad_row_kernels *kernels = call->tape->kernels->rows;
    const ad_node *indices = indices_of(call), *logits = ad_input(call, 0);
    logits_job job = {gradient ? kernels->cross_entropy_gradient : kernels->cross_entropy,
                      {last_dim(logits), logits->data, indices->data,
                       gradient ? ad_input(call, 1)->data : NULL, normalisers, output}};
    ad_parallel(ad_threads_for(call->tape, 4 * logits->size), indices->size, run_range, &job);
}

static void cross_entropy_forward(const ad_call *call, void *output)
{
    void *normalisers = ad_save(call, 2 * ad_output_node(call)->size * call->tape->element_size);
    if (normalisers && ad_check_indices(call, last_dim(ad_input(call, 0))))
        run(call, false, normalisers, output);
}

static ad_shape logits_shape(const ad_call *call)
{
    return ad_input(call, 0)->shape;
}

static void gradient_forward(const ad_call *call, void *output)
{
    run(call, true, *(void *const *)call->settings, output);
}

static ad_tensor cross_entropy_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    static const ad_op op = {"cross_entropy_gradient", .shape = logits_shape,
                             .forward = gradient_forward};
    return ad_apply(&op, 3, (ad_tensor[]){call->inputs[input], cotangent, call->inputs[1]},
                    &ad_output_node(call)->saved, sizeof(void *));
}

static ad_tensor cross_entropy_definition(const ad_call *call)
{
    return ad_neg(ad_pick(ad_log_softmax(call->inputs[0]), call->inputs[1]));
}

ad_tensor ad_cross_entropy(ad_tensor logits, ad_tensor indices)
{
    static const ad_op op = {"cross_entropy",
                             .constant_inputs = 2,
                             .shape = picked_shape,
                             .forward = cross_entropy_forward,
                             .pull = cross_entropy_pull,
                             .definition = cross_entropy_definition};
    return ad_apply(&op, 2, (ad_tensor[]){logits, indices}, NULL, 0);
}
