/* One threaded step of training, for any loss that is a mean over rows. */
#ifndef TAPEFLOW_NN_TRAINER_H
#define TAPEFLOW_NN_TRAINER_H

#include <tapeflow/nn/workers.h>

TAPEFLOW_BEGIN_API

typedef enum { NN_ADAMW, NN_SGD } nn_optimizer;

/* How the learning rate falls from its peak, after the warm-up, to zero at `steps`. */
typedef enum { NN_CONSTANT, NN_COSINE, NN_LINEAR } nn_schedule;

/* Processes that share each batch. All zeros is one process. */
typedef struct {
    int rank, size;
    /* Replaces `values` with their sum over all ranks, the same on each. It is called outside
     * parallel regions, by the thread that called the trainer. */
    bool (*sum)(void *values, int64_t count, ad_dtype dtype, void *user);
    void *user;
} nn_team;

/* This rank's share of `count` rows. */
nn_slice nn_share_of(const nn_team *team, int64_t count);

typedef struct {
    int64_t batch; /* rows per step, over all ranks */
    nn_optimizer optimizer;
    double learning_rate;
    nn_schedule schedule;
    int64_t steps, warmup_steps;
    const double *step_sizes; /* if not NULL, the rate of each of the `steps`, used as it is */
    double beta1, beta2, epsilon, weight_decay; /* AdamW's; SGD is plain */
    double clip;                                /* the largest norm of a gradient; 0 is off */
    double ema;    /* the decay of the weights' moving average, which warms up; 0 is off */
    uint64_t seed; /* of dropout */
    nn_compute compute;
    nn_team team;
} nn_train_options;

/* AdamW at a constant 1e-3 on batches of 256, with no decay, clipping or average. */
nn_train_options nn_train_defaults(void);

/* The learning rate of a step, counted from 0. */
double nn_learning_rate(const nn_train_options *options, int64_t step);

typedef struct nn_trainer nn_trainer;

/* A trainer that updates `params`, which must outlive it. */
nn_trainer *nn_trainer_create(nn_params *params, const nn_train_options *options, ad_error *error);

/* NULL is allowed. */
void nn_trainer_free(nn_trainer *trainer);

typedef struct {
    double loss;          /* the mean over the batch, before the update */
    double gradient_norm; /* before clipping */
    double learning_rate;
} nn_step_report;

/* Takes one step on the mean over the batch of each row's sum of `loss`. After the first, a step
 * allocates nothing. The first fails if the loss mixes rows of a batch that is sliced. If the loss
 * or gradient is not finite, it fails, the report shows it, and nothing is changed. If one rank
 * fails, the others fail with AD_ERROR_TEAM. `report` may be NULL. */
bool nn_trainer_step(nn_trainer *trainer, nn_rows loss, void *user, nn_step_report *report,
                     ad_error *error);

/* The gradient that the next step would use before clipping, laid out like the parameters'
 * values, with no update. It lasts until the trainer's next call. */
const void *nn_trainer_gradient(nn_trainer *trainer, nn_rows loss, void *user,
                                nn_step_report *report, ad_error *error);

/* Each row's own gradient in the next step, with that step's dropout: gradients[batch][size]. Their
 * mean is nn_trainer_gradient(). Each rank of a team finds all the rows. */
bool nn_trainer_row_gradients(nn_trainer *trainer, nn_rows loss, void *user, double *gradients,
                              ad_error *error);

/* With the parameters, all that a run needs to resume bit for bit. Stores not in use are NULL. */
typedef struct {
    int64_t step; /* the number taken so far */
    nn_params *average, *first_moment, *second_moment;
} nn_train_state;

/* The trainer's own state. To resume, set the step and the stores' values. */
nn_train_state *nn_trainer_state(nn_trainer *trainer);

TAPEFLOW_END_API

#endif
