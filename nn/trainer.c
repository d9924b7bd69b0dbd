/* A step has three threaded phases: each lane's gradient over its rows; then, over runs of the
 * parameters, their sum in a fixed order; and the update. */
#include "ad/descent.h"
#include "ad/support.h"
#include "nn/lanes.h"
#include "nn/store.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tapeflow/nn/trainer.h>

struct nn_trainer {
    nn_params *params;
    nn_train_options options;
    nn_train_state state;
    nn_workers *workers;
    nn_slice rows; /* this rank's share of a batch */
    int lanes;
    bool probed;
};

nn_slice nn_share_of(const nn_team *team, int64_t count)
{
    if (team->size <= 1)
        return (nn_slice){0, 0, count};
    int64_t first = count * team->rank / team->size;
    return (nn_slice){0, first, count * (team->rank + 1) / team->size - first};
}

static bool is_share(double value)
{
    return value >= 0 && value < 1;
}

static bool check_options(const nn_train_options *o, ad_error *error)
{
    if (o->batch < 1 || o->batch < o->team.size)
        return ad_fail(error, "the batch needs at least one row for each process");
    if (o->team.size > 1 && (!o->team.sum || o->team.rank < 0 || o->team.rank >= o->team.size))
        return ad_fail(error, "a team needs a way to sum, and a rank below its size");
    if (!(o->learning_rate >= 0 && o->clip >= 0 && o->weight_decay >= 0))
        return ad_fail(error, "the learning rate, clip and weight decay cannot be negative");
    if (!is_share(o->ema))
        return ad_fail(error, "the moving average's decay must be at least 0 and below 1");
    if (o->optimizer == NN_ADAMW && !(is_share(o->beta1) && is_share(o->beta2) && o->epsilon > 0))
        return ad_fail(error, "AdamW needs betas in [0, 1) and a positive epsilon: start from "
                              "nn_train_defaults()");
    if ((o->schedule != NN_CONSTANT || o->step_sizes) && o->steps < 1)
        return ad_fail(error, "a schedule needs the number of steps");
    return true;
}

static nn_params *zeros_like(const nn_params *params, ad_error *error)
{
    nn_params *zeros = nn_params_clone(params, params->dtype, error);
    if (zeros)
        memset(zeros->values, 0, zeros->size * ad_dtype_size(zeros->dtype));
    return zeros;
}

static bool allocate_state(nn_trainer *trainer, ad_error *error)
{
    const nn_params *params = trainer->params;
    nn_train_state *state = &trainer->state;
    if (trainer->options.optimizer == NN_ADAMW) {
        state->first_moment = zeros_like(params, error);
        state->second_moment = zeros_like(params, error);
        if (!state->first_moment || !state->second_moment)
            return false;
    }
    if (trainer->options.ema > 0) {
        state->average = nn_params_clone(params, params->dtype, error);
        if (!state->average)
            return false;
    }
    /* Two elements more carry the loss and any failure, so that ranks need only one exchange. */
    size_t bytes = (params->size + 2) * ad_dtype_size(params->dtype);
    for (nn_lane *lane = trainer->workers->lanes; lane < trainer->workers->lanes + trainer->lanes;
         lane++) {
        lane->gradient = ad_allocate(bytes);
        if (!lane->gradient)
            return ad_fail_as(error, AD_ERROR_MEMORY,
                              "out of memory for the gradients of %d threads", trainer->lanes);
        memset(lane->gradient, 0, bytes);
    }
    return true;
}

nn_trainer *nn_trainer_create(nn_params *params, const nn_train_options *options, ad_error *error)
{
    if (!ad_given(params, "params", error) || !ad_given(options, "options", error) ||
        !check_options(options, error))
        return NULL;
    nn_trainer *trainer = malloc(sizeof *trainer);
    if (!trainer) {
        ad_fail_as(error, AD_ERROR_MEMORY, "out of memory for a trainer");
        return NULL;
    }
    *trainer = (nn_trainer){params, *options,
                            .workers = nn_workers_create(params, &options->compute, error),
                            .rows = nn_share_of(&options->team, options->batch)};
    if (trainer->workers) {
        trainer->lanes = nn_lanes_for(trainer->workers, trainer->rows.count);
        if (allocate_state(trainer, error))
            return trainer;
    }
    nn_trainer_free(trainer);
    return NULL;
}

