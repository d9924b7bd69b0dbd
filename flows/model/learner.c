#include "flows/model/learner.h"
#include "flows/training/batches.h"
#include <inttypes.h>

enum {
    VALIDATIONS = 40,
    FEWEST_STEPS_BETWEEN = 25,
    DIVERGED_RATIO = 100, /* of the validation loss to the untrained network's */
};

bool flow_sum_over_ranks(const nn_team *team, double *values, int count, ad_error *error)
{
    return team->size <= 1 || team->sum(values, count, AD_F64, team->user) ||
           ad_fail_as(error, AD_ERROR_TEAM, "the ranks could not reach each other");
}

/* ---- Validation ---- */

static void measure_masked(nn_scope *net, nn_slice rows, void *user)
{
    flow_learner *learner = user;
    ad_to_doubles(flow_masked_loss(net, rows, &learner->feeds[1]), learner->losses + rows.first);
}

static bool masked_share(flow_learner *learner, nn_slice draws, double *share, ad_error *error)
{
    if (!nn_workers_run(learner->workers, draws, measure_masked, learner, error))
        return false;
    *share = 0;
    for (int64_t i = 0; i < draws.count; i++)
        *share += learner->losses[draws.first + i] / (double)learner->feeds[1].fixed_draws;
    return true;
}

/* Each rank takes a share of the draws. */
static bool measure(flow_learner *learner, double *loss, ad_error *error)
{
    const nn_team *team = &learner->train.team;
    nn_slice draws = nn_share_of(team, learner->learnt->run.validation_draws);
    return (learner->validator ? flow_validator_share(learner->validator, draws, loss, error)
                               : masked_share(learner, draws, loss, error)) &&
           flow_sum_over_ranks(team, loss, 1, error);
}

static const nn_params *sampling_store(const flow_learner *learner)
{
    return learner->stores[learner->stores[RESUME_AVERAGE] ? RESUME_AVERAGE : RESUME_WEIGHTS];
}

/* MeanFlow's target moves with the network, so its loss does not rank weights. */
static bool keeps_best(const flow_learner *learner)
{
    return learner->learnt->history.validation_rows > 0 &&
           !(learner->trainer && learner->recipe->meanflow);
}

/* Two losses on the same draws differ by chance too. Within that, later weights are the better. */
static bool is_as_good_as_any(const flow_learner *learner, double loss)
{
    const flow_run_state *run = &learner->learnt->run;
    double chance = 0.25 / sqrt((double)run->validation_draws * learner->terms);
    return loss <= run->lowest_loss + chance * (learner->trainer ? run->lowest_loss : 1);
}

static bool diverge(const flow_learner *learner, const char *symptom, ad_error *error)
{
    flow_history *history = &learner->learnt->history;
    history->status = FLOW_DIVERGED;
    return ad_fail_as(error, AD_ERROR_NOT_FINITE,
                      "training diverged at step %" PRId64 ": %s. Try the option \"lr\" below %g",
                      history->step, symptom, learner->recipe->learning_rate);
}

/* Keeps the spellers' weights, or all the others. */
static void keep(const flow_learner *learner, bool spellers)
{
    nn_params *kept = learner->learnt->weights;
    size_t size = ad_dtype_size(nn_params_dtype(kept));
    for (int i = 0; i < nn_params_count(kept); i++) {
        const nn_entry *entry = nn_params_entry(kept, i);
        if ((learner->has_spellers && !strncmp(entry->name, FLOW_SPELLER, strlen(FLOW_SPELLER))) ==
            spellers)
            memcpy((char *)nn_params_values(kept) + entry->offset * size,
                   (const char *)nn_params_values(sampling_store(learner)) + entry->offset * size,
                   (size_t)ad_shape_size(entry->shape) * size);
    }
    learner->learnt->history.kept_step = learner->learnt->history.step;
}

