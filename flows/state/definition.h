/* A checked spec, with its space, path, coupling and objectives looked up. */
#ifndef FLOWS_STATE_DEFINITION_H
#define FLOWS_STATE_DEFINITION_H

#include "flows/paths/path.h"
#include <tapeflow/flows/spec.h>

typedef struct flow_objective flow_objective;

/* One term of the loss: a block, what the network learns of it, and where it puts that. */
typedef struct {
    flow_block block;
    const flow_objective *objective;
    int64_t first;                 /* of the block's entries in a row */
    int64_t first_output, outputs; /* along the last axis of the network's result */
} flow_term;

typedef struct {
    flow_spec spec;     /* without its blocks */
    nn_network network; /* flow_network() */
    int64_t d, tokens;  /* a row's entries, and how many of them are tokens */
    /* A term for each block, and then a denoiser's if there is one. */
    flow_term *terms;
    int block_count, term_count;
    flow_path_facts path;

    bool is_plain;             /* the state is one flat block */
    bool projects;             /* some block has a projection */
    bool is_timeless;          /* masked tokens alone, whose posterior does not depend on t */
    bool source_is_noise;      /* x0 is normal, independent of x1, and on an affine path */
    const char *why_not_noise; /* NULL if it is */
    bool source_is_symmetric;  /* x0 is flat, independent of x1, and as likely as -x0 */
    bool drift_poles[2]; /* at t = 0 or 1, the velocity magnifies the prediction without bound */
    double trusted_from; /* the earliest time at which the objective's prediction is of use */
} flow_definition;

#define FLOW_EACH_BLOCK(term, flow)                                                                \
    for (const flow_term *(term) = (flow)->terms; (term) < (flow)->terms + (flow)->block_count;    \
         (term)++)

#endif
