/* One of a model's two networks while it is trained: its steps, and which weights it keeps. */
#ifndef FLOWS_MODEL_LEARNER_H
#define FLOWS_MODEL_LEARNER_H

#include "flows/model/model.h"
#include <tapeflow/flows/sampler.h>

/* It points into itself, so it must stay where it was made. */
typedef struct {
    flow_learnt *learnt;
    const flow_recipe *recipe;
    nn_train_options train;
    nn_params *stores[RESUME_STORES]; /* all but the weights belong to the trainer */
    double terms;                     /* that an example adds to its loss */
    /* Of the continuous flow. */
    flow_trainer *trainer;
    flow_validator *validator;
    /* Of the masked flow. */
    nn_trainer *masked_trainer;
    nn_workers *workers;
    flow_masked_feed feeds[2]; /* to train and to validate on */
    double *losses;
    bool has_spellers;
} flow_learner;

/* Each readies a learner that has its `learnt` and `recipe`, and the `compute` and `team` of its
 * `train`, from where its history stands. Close it even after a failure. */
bool flow_learner_open(flow_learner *learner, const flow_spec *spec, const flow_pairs *training,
                       const flow_pairs *validation, ad_error *error);
bool flow_learner_open_masked(flow_learner *learner, flow_masked_feed training,
                              flow_masked_feed validation, ad_error *error);

void flow_learner_close(flow_learner *learner);

/* Takes a step, and validates if that is due. If it diverges, its history says so. */
bool flow_learner_step(flow_learner *learner, nn_step_report *report, ad_error *error);

/* Whether it has taken all its steps, or run out of patience. */
bool flow_learner_is_finished(const flow_learner *learner);

/* Readies the kept weights for sampling, once the run is over. */
bool flow_learner_finish(const flow_learner *learner, ad_error *error);

/* Brings the stores that resuming needs up to the history. */
bool flow_learner_keep_state(const flow_learner *learner, ad_error *error);

/* Replaces `values` with their sum over the team's ranks. */
bool flow_sum_over_ranks(const nn_team *team, double *values, int count, ad_error *error);

#endif
