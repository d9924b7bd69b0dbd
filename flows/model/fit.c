/* The training loop around flow_trainer_step(): validation, checkpoints, stops and divergence. */
#include "flows/model/feeds.h"
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <omp.h>
#include <tapeflow/nn/file.h>
#include <unistd.h>

enum {
    VALIDATIONS = 40,
    FEWEST_STEPS_BETWEEN = 25,
    FIRST_CHECKPOINT_SECONDS = 2,
    MOST_CHECKPOINT_SECONDS = 60,
    DIVERGED_RATIO = 100, /* of the validation loss to the untrained network's */
};

typedef struct {
    flow_model *model;
    flow_fit_options options;
    flow_feeds feeds;
    nn_train_options train;
    nn_params *stores[RESUME_STORES]; /* all but the weights belong to the trainer */
    flow_trainer *trainer;
    flow_validator *validator;
    double checkpoint_wait, checkpoint_time;
    bool is_direct; /* there is no path, or it is like a pipe, which can take only one model */
    uint64_t stamp; /* of the file at the path, as this run found it or left it */
} training_run;

/* ---- Starting ---- */

/* Validation takes about a twentieth of a run, and reflow's pairs at most as long as the run. */
static void size_run(flow_model *model)
{
    double steps = (double)model->recipe.steps, batch = (double)model->recipe.batch;
    double size = (double)ad_shape_size(model->spec.network.sample);
    double draws = batch * fmin(steps / (6 * VALIDATIONS), 96), most_pairs = fmin(2e5, 3e7 / size);
    model->run.validation_draws = (int64_t)fmin(fmax(draws, fmax(4096 / size, 64)), 65536);
    model->run.reflow_pairs = (int64_t)fmax(fmin(steps * batch / 16, most_pairs), 256);
}

static bool sum_over_ranks(const training_run *run, double *values, int count, ad_error *error)
{
    const nn_team *team = &run->options.team;
    return team->size <= 1 || team->sum(values, count, AD_F64, team->user) ||
           ad_fail_as(error, AD_ERROR_TEAM, "the ranks could not reach each other");
}

static bool ranks_agree(const training_run *run, ad_error *error)
{
    double own[] = {(double)(run->feeds.fingerprint >> 32), (double)run->model->history.step};
    double sums[] = {own[0], own[1]}, ranks = fmax(run->options.team.size, 1);
    return sum_over_ranks(run, sums, 2, error) &&
           ((sums[0] == ranks * own[0] && sums[1] == ranks * own[1]) ||
            ad_fail_as(error, AD_ERROR_TEAM,
                       "the ranks have different data, or different checkpoints"));
}

/* Ranks on different processors round differently, and must still decide alike. */
static bool measure(const training_run *run, double *loss, ad_error *error)
{
    if (!flow_validator_loss(run->validator, loss, error) || !sum_over_ranks(run, loss, 1, error))
        return false;
    *loss /= fmax(run->options.team.size, 1);
    return true;
}

/* Losses compare only on the same draws, and another version may have used others. If the kept
 * weights, which the validator now has, do not give their recorded loss, it is theirs to beat. */
static bool measure_kept(training_run *run, ad_error *error)
{
    flow_fit_point *kept = flow_history_kept(&run->model->history);
    double loss, *lowest = &run->model->run.lowest_loss;
    if (!kept || !measure(run, &loss, error))
        return !kept;
    if (isnan(*lowest) || fabs(loss - kept->validation_loss) > 1e-5 * loss)
        *lowest = kept->validation_loss = loss;
    return true;
}

static bool restore(training_run *run, ad_error *error)
{
    flow_model *model = run->model;
    for (int i = 0; i < RESUME_STORES; i++) {
        if (run->stores[i] && !model->resume[i])
            return ad_fail_as(error, AD_ERROR_DATA,
                              "cannot resume: the model lacks part of its training state");
        if (run->stores[i])
            nn_params_copy(run->stores[i], model->resume[i]);
    }
    flow_trainer_state(run->trainer)->step = model->history.step;
    return true;
}

static const nn_params *sampling_store(const training_run *run)
{
    return run->stores[run->stores[RESUME_AVERAGE] ? RESUME_AVERAGE : RESUME_WEIGHTS];
}

