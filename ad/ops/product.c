/* Matrix products. */
#include "ad/multiply.h"
#include "ad/walk.h"
#include <inttypes.h>

typedef struct {
    bool transposed[2];
} orientation;

/* The size of a factor's rows (side 0) or columns (side 1), after any transposition. */
static int64_t extent(const ad_call *call, int factor, int side)
{
    const ad_shape *shape = &ad_input(call, factor)->shape;
    bool transposed = ((const orientation *)call->settings)->transposed[factor];
    return shape->dims[shape->rank - 2 + (side != transposed)];
}

static ad_shape leading_axes(ad_shape shape)
{
    shape.rank -= 2;
    return shape;
}

static ad_shape product_shape(const ad_call *call)
{
    ad_shape a = ad_input(call, 0)->shape, b = ad_input(call, 1)->shape;
    if (a.rank < 2 || b.rank < 2)
        return ad_reject(call, "each factor needs at least two axes");
    if (extent(call, 0, 1) != extent(call, 1, 0))
        return ad_reject(call, "the inner sizes %" PRId64 " and %" PRId64 " differ",
                         extent(call, 0, 1), extent(call, 1, 0));
    ad_shape shape = leading_axes(a), other = leading_axes(b);
    if (!ad_broadcast_shapes(&shape, &other))
        return ad_reject(call, "the leading axes do not broadcast");
    if (call->count == 3 && !ad_shape_equal(ad_input(call, 2)->shape, AD_SHAPE(extent(call, 1, 1))))
        return ad_reject(call, "the bias needs one element per output");
    shape.dims[shape.rank++] = extent(call, 0, 0);
    shape.dims[shape.rank++] = extent(call, 1, 1);
    return shape;
}

static ad_matrix matrix_of(const ad_call *call, int factor)
{
    const ad_node *node = ad_input(call, factor);
    int64_t step = node->shape.dims[node->shape.rank - 1];
    bool transposed = ((const orientation *)call->settings)->transposed[factor];
    return transposed ? (ad_matrix){node->data, 1, step} : (ad_matrix){node->data, step, 1};
}

typedef struct {
    const ad_call *call;
    ad_gemm first;
    const ad_gemm_kernels *kernels;
    void *scratch;
} batch;

static ad_gemm batch_member(const batch *job, int64_t index)
{
    const ad_call *call = job->call;
    const ad_shape *shape = &ad_output_node(call)->shape;
    ad_gemm gemm = job->first;
    gemm.c = ad_advance(call->tape, gemm.c, index * gemm.m * gemm.n);
    gemm.factor = gemm.factor ? ad_advance(call->tape, gemm.factor, index * gemm.m * gemm.n) : NULL;
    for (int factor = 0; factor < 2; factor++) {
        ad_matrix *matrix = factor ? &gemm.b : &gemm.a;
        ad_operand whole = ad_dense(NULL, &ad_input(call, factor)->shape, shape->rank);
        int64_t rest = index;
        for (int axis = shape->rank - 3; axis >= 0; rest /= shape->dims[axis--])
            matrix->data =
                ad_advance(call->tape, matrix->data, rest % shape->dims[axis] * whole.steps[axis]);
    }
    return gemm;
}

static void multiply_members(int64_t first, int64_t end, int thread, void *context)
{
    const batch *job = context;
    const ad_tape *tape = job->call->tape;
    const ad_gemm_kernels *kernels = job->kernels;
    for (int64_t index = first; index < end; index++) {
        ad_gemm gemm = batch_member(job, index);
        kernels->multiply(&gemm, ad_advance(tape, job->scratch, thread * kernels->scratch_count));
    }
}

