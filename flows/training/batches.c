/* Checking the options of training, and what follows from them. */
#include "flows/training/batches.h"
#include "flows/couplings/coupling.h"
#include <inttypes.h>
#include <math.h>

const char *const flow_times_names[] = {"uniform", "stratified", "logit-normal", "power", NULL};

flow_train_options flow_train_defaults(void)
{
    return (flow_train_options){.train = nn_train_defaults(),
                                .time_power = 0.6,
                                .logit_deviation = 1,
                                .condition_weight = 100,
                                .meanflow_share = 0.5,
                                .known_share = 0.5};
}

static bool is_positive(double value)
{
    return value > 0 && isfinite(value);
}

static bool check_numbers(const flow_definition *flow, const flow_train_options *options,
                          ad_error *error)
{
    if (options->train.batch < 1)
        return ad_fail(error, "a batch cannot have %" PRId64 " rows", options->train.batch);
    if ((unsigned)options->times > FLOW_TIMES_POWER)
        return ad_fail(error, "there is no time sampler %d", options->times);
    if (options->times == FLOW_TIMES_POWER && !is_positive(options->time_power))
        return ad_fail(error, "the power of times must be positive, not %g", options->time_power);
    if (options->times == FLOW_TIMES_LOGIT_NORMAL &&
        !(isfinite(options->logit_mean) && is_positive(options->logit_deviation)))
        return ad_fail(error, "logit-normal times cannot have the mean %g and deviation %g",
                       options->logit_mean, options->logit_deviation);
    if (flow->network.known && !(options->known_share >= 0 && options->known_share <= 1))
        return ad_fail(error, "the share of rows with known entries must be from 0 to 1, not %g",
                       options->known_share);
    if (flow->network.has_end_time && !(options->meanflow_share > 0 && options->meanflow_share < 1))
        return ad_fail(error, "MeanFlow's share of the rows must lie between 0 and 1, not %g",
                       options->meanflow_share);
    if (flow_coupling_of(flow)->match && flow->network.conditions &&
        !is_positive(options->condition_weight))
        return ad_fail(error,
                       "transport that ignores the conditions would bias samples: their "
                       "weight must be positive, not %g",
                       options->condition_weight);
    return true;
}

static bool check_parts(const flow_definition *flow, const flow_train_options *options,
                        ad_error *error)
{
    const flow_spec *spec = &flow->spec;
    const flow_hooks *hooks = &options->hooks;
    if ((hooks->examples || hooks->loss) && (!flow->is_plain || spec->takes_known))
        return ad_fail(
            error, "hooks for the examples and the loss need a flat state without known entries");
    if (hooks->examples && flow_learnt_noise(flow))
        return ad_fail(error, "a denoiser needs the path's noise, which an examples hook hides");
    if (!hooks->examples && !flow_feed_present(&options->target))
        return ad_fail(error, "training needs a feed of the target's rows");
    if (!hooks->examples && spec->path.own.missing)
        return ad_fail(error, "the flow was trained on a path of your own, which its model does "
                              "not hold: give the spec that path again");
    if (hooks->pair && spec->coupling != FLOW_OT)
        return ad_fail(error, "a pairing hook needs the coupling FLOW_OT");
    if (options->ot_batch && !flow_coupling_of(flow)->match)
        return ad_fail(error,
                       "only the ot, sinkhorn and unbalanced couplings have a batch of their own");
    return true;
}

/* Where a loss has a pole, times keep away from it, and any noise is mirrored. */
static bool plan_ends(flow_batches *batches, ad_error *error)
{
    const flow_definition *flow = &batches->flow;
    bool early = false, late = false;
    FLOW_EACH_BLOCK (term, flow) {
        early |= term->objective->has_path_poles && flow->path.poles[0];
        late |= term->objective->has_pole_at_end ||
                (term->objective->has_path_poles && flow->path.poles[1]);
    }
    batches->earliest = early ? FLOW_END_MARGIN : 0;
    batches->latest = late ? 1 - FLOW_END_MARGIN : 1;
    bool can_mirror = flow->source_is_symmetric || flow_path_has_gamma(&flow->spec.path);
    if (batches->options.antithetic && !can_mirror)
        return ad_fail(error, "antithetic rows need noise to mirror: a gamma, or a flat normal or "
                              "uniform source that is drawn independently");
    batches->antithetic = can_mirror && (batches->options.antithetic || early || late);
    return true;
}

bool flow_batches_init(flow_batches *batches, const flow_spec *spec,
                       const flow_train_options *options, int64_t held_out_rows, ad_error *error)
{
    *batches = (flow_batches){.options = *options, .held_out = held_out_rows != 0};
    const flow_definition *flow = &batches->flow;
    if (!flow_define(&batches->flow, spec, error) || !check_numbers(flow, options, error) ||
        !check_parts(flow, options, error))
        return false;
    if (options->hooks.examples)
        return true;
    if (!plan_ends(batches, error))
        return false;
    int64_t rows = batches->held_out ? held_out_rows : options->train.batch;
    batches->draws = batches->antithetic ? (rows + 1) / 2 : rows;
    /* A group of consecutive rows is no sample of the target, so matched rows are picked as ever.
     */
    bool matches = flow_coupling_of(flow)->match != NULL;
    batches->ends = (flow_ends){flow,
                                {options->source, options->target},
                                options->train.seed,
                                batches->held_out && !matches ? batches->draws : 0};
    if (!flow_ends_check(&batches->ends, error))
        return false;
    if (matches)
        batches->pairing = flow_pairing_create(&batches->ends, &batches->options, batches->draws,
                                               !batches->held_out, error);
    return !matches || batches->pairing;
}

void flow_batches_release(flow_batches *batches)
{
    flow_pairing_free(batches->pairing);
    flow_release(&batches->flow);
}

bool flow_batches_prepare(flow_batches *batches, int64_t step, ad_error *error)
{
    return !batches->pairing ||
           flow_pairing_prepare(batches->pairing, step * batches->draws, error);
}
