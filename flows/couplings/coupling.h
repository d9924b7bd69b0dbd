/* How training chooses the x0 that goes with each x1. */
#ifndef FLOWS_COUPLINGS_COUPLING_H
#define FLOWS_COUPLINGS_COUPLING_H

#include "flows/state/definition.h"
#include "flows/transport/plans.h"
#include <tapeflow/flows/trainer.h>

/* Independent draws of the two ends, all of one class, that are to be matched. */
typedef struct {
    const flow_definition *flow;
    const flow_train_options *options;
    flow_workspace *work;
    flow_point_sets sets;
    ad_stream stream;    /* for a random choice, to draw from at... */
    const int64_t *rows; /* ...each member's place among the group's draws of all classes */
} flow_group;

typedef struct {
    bool is_independent; /* x0 tells nothing about x1 */
    bool shares_rows;    /* both ends are the same row of their feeds */
    /* Unless NULL, makes pair j of x0[sources[j]] and x1[targets[j]]. It is given targets[j] = j.
     * On false the workspace has failed. */
    bool (*match)(const flow_group *group, int64_t *sources, int64_t *targets);
} flow_coupling_class;

/* By flow_coupling. */
extern const flow_coupling_class *const flow_couplings[];

static inline const flow_coupling_class *flow_coupling_of(const flow_definition *flow)
{
    return flow_couplings[flow->spec.coupling];
}

#endif
