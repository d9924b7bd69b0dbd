/* Solving, factoring and determinants, on batches of small matrices. A matrix is worked on in
 * float64 whatever the tape's type, since elimination magnifies rounding. */
#include "ad/walk.h"
#include <float.h>
#include <inttypes.h>
#include <math.h>

typedef enum { SOUND, NOT_FINITE, SINGULAR, INDEFINITE } verdict;

/* One thread's room. */
typedef struct {
    int64_t n, columns; /* of a matrix, and of its result */
    double *factors;    /* [n, n] */
    double *result;     /* [n, columns], or one number */
    int64_t *order;     /* which row of the matrix each row of the factors came from */
    verdict verdict;    /* on the last matrix that was factored */
    int64_t matrix;     /* and its number */
} workspace;

/* Whether a pivot is no more than the rounding of the terms that cancelled in it. Unlike a bound
 * from the matrix's norm, this lets rows and columns have any scales. */
static bool is_lost(double pivot, double cancelled, int64_t n)
{
    return pivot <= (double)n * DBL_EPSILON * cancelled;
}

static void subtract_multiple(double *restrict to, double factor, const double *restrict from,
                              int64_t count)
{
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        to[i] -= factor * from[i];
}

static void bring_up_pivot(workspace *w, int64_t k)
{
    int64_t n = w->n, best = k;
    double *a = w->factors;
    for (int64_t i = k + 1; i < n; i++)
        best = fabs(a[i * n + k]) > fabs(a[best * n + k]) ? i : best;
    for (int64_t j = 0; best != k && j < n; j++) {
        double entry = a[k * n + j];
        a[k * n + j] = a[best * n + j];
        a[best * n + j] = entry;
    }
    int64_t row = w->order[k];
    w->order[k] = w->order[best];
    w->order[best] = row;
}

/* L U with partial pivoting, in place. L's diagonal of ones is left out. */
static verdict factor_lu(workspace *w)
{
    int64_t n = w->n;
    double *a = w->factors;
    for (int64_t i = 0; i < n; i++)
        w->order[i] = i;
    for (int64_t k = 0; k < n; k++) {
        bring_up_pivot(w, k);
        double pivot = a[k * n + k], cancelled = 0;
        for (int64_t j = 0; j < k; j++)
            cancelled += fabs(a[k * n + j] * a[j * n + k]);
        if (is_lost(fabs(pivot), cancelled, n))
            return SINGULAR;
        for (int64_t i = k + 1; i < n; i++) {
            a[i * n + k] /= pivot;
            subtract_multiple(a + i * n + k + 1, a[i * n + k], a + k * n + k + 1, n - k - 1);
        }
    }
    return SOUND;
}

/* L of the symmetric part, in the lower triangle. */
static verdict factor_cholesky(workspace *w)
{
    int64_t n = w->n;
    double *a = w->factors;
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = j; i < n; i++) {
            double known = 0;
            for (int64_t k = 0; k < j; k++)
                known += a[i * n + k] * a[j * n + k];
            double rest = a[i * n + j] / 2 + a[j * n + i] / 2 - known;
            if (i == j && is_lost(rest, known, n))
                return INDEFINITE;
            a[i * n + j] = i == j ? sqrt(rest) : rest / a[j * n + j];
        }
    return SOUND;
}

/* Which of an input's matrices the output's matrix `index` is made from, under broadcasting. */
static int64_t source_matrix(const ad_call *call, int input, int64_t index)
{
    const ad_shape *own = &ad_input(call, input)->shape, *whole = &ad_output_node(call)->shape;
    if (ad_same_shape(own, whole))
        return index;
    int64_t source = 0, step = 1;
    for (int back = 3; back <= own->rank; back++) {
        int64_t dim = own->dims[own->rank - back], whole_dim = whole->dims[whole->rank - back];
        source += dim > 1 ? index % whole_dim * step : 0;
        step *= dim;
        index /= whole_dim;
    }
    return source;
}

static void substitute(const ad_call *call, const workspace *w, int64_t index)
{
    int64_t n = w->n, columns = w->columns, first = source_matrix(call, 1, index) * n;
    const void *b = ad_input(call, 1)->data;
    const double *a = w->factors;
    double *x = w->result;
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = 0; j < columns; j++)
            x[i * columns + j] = ad_load(call->dtype, b, (first + w->order[i]) * columns + j);
        for (int64_t k = 0; k < i; k++)
            subtract_multiple(x + i * columns, a[i * n + k], x + k * columns, columns);
    }
    for (int64_t i = n - 1; i >= 0; i--) {
        for (int64_t k = i + 1; k < n; k++)
            subtract_multiple(x + i * columns, a[i * n + k], x + k * columns, columns);
        for (int64_t j = 0; j < columns; j++)
            x[i * columns + j] /= a[i * n + i];
    }
}