void nn_trainer_free(nn_trainer *trainer)
{
    if (!trainer)
        return;
    for (int i = 0; i < trainer->lanes; i++)
        free(trainer->workers->lanes[i].gradient);
    nn_workers_free(trainer->workers);
    nn_params_free(trainer->state.average);
    nn_params_free(trainer->state.first_moment);
    nn_params_free(trainer->state.second_moment);
    free(trainer);
}

nn_train_state *nn_trainer_state(nn_trainer *trainer)
{
    return trainer ? &trainer->state : NULL;
}

/* ---- The gradient ---- */

typedef struct {
    const nn_train_options *options;
    nn_rows loss;
    void *user;
} objective;

static void differentiate_slice(nn_scope *net, nn_slice rows, nn_lane *lane, void *user)
{
    const objective *goal = user;
    nn_set_training(net, goal->options->seed, rows);
    ad_tensor share = ad_scale(ad_sum_all(nn_call_rows(goal->loss, net, rows, goal->user)),
                               1 / (double)goal->options->batch);
    ad_backward(share);
    lane->total += ad_value(share, 0);
}

/* A pass over the gradient. Each thread sums its share into its own lane, where that stays in its
 * core's cache, unless the whole is wanted in the first lane. */
typedef struct {
    const nn_trainer *trainer;
    int lanes, threads;
    bool scattered;
    const ad_descent *descent; /* NULL to sum the lanes, and find the sum of squares */
} pass;

static void pass_over_run(const pass *job, int thread, int64_t first, int64_t end)
{
    const ad_tape *tape = job->trainer->workers->shared_tape;
    nn_lane *lanes = job->trainer->workers->lanes;
    int home = job->scattered ? thread % job->lanes : 0;
    if (job->descent) {
        ad_descend(tape, job->descent, lanes[home].gradient, first, end);
        return;
    }
    void *total = lanes[home].gradient;
    double squares = job->lanes == 1 ? ad_add_gradient(tape, total, NULL, first, end) : 0;
    for (int i = 1; i < job->lanes; i++)
        squares = ad_add_gradient(tape, total, lanes[(home + i) % job->lanes].gradient, first, end);
    lanes[thread].total += squares;
}

/* Where a share of the entry begins. Shares are long runs of the whole store, except that where
 * threads split each product they split each parameter too, and so find it in their own caches. */
static int64_t start_of_share(const pass *job, const nn_entry *entry, int64_t share)
{
    int64_t first = entry->offset, size = ad_shape_size(entry->shape);
    int64_t start = job->lanes == 1 ? first + size * share / job->threads
                                    : job->trainer->params->size * share / job->threads;
    return start < first ? first : (start < first + size ? start : first + size);
}

static void pass_over_share(int64_t share, int64_t next, int thread, void *context)
{
    const pass *job = context;
    const nn_params *params = job->trainer->params;
    job->trainer->workers->lanes[thread].total = 0;
    for (const nn_entry *entry = params->entries; entry < params->entries + params->count;
         entry++) {
        int64_t first = start_of_share(job, entry, share), end = start_of_share(job, entry, next);
        if (!entry->frozen && first < end)
            pass_over_run(job, thread, first, end);
    }
}

/* Returns the gradient's sum of squares, if the pass finds it. */
static double run_pass(pass job)
{
    const nn_workers *workers = job.trainer->workers;
    job.threads = ad_threads_for(workers->shared_tape, 4 * job.trainer->params->size);
    ad_parallel(job.threads, job.threads, pass_over_share, &job);
    double squares = 0;
    for (int i = 0; i < job.threads; i++)
        squares += workers->lanes[i].total;
    return squares;
}

static bool local_gradient(nn_trainer *trainer, nn_rows loss, void *user, ad_error *error)
{
    nn_slice rows = trainer->rows;
    rows.step = trainer->state.step;
    bool sliced = trainer->lanes > 1 || trainer->workers->slice_rows < trainer->options.batch ||
                  rows.count < trainer->options.batch;
    if (!trainer->probed && sliced && rows.count > 1 &&
        !nn_probe_rows(trainer->params, loss, user, rows, NULL, error))
        return false;
    trainer->probed = true;
    objective goal = {&trainer->options, loss, user};
    return nn_run_lanes(trainer->workers, rows, differentiate_slice, &goal, error);
}

