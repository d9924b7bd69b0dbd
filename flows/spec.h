/* From a user's spec to the definition that training and solvers work with. */
#ifndef FLOWS_SPEC_H
#define FLOWS_SPEC_H

#include "flows/state/definition.h"

/* Checks the spec for training, and fills in `flow`. Release it even after a failure. */
bool flow_define(flow_definition *flow, const flow_spec *spec, ad_error *error);

/* All zeros is allowed. */
void flow_release(flow_definition *flow);

/* Whether the flow is mathematically valid for this use. If not, says why. */
bool flow_allows(const flow_definition *flow, flow_purpose use, ad_error *error);

#endif
