/* Training a flow: the conditional loss, on an nn_trainer. Every draw is keyed by the seed, the
 * step and the row, so none depends on threads, ranks or resuming. */
#ifndef TAPEFLOW_FLOWS_TRAINER_H
#define TAPEFLOW_FLOWS_TRAINER_H

#include <tapeflow/flows/feed.h>
#include <tapeflow/flows/spec.h>

TAPEFLOW_BEGIN_API

/* How t is drawn. Where the target is infinite at an end, t keeps 0.001 away from that end. */
typedef enum {
    FLOW_TIMES_UNIFORM,
    FLOW_TIMES_STRATIFIED,   /* one t in each of a batch's equal shares of [0, 1] */
    FLOW_TIMES_LOGIT_NORMAL, /* the sigmoid of a normal draw */
    FLOW_TIMES_POWER,        /* a stratified draw to the power `time_power` */
} flow_times;
extern const char *const flow_times_names[];

/* Some rows of a batch. x and u have the shape [rows, sample...]. */
typedef struct {
    ad_tensor t;                /* [rows, 1] */
    ad_tensor x;                /* the point on the path */
    ad_tensor u;                /* what the network should predict there */
    ad_tensor condition, label; /* as in nn_field_input */
} flow_examples;

/* A researcher's own parts. Each may be NULL, and is called from several threads at once. The first
 * two are for a flat state without known entries. */
typedef struct {
    /* Makes the examples of any conditional path at all, in place of the feeds, the path and
     * condition dropout. */
    flow_examples (*examples)(ad_tape *tape, nn_slice rows, void *user);
    /* Each row's loss [rows, ...], which is summed, in place of the square error. */
    ad_tensor (*loss)(ad_tensor prediction, const flow_examples *examples, void *user);
    /* For FLOW_OT, in place of optimal transport: sets partner[j] to the row of x0 that goes with
     * row j of the target. It is given a permutation that changes nothing. */
    void (*pair)(const double *x0, const flow_request *target, int64_t *partner, void *user);
    void *user;
} flow_hooks;

typedef struct {
    flow_feed target;
    flow_feed source;       /* for FLOW_SOURCE_DATA or FLOW_PAIRED; it must follow the spec's law */
    nn_train_options train; /* its seed keys the draws too */
    flow_times times;
    double time_power;                  /* below 1, more times lie near the data */
    double logit_mean, logit_deviation; /* of the normal draw */
    /* Rows come in twos that differ only in the sign of the normal noise. In flat space, a path
     * whose noise has an infinite rate at an end does this regardless. */
    bool antithetic;
    int64_t ot_batch; /* the draws in each group that is paired by transport; 0 is the batch */
    /* Transport pairs within a class. The cost adds this many times d |c - c'|^2 for conditions,
     * which should have about unit variance. */
    double condition_weight;
    /* The weight of entropy against |x0 - x1|^2. 0 is 2 noise^2 with the bridge gamma, which gives
     * a Schroedinger bridge, and otherwise d / 10. */
    double sinkhorn_epsilon;
    double meanflow_share; /* of rows with an end time later than t; the rest learn the velocity */
    flow_hooks hooks;
    /* If the spec `takes_known`: the share of rows in which random entries are known, beside those
     * that the feed marks. Each such row draws its own chance for an entry, from 0 to 1. If
     * a sample has several axes, two thirds of them know the inside or outside of a box instead. */
    double known_share;
    /* As in flow_unbalanced_plan(). 0 is each group's median |x0 - x1|^2 before it is paired. */
    double mass_penalty;
} flow_train_options;

/* nn_train_defaults(), uniform times, time_power 0.6, a standard logit, condition_weight 100, and
 * meanflow_share and known_share 0.5. The caller sets `target`. */
flow_train_options flow_train_defaults(void);

/* Takes `train.steps` steps, and leaves in `params` the moving average if there is one, else the
 * last weights. */
bool flow_train(const flow_spec *spec, nn_params *params, const flow_train_options *options,
                ad_error *error);

/* ---- Step by step ---- */

typedef struct flow_trainer flow_trainer;

/* A trainer that updates `params`, which must outlive it. The spec and options are copied. */
flow_trainer *flow_trainer_create(const flow_spec *spec, nn_params *params,
                                  const flow_train_options *options, ad_error *error);

/* NULL is allowed. */
void flow_trainer_free(flow_trainer *trainer);

/* Draws the next batch and takes nn_trainer_step() on it. A warm step allocates nothing. */
bool flow_trainer_step(flow_trainer *trainer, nn_step_report *report, ad_error *error);

/* nn_trainer_gradient() on the next batch. */
const void *flow_trainer_gradient(flow_trainer *trainer, nn_step_report *report, ad_error *error);

/* nn_trainer_row_gradients() on the next batch: gradients[batch][parameters]. In a team, every rank
 * must call it. */
bool flow_trainer_row_gradients(flow_trainer *trainer, double *gradients, ad_error *error);

/* nn_trainer_state(): with the parameters, all that resuming needs. */
nn_train_state *flow_trainer_state(flow_trainer *trainer);

/* ---- Checking ---- */

/* nn_check() of the whole loss. Options that are NULL, or have no target, use made-up rows. */
bool flow_check_gradient(const flow_spec *spec, const nn_params *params,
                         const flow_train_options *options, const ad_check_options *check,
                         ad_error *error);

typedef struct flow_validator flow_validator;

/* Fixes `draws` examples from the options' feeds, which hold the held-out rows. They are spread
 * evenly over the target's rows and over the times. `params` must outlive the validator. */
flow_validator *flow_validator_create(const flow_spec *spec, const nn_params *params,
                                      const flow_train_options *options, int64_t draws,
                                      ad_error *error);

/* NULL is allowed. */
void flow_validator_free(flow_validator *validator);

/* The mean loss of those examples, with the parameters' present values and no dropout layers. */
bool flow_validator_loss(flow_validator *validator, double *loss, ad_error *error);

TAPEFLOW_END_API

#endif