static bool find_gradient(nn_trainer *trainer, nn_rows loss, void *user, pass sum,
                          nn_step_report *report, ad_error *error)
{
    const nn_params *params = trainer->params;
    const nn_team *team = &trainer->options.team;
    void *gradient = trainer->workers->lanes[0].gradient;
    bool computed = local_gradient(trainer, loss, user, error);
    double mean = 0;
    for (int lane = 0; lane < trainer->lanes; lane++)
        mean += trainer->workers->lanes[lane].total;
    double squares = run_pass(sum);
    if (team->size > 1) {
        ad_store(params->dtype, gradient, params->size, mean);
        /* A rank that failed still joins in, so that all stop. */
        ad_store(params->dtype, gradient, params->size + 1, !computed);
        if (!team->sum(gradient, params->size + 2, params->dtype, team->user))
            computed =
                ad_fail_as(error, AD_ERROR_TEAM, "the processes could not sum their gradients");
        else if (computed && ad_load(params->dtype, gradient, params->size + 1) > 0)
            computed =
                ad_fail_as(error, AD_ERROR_TEAM, "another process failed to compute its gradient");
        mean = ad_load(params->dtype, gradient, params->size);
        squares = run_pass((pass){trainer, 1});
    }
    if (report && computed)
        *report = (nn_step_report){mean, sqrt(squares),
                                   nn_learning_rate(&trainer->options, trainer->state.step)};
    return computed;
}

const void *nn_trainer_gradient(nn_trainer *trainer, nn_rows loss, void *user,
                                nn_step_report *report, ad_error *error)
{
    if (!ad_given(trainer, "trainer", error))
        return NULL;
    bool found = find_gradient(trainer, loss, user, (pass){trainer, trainer->lanes}, report, error);
    return found ? trainer->workers->lanes[0].gradient : NULL;
}

bool nn_trainer_row_gradients(nn_trainer *trainer, nn_rows loss, void *user, double *gradients,
                              ad_error *error)
{
    if (!ad_given(trainer, "trainer", error))
        return false;
    nn_slice rows = {trainer->state.step, 0, trainer->options.batch};
    return nn_seeded_row_gradients(trainer->params, loss, user, trainer->options.seed, rows,
                                   gradients, error);
}

/* ---- The update ---- */

static ad_descent plan_descent(const nn_trainer *trainer, const nn_step_report *report)
{
    const nn_train_options *o = &trainer->options;
    const nn_train_state *state = &trainer->state;
    double taken = (double)(state->step + 1), norm = report->gradient_norm;
    ad_descent descent = {
        .values = trainer->params->values,
        .average = state->average ? state->average->values : NULL,
        .gradient_scale = o->clip > 0 && norm > o->clip ? o->clip / norm : 1,
        .step_size = report->learning_rate,
        .shrink = 1,
        /* The decay warms up, so that the average soon forgets the initial weights. */
        .average_decay = fmin(o->ema, taken / (taken + 9)),
    };
    if (o->optimizer == NN_ADAMW) {
        double spread_bias = sqrt(1 - pow(o->beta2, taken));
        descent.first_moment = state->first_moment->values;
        descent.second_moment = state->second_moment->values;
        descent.beta1 = o->beta1;
        descent.beta2 = o->beta2;
        descent.epsilon = o->epsilon * spread_bias;
        descent.step_size *= spread_bias / (1 - pow(o->beta1, taken));
        descent.shrink = 1 - report->learning_rate * o->weight_decay;
    }
    return descent;
}

bool nn_trainer_step(nn_trainer *trainer, nn_rows loss, void *user, nn_step_report *report,
                     ad_error *error)
{
    nn_step_report unread;
    report = report ? report : &unread;
    *report = (nn_step_report){0};
    if (!ad_given(trainer, "trainer", error))
        return false;
    long long step = trainer->state.step;
    if (trainer->options.step_sizes && step >= trainer->options.steps)
        return ad_fail(error, "all %lld step sizes have been used", step);
    pass job = {trainer, trainer->lanes, .scattered = trainer->options.team.size <= 1};
    if (!find_gradient(trainer, loss, user, job, report, error))
        return false;
    if (!isfinite(report->loss) || !isfinite(report->gradient_norm))
        return ad_fail_as(
            error, AD_ERROR_NOT_FINITE,
            "training diverged at step %lld: the loss is %g and the gradient's norm %g", step + 1,
            report->loss, report->gradient_norm);
    ad_descent descent = plan_descent(trainer, report);
    job.descent = &descent;
    run_pass(job);
    trainer->state.step++;
    return true;
}
