/* Normalisation and softmax. Their Jacobians are symmetric, so one fused product serves both modes,
 * and its definition serves the higher orders. Only log_softmax's is not. */
#include "ad/walk.h"

typedef struct {
    double epsilon;
    bool centre;
} norm;

typedef struct {
    const ad_tape *tape;
    void (*kernel)(const ad_rows *rows);
    ad_rows all;
} row_job;

static void run_range(int64_t first, int64_t end, int thread, void *context)
{
    (void)thread;
    const row_job *job = context;
    ad_rows part = job->all;
    part.rows = end - first;
    part.x = ad_advance(job->tape, part.x, first * part.cols);
    part.vector = ad_advance(job->tape, part.vector, first * part.cols);
    part.out = ad_advance(job->tape, part.out, first * part.cols);
    job->kernel(&part);
}

static void run(const ad_call *call, void (*kernel)(const ad_rows *), void *output)
{
    const ad_node *x = ad_input(call, 0);
    norm how = call->settings ? *(const norm *)call->settings : (norm){0};
    int64_t cols = x->shape.dims[x->shape.rank - 1];
    const void *vector = ad_input(call, call->count - 1)->data;
    row_job job = {call->tape,
                   kernel,
                   {0, cols, x->data, vector, output, how.epsilon, how.centre, call->accumulate}};
    ad_parallel(ad_threads_for(call->tape, 4 * x->size), x->size / cols, run_range, &job);
}

static ad_shape rows_shape(const ad_call *call)
{
    ad_shape shape = ad_input(call, 0)->shape;
    return shape.rank ? shape : ad_reject(call, "a scalar has no last axis");
}

static void normalize_forward(const ad_call *call, void *output)
{
    run(call, call->tape->kernels->rows->normalize, output);
}

static void normalize_product_forward(const ad_call *call, void *output)
{
    run(call, call->tape->kernels->rows->normalize_product, output);
}

static ad_tensor normalize_product_definition(const ad_call *call)
{
    const norm *how = call->settings;
    ad_tensor x = call->inputs[0], vector = call->inputs[1];
    if (how->centre) {
        x = ad_sub(x, ad_mean(x, -1));
        vector = ad_sub(vector, ad_mean(vector, -1));
    }
    ad_tensor variance = ad_shift(ad_mean(ad_square(x), -1), how->epsilon);
    ad_tensor along = ad_mul(x, ad_div(ad_mean(ad_mul(x, vector), -1), variance));
    return ad_div(ad_sub(vector, along), ad_sqrt(variance));
}

static ad_tensor normalize_pull(const ad_call *call, int input, ad_tensor vector)
{
    static const ad_op op = {"normalize_product", .accumulates = true,
                             .forward = normalize_product_forward,
                             .definition = normalize_product_definition};
    return ad_apply(&op, 2, (ad_tensor[]){call->inputs[input], vector}, call->settings,
                    sizeof(norm));
}

ad_tensor ad_layer_norm(ad_tensor x, double epsilon)
{
    static const ad_op op = {"layer_norm", AD_SYMMETRIC, .shape = rows_shape,
                             .forward = normalize_forward, .pull = normalize_pull};
    return ad_apply(&op, 1, &x, &(norm){epsilon, true}, sizeof(norm));
}

ad_tensor ad_rms_norm(ad_tensor x, double epsilon)
{
    static const ad_op op = {"rms_norm", AD_SYMMETRIC, .shape = rows_shape,
                             .forward = normalize_forward, .pull = normalize_pull};
    return ad_apply(&op, 1, &x, &(norm){epsilon, false}, sizeof(norm));
}

static void softmax_forward(const ad_call *call, void *output)
{
    run(call, call->tape->kernels->rows->softmax, output);
}

static void softmax_product_forward(const ad_call *call, void *output)
{
    run(call, call->tape->kernels->rows->softmax_product, output);
}

static ad_tensor softmax_product_definition(const ad_call *call)
{
    ad_tensor y = call->inputs[0], vector = call->inputs[1];
    return ad_mul(y, ad_sub(vector, ad_sum(ad_mul(y, vector), -1)));
}

static ad_tensor softmax_pull(const ad_call *call, int input, ad_tensor vector)
{
    (void)input;
    static const ad_op op = {"softmax_product", .accumulates = true,
                             .forward = softmax_product_forward,
                             .definition = softmax_product_definition};
    return ad_apply(&op, 2, (ad_tensor[]){call->output, vector}, NULL, 0);
}

ad_tensor ad_softmax(ad_tensor x)
{
    static const ad_op op = {"softmax", AD_SYMMETRIC, .shape = rows_shape,
                             .forward = softmax_forward, .pull = softmax_pull};
    return ad_apply(&op, 1, &x, NULL, 0);
}

static void log_softmax_forward(const ad_call *call, void *output)
{
    run(call, call->tape->kernels->rows->log_softmax, output);
}

static ad_tensor log_softmax_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    return ad_mul_add(ad_softmax(call->inputs[input]), ad_neg(ad_sum(cotangent, -1)), cotangent);
}

static ad_tensor log_softmax_push(const ad_call *call, int input, ad_tensor tangent)
{
    return ad_sub(tangent, ad_sum(ad_mul(ad_softmax(call->inputs[input]), tangent), -1));
}

ad_tensor ad_log_softmax(ad_tensor x)
{
    static const ad_op op = {"log_softmax", .shape = rows_shape, .forward = log_softmax_forward,
                             .pull = log_softmax_pull, .push = log_softmax_push};
    return ad_apply(&op, 1, &x, NULL, 0);
}
