/* Fitting a model to a table, with validation, checkpoints and resuming. */
#ifndef TAPEFLOW_FLOWS_FIT_H
#define TAPEFLOW_FLOWS_FIT_H

#include <tapeflow/flows/model.h>

TAPEFLOW_BEGIN_API

/* flow_model_create() and flow_model_train() in one call. A NULL recipe is the defaults. */
flow_model *flow_fit(const flow_table *data, const flow_recipe *recipe, ad_error *error);

/* What a model learns from. Only `data` must be set. */
typedef struct {
    const flow_table *data;
    const flow_table *source; /* the rows that the flow starts from, instead of noise */
    /* Reflow: learn from the pairs that this model makes. Its columns are the new model's, so read
     * the tables `like` its codec. */
    const flow_model *teacher;
    nn_field field; /* a network of your own */
    /* Fine-tuning: start from this model's columns, networks and weights, with the shares of the
     * new rows. Read the tables `like` its codec. */
    const flow_model *init;
} flow_task;

/* An untrained model, whose recipe has every choice made. A NULL recipe is the defaults. */
flow_model *flow_model_create(const flow_task *task, const flow_recipe *recipe, ad_error *error);

/* Readies a loaded model to go on. Fails if the task's columns differ from the model's, or if a
 * member of the recipe that is not FLOW_AUTO does, except for more `steps`. A NULL recipe
 * goes on with the model's own. */
bool flow_model_resume(flow_model *model, const flow_task *task, const flow_recipe *recipe,
                       ad_error *error);

typedef enum { FLOW_UNFINISHED, FLOW_FINISHED, FLOW_DIVERGED } flow_fit_status;

/* One validation. */
typedef struct {
    int64_t step;
    double training_loss;   /* the mean since the one before; NaN for the first */
    double validation_loss; /* on fixed draws, of the training rows if none are held out */
    double learning_rate;
} flow_fit_point;

typedef struct {
    flow_fit_status status;
    int64_t step;      /* how many have been taken */
    int64_t kept_step; /* the one whose weights the model samples with */
    int64_t training_rows, validation_rows;
    int point_count;
    flow_fit_point *points;
} flow_history;

/* How the training of the flow that draws the numbers has gone so far. It lasts as long as the
 * model. */
const flow_history *flow_model_history(const flow_model *model);

/* Whether steps were taken, and the model still has the weights that it started with, because no
 * later ones validated as well. Training succeeds all the same, so ask. */
bool flow_model_learnt_nothing(const flow_model *model);

/* All zeros are the defaults. */
typedef struct {
    /* If not NULL, the model is saved here as it goes, and when training ends or stops; a pipe
     * gets it only then. If something else writes here meanwhile, that stays: training fails, and
     * saves under this name with a number added. */
    const char *path;
    int64_t checkpoint_every; /* steps; 0 is after 2 s, 4 s and so on, up to every minute */
    /* Called after each step. False stops training, on every rank, in a state that resumes. */
    bool (*progress)(const flow_model *model, const nn_step_report *report, void *user);
    void *user;
    nn_compute compute; /* `bfloat16` and `mixed` come from the recipe */
    /* Every rank makes the same calls, and only rank 0 saves. If one fails, end the others. */
    nn_team team;
} flow_fit_options;

/* Trains from where the model stands to the recipe's last step, and keeps the latest weights
 * that validate as well as any. The task must hold the same rows each time; with the same threads
 * on the same machine, stops then change no bit of the result. A run that diverges fails, and keeps
 * its last good weights. NULL options are the defaults. */
bool flow_model_train(flow_model *model, const flow_task *task, const flow_fit_options *options,
                      ad_error *error);

TAPEFLOW_END_API

#endif