/* Spellers take most of a step's time, so they stop once they have long been getting worse. */
static bool spellers_rest(const flow_learner *learner)
{
    const flow_history *history = &learner->learnt->history;
    if (!learner->has_spellers || !history->point_count || !learner->recipe->patience)
        return false;
    int64_t best = learner->learnt->run.spellers_step;
    return (double)(history->points[history->point_count - 1].step - best) >=
           fmin((double)learner->recipe->patience, 200 + 2 * (double)best);
}

static bool validate_spellers(flow_learner *learner, ad_error *error)
{
    flow_run_state *run = &learner->learnt->run;
    double loss;
    learner->feeds[1].part = FLOW_LETTERS_ALONE;
    bool ok = measure(learner, &loss, error);
    learner->feeds[1].part = FLOW_ALL_BUT_LETTERS;
    if (ok && (!learner->learnt->history.step || !keeps_best(learner) ||
               loss <= run->lowest_letters_loss)) {
        keep(learner, true);
        run->spellers_step = learner->learnt->history.step;
        run->lowest_letters_loss = loss;
    }
    return ok;
}

static bool validate(flow_learner *learner, ad_error *error)
{
    flow_history *history = &learner->learnt->history;
    flow_run_state *run = &learner->learnt->run;
    int64_t step = history->step;
    int64_t since =
        history->point_count ? step - history->points[history->point_count - 1].step : 0;
    flow_fit_point point = {step, since ? run->loss_sum / (double)since : NAN,
                            .learning_rate =
                                nn_learning_rate(&learner->train, step ? step - 1 : 0)};
    double loss;
    if (!measure(learner, &loss, error) ||
        (learner->has_spellers && !spellers_rest(learner) && !validate_spellers(learner, error)))
        return false;
    point.validation_loss = loss + run->lowest_letters_loss;
    if (!flow_history_append(history, point, error))
        return false;
    run->lowest_loss = fmin(step ? run->lowest_loss : NAN, loss);
    run->loss_sum = 0;
    double usual = fmax(history->points[0].validation_loss, 1);
    if (!isfinite(point.validation_loss) || point.validation_loss > DIVERGED_RATIO * usual)
        return diverge(learner, "the loss has exploded", error);
    if (keeps_best(learner) ? is_as_good_as_any(learner, loss)
                            : point.validation_loss <= 2 * usual || step == learner->recipe->steps)
        keep(learner, false);
    return true;
}

/* Early ones come closer together, so that a long run which is cut short has recent weights. */
static bool validation_is_due(const flow_learner *learner)
{
    int64_t step = learner->learnt->history.step, usual = learner->recipe->steps / VALIDATIONS;
    int64_t interval = FEWEST_STEPS_BETWEEN;
    while (4 * interval <= step && interval < usual)
        interval = 2 * interval < usual ? 2 * interval : usual;
    return step % interval == 0 || step == learner->recipe->steps;
}

/* ---- Starting ---- */

/* Losses compare only on the same draws, and another version may have used others. If the kept
 * weights, which the validator now has, do not give their recorded loss, it is theirs to beat. */
static bool measure_kept(flow_learner *learner, ad_error *error)
{
    flow_fit_point *kept = flow_history_kept(&learner->learnt->history);
    double loss, *lowest = &learner->learnt->run.lowest_loss;
    if (!kept || learner->has_spellers) /* whose weights are of two steps */
        return true;
    if (!measure(learner, &loss, error))
        return false;
    if (isnan(*lowest) || fabs(loss - kept->validation_loss) > 1e-5 * loss)
        *lowest = kept->validation_loss = loss;
    return true;
}

static bool restore(flow_learner *learner, nn_train_state *state, ad_error *error)
{
    const flow_learnt *learnt = learner->learnt;
    if (!measure_kept(learner, error))
        return false;
    for (int i = 0; learnt->history.step > 0 && i < RESUME_STORES; i++) {
        if (learner->stores[i] && !learnt->resume[i])
            return ad_fail_as(error, AD_ERROR_DATA,
                              "cannot resume: the model lacks part of its training state");
        if (learner->stores[i])
            nn_params_copy(learner->stores[i], learnt->resume[i]);
    }
    state->step = learnt->history.step;
    return learnt->history.point_count > 0 || validate(learner, error);
}