static void keep_lower_triangle(const ad_call *call, const workspace *w, int64_t index)
{
    (void)call, (void)index;
    for (int64_t i = 0; i < w->n; i++)
        for (int64_t j = 0; j < w->n; j++)
            w->result[i * w->n + j] = j <= i ? w->factors[i * w->n + j] : 0;
}

static void sum_log_pivots(const ad_call *call, const workspace *w, int64_t index)
{
    (void)call, (void)index;
    *w->result = w->verdict == SINGULAR ? -INFINITY : 0;
    for (int64_t i = 0; w->verdict == SOUND && i < w->n; i++)
        *w->result += log(fabs(w->factors[i * w->n + i]));
}

/* ---- Running through a batch ---- */

/* An op's settings. */
typedef struct {
    verdict (*factor)(workspace *w);
    void (*finish)(const ad_call *call, const workspace *w, int64_t index); /* writes `result` */
    const char *refusal; /* what is wrong with a matrix that cannot be factored; NULL allows it */
} method;

typedef struct {
    const ad_call *call;
    void *output;
    int64_t result_size;
    workspace *workspaces;
} batch;

static void factor(const ad_call *call, workspace *w, int64_t matrix)
{
    const void *a = ad_input(call, 0)->data;
    int64_t size = w->n * w->n;
    bool finite = true;
    for (int64_t i = 0; i < size; i++) {
        w->factors[i] = ad_load(call->dtype, a, matrix * size + i);
        finite &= isfinite(w->factors[i]) != 0;
    }
    w->matrix = matrix;
    w->verdict = finite ? ((const method *)call->settings)->factor(w) : NOT_FINITE;
}

static bool is_refused(const method *how, const workspace *w)
{
    return how->refusal && (w->verdict == SINGULAR || w->verdict == INDEFINITE);
}

static void run_range(int64_t first, int64_t end, int thread, void *context)
{
    const batch *job = context;
    const ad_call *call = job->call;
    const method *how = call->settings;
    workspace w = job->workspaces[thread];
    for (int64_t index = first; index < end; index++) {
        int64_t matrix = call->count > 1 ? source_matrix(call, 0, index) : index;
        if (matrix != w.matrix)
            factor(call, &w, matrix);
        if (is_refused(how, &w))
            break;
        if (w.verdict != NOT_FINITE)
            how->finish(call, &w, index);
        for (int64_t i = 0; i < job->result_size; i++)
            ad_store(call->dtype, job->output, index * job->result_size + i,
                     w.verdict == NOT_FINITE ? NAN : w.result[i]);
    }
    job->workspaces[thread] = w;
}

static void forward(const ad_call *call, void *output)
{
    ad_tape *tape = call->tape;
    const method *how = call->settings;
    int64_t n = ad_dim(call->inputs[0], -1), columns = ad_dim(call->output, -1);
    int64_t result_size = ad_dim(call->output, -2) * columns;
    int64_t count = ad_size(call->output) / result_size;
    int threads = ad_threads_for(tape, 4 * (ad_size(call->inputs[0]) + count * result_size) * n);
    threads = count < threads ? (int)count : threads;
    batch job = {call, output, result_size, ad_tape_alloc(tape, threads * sizeof(workspace))};
    for (int i = 0; job.workspaces && i < threads; i++)
        job.workspaces[i] = (workspace){n,
                                        columns,
                                        ad_tape_alloc(tape, n * n * sizeof(double)),
                                        ad_tape_alloc(tape, result_size * sizeof(double)),
                                        ad_tape_alloc(tape, n * sizeof(int64_t)),
                                        .matrix = -1};
    if (!job.workspaces || tape->failed)
        return;
    ad_parallel(threads, count, run_range, &job);
    for (int i = 0; i < threads && !tape->failed; i++)
        if (is_refused(how, &job.workspaces[i]))
            ad_reject(call, "matrix %" PRId64 " (from 0) is %s", job.workspaces[i].matrix,
                      how->refusal);
}

/* ---- The ops ---- */

static ad_shape square_shape(const ad_call *call)
{
    ad_shape shape = ad_input(call, 0)->shape;
    if (shape.rank < 2 || shape.dims[shape.rank - 1] != shape.dims[shape.rank - 2])
        return ad_reject(call, "it needs square matrices [..., n, n]");
    return shape;
}

