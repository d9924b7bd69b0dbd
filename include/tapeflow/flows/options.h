/* The options of reading and of solving by name, beside the recipe's in recipe.h. The tools and the
 * Python package both take their options from these tables, and their checks from here. */
#ifndef TAPEFLOW_FLOWS_OPTIONS_H
#define TAPEFLOW_FLOWS_OPTIONS_H

#include <tapeflow/flows/recipe.h>
#include <tapeflow/flows/sampler.h>

TAPEFLOW_BEGIN_API

/* Each gives its options from index 0 up, and then NULL. They last as long as the program. */

/* Members of flow_read_options, in the groups "Data" and "Text". */
const flow_option *flow_read_option(int index);

/* Members of flow_sample_options, in the groups "Solver", "Sampling" and "Density". */
const flow_option *flow_solve_option(int index);

/* `asked` has the names of the options that a user has set. These fail if one of those would be
 * ignored. */

/* Before training. "reflow" and "init" stand for the `teacher` and `init` of a flow_task. */
bool flow_fit_check_asked(flow_strings asked, ad_error *error);

/* For a recipe whose every choice is made, such as a model's. */
bool flow_recipe_check_asked(const flow_recipe *recipe, flow_strings asked, ad_error *error);

/* For solving. It first chooses dopri5 if a tolerance was asked for and no solver. With
 * `has_frames`, "steps" also counts the intervals of a trajectory. */
bool flow_solve_check_asked(flow_sample_options *solve, flow_strings asked, bool has_frames,
                            ad_error *error);

TAPEFLOW_END_API

#endif
