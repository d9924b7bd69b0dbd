/* Transport between two sets. On false the workspace has failed. */
#ifndef FLOWS_TRANSPORT_PLANS_H
#define FLOWS_TRANSPORT_PLANS_H

#include "flows/transport/costs.h"

/* Prices [padded] of the columns, at which most rows nearly prefer different columns. */
double *flow_auction_prices(flow_workspace *work, const flow_costs *costs);

/* flow_ot_pair(). */
bool flow_assign(flow_workspace *work, flow_point_sets sets, int64_t *partner);

/* flow_sinkhorn_plan(). */
bool flow_sinkhorn(flow_workspace *work, flow_point_sets sets, double epsilon, double *plan);

#endif