static ad_shape solve_shape(const ad_call *call)
{
    ad_shape a = square_shape(call), shape = ad_input(call, 1)->shape;
    if (a.rank < 2 || shape.rank < 2 || shape.dims[shape.rank - 2] != a.dims[a.rank - 1])
        return ad_reject(call, "matrices [..., n, n] need right-hand sides [..., n, k]");
    a.dims[a.rank - 1] = 1;
    return ad_broadcast_shapes(&shape, &a) ? shape
                                           : ad_reject(call, "the leading axes do not broadcast");
}

static ad_tensor transposed(ad_tensor x)
{
    return ad_transpose(x, -1, -2);
}

/* [n, n], with one value below the diagonal, another on it, and zeros above. */
static ad_tensor triangle(ad_tensor like, double below, double diagonal)
{
    int64_t n = ad_dim(like, -1);
    void *values;
    ad_tensor result = ad_empty(like.tape, AD_SHAPE(n, n), &values);
    for (int64_t i = 0; values && i < n; i++)
        for (int64_t j = 0; j < n; j++)
            ad_store(like.tape->options.dtype, values, i * n + j,
                     j < i ? below : (j == i ? diagonal : 0));
    return result;
}

static ad_tensor inverse_transposed(ad_tensor a)
{
    return ad_solve(transposed(a), triangle(a, 0, 1));
}

static ad_tensor solve_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    ad_tensor part = ad_solve(transposed(call->inputs[0]), cotangent);
    if (input == 0)
        part = ad_matmul_transposed(ad_neg(part), false, call->output, true);
    return ad_sum_to(part, ad_input(call, input)->shape);
}

static ad_tensor solve_push(const ad_call *call, int input, ad_tensor tangent)
{
    return ad_solve(call->inputs[0], input ? tangent : ad_neg(ad_matmul(tangent, call->output)));
}

ad_tensor ad_solve(ad_tensor a, ad_tensor b)
{
    static const ad_op op = {"solve", .shape = solve_shape, .forward = forward, .pull = solve_pull,
                             .push = solve_push};
    return ad_apply(&op, 2, (ad_tensor[]){a, b}, &(method){factor_lu, substitute, "singular"},
                    sizeof(method));
}

static ad_tensor symmetric_part(ad_tensor x)
{
    return ad_scale(ad_add(x, transposed(x)), 0.5);
}

/* With da = dL L^T + L dL^T, the lower triangular L^-1 dL and its transpose add up to
 * L^-1 da L^-T. So it is that matrix's lower triangle, with half its diagonal. */
static ad_tensor cholesky_push(const ad_call *call, int input, ad_tensor tangent)
{
    (void)input;
    ad_tensor lower = call->output, inverse = inverse_transposed(lower);
    ad_tensor whitened =
        ad_matmul_transposed(inverse, true, ad_matmul(symmetric_part(tangent), inverse), false);
    return ad_matmul(lower, ad_mul(whitened, triangle(lower, 1, 0.5)));
}

static ad_tensor cholesky_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    (void)input;
    ad_tensor lower = call->output, inverse = inverse_transposed(lower);
    ad_tensor half =
        ad_mul(ad_matmul_transposed(lower, true, cotangent, false), triangle(lower, 1, 0.5));
    return symmetric_part(ad_matmul_transposed(ad_matmul(inverse, half), false, inverse, true));
}

ad_tensor ad_cholesky(ad_tensor a)
{
    static const ad_op op = {"cholesky", .shape = square_shape, .forward = forward,
                             .pull = cholesky_pull, .push = cholesky_push};
    return ad_apply(&op, 1, &a,
                    &(method){factor_cholesky, keep_lower_triangle, "not positive definite"},
                    sizeof(method));
}

static ad_shape logdet_shape(const ad_call *call)
{
    ad_shape shape = square_shape(call);
    if (shape.rank >= 2)
        shape.dims[shape.rank - 1] = shape.dims[shape.rank - 2] = 1;
    return shape;
}

static ad_tensor logdet_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    return ad_mul(cotangent, inverse_transposed(call->inputs[input]));
}

static ad_tensor logdet_push(const ad_call *call, int input, ad_tensor tangent)
{
    return ad_dot_to(tangent, inverse_transposed(call->inputs[input]), ad_output_node(call)->shape);
}

ad_tensor ad_logdet(ad_tensor a)
{
    static const ad_op op = {"logdet", .shape = logdet_shape, .forward = forward,
                             .pull = logdet_pull, .push = logdet_push};
    return ad_apply(&op, 1, &a, &(method){factor_lu, sum_log_pivots}, sizeof(method));
}
