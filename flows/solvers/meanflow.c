/* MeanFlow's jump is Euler's step with the velocity averaged over that step. */
#include "flows/solvers/solver.h"

static bool solve_by_averages(flow_field *field, double *states, flow_frames frames)
{
    field->leap = (field->options->to - field->options->from) / field->options->steps;
    return flow_euler.solve(field, states, frames);
}

static const char *why_no_averages(const flow_definition *flow, const flow_sample_options *options)
{
    if (!flow->network.has_end_time)
        return "the flow was not trained as a MeanFlow";
    if (options->to < options->from)
        return "it learned to average only forwards in time";
    if (options->changes_path)
        return "it learned to average only along its own schedule";
    if (options->guidance != 0 && options->guidance != 1)
        return "a guided flow's average is not the guided average";
    return options->diffusion ? "the SDE has no average velocity" : NULL;
}

/* Where the path bends, its averages over long times are not learnt as well. */
static int default_jumps(const flow_definition *flow)
{
    return flow->path.is_straight ? 1 : 8;
}

const flow_solver_class flow_meanflow_jump = {
    solve_by_averages, &(const flow_tableau){1, {0}, {{1}}}, why_no_averages, default_jumps};