/* Gives the learner its options and its own weights. Validation takes about a twentieth of a run.
 */
static nn_params *begin(flow_learner *learner, nn_train_options train, double terms,
                        ad_error *error)
{
    flow_learnt *learnt = learner->learnt;
    train.compute = learner->train.compute;
    train.compute.bfloat16 = learner->recipe->precision == FLOW_BF16;
    train.compute.mixed = learner->recipe->precision == FLOW_MIXED;
    train.team = learner->train.team;
    learner->train = train;
    learner->terms = terms;
    double draws =
        (double)train.batch * fmin((double)learner->recipe->steps / (6 * VALIDATIONS), 96);
    if (learnt->history.step == 0)
        learnt->run.validation_draws = (int64_t)fmin(fmax(draws, fmax(4096 / terms, 64)), 65536);
    return learner->stores[RESUME_WEIGHTS] =
               nn_params_clone(learnt->weights, nn_params_dtype(learnt->weights), error);
}

static void take_stores(flow_learner *learner, const nn_train_state *state)
{
    learner->stores[RESUME_AVERAGE] = state->average;
    learner->stores[RESUME_FIRST_MOMENT] = state->first_moment;
    learner->stores[RESUME_SECOND_MOMENT] = state->second_moment;
}

bool flow_learner_open(flow_learner *learner, const flow_spec *spec, const flow_pairs *training,
                       const flow_pairs *validation, ad_error *error)
{
    flow_train_options options = flow_recipe_training(learner->recipe);
    nn_params *weights =
        begin(learner, options.train, (double)ad_shape_size(spec->network.sample), error);
    options.train = learner->train;
    options.target = training->target;
    options.source = training->source;
    learner->trainer = weights ? flow_trainer_create(spec, weights, &options, error) : NULL;
    if (!learner->trainer)
        return false;
    take_stores(learner, flow_trainer_state(learner->trainer));
    options.target = validation->target;
    options.source = validation->source;
    learner->validator = flow_validator_create(spec, sampling_store(learner), &options,
                                               learner->learnt->run.validation_draws, error);
    return learner->validator && restore(learner, flow_trainer_state(learner->trainer), error);
}

bool flow_learner_open_masked(flow_learner *learner, flow_masked_feed training,
                              flow_masked_feed validation, ad_error *error)
{
    nn_train_options options = flow_recipe_training(learner->recipe).train;
    options.weight_decay = learner->recipe->masked_decay;
    /* Its loss is a mean over cells, and sharp mixtures need smaller steps than a velocity does. */
    options.clip = options.clip > 0;
    options.learning_rate /= 2;
    options.beta2 = 0.99;
    nn_params *weights = begin(learner, options, flow_masked_terms(training.masked), error);
    learner->masked_trainer = weights ? nn_trainer_create(weights, &learner->train, error) : NULL;
    if (!learner->masked_trainer)
        return false;
    take_stores(learner, nn_trainer_state(learner->masked_trainer));
    learner->feeds[0] = training;
    learner->feeds[1] = validation;
    learner->feeds[1].part = FLOW_ALL_BUT_LETTERS;
    learner->has_spellers = flow_masked_has_spellers(training.masked);
    learner->feeds[1].fixed_draws = learner->learnt->run.validation_draws;
    if (learner->feeds[1].fixed_draws < 1)
        return ad_fail_as(error, AD_ERROR_DATA,
                          "cannot resume: its record of training is not valid");
    if (!(learner->losses = flow_zeros(learner->feeds[1].fixed_draws, sizeof *learner->losses)))
        return ad_no_memory(error);
    learner->workers = nn_workers_create(sampling_store(learner), &learner->train.compute, error);
    return learner->workers && restore(learner, nn_trainer_state(learner->masked_trainer), error);
}