static bool start(training_run *run, const flow_task *task, ad_error *error)
{
    flow_model *model = run->model;
    flow_history *history = &model->history;
    bool fresh = history->step == 0;
    if (history->status == FLOW_DIVERGED)
        return ad_fail(
            error, "cannot resume a run that diverged: start again, and lower the option \"lr\"");
    if (!flow_recipe_is_complete(&model->recipe))
        return ad_fail(error, "cannot resume: the model was trained by a loop of its own");
    if (fresh)
        size_run(model);
    if (!flow_feeds_open(&run->feeds, model, task, &run->options.compute, error) ||
        !ranks_agree(run, error))
        return false;
    if (!fresh && run->feeds.fingerprint != model->run.fingerprint)
        return ad_fail_as(error, AD_ERROR_DATA,
                          "cannot resume: it was trained on other rows, or in another order");

    flow_train_options options = flow_recipe_training(&model->recipe);
    options.train.compute = run->options.compute;
    options.train.compute.bfloat16 = model->recipe.precision == FLOW_BF16;
    options.train.team = run->options.team;
    run->train = options.train;
    options.target = run->feeds.training.target;
    options.source = run->feeds.training.source;
    nn_params *weights = nn_params_clone(model->weights, nn_params_dtype(model->weights), error);
    run->stores[RESUME_WEIGHTS] = weights;
    run->trainer = weights ? flow_trainer_create(&model->spec, weights, &options, error) : NULL;
    if (!run->trainer)
        return false;
    const nn_train_state *state = flow_trainer_state(run->trainer);
    run->stores[RESUME_AVERAGE] = state->average;
    run->stores[RESUME_FIRST_MOMENT] = state->first_moment;
    run->stores[RESUME_SECOND_MOMENT] = state->second_moment;

    model->run.fingerprint = run->feeds.fingerprint;
    history->training_rows = run->feeds.training_rows;
    history->validation_rows = run->feeds.validation_rows;
    options.target = run->feeds.validation.target;
    options.source = run->feeds.validation.source;
    options.train.team = (nn_team){0};
    run->validator = flow_validator_create(&model->spec, sampling_store(run), &options,
                                           model->run.validation_draws, error);
    return run->validator && measure_kept(run, error) && (fresh || restore(run, error));
}

/* ---- Validation ---- */

/* MeanFlow's target moves with the network, so its loss does not rank weights. */
static bool keeps_best(const flow_model *model)
{
    return model->history.validation_rows > 0 && !model->recipe.meanflow;
}

/* Two losses on the same draws differ by chance too. Within that, later weights are the better. */
static bool is_as_good_as_any(const flow_model *model, double loss)
{
    double terms =
        (double)(model->run.validation_draws * ad_shape_size(model->spec.network.sample));
    return loss <= model->run.lowest_loss * (1 + 0.25 / sqrt(terms));
}

static bool diverge(flow_model *model, const char *symptom, ad_error *error)
{
    model->history.status = FLOW_DIVERGED;
    return ad_fail_as(error, AD_ERROR_NOT_FINITE,
                      "training diverged at step %" PRId64 ": %s. Try the option \"lr\" below %g",
                      model->history.step, symptom, model->recipe.learning_rate);
}

static bool validate(training_run *run, ad_error *error)
{
    flow_model *model = run->model;
    flow_history *history = &model->history;
    int64_t step = history->step;
    int64_t since =
        history->point_count ? step - history->points[history->point_count - 1].step : 0;
    flow_fit_point point = {step, since ? model->run.loss_sum / (double)since : NAN,
                            .learning_rate = nn_learning_rate(&run->train, step ? step - 1 : 0)};
    if (!measure(run, &point.validation_loss, error) || !flow_history_append(history, point, error))
        return false;
    model->run.lowest_loss = fmin(step ? model->run.lowest_loss : NAN, point.validation_loss);
    model->run.loss_sum = 0;
    double usual = fmax(history->points[0].validation_loss, 1);
    if (!isfinite(point.validation_loss) || point.validation_loss > DIVERGED_RATIO * usual)
        return diverge(model, "the loss has exploded", error);
    if (keeps_best(model) ? is_as_good_as_any(model, point.validation_loss)
                          : point.validation_loss <= 2 * usual || step == model->recipe.steps) {
        nn_params_copy(model->weights, sampling_store(run));
        history->kept_step = step;
    }
    return true;
}

