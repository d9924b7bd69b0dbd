/* Sinkhorn's iteration. The potentials live in the log domain, so nothing that matters underflows;
 * between updates of them, the iteration is two products with a kernel that they keep near 1. */
#include "flows/transport/plans.h"
#include <math.h>
#include <string.h>
#include <tapeflow/flows/transport.h>

enum { ITERATIONS_PER_KERNEL = 200, MOST_KERNELS = 500, EPSILON_RATIO = 4 };

/* Sums may be 0 for points that unbalanced transport leaves out. */
#define MOST_LOG_SCALE 200

typedef struct {
    ad_tape *tape;
    flow_costs costs;
    double penalty;     /* on a change of mass; infinite for balanced transport */
    double *kernel;     /* [count][count] */
    double *potentials; /* of the columns, in units of cost */
    double *offsets;    /* what each row of the kernel had taken from its costs */
    double *scales, *weights, *column_sums; /* the plan is weights[j] kernel[j][i] scales[i] */
} balance;

static void subtract_least(double *values, int64_t count)
{
    double least = INFINITY;
    for (int64_t i = 0; i < count; i++)
        least = fmin(least, values[i]);
    for (int64_t i = 0; i < count; i++)
        values[i] -= least;
}

FLOW_VECTORISED static void make_kernel(const balance *b, double epsilon)
{
    int64_t count = b->costs.count;
    subtract_least(b->potentials, count);
    const double *potentials = b->potentials;
    ad_mark mark = ad_tape_mark(b->tape);
    for (int64_t j = 0; j < count; j++) {
        const double *costs = flow_costs_row(&b->costs, j);
        double *row = b->kernel + j * count, least = INFINITY, sharpness = 1 / epsilon;
#pragma omp simd reduction(min : least) simdlen(FLOW_LANES)
        for (int64_t i = 0; i < count; i++) {
            row[i] = costs[i] - potentials[i];
            least = row[i] < least ? row[i] : least;
        }
#pragma omp simd
        for (int64_t i = 0; i < count; i++) {
            double exponent = (least - row[i]) * sharpness;
            row[i] = exponent > -300 ? exponent : -INFINITY; /* denormals would slow every step */
        }
        ad_to_doubles(ad_exp(ad_parameter(b->tape, AD_SHAPE(count), row, NULL)), row);
        ad_tape_rewind(b->tape, mark);
        b->scales[j] = 1;
        b->offsets[j] = least;
    }
    subtract_least(b->offsets, count);
}

