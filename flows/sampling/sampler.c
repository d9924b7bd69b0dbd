/* The sampler's options, and the running of its tasks. */
#include "flows/sampling/sampler.h"
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { DEFAULT_STEPS = 100, STEPS_PER_DIFFUSION = 50, MOST_PROBES = 10000, MOST_DIFFUSION = 1000 };

flow_sample_options flow_sample_defaults(void)
{
    return (flow_sample_options){
        .rtol = 1e-4, .atol = 1e-4, .max_steps = 10000, .to = 1, .guidance = 1};
}

static bool check_numbers(const flow_sample_options *options, ad_error *error)
{
    if ((unsigned)options->solver > FLOW_JUMP)
        return ad_fail(error, "there is no solver %d", options->solver);
    if (options->steps < 0 || options->max_steps < 1)
        return ad_fail(error, "a solver cannot take %d steps, or at most %d", options->steps,
                       options->max_steps);
    if (!(options->rtol >= 0 && options->atol > 0 && isfinite(options->rtol + options->atol)))
        return ad_fail(error, "rtol must be at least 0 and atol above 0, not %g and %g",
                       options->rtol, options->atol);
    if (!(options->from >= 0 && options->from <= 1 && options->to >= 0 && options->to <= 1))
        return ad_fail(error, "times lie in [0, 1], so a flow cannot go from %g to %g",
                       options->from, options->to);
    if (!isfinite(options->guidance))
        return ad_fail(error, "guidance must be finite");
    if (!(options->diffusion >= 0 && options->diffusion <= MOST_DIFFUSION))
        return ad_fail(error, "the diffusion must be from 0 to %d, not %g", MOST_DIFFUSION,
                       options->diffusion);
    if (options->probes < 0 || options->probes > MOST_PROBES)
        return ad_fail(error, "there can be 0 to %d probes, not %d", MOST_PROBES, options->probes);
    return true;
}

/* Why the solver cannot jump, or NULL if it can. */
static const char *why_no_jumps(const flow_spec *spec, const flow_sample_options *options)
{
    if (!spec->meanflow)
        return "the flow was not trained as a MeanFlow";
    if (options->to < options->from)
        return "it learned to average only forwards in time";
    if (options->guidance != 0 && options->guidance != 1)
        return "a guided flow's average is not the guided average";
    return options->diffusion ? "the SDE has no average velocity" : NULL;
}

bool flow_resolve_options(const flow_spec *spec, flow_sample_options *options, ad_error *error)
{
    if (!check_numbers(options, error) ||
        (options->guidance != 1 && !flow_check(spec, FLOW_FOR_GUIDANCE, error)) ||
        (options->diffusion && !flow_check(spec, FLOW_FOR_SDE, error)))
        return false;
    const char *no_jumps = why_no_jumps(spec, options);
    if (options->solver == FLOW_SOLVER_AUTO)
        options->solver = options->diffusion ? FLOW_HEUN
                          : !no_jumps        ? FLOW_JUMP
                          : options->steps   ? FLOW_MIDPOINT
                                             : FLOW_DOPRI5;
    if (options->solver == FLOW_JUMP && no_jumps)
        return ad_fail(error, "the solver cannot jump, since %s", no_jumps);
    if (options->solver == FLOW_DOPRI5 && options->diffusion)
        return ad_fail(error, "dopri5 cannot control the error of an SDE: use fixed steps");
    if (!options->steps)
        options->steps = options->solver == FLOW_JUMP
                             ? 1
                             : (int)fmax(DEFAULT_STEPS, STEPS_PER_DIFFUSION * options->diffusion);
    return true;
}

flow_sampler *flow_sampler_create(const flow_spec *spec, const nn_params *params,
                                  const flow_sample_options *options, ad_error *error)
{
    flow_sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler) {
        ad_fail(error, "out of memory for a sampler");
        return NULL;
    }
    sampler->options = sampler->asked = options ? *options : flow_sample_defaults();
    if (flow_define(&sampler->flow, spec, error) &&
        flow_resolve_options(spec, &sampler->options, error))
        sampler->workers = nn_workers_create(params, &sampler->options.compute, error);
    if (sampler->workers && (sampler->options.warm_rows < 1 || flow_sampler_warm(sampler, error)))
        return sampler;
    flow_sampler_free(sampler);
    return NULL;
}

void flow_sampler_free(flow_sampler *sampler)
{
    if (sampler)
        nn_workers_free(sampler->workers);
    free(sampler);
}

flow_sample_options flow_sampler_settings(const flow_sampler *sampler)
{
    return sampler->options;
}

int64_t flow_sampler_evaluations(const flow_sampler *sampler)
{
    return sampler->evaluations;
}

/* Whether something that dropout removes has been left out. */
static bool lacks_givens(const flow_spec *spec, const flow_points *points)
{
    return (spec->network.classes && !points->labels) ||
           (spec->network.conditions > spec->kept_conditions && !points->conditions);
}

static bool check_points(const flow_definition *flow, const flow_points *points, ad_error *error)
{
    const flow_spec *spec = &flow->spec;
    if (points->first < 0 || points->count < 0 || !points->x)
        return ad_fail(error, "points need an x, and neither `first` nor `count` can be negative");
    if (spec->kept_conditions && !points->conditions)
        return ad_fail(error, "the flow needs conditions");
    if (!spec->condition_dropout && lacks_givens(spec, points))
        return ad_fail(error, "the flow needs %s, since it was trained without condition dropout",
                       spec->network.classes && !points->labels ? "labels" : "conditions");
    int classes = flow->network.classes, last = spec->condition_dropout ? classes : classes - 1;
    for (int64_t i = 0; classes && points->labels && i < points->count; i++)
        if (points->labels[i] < 0 || points->labels[i] > last)
            return ad_fail(error, "row %" PRId64 " has the label %d, not one of 0 to %d",
                           points->first + i, points->labels[i], last);
    return true;
}

static void run_slice(nn_scope *net, nn_slice rows, void *user)
{
    const flow_task *task = user;
    const flow_definition *flow = &task->sampler->flow;
    const flow_points *points = task->points;
    int64_t offset = rows.first - points->first;
    flow_givens givens = {
        points->conditions ? points->conditions + offset * flow->network.conditions : NULL,
        points->labels ? points->labels + offset : NULL, lacks_givens(&flow->spec, points)};
    flow_field field = {flow, &task->options, net, rows, givens};
    task->work(task, &field, offset);
#pragma omp atomic
    task->sampler->evaluations += field.evaluations;
}

bool flow_task_run(flow_task *task, ad_error *error)
{
    nn_slice rows = {0, task->points->first, task->points->count};
    return rows.count == 0 ||
           (check_points(&task->sampler->flow, task->points, error) &&
            nn_workers_run(task->sampler->workers, rows, run_slice, task, error));
}
