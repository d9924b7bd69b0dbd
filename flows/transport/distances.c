#include "ad/support.h"
#include "flows/transport/plans.h"
#include <math.h>
#include <stdlib.h>
#include <tapeflow/flows/transport.h>

enum { KERNEL_ROWS_AT_ONCE = 64 };

static int ascending(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static bool finish(flow_workspace *work, double square, double *distance, ad_error *error)
{
    if (!isfinite(square))
        ad_tape_fail_as(work->tape, AD_ERROR_NOT_FINITE,
                        "a distance needs points that are finite, and small enough to square");
    *distance = sqrt(fmax(square, 0));
    return flow_workspace_close(work, error);
}

bool flow_wasserstein(int64_t rows, int64_t d, const double *a, const double *b, double *distance,
                      ad_error *error)
{
    flow_workspace work;
    if (!flow_workspace_open(&work, 0, error))
        return false;
    int64_t *partner = flow_take(&work, FLOW_MAX_TRANSPORT_ROWS, sizeof *partner);
    double total = 0;
    if (partner && flow_assign(&work, (flow_point_sets){rows, d, a, b}, partner))
        for (int64_t j = 0; j < rows; j++)
            for (int64_t k = 0; k < d; k++)
                total += pow(a[partner[j] * d + k] - b[j * d + k], 2);
    return finish(&work, total / (double)rows, distance, error);
}

typedef struct {
    double *values;
    int64_t length;
} lines;

static void sort_lines(int64_t first, int64_t end, int thread, void *context)
{
    (void)thread;
    const lines *job = context;
    for (int64_t k = first; k < end; k++)
        qsort(job->values + k * job->length, job->length, sizeof *job->values, ascending);
}

/* The points along each direction, in order: [directions][rows]. */
static double *sorted_projections(flow_workspace *work, ad_tensor directions, int64_t rows,
                                  const double *x)
{
    ad_tensor points =
        ad_parameter(directions.tape, AD_SHAPE(rows, ad_dim(directions, 1)), x, NULL);
    ad_tensor along = ad_matmul_transposed(directions, false, points, true);
    double *sorted = flow_take(work, ad_size(along), sizeof *sorted);
    if (!sorted || !ad_to_doubles(along, sorted))
        return NULL;
    ad_parallel(ad_threads_for(directions.tape, 64 * ad_size(along)), ad_dim(directions, 0),
                sort_lines, &(lines){sorted, rows});
    return sorted;
}

bool flow_sliced_wasserstein(int64_t rows, int64_t d, const double *a, const double *b,
                             int directions, uint64_t seed, double *distance, ad_error *error)
{
    flow_workspace work;
    if (!flow_workspace_open(&work, 0, error))
        return false;
    ad_tensor z =
        ad_normal(work.tape, ad_stream_named(seed, "slices", 0), 0, AD_SHAPE(directions, d));
    ad_tensor unit = ad_div(z, ad_sqrt(ad_sum(ad_square(z), 1)));
    const double *along_a = sorted_projections(&work, unit, rows, a);
    const double *along_b = sorted_projections(&work, unit, rows, b);
    double total = 0;
    for (int64_t i = 0; along_a && along_b && i < directions * rows; i++)
        total += pow(along_a[i] - along_b[i], 2);
    return finish(&work, total / (double)(directions * rows), distance, error);
}

/* The mean of exp(-|a - b|^2) over all pairs of rows. */
static double mean_kernel(ad_tensor a, ad_tensor b)
{
    ad_mark mark = ad_tape_mark(a.tape);
    int64_t rows = ad_dim(a, 0);
    double total = 0;
    for (int64_t first = 0; first < rows; first += KERNEL_ROWS_AT_ONCE) {
        int64_t count = rows - first < KERNEL_ROWS_AT_ONCE ? rows - first : KERNEL_ROWS_AT_ONCE;
        ad_tensor squares = flow_square_distances(ad_slice(a, 0, first, count), b);
        total += ad_value(ad_sum_all(ad_exp(ad_neg(squares))), 0);
        ad_tape_rewind(a.tape, mark);
    }
    return total / (double)(rows * rows);
}

bool flow_mmd(int64_t rows, int64_t d, const double *a, const double *b, double bandwidth,
              double *distance, ad_error *error)
{
    if (!(bandwidth > 0))
        return ad_fail(error, "the kernel's bandwidth must be positive, not %g", bandwidth);
    flow_workspace work;
    if (!flow_workspace_open(&work, 0, error))
        return false;
    ad_tensor x = ad_parameter(work.tape, AD_SHAPE(rows, d), a, NULL);
    ad_tensor y = ad_parameter(work.tape, AD_SHAPE(rows, d), b, NULL);
    ad_tensor centre = ad_mean(y, 0); /* far from the origin, the squares would cancel */
    x = ad_scale(ad_sub(x, centre), M_SQRT1_2 / bandwidth);
    y = ad_scale(ad_sub(y, centre), M_SQRT1_2 / bandwidth);
    double square = mean_kernel(x, x) + mean_kernel(y, y) - 2 * mean_kernel(x, y);
    return finish(&work, square, distance, error);
}

flow_column_distance flow_compare_columns(int64_t a_count, double *a, int64_t b_count, double *b)
{
    qsort(a, a_count, sizeof *a, ascending);
    qsort(b, b_count, sizeof *b, ascending);
    flow_column_distance distance = {0, 0};
    double at = fmin(a[0], b[0]);
    for (int64_t i = 0, j = 0; i < a_count || j < b_count;) {
        double gap = fabs((double)i / (double)a_count - (double)j / (double)b_count);
        double next = j == b_count || (i < a_count && a[i] <= b[j]) ? a[i++] : b[j++];
        if (next > at) { /* within a run of equal values, the gap means nothing yet */
            distance.wasserstein += gap * (next - at);
            distance.kolmogorov = fmax(distance.kolmogorov, gap);
        }
        at = next;
    }
    return distance;
}
