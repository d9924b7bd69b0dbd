/* The table of couplings. The first two match nothing, and so need no code. */
#include "flows/couplings/coupling.h"

static const flow_coupling_class independent = {.is_independent = true},
                                 paired = {.shares_rows = true};
extern const flow_coupling_class flow_exact_coupling, flow_sinkhorn_coupling,
    flow_unbalanced_coupling;

const char *const flow_coupling_names[] = {"independent", "paired",     "ot",
                                           "sinkhorn",    "unbalanced", NULL};
const flow_coupling_class *const flow_couplings[] = {&independent, &paired, &flow_exact_coupling,
                                                     &flow_sinkhorn_coupling,
                                                     &flow_unbalanced_coupling};