void flow_learner_close(flow_learner *learner)
{
    flow_validator_free(learner->validator);
    flow_trainer_free(learner->trainer);
    nn_workers_free(learner->workers);
    nn_trainer_free(learner->masked_trainer);
    nn_params_free(learner->stores[RESUME_WEIGHTS]);
    free(learner->losses);
}

/* ---- Steps ---- */

bool flow_learner_step(flow_learner *learner, nn_step_report *report, ad_error *error)
{
    bool rest = spellers_rest(learner);
    learner->feeds[0].part = rest ? FLOW_ALL_BUT_LETTERS : FLOW_WHOLE_LOSS;
    if (!(learner->trainer ? flow_trainer_step(learner->trainer, report, error)
                           : nn_trainer_step(learner->masked_trainer, flow_masked_loss,
                                             learner->feeds, report, error)))
        return error->kind == AD_ERROR_NOT_FINITE &&
               diverge(learner, "the loss or its gradient is not finite", error);
    report->loss += rest ? learner->learnt->run.lowest_letters_loss : 0;
    learner->learnt->history.step++;
    learner->learnt->run.loss_sum += report->loss;
    return !validation_is_due(learner) || validate(learner, error);
}

/* Whether the second half of the run so far has gained next to nothing. Only the masked flow's loss
 * shows that, since a velocity's hardly moves with fine detail; and only on enough rows. */
static bool has_levelled_off(const flow_learner *learner)
{
    enum { FEWEST_STEPS = 1000, FEWEST_ROWS = 1000 };
    static const double least_gain = 5e-4; /* in nats a cell */
    const flow_history *history = &learner->learnt->history;
    const flow_fit_point *last = &history->points[history->point_count - 1];
    if (learner->trainer || last->step < FEWEST_STEPS || history->validation_rows < FEWEST_ROWS)
        return false;
    double lowest[2] = {INFINITY, INFINITY};
    for (const flow_fit_point *point = history->points; point <= last; point++) {
        double *half = &lowest[2 * point->step > last->step];
        *half = fmin(*half, point->validation_loss);
    }
    return lowest[0] - lowest[1] < least_gain;
}

bool flow_learner_is_finished(const flow_learner *learner)
{
    const flow_history *history = &learner->learnt->history;
    int64_t validated = history->points[history->point_count - 1].step,
            patience = learner->recipe->patience;
    return history->step >= learner->recipe->steps ||
           (patience > 0 &&
            (validated - history->kept_step >= patience || has_levelled_off(learner)));
}

/* Calibration looks at no more rows than a small share of the run did. */
bool flow_learner_finish(const flow_learner *learner, ad_error *error)
{
    enum { MOST_ROWS = 50000 };
    const flow_history *history = &learner->learnt->history;
    double rows = (double)(history->training_rows + history->validation_rows);
    double affordable = fmin(MOST_ROWS, (double)history->step * (double)learner->train.batch / 50);
    if (!learner->masked_trainer || !history->kept_step || affordable < fmin(rows, 0.2 * MOST_ROWS))
        return true;
    flow_masked_feed feeds[] = {learner->feeds[0], learner->feeds[1]};
    feeds[0].fixed_draws = (int64_t)((double)history->training_rows * fmin(affordable / rows, 1));
    feeds[1].fixed_draws = (int64_t)((double)history->validation_rows * fmin(affordable / rows, 1));
    return flow_masked_calibrate(learner->learnt->weights, feeds, 2, &learner->train.compute,
                                 error);
}

bool flow_learner_keep_state(const flow_learner *learner, ad_error *error)
{
    nn_params **resume = learner->learnt->resume;
    for (int i = 0; i < RESUME_STORES; i++) {
        const nn_params *store = learner->stores[i];
        if (store && resume[i])
            nn_params_copy(resume[i], store);
        else if (store)
            resume[i] = nn_params_clone(store, nn_params_dtype(store), error);
        if (store && !resume[i])
            return false;
    }
    return true;
}
