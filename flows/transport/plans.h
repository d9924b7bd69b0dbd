/* Transport between two sets. On false the workspace has failed. */
#ifndef FLOWS_TRANSPORT_PLANS_H
#define FLOWS_TRANSPORT_PLANS_H

#include "flows/transport/costs.h"

/* Prices [padded] of the columns, at which most rows nearly prefer different columns. */
double *flow_auction_prices(flow_workspace *work, const flow_costs *costs);

/* flow_ot_pair(). */
bool flow_assign(flow_workspace *work, flow_point_sets sets, int64_t *partner);

/* The sets' own costs, or else their squared distances. Unlike those of flow_costs_make(), they
 * depend on where each set lies. NULL if they cannot be made. */
const double *flow_true_costs(flow_workspace *work, flow_point_sets sets);

/* The weights of entropy and of a change in mass, and the share of the mass that the last iteration
 * may move. */
typedef struct {
    double epsilon, penalty, tolerance;
} flow_relaxation;

#define FLOW_PLAN_TOLERANCE 0.001

/* flow_unbalanced_plan(), which with an infinite penalty is flow_sinkhorn_plan(). */
bool flow_sinkhorn(flow_workspace *work, flow_point_sets sets, flow_relaxation relaxation,
                   double *plan);

#endif
