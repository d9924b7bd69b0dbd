#include "tools/solver_options.h"

static int solver, steps;
static double rtol, atol;

/* The solver after `jump` is for tokens, which a model cannot hold. */
const option_entry solver_options[] = {
    HEADING("Solver"),
    NUMBER(solver, "solver", "NAME",
           "auto is dopri5; or midpoint with --steps, heun with --sde, and jump for a "
           "MeanFlow model",
           .choices = flow_solver_names, .high = FLOW_JUMP),
    NUMBER(steps, "steps", "N", "equal steps (100)", .low = 1, .high = 1e6),
    NUMBER(rtol, "rtol", "R", "dopri5's relative tolerance (1e-4)"),
    NUMBER(atol, "atol", "A", "dopri5's absolute tolerance (1e-4)"),
    {{0}}};

void solver_options_finish(flow_sample_options *solve, bool has_frames)
{
    solve->rtol = command_given("rtol") ? rtol : solve->rtol;
    solve->atol = command_given("atol") ? atol : solve->atol;
    if (solver == FLOW_SOLVER_AUTO && (command_given("rtol") || command_given("atol")))
        solver = FLOW_DOPRI5;
    command_only_if(solver == FLOW_DOPRI5, "rtol atol", "needs --solver dopri5");
    command_only_if(solver != FLOW_DOPRI5 || has_frames, "steps",
                    "has no effect on dopri5, which chooses its own");
    command_only_if(solver != FLOW_DOPRI5, "sde", "needs a solver with equal steps");
    solve->solver = (flow_solver)solver;
    solve->steps = steps;
}
