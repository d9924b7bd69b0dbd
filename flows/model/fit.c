/* The loop that trains a model's networks side by side: checkpoints, stops and divergence. */
#include "flows/model/feeds.h"
#include "flows/model/learner.h"
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <omp.h>
#include <tapeflow/nn/file.h>
#include <unistd.h>

enum { FIRST_CHECKPOINT_SECONDS = 2, MOST_CHECKPOINT_SECONDS = 60 };

typedef struct {
    flow_model *model;
    flow_fit_options options;
    flow_feeds feeds;
    flow_learner learners[FLOW_NETWORKS]; /* one that is not needed has no `learnt` */
    flow_learner *leader;                 /* the run ends when it does */
    flow_history *history;                /* the leader's */
    double checkpoint_wait, checkpoint_time;
    bool is_direct; /* there is no path, or it is like a pipe, which can take only one model */
    uint64_t stamp; /* of the file at the path, as this run found it or left it */
} training_run;

/* ---- Starting ---- */

static bool ranks_agree(const training_run *run, ad_error *error)
{
    double own[] = {(double)(run->feeds.fingerprint >> 32), (double)run->history->step};
    double sums[] = {own[0], own[1]}, ranks = fmax(run->options.team.size, 1);
    return flow_sum_over_ranks(&run->options.team, sums, 2, error) &&
           ((sums[0] == ranks * own[0] && sums[1] == ranks * own[1]) ||
            ad_fail_as(error, AD_ERROR_TEAM,
                       "the ranks have different data, or different checkpoints"));
}

static bool open_learner(training_run *run, int network, ad_error *error)
{
    flow_model *model = run->model;
    const flow_feeds *feeds = &run->feeds;
    flow_learnt *learnt = &model->learnt[network];
    if (!learnt->weights)
        return true;
    learnt->run.fingerprint = feeds->fingerprint;
    learnt->history.training_rows = feeds->training_rows;
    learnt->history.validation_rows = feeds->validation_rows;
    flow_learner *learner = &run->learners[network];
    *learner = (flow_learner){
        learnt, &model->recipe, {.compute = run->options.compute, .team = run->options.team}};
    return network == FLOW_MASKED
               ? flow_learner_open_masked(learner, feeds->masked[0], feeds->masked[1], error)
               : flow_learner_open(learner, &model->spec, &feeds->training, &feeds->validation,
                                   error);
}

static bool start(training_run *run, const flow_task *task, ad_error *error)
{
    flow_model *model = run->model;
    const flow_recipe *recipe = &model->recipe;
    flow_run_state *state = &model->learnt[FLOW_CONTINUOUS].run;
    bool fresh = run->history->step == 0;
    if (run->history->status == FLOW_DIVERGED)
        return ad_fail(
            error, "cannot resume a run that diverged: start again, and lower the option \"lr\"");
    if (!flow_recipe_is_complete(recipe))
        return ad_fail(error, "cannot resume: the model was trained by a loop of its own");
    /* Making reflow's pairs takes at most as long as the run. */
    double most_pairs = fmin(2e5, 3e7 / (double)ad_shape_size(model->spec.network.sample));
    if (fresh)
        state->reflow_pairs = (int64_t)fmax(
            fmin((double)recipe->steps * (double)recipe->batch / 16, most_pairs), 256);
    if (!flow_feeds_open(&run->feeds, model, task, &run->options.compute, error) ||
        !ranks_agree(run, error))
        return false;
    if (!fresh && run->feeds.fingerprint != state->fingerprint)
        return ad_fail_as(error, AD_ERROR_DATA,
                          "cannot resume: it was trained on other rows, or in another order");
    return open_learner(run, FLOW_CONTINUOUS, error) && open_learner(run, FLOW_MASKED, error);
}

/* ---- Checkpoints ---- */

static bool keep_state(const training_run *run, ad_error *error)
{
    for (int i = 0; i < FLOW_NETWORKS; i++)
        if (run->learners[i].learnt && !flow_learner_keep_state(&run->learners[i], error))
            return false;
    return true;
}

static void set_status(flow_model *model, flow_fit_status status)
{
    for (int i = 0; i < FLOW_NETWORKS; i++)
        model->learnt[i].history.status = status;
}

/* Neither this model nor one that another run has put at the path meanwhile may be lost. */
static bool save(training_run *run, ad_error *error)
{
    const char *path = run->options.path;
    uint64_t found = run->is_direct ? 0 : nn_archive_stamp(path);
    if (!found || found == run->stamp) {
        bool saved = flow_model_save(run->model, path, error);
        run->stamp = run->is_direct ? 0 : nn_archive_stamp(path);
        return saved;
    }
    char spare[PATH_MAX + 16];
    for (int number = 1; number == 1 || access(spare, F_OK) == 0; number++)
        snprintf(spare, sizeof spare, "%s.%d", path, number);
    if (flow_model_save(run->model, spare, error))
        ad_fail(error, "this run is saved as %s", spare);
    return ad_fail_as(error, AD_ERROR_FILE, "something else has written %s during training; %s",
                      path, error->message);
}

