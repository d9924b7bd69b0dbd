/* The table of solvers, and the choice among them. */
#include "flows/couplings/coupling.h"
#include "flows/solvers/solver.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    DEFAULT_STEPS = 100,
    STEPS_WITH_TOKENS = 256, /* two tokens that jump in one step do not see each other */
    STEPS_PER_DIFFUSION = 50,
    MOST_STRENGTH = 1000,
    MOST_EXACT_COORDINATES = 64,
    DEFAULT_PROBES = 8,
    MOST_PROBES = 10000,
};

const char *const flow_solver_names[] = {"auto",   "euler", "midpoint", "heun", "rk4",
                                         "dopri5", "jump",  "reveal",   NULL};
static const flow_solver_class *const solvers[] = {
    NULL,      &flow_euler,  &flow_midpoint,      &flow_heun,
    &flow_rk4, &flow_dopri5, &flow_meanflow_jump, &flow_reveal};

const flow_solver_class *flow_solver_of(const flow_sample_options *options)
{
    return solvers[options->solver];
}

flow_sample_options flow_sample_defaults(void)
{
    return (flow_sample_options){.rtol = 1e-4,
                                 .atol = 1e-4,
                                 .max_steps = 10000,
                                 .to = 1,
                                 .guidance = 1,
                                 .probes = FLOW_AUTO};
}

static bool check_numbers(const flow_sample_options *options, ad_error *error)
{
    if ((size_t)options->solver >= sizeof solvers / sizeof(void *))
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
    if (!(options->diffusion >= 0 && options->diffusion <= MOST_STRENGTH))
        return ad_fail(error, "the diffusion must be from 0 to %d, not %g", MOST_STRENGTH,
                       options->diffusion);
    if (!(options->corrector >= 0 && options->corrector <= MOST_STRENGTH))
        return ad_fail(error, "the corrector must be from 0 to %d, not %g", MOST_STRENGTH,
                       options->corrector);
    if (options->probes < FLOW_AUTO || options->probes > MOST_PROBES)
        return ad_fail(error, "there can be 0 to %d probes, not %d", MOST_PROBES, options->probes);
    return true;
}

static const char *why_not(flow_solver solver, const flow_definition *flow,
                           const flow_sample_options *options)
{
    return solvers[solver]->why_not ? solvers[solver]->why_not(flow, options) : NULL;
}

static flow_solver choose(const flow_definition *flow, const flow_sample_options *options)
{
    if (options->diffusion)
        return FLOW_HEUN;
    if (!options->steps && !why_not(FLOW_REVEAL, flow, options))
        return FLOW_REVEAL;
    if (!why_not(FLOW_JUMP, flow, options))
        return FLOW_JUMP;
    if (!options->steps && !why_not(FLOW_DOPRI5, flow, options))
        return FLOW_DOPRI5;
    return flow->tokens == flow->d ? FLOW_EULER : FLOW_MIDPOINT;
}

bool flow_resolve_options(const flow_definition *flow, flow_sample_options *options,
                          ad_error *error)
{
    if (!check_numbers(options, error) ||
        (options->guidance != 1 && !flow_allows(flow, FLOW_FOR_GUIDANCE, error)) ||
        (options->diffusion && !flow_allows(flow, FLOW_FOR_SDE, error)))
        return false;
    if (options->diffusion && options->changes_path)
        return ad_fail(error, "the SDE follows only the path that the flow was trained on");
    if (options->corrector && (!flow->tokens || flow->spec.source == FLOW_SOURCE_DATA ||
                               !flow_coupling_of(flow)->is_independent))
        return ad_fail(error, "the corrector needs tokens that start from their space's own law, "
                              "independently of the data");
    if (options->solver == FLOW_SOLVER_AUTO)
        options->solver = choose(flow, options);
    const char *reason = why_not(options->solver, flow, options);
    if (reason)
        return ad_fail(error, "the solver %s cannot be used, since %s",
                       flow_solver_names[options->solver], reason);
    const flow_solver_class *solver = flow_solver_of(options);
    if (!options->steps)
        options->steps = solver->default_steps
                             ? solver->default_steps(flow)
                             : (int)fmax(flow_moves_tokens(flow, options)
                                             ? STEPS_WITH_TOKENS * (1 + options->corrector)
                                             : DEFAULT_STEPS,
                                         STEPS_PER_DIFFUSION * options->diffusion);
    if (options->probes == FLOW_AUTO)
        options->probes = flow->d - flow->tokens > MOST_EXACT_COORDINATES ? DEFAULT_PROBES : 0;
    return true;
}

static bool all_finite(const flow_field *field, const double *states, const char *complaint)
{
    int64_t width = flow_field_width(field);
    for (int64_t k = 0; k < field->points.count * width; k++)
        if (!isfinite(states[k])) {
            ad_tape_fail_as(field->work->tape, AD_ERROR_NOT_FINITE, "row %" PRId64 " %s",
                            field->points.first + k / width, complaint);
            return false;
        }
    return true;
}

bool flow_solve(flow_field *field, double *states, flow_frames frames)
{
    flow_picks all = {field->points.count};
    flow_field_project(field, all, states);
    if (frames.first)
        memcpy(frames.first, states, all.count * flow_field_width(field) * sizeof *states);
    bool ok = all_finite(field, states, "starts from a point that is not finite") &&
              flow_solver_of(field->options)->solve(field, states, frames);
    for (int frame = 1; ok && frames.first && frame <= field->options->steps; frame++)
        flow_field_project(field, all, frames.first + frame * frames.stride);
    return ok &&
           all_finite(
               field, states,
               "did not stay finite: the steps are too few, or the field is not finite there");
}
