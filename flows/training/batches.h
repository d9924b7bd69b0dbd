/* The examples of each step, and their loss. */
#ifndef FLOWS_TRAINING_BATCHES_H
#define FLOWS_TRAINING_BATCHES_H

#include "flows/couplings/pairing.h"
#include "flows/objectives/objective.h"
#include "flows/spec.h"

/* It points into itself, so it must stay where it is initialised. */
typedef struct {
    flow_definition flow;
    flow_train_options options;
    flow_ends ends;
    flow_pairing *pairing; /* NULL unless the coupling matches groups of draws */
    bool held_out;         /* there is one batch, spread evenly over rows and times */
    bool antithetic;       /* rows 2k and 2k + 1 are made from draw k */
    int64_t draws;         /* per batch */
    double earliest, latest;
} flow_batches;

/* For batches of `train.batch` rows or, unless it is 0, one held-out batch of `held_out_rows`.
 * Release it even after a failure. */
bool flow_batches_init(flow_batches *batches, const flow_spec *spec,
                       const flow_train_options *options, int64_t held_out_rows, ad_error *error);

/* Frees what it holds. All zeros is allowed. */
void flow_batches_release(flow_batches *batches);

/* Does the work that concerns a step's whole batch. Call it before asking for that step's rows. */
bool flow_batches_prepare(flow_batches *batches, int64_t step, ad_error *error);

/* The draws for some rows of a batch, and what those rows are conditioned on. */
flow_path_draws flow_batches_draw(const flow_batches *batches, ad_tape *tape, nn_slice rows,
                                  flow_conditioning *given);

/* The loss of some rows: an nn_rows whose user is a flow_batches. */
ad_tensor flow_batches_loss(nn_scope *net, nn_slice rows, void *user);

/* What some of a validator's draws add to its loss. */
bool flow_validator_share(flow_validator *validator, nn_slice draws, double *share,
                          ad_error *error);

#endif