static bool checkpoint(training_run *run, ad_error *error)
{
    bool saves = run->options.path && run->options.team.rank == 0;
    bool ok = keep_state(run, error) && (!saves || save(run, error));
    run->checkpoint_wait = fmin(2 * run->checkpoint_wait, MOST_CHECKPOINT_SECONDS);
    run->checkpoint_time = omp_get_wtime() + run->checkpoint_wait;
    return ok;
}

static bool checkpoint_is_due(const training_run *run)
{
    int64_t every = run->options.checkpoint_every;
    return !run->is_direct &&
           (every > 0 ? run->history->step % every == 0 : omp_get_wtime() >= run->checkpoint_time);
}

/* Weights that have learnt nothing are not worth the file that they would replace. */
static void keep_last_good(training_run *run, ad_error *error)
{
    flow_model *model = run->model;
    flow_model_drop_resume(model);
    const char *path = run->options.path;
    if (!path || run->options.team.rank != 0 || run->history->kept_step == 0)
        return;
    ad_error why;
    if (save(run, &why))
        ad_fail(&why, "%s keeps the weights of step %" PRId64, path, run->history->kept_step);
    ad_fail_as(error, error->kind, "%s; %s", error->message, why.message);
}

/* ---- The loop ---- */

static bool take_step(training_run *run, bool *stop, ad_error *error)
{
    nn_step_report report = {0};
    for (flow_learner *learner = run->learners; learner < run->learners + FLOW_NETWORKS; learner++)
        if (learner->learnt && !flow_learner_is_finished(learner) &&
            !flow_learner_step(learner, learner == run->leader ? &report : &(nn_step_report){0},
                               error)) {
            set_status(run->model, learner->learnt->history.status);
            return false;
        }
    double stops =
        run->options.progress && !run->options.progress(run->model, &report, run->options.user);
    if (!flow_sum_over_ranks(&run->options.team, &stops, 1, error))
        return false;
    *stop = stops > 0;
    return true;
}

static bool loop(training_run *run, ad_error *error)
{
    bool was_finished = flow_learner_is_finished(run->leader);
    set_status(run->model, FLOW_UNFINISHED);
    run->checkpoint_wait = FIRST_CHECKPOINT_SECONDS;
    run->checkpoint_time = omp_get_wtime() + run->checkpoint_wait;
    for (bool stop = false; !stop && !flow_learner_is_finished(run->leader);)
        if (!take_step(run, &stop, error) || (!stop && !flow_learner_is_finished(run->leader) &&
                                              checkpoint_is_due(run) && !checkpoint(run, error)))
            return false;
    if (!flow_learner_is_finished(run->leader))
        return checkpoint(run, error);
    const flow_learner *masked = &run->learners[FLOW_MASKED];
    if (!was_finished && masked->learnt && !flow_learner_finish(masked, error))
        return false;
    set_status(run->model, FLOW_FINISHED);
    return checkpoint(run, error);
}

bool flow_model_train(flow_model *model, const flow_task *task, const flow_fit_options *options,
                      ad_error *error)
{
    if (!ad_given(model, "model", error) || !ad_given(task, "task", error) ||
        !ad_given(task->data, "data", error))
        return false;
    training_run run = {model, options ? *options : (flow_fit_options){0}};
    run.leader = &run.learners[flow_model_leader(model)];
    run.history = &model->learnt[flow_model_leader(model)].history;
    run.is_direct = nn_file_is_direct(run.options.path);
    run.stamp = run.is_direct ? 0 : nn_archive_stamp(run.options.path);
    ad_error why;
    bool started = start(&run, task, &why), ok = started && loop(&run, &why);
    if (started && run.history->status == FLOW_DIVERGED)
        keep_last_good(&run, &why);
    else if (started && !ok && !keep_state(&run, NULL))
        flow_model_drop_resume(model);
    for (int i = 0; i < FLOW_NETWORKS; i++)
        flow_learner_close(&run.learners[i]);
    flow_feeds_close(&run.feeds);
    return ok || ad_fail_as(error, why.kind, "%s", why.message);
}

flow_model *flow_fit(const flow_table *data, const flow_recipe *recipe, ad_error *error)
{
    flow_task task = {data};
    flow_model *model = flow_model_create(&task, recipe, error);
    if (model && flow_model_train(model, &task, NULL, error))
        return model;
    flow_model_free(model);
    return NULL;
}
