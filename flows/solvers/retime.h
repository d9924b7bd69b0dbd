/* A trained flow along another schedule. The point at the new time r is a scale s(r) times the
 * trained flow's point at the time t(r) that has the same ratio of data to noise. */
#ifndef FLOWS_SOLVERS_RETIME_H
#define FLOWS_SOLVERS_RETIME_H

#include "flows/state/definition.h"

enum { FLOW_RETIMING_INTERVALS = 1 << 11 };

typedef struct {
    flow_path trained, wanted;
    /* From the wanted alpha and sigma to the trained ones. It makes the ends of the two paths the
     * same, and is the identity if both go exactly from x0 to x1. */
    double ends[2][2];
    bool poles[2];                              /* the new drift is unbounded at r = 0 or 1 */
    double shares[FLOW_RETIMING_INTERVALS + 1]; /* the trained alpha / (alpha + sigma), rising */
} flow_retiming;

/* Refuses a flow or a path that has no such change. Free the result with free(). */
flow_retiming *flow_retiming_create(const flow_definition *flow, const flow_path *wanted,
                                    ad_tape *tape, ad_error *error);

/* The new drift at x is `growth` x + `scale` `pace` v(`time`, x / `scale`). Each is [rows, 1]. */
typedef struct {
    ad_tensor time, scale, pace, growth;
} flow_retimed;

/* At the new times r [rows, 1], on a float64 tape. */
flow_retimed flow_retime(const flow_retiming *retiming, ad_tensor r);

#endif
