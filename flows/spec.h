/* What training and sampling both derive from a spec. */
#ifndef FLOWS_SPEC_H
#define FLOWS_SPEC_H

#include "flows/path.h"
#include <tapeflow/flows/spec.h>

/* A checked spec. */
typedef struct {
    flow_spec spec;
    nn_network network; /* flow_network() */
    int64_t d;
    /* x0 is normal, independent of x1, and enters a built-in path, so it counts as noise. */
    bool source_is_noise;
} flow_definition;

/* Checks the spec for training, and fills in `flow`. */
bool flow_define(flow_definition *flow, const flow_spec *spec, ad_error *error);

/* What some rows are conditioned on. */
typedef struct {
    const double *conditions; /* NULL is zeros */
    const int *labels;        /* NULL is zeros */
    bool dropped;             /* every row has "no class" */
} flow_givens;

/* The network's `condition` and `label` for `count` rows, which `rows` picks unless it is NULL. A
 * row with no class has zeros for the conditions that can be dropped. */
nn_field_input flow_given_input(const flow_definition *flow, ad_tape *tape, flow_givens givens,
                                int64_t count, const int64_t *rows);

/* The velocity is x times `point`, plus the network's prediction times `prediction`. */
typedef struct {
    double point, prediction;
} flow_conversion;

/* The conversion at time t. It can be huge near an end. */
flow_conversion flow_conversion_at(const flow_spec *spec, double t);

/* Output `index` of the network, in the shape of x. */
ad_tensor flow_output(const flow_definition *flow, ad_tensor outputs, int index);

#endif
