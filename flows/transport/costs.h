/* The table of squared distances between two sets of points. */
#ifndef FLOWS_TRANSPORT_COSTS_H
#define FLOWS_TRANSPORT_COSTS_H

#include "flows/state/workspace.h"

/* Marks a static function whose loops are also compiled for AVX2, and chosen at load time. */
#ifdef __x86_64__
#define FLOW_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define FLOW_VECTORISED
#endif

/* Scans take this many columns at a time, so their arrays are padded to a multiple of it. */
enum { FLOW_LANES = 16 };

/* Row j of the table is for x1[j], and column i for x0[i]. */
typedef struct {
    int64_t count, d;
    const double *x0, *x1;
    const double *costs; /* [count][count], in place of the squared Euclidean distances; or NULL */
} flow_point_sets;

typedef struct {
    int64_t count, padded, d;
    double bound;        /* no cost is larger */
    double *x1, *x0;     /* centred copies; without a table, x0 is [d][padded] */
    const double *table; /* [count][padded]; NULL where a row is cheaper to compute than to load */
    double *row;
} flow_costs;

/* The costs after both sets are centred. With `normalise` each is also scaled to a mean square norm
 * of 1. Neither changes which pairing is best. On false the workspace has failed. */
bool flow_costs_make(flow_costs *costs, flow_workspace *work, flow_point_sets sets, bool normalise);

/* Row j, [padded] and all finite. It lasts until the next call. */
const double *flow_costs_row(const flow_costs *costs, int64_t j);

/* Between the points [m, d] and the points [n, d], as [m, n]. */
ad_tensor flow_square_distances(ad_tensor rows, ad_tensor columns);

#endif
