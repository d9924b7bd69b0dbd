#include "flows/transport/costs.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <tapeflow/flows/transport.h>

enum { MOST_DIMENSIONS_WITHOUT_TABLE = 6 };

typedef struct {
    double *values;
    int64_t row_stride, column_stride;
} strided;

/* Copies the points less their mean. Returns the largest norm, which bad input makes not finite. */
FLOW_VECTORISED static double centre(const double *x, int64_t count, int64_t d, bool normalise,
                                     double *mean, strided out)
{
    memset(mean, 0, d * sizeof *mean);
    for (int64_t i = 0; i < count; i++)
        for (int64_t k = 0; k < d; k++)
            mean[k] += x[i * d + k];
    for (int64_t k = 0; k < d; k++)
        mean[k] /= (double)count;
    double total = 0, largest = 0;
    for (int64_t i = 0; i < count; i++) {
        double square = 0;
#pragma omp simd reduction(+ : square)
        for (int64_t k = 0; k < d; k++)
            square += (x[i * d + k] - mean[k]) * (x[i * d + k] - mean[k]);
        total += square;
        largest = square > largest ? square : largest;
    }
    double scale = normalise && total > 0 ? sqrt((double)count) / sqrt(total) : 1;
    for (int64_t i = 0; i < count; i++)
        for (int64_t k = 0; k < d; k++)
            out.values[i * out.row_stride + k * out.column_stride] =
                scale * (x[i * d + k] - mean[k]);
    return isfinite(total) ? scale * sqrt(largest) : NAN;
}

static ad_tensor square_norms(ad_tensor points)
{
    ad_tensor each = ad_reshape(points, AD_SHAPE(ad_dim(points, 0), 1, -1));
    return ad_reshape(ad_matmul_transposed(each, false, each, true), AD_SHAPE(-1, 1));
}

/* |a|^2 + |b|^2 - 2 a b, with no copy of the points. */
ad_tensor flow_square_distances(ad_tensor rows, ad_tensor columns)
{
    ad_tensor halves = ad_scale(ad_reshape(square_norms(columns), AD_SHAPE(-1)), -0.5);
    return ad_mul_add(ad_scalar(rows.tape, -2), ad_linear(rows, columns, halves),
                      square_norms(rows));
}

/* Takes the caller's costs, whose mean is that of two normalised sets if they are to be normalised.
 */
static bool adopt_table(flow_costs *costs, flow_workspace *work, const double *given,
                        bool normalise)
{
    int64_t count = costs->count;
    double *table = flow_take_zeros(work, count * costs->padded, sizeof *table), total = 0;
    for (int64_t k = 0; k < count * count; k++)
        total += given[k] >= 0 ? given[k] : NAN;
    double scale = normalise && total > 0 ? 2 * (double)(count * count) / total : 1;
    for (int64_t j = 0; table && j < count; j++)
        for (int64_t i = 0; i < count; i++) {
            double cost = table[j * costs->padded + i] = scale * given[j * count + i];
            costs->bound = cost > costs->bound ? cost : costs->bound;
        }
    costs->table = table;
    if (!isfinite(total))
        ad_tape_fail_as(work->tape, AD_ERROR_NOT_FINITE,
                        "transport was given a cost that is negative or not finite");
    return ad_tape_ok(work->tape, NULL);
}

bool flow_costs_make(flow_costs *costs, flow_workspace *work, flow_point_sets sets, bool normalise)
{
    int64_t count = sets.count, d = sets.d;
    if (count < 1 || count > FLOW_MAX_TRANSPORT_ROWS || d < 1) {
        ad_tape_fail(work->tape,
                     "transport takes 1 to %d rows of at least one number, not %" PRId64
                     " rows of %" PRId64,
                     FLOW_MAX_TRANSPORT_ROWS, count, d);
        return false;
    }
    int64_t padded = (count + FLOW_LANES - 1) / FLOW_LANES * FLOW_LANES;
    *costs = (flow_costs){.count = count, .padded = padded, .d = d};
    if (sets.costs)
        return adopt_table(costs, work, sets.costs, normalise);
    costs->x1 = flow_take_zeros(work, count * d, sizeof(double));
    costs->x0 = flow_take_zeros(work, d * padded, sizeof(double));
    costs->row = flow_take_zeros(work, padded, sizeof(double));
    double *mean = flow_take_zeros(work, d, sizeof(double));
    if (!costs->x1 || !costs->x0 || !costs->row || !mean)
        return false;
    bool has_table = d > MOST_DIMENSIONS_WITHOUT_TABLE;
    double reach = centre(sets.x1, count, d, normalise, mean, (strided){costs->x1, d, 1}) +
                   centre(sets.x0, count, d, normalise, mean,
                          (strided){costs->x0, has_table ? d : 1, has_table ? 1 : padded});
    costs->bound = reach * reach;
    if (!isfinite(costs->bound))
        ad_tape_fail_as(work->tape, AD_ERROR_NOT_FINITE,
                        "transport was given a point that is not finite, or too large to square");
    else if (has_table)
        costs->table = ad_data(
            flow_square_distances(ad_parameter(work->tape, AD_SHAPE(count, d), costs->x1, NULL),
                                  ad_parameter(work->tape, AD_SHAPE(padded, d), costs->x0, NULL)));
    return ad_tape_ok(work->tape, NULL);
}

FLOW_VECTORISED static void compute_row(const flow_costs *costs, const double *point)
{
    double *restrict row = costs->row;
    const double *restrict x0 = costs->x0;
    int64_t padded = costs->padded;
    double first = point[0];
#pragma omp simd
    for (int64_t i = 0; i < padded; i++)
        row[i] = (x0[i] - first) * (x0[i] - first);
    for (int64_t k = 1; k < costs->d; k++) {
        const double *restrict along = x0 + k * padded;
        double coordinate = point[k];
#pragma omp simd
        for (int64_t i = 0; i < padded; i++)
            row[i] += (along[i] - coordinate) * (along[i] - coordinate);
    }
}

const double *flow_costs_row(const flow_costs *costs, int64_t j)
{
    if (costs->table)
        return costs->table + j * costs->padded;
    compute_row(costs, costs->x1 + j * costs->d);
    return costs->row;
}
