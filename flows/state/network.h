/* How a flow calls its network, and reads the result. */
#ifndef FLOWS_STATE_NETWORK_H
#define FLOWS_STATE_NETWORK_H

#include "flows/state/state.h"
#include "flows/state/workspace.h"

/* What rows are conditioned on. What a flow does not take is absent. */
typedef struct {
    ad_tensor condition, label; /* as in nn_field_input */
    ad_tensor known;            /* [rows, d] */
} flow_conditioning;

/* Some rows of a caller's arrays. NULL conditions and labels are zeros, and NULL knows nothing. */
flow_conditioning flow_gather_conditioning(const flow_definition *flow, ad_tape *tape,
                                           flow_picks rows, const double *conditions,
                                           const int *labels, const bool *known);

/* Gives "no class" to the rows where `dropped` is 1, unless it is absent. Then zeroes the
 * conditions that guidance acts on, in every row that has no class. */
flow_conditioning flow_drop_conditions(const flow_definition *flow, flow_conditioning rows,
                                       ad_tensor dropped);

/* The network's input for the states x [rows, d], which lie in their space. */
nn_field_input flow_input(const flow_definition *flow, ad_tensor t, ad_tensor x,
                          flow_conditioning rows);

/* A term's share of the network's result, for the term's entries x: logits [rows, size,
 * vocabulary], or else a tangent vector [rows, size]. */
ad_tensor flow_prediction_of(const flow_term *term, ad_tensor outputs, ad_tensor x);

#endif