FLOW_VECTORISED static double dot(const double *a, const double *b, int64_t count)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(FLOW_LANES)
    for (int64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Weighs the rows, and sums the columns. A row's mass is 1 unless transport is unbalanced. */
FLOW_VECTORISED static void fit_rows(const balance *b, double epsilon)
{
    int64_t count = b->costs.count;
    double *restrict sums = memset(b->column_sums, 0, count * sizeof *sums);
    for (int64_t j = 0; j < count; j++) {
        const double *restrict row = b->kernel + j * count;
        double sum = dot(row, b->scales, count);
        double mass = isinf(b->penalty)
                          ? 1
                          : exp((epsilon * log(sum) - b->offsets[j]) / (b->penalty + epsilon));
        double weight = b->weights[j] = mass / sum;
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            sums[i] += weight * row[i];
    }
}

static double column_scale(const balance *b, double epsilon, int64_t i)
{
    if (isinf(b->penalty))
        return 1 / b->column_sums[i];
    double fall = (b->penalty * log(b->column_sums[i]) + b->potentials[i]) / (b->penalty + epsilon);
    return exp(-fmin(fmax(fall, -MOST_LOG_SCALE), MOST_LOG_SCALE));
}

/* Returns the share of the mass that this moves. The total stays: it does not change the plan's
 * shape, and would be the slowest thing to settle. */
static double fit_columns(const balance *b, double epsilon)
{
    int64_t count = b->costs.count;
    double *fitted = b->weights, miss = 0;
    for (int64_t i = 0; i < count; i++)
        fitted[i] = column_scale(b, epsilon, i);
    double total = dot(b->column_sums, b->scales, count);
    double ratio = total / dot(b->column_sums, fitted, count);
    for (int64_t i = 0; i < count; i++) {
        double change = ratio * fitted[i] / b->scales[i];
        miss += b->column_sums[i] * b->scales[i] * fabs(change - 1);
        /* A small step goes half as far again, which saves a third of the iterations. */
        b->scales[i] *= fabs(change - 1) < 0.1 ? 1.5 * change - 0.5 : change;
    }
    return miss / total;
}

static bool converge(const balance *b, double epsilon, double tolerance)
{
    double miss = INFINITY;
    for (int kernels = 0; miss > tolerance && kernels < MOST_KERNELS; kernels++) {
        make_kernel(b, epsilon);
        for (int k = 0; miss > tolerance && k < ITERATIONS_PER_KERNEL; k++) {
            fit_rows(b, epsilon);
            miss = fit_columns(b, epsilon);
        }
        for (int64_t i = 0; i < b->costs.count; i++)
            b->potentials[i] += epsilon * log(b->scales[i]);
    }
    return miss <= tolerance;
}

bool flow_sinkhorn(flow_workspace *work, flow_point_sets sets, flow_relaxation relaxation,
                   double *plan)
{
    double epsilon = relaxation.epsilon;
    balance b = {work->tape, .penalty = relaxation.penalty, .kernel = plan};
    if (!(epsilon > 0 && isfinite(epsilon)))
        ad_tape_fail(work->tape, "Sinkhorn's epsilon must be positive and finite, not %g", epsilon);
    if (!(b.penalty > 0))
        ad_tape_fail(work->tape, "the penalty on mass must be positive, not %g", b.penalty);
    sets.costs = isinf(b.penalty) ? sets.costs : flow_true_costs(work, sets);
    if (!flow_costs_make(&b.costs, work, sets, false) ||
        !(b.potentials = flow_take_zeros(work, 5 * sets.count, sizeof(double))))
        return false;
    b.offsets = b.potentials + sets.count;
    b.scales = b.offsets + sets.count;
    b.weights = b.scales + sets.count;
    b.column_sums = b.weights + sets.count;
    /* Each larger epsilon leaves potentials at which the next one's kernel has no empty column.
     * Past a twentieth of the penalty, such a column would have no mass anyway. */
    double larger = fmin(b.costs.bound / 250, b.penalty / 20);
    bool ok = true;
    while (ok && larger > epsilon) {
        ok = converge(&b, larger, 0.02);
        larger /= EPSILON_RATIO;
    }
    if (!ok || !converge(&b, epsilon, relaxation.tolerance)) {
        ad_tape_fail(work->tape,
                     "Sinkhorn's iteration did not converge at epsilon %g: raise it, or use exact "
                     "transport",
                     epsilon);
        return false;
    }
    fit_rows(&b, epsilon);
    double mean_mass = dot(b.column_sums, b.scales, sets.count) / (double)sets.count;
    for (int64_t j = 0; j < sets.count; j++) {
        double weight = b.weights[j] / mean_mass;
#pragma omp simd
        for (int64_t i = 0; i < sets.count; i++)
            plan[j * sets.count + i] *= weight * b.scales[i];
    }
    return ad_tape_ok(work->tape, NULL);
}

const double *flow_true_costs(flow_workspace *work, flow_point_sets sets)
{
    if (sets.costs || sets.count < 1 || sets.count > FLOW_MAX_TRANSPORT_ROWS || sets.d < 1)
        return sets.costs;
    ad_shape shape = AD_SHAPE(sets.count, sets.d);
    ad_tensor x0 = ad_parameter(work->tape, shape, sets.x0, NULL), middle = ad_mean(x0, 0);
    ad_tensor x1 = ad_sub(ad_parameter(work->tape, shape, sets.x1, NULL), middle);
    return ad_data(ad_abs(flow_square_distances(x1, ad_sub(x0, middle))));
}

static bool make_plan(flow_point_sets sets, flow_relaxation relaxation, double *plan,
                      ad_error *error)
{
    flow_workspace work;
    if (!flow_workspace_open(&work, 0, error))
        return false;
    flow_sinkhorn(&work, sets, relaxation, plan);
    return flow_workspace_close(&work, error);
}

bool flow_sinkhorn_plan(int64_t rows, int64_t d, const double *x0, const double *x1, double epsilon,
                        double *plan, ad_error *error)
{
    return make_plan((flow_point_sets){rows, d, x0, x1},
                     (flow_relaxation){epsilon, INFINITY, FLOW_PLAN_TOLERANCE}, plan, error);
}

bool flow_unbalanced_plan(int64_t rows, int64_t d, const double *x0, const double *x1,
                          double epsilon, double penalty, double *plan, ad_error *error)
{
    return make_plan((flow_point_sets){rows, d, x0, x1}, (flow_relaxation){epsilon, penalty, 1e-6},
                     plan, error);
}
