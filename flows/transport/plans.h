/* Transport between two sets, with a float64 tape as the workspace. On false the tape has failed.
 */
#ifndef FLOWS_TRANSPORT_PLANS_H
#define FLOWS_TRANSPORT_PLANS_H

#include "flows/transport/costs.h"

/* Prices [padded] of the columns, at which most rows nearly prefer different columns. */
double *flow_auction_prices(ad_tape *tape, const flow_costs *costs);

/* flow_ot_pair(). */
bool flow_assign(ad_tape *tape, flow_point_sets sets, int64_t *partner);

/* flow_sinkhorn_plan(). */
bool flow_sinkhorn(ad_tape *tape, flow_point_sets sets, double epsilon, double *plan);

#endif
