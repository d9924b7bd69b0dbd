/* Sinkhorn's iteration. The potentials live in the log domain, so nothing that matters underflows;
 * between updates of them, the iteration is two products with a kernel that they keep near 1. */
#include "flows/transport/plans.h"
#include <math.h>
#include <tapeflow/flows/transport.h>

enum { ITERATIONS_PER_KERNEL = 200, MOST_KERNELS = 500, EPSILON_RATIO = 4 };

typedef struct {
    flow_costs costs;
    double *kernel;               /* [count][count] */
    double *potentials;           /* of the columns, in units of cost */
    double *scales, *column_sums; /* the plan is the kernel times `scales`, with rows normalised */
} balance;

static void make_kernel(const balance *b, double epsilon)
{
    int64_t count = b->costs.count;
    for (int64_t j = 0; j < count; j++) {
        const double *costs = flow_costs_row(&b->costs, j);
        double least = INFINITY;
        for (int64_t i = 0; i < count; i++)
            least = costs[i] - b->potentials[i] < least ? costs[i] - b->potentials[i] : least;
        for (int64_t i = 0; i < count; i++) {
            double exponent = (least - (costs[i] - b->potentials[i])) / epsilon;
            /* Denormal numbers would slow every iteration. */
            b->kernel[j * count + i] = exponent > -300 ? exp(exponent) : 0;
        }
        b->scales[j] = 1;
    }
}

FLOW_VECTORISED static double dot(const double *a, const double *b, int64_t count)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(FLOW_LANES)
    for (int64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* One iteration. Returns how far the columns' sums were from 1 on average. */
FLOW_VECTORISED static double rebalance(const balance *b)
{
    int64_t count = b->costs.count;
    double *restrict sums = b->column_sums, miss = 0;
    for (int64_t j = 0; j < count; j++) {
        const double *restrict row = b->kernel + j * count;
        double weight = 1 / dot(row, b->scales, count);
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            sums[i] += weight * row[i];
    }
    for (int64_t i = 0; i < count; i++) {
        miss += fabs(sums[i] * b->scales[i] - 1);
        b->scales[i] = 1 / sums[i];
        sums[i] = 0;
    }
    return miss / (double)count;
}

static bool converge(const balance *b, double epsilon, double tolerance)
{
    double miss = INFINITY;
    for (int kernels = 0; miss > tolerance && kernels < MOST_KERNELS; kernels++) {
        make_kernel(b, epsilon);
        for (int k = 0; miss > tolerance && k < ITERATIONS_PER_KERNEL; k++)
            miss = rebalance(b);
        for (int64_t i = 0; i < b->costs.count; i++)
            b->potentials[i] += epsilon * log(b->scales[i]);
    }
    return miss <= tolerance;
}

bool flow_sinkhorn(flow_workspace *work, flow_point_sets sets, double epsilon, double *plan)
{
    balance b = {.kernel = plan};
    if (!(epsilon > 0 && isfinite(epsilon)))
        ad_tape_fail(work->tape, "Sinkhorn's epsilon must be positive and finite, not %g", epsilon);
    if (!flow_costs_make(&b.costs, work, sets, false))
        return false;
    b.potentials = flow_take_zeros(work, sets.count, sizeof(double));
    b.scales = flow_take_zeros(work, sets.count, sizeof(double));
    b.column_sums = flow_take_zeros(work, sets.count, sizeof(double));
    if (!b.potentials || !b.scales || !b.column_sums)
        return false;
    /* Each larger epsilon leaves potentials at which the next one's kernel has no empty column. */
    double larger = b.costs.bound / 250;
    bool ok = true;
    while (ok && larger > epsilon) {
        ok = converge(&b, larger, 0.02);
        larger /= EPSILON_RATIO;
    }
    if (!ok || !converge(&b, epsilon, 0.001)) {
        ad_tape_fail(work->tape,
                     "Sinkhorn's iteration did not converge at epsilon %g: raise it, or use exact "
                     "transport",
                     epsilon);
        return false;
    }
    for (double *row = plan; row < plan + sets.count * sets.count; row += sets.count) {
        double weight = 1 / dot(row, b.scales, sets.count);
        for (int64_t i = 0; i < sets.count; i++)
            row[i] *= weight * b.scales[i];
    }
    return true;
}

bool flow_sinkhorn_plan(int64_t rows, int64_t d, const double *x0, const double *x1, double epsilon,
                        double *plan, ad_error *error)
{
    flow_workspace work;
    if (!flow_workspace_open(&work, 0, error))
        return false;
    flow_sinkhorn(&work, (flow_point_sets){rows, d, x0, x1}, epsilon, plan);
    return flow_workspace_close(&work, error);
}