/* Early ones come closer together, so that a long run which is cut short has recent weights. */
static bool validation_is_due(const flow_model *model)
{
    int64_t step = model->history.step, usual = model->recipe.steps / VALIDATIONS;
    int64_t interval = FEWEST_STEPS_BETWEEN;
    while (4 * interval <= step && interval < usual)
        interval = 2 * interval < usual ? 2 * interval : usual;
    return step % interval == 0 || step == model->recipe.steps;
}

static bool is_finished(const flow_model *model)
{
    const flow_history *history = &model->history;
    int64_t validated = history->points[history->point_count - 1].step;
    return history->step >= model->recipe.steps ||
           (model->recipe.patience > 0 && validated - history->kept_step >= model->recipe.patience);
}

/* ---- Checkpoints ---- */

/* Brings the model's stores up to its history. */
static bool keep_state(training_run *run, ad_error *error)
{
    flow_model *model = run->model;
    for (int i = 0; i < RESUME_STORES; i++) {
        const nn_params *store = run->stores[i];
        if (store && model->resume[i])
            nn_params_copy(model->resume[i], store);
        else if (store)
            model->resume[i] = nn_params_clone(store, nn_params_dtype(store), error);
        if (store && !model->resume[i])
            return false;
    }
    return true;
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
    return !run->is_direct && (every > 0 ? run->model->history.step % every == 0
                                         : omp_get_wtime() >= run->checkpoint_time);
}

/* Weights that have learnt nothing are not worth the file that they would replace. */
static void keep_last_good(training_run *run, ad_error *error)
{
    flow_model *model = run->model;
    flow_model_drop_resume(model);
    const char *path = run->options.path;
    if (!path || run->options.team.rank != 0 || model->history.kept_step == 0)
        return;
    ad_error why;
    if (save(run, &why))
        ad_fail(&why, "%s keeps the weights of step %" PRId64, path, model->history.kept_step);
    ad_fail_as(error, error->kind, "%s; %s", error->message, why.message);
}

/* ---- The loop ---- */

static bool take_step(training_run *run, bool *stop, ad_error *error)
{
    flow_model *model = run->model;
    nn_step_report report = {0};
    if (!flow_trainer_step(run->trainer, &report, error))
        return error->kind == AD_ERROR_NOT_FINITE &&
               diverge(model, "the loss or its gradient is not finite", error);
    model->history.step++;
    model->run.loss_sum += report.loss;
    if (validation_is_due(model) && !validate(run, error))
        return false;
    double stops =
        run->options.progress && !run->options.progress(model, &report, run->options.user);
    if (!sum_over_ranks(run, &stops, 1, error))
        return false;
    *stop = stops > 0;
    return true;
}

static bool loop(training_run *run, ad_error *error)
{
    flow_model *model = run->model;
    if (model->history.point_count == 0 && !validate(run, error))
        return false;
    model->history.status = FLOW_UNFINISHED;
    run->checkpoint_wait = FIRST_CHECKPOINT_SECONDS;
    run->checkpoint_time = omp_get_wtime() + run->checkpoint_wait;
    for (bool stop = false; !stop && !is_finished(model);)
        if (!take_step(run, &stop, error) ||
            (!stop && !is_finished(model) && checkpoint_is_due(run) && !checkpoint(run, error)))
            return false;
    if (is_finished(model))
        model->history.status = FLOW_FINISHED;
    return checkpoint(run, error);
}

bool flow_model_train(flow_model *model, const flow_task *task, const flow_fit_options *options,
                      ad_error *error)
{
    if (!ad_given(model, "model", error) || !ad_given(task, "task", error) ||
        !ad_given(task->data, "data", error))
        return false;
    training_run run = {model, options ? *options : (flow_fit_options){0}};
    run.is_direct = nn_file_is_direct(run.options.path);
    run.stamp = run.is_direct ? 0 : nn_archive_stamp(run.options.path);
    ad_error why;
    bool started = start(&run, task, &why), ok = started && loop(&run, &why);
    if (started && model->history.status == FLOW_DIVERGED)
        keep_last_good(&run, &why);
    else if (started && !ok && !keep_state(&run, NULL))
        flow_model_drop_resume(model);
    flow_validator_free(run.validator);
    flow_trainer_free(run.trainer);
    nn_params_free(run.stores[RESUME_WEIGHTS]);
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
