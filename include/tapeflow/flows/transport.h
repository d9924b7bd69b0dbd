/* Optimal transport and distances between two sets of points, each [rows][d]. The cost is the
 * squared Euclidean distance. Values must be finite. */
#ifndef TAPEFLOW_FLOWS_TRANSPORT_H
#define TAPEFLOW_FLOWS_TRANSPORT_H

#include <tapeflow/ad/error.h>

TAPEFLOW_BEGIN_API

/* Transport keeps a table of rows x rows costs, so it refuses more rows than this. */
enum { FLOW_MAX_TRANSPORT_ROWS = 16384 };

/* The permutation of least total cost, to within 1e-7 of that cost: row j of x1 goes with row
 * partner[j] of x0. */
bool flow_ot_pair(int64_t rows, int64_t d, const double *x0, const double *x1, int64_t *partner,
                  ad_error *error);

/* The plan that minimises cost - epsilon entropy: plan[j][i] is the chance that row j of x1 goes
 * with row i of x0. Its rows sum to 1, and its columns do to within 0.001 on average. */
bool flow_sinkhorn_plan(int64_t rows, int64_t d, const double *x0, const double *x1, double epsilon,
                        double *plan, ad_error *error);

/* The same when points may gain and lose mass: each of the plan's two marginals adds `penalty`
 * times its Kullback-Leibler divergence from the even one. The plan is scaled to sum to `rows`. */
bool flow_unbalanced_plan(int64_t rows, int64_t d, const double *x0, const double *x1,
                          double epsilon, double penalty, double *plan, ad_error *error);

/* The 2-Wasserstein distance: the root of the mean cost of flow_ot_pair(). */
bool flow_wasserstein(int64_t rows, int64_t d, const double *a, const double *b, double *distance,
                      ad_error *error);

/* The root mean square of the 2-Wasserstein distances along random directions. */
bool flow_sliced_wasserstein(int64_t rows, int64_t d, const double *a, const double *b,
                             int directions, uint64_t seed, double *distance, ad_error *error);

/* The maximum mean discrepancy between the two sets, with the kernel exp(-cost / (2 bandwidth^2)).
 */
bool flow_mmd(int64_t rows, int64_t d, const double *a, const double *b, double bandwidth,
              double *distance, ad_error *error);

typedef struct {
    double wasserstein; /* of order 1: the area between the two distribution functions */
    double kolmogorov;  /* the largest gap between them */
} flow_column_distance;

/* Compares two lists of numbers, of any positive lengths, and sorts them in place. */
flow_column_distance flow_compare_columns(int64_t a_count, double *a, int64_t b_count, double *b);

TAPEFLOW_END_API

#endif
