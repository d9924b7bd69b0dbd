/* The options that choose an ODE solver. */
#ifndef TOOLS_SOLVER_OPTIONS_H
#define TOOLS_SOLVER_OPTIONS_H

#include "tools/command.h"

extern const option_entry solver_options[];

/* Puts the parsed options into `solve`. One that the solver would ignore is a wrong call. With
 * `has_frames`, --steps also counts the intervals of a trajectory. */
void solver_options_finish(flow_sample_options *solve, bool has_frames);

#endif