static void product_forward(const ad_call *call, void *output)
{
    ad_gemm gemm = {.m = extent(call, 0, 0),
                    .n = extent(call, 1, 1),
                    .k = extent(call, 0, 1),
                    .a = matrix_of(call, 0),
                    .b = matrix_of(call, 1),
                    .bias = call->count == 3 ? ad_input(call, 2)->data : NULL,
                    .c = output,
                    .c_row_step = extent(call, 1, 1),
                    .accumulate = call->accumulate,
                    .factor = call->factor};
    int64_t size = ad_output_node(call)->size;
    if (size == gemm.m * gemm.n) {
        ad_node *b = call->tape->nodes[call->inputs[1].index];
        ad_multiply(call->tape, &gemm, b->is_parameter ? b : NULL);
        return;
    }
    int threads = ad_threads_for(call->tape, size * gemm.k / 8);
    const ad_gemm_kernels *kernels = ad_gemm_kernels_for(call->tape, gemm.m, gemm.n, gemm.k);
    batch job = {call, gemm, kernels, ad_gemm_scratch(call->tape, kernels, threads)};
    if (job.scratch)
        ad_parallel(threads, size / (gemm.m * gemm.n), multiply_members, &job);
}

static ad_tensor product_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    const bool *transposed = ((const orientation *)call->settings)->transposed;
    ad_tensor a = call->inputs[0], b = call->inputs[1], spread = cotangent;
    if (input == 0)
        spread = transposed[0] ? ad_matmul_transposed(b, transposed[1], cotangent, true)
                               : ad_matmul_transposed(cotangent, false, b, !transposed[1]);
    else if (input == 1)
        spread = transposed[1] ? ad_matmul_transposed(cotangent, true, a, transposed[0])
                               : ad_matmul_transposed(a, !transposed[0], cotangent, false);
    return ad_sum_to(spread, ad_input(call, input)->shape);
}

static ad_tensor product_push(const ad_call *call, int input, ad_tensor tangent)
{
    const bool *transposed = ((const orientation *)call->settings)->transposed;
    if (input == 2)
        return tangent;
    return ad_matmul_transposed(input == 0 ? tangent : call->inputs[0], transposed[0],
                                input == 1 ? tangent : call->inputs[1], transposed[1]);
}

#define PRODUCT_OP(name)                                                                           \
    {                                                                                              \
        name, .accumulates = true, .scales = true, .shape = product_shape,                         \
              .forward = product_forward, .pull = product_pull, .push = product_push               \
    }

/* Against a single matrix b, all leading axes of a are rows of one tall product. */
static ad_tensor tall_product(const ad_op *op, ad_tensor a, ad_tensor b, ad_tensor bias,
                              bool transpose_b)
{
    ad_shape shape = ad_shape_of(a);
    bool reshaped = shape.rank != 2;
    ad_tensor inputs[] = {reshaped ? ad_reshape(a, AD_SHAPE(-1, ad_dim(a, -1))) : a, b, bias};
    ad_tensor result = ad_apply(op, 2 + ad_present(bias), inputs,
                                &(orientation){{false, transpose_b}}, sizeof(orientation));
    if (!reshaped || !ad_node_of(result))
        return result;
    shape.dims[shape.rank - 1] = ad_dim(result, -1);
    return ad_reshape(result, shape);
}

ad_tensor ad_matmul_transposed(ad_tensor a, bool transpose_a, ad_tensor b, bool transpose_b)
{
    static const ad_op op = PRODUCT_OP("matmul");
    if (!transpose_a && ad_shape_of(a).rank > 2 && ad_shape_of(b).rank == 2)
        return tall_product(&op, a, b, AD_NONE, transpose_b);
    return ad_apply(&op, 2, (ad_tensor[]){a, b}, &(orientation){{transpose_a, transpose_b}},
                    sizeof(orientation));
}

ad_tensor ad_matmul(ad_tensor a, ad_tensor b)
{
    return ad_matmul_transposed(a, false, b, false);
}

ad_tensor ad_linear(ad_tensor x, ad_tensor weight, ad_tensor bias)
{
    static const ad_op op = PRODUCT_OP("linear");
    if (ad_shape_of(weight).rank > 2)
        return ad_tape_fail(weight.tape, "linear: the weight %s is not a matrix",
                            ad_shape_format(ad_shape_of(weight)).text);
    return tall_product(&op, x, weight, bias, true);
}
