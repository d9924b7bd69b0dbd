/* The options that are no part of a recipe, and so of no model: how data is read, and how a flow is
 * solved. A new one is a member of its struct and a row here. */
#include "flows/model/options.h"
#include <string.h>
#include <tapeflow/flows/options.h>

#define MEMBER(type, member)                                                                       \
    FLOW_OPTION_TYPE(((type *)0)->member), offsetof(type, member), sizeof(((type *)0)->member),    \
        FLOW_AUTO
#define READ(member) MEMBER(flow_read_options, member)
#define SOLVE(member) MEMBER(flow_sample_options, member)
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

static const char data[] = "Data", text[] = "Text", solver[] = "Solver", sampling[] = "Sampling",
                  density[] = "Density";

/* clang-format off */
static const flow_option read_options[] = {
    {"columns", "A,B", "use only these: names, numbers from 1, or ranges such as x1:x10",
     data, READ(columns)},
    {"where", "COLUMN=VALUE", "use the matching rows, without that column",
     data, READ(where)},
    {"type", "COLUMN=TYPE",
     "real, integer, category, date, date-dmy, date-mdy, time, duration, angle, angle-rad, sequence or ignore",
     data, READ(types)},
    {"sphere", "LAT,LON", "two columns in degrees that are a point on a sphere",
     data, READ(spheres)},
    {"condition", "A,B", "columns that the model is given",
     data, READ(condition)},
    {"labels", "FILE", "a class for each row or image",
     data, READ(labels)},
    {"items", "NAME", "what an array of 3 or 4 axes holds; arrays share one scale",
     data, READ(items), FLOW_CHOICES("auto", "images", "arrays")},
    {"entity", "COLUMN", "whose row it is (an identifier that repeats)",
     data, READ(entity)},
    {"weights", "COLUMN", "how much each row counts",
     data, READ(weights)},
    {"time", "COLUMN", "learn one flow through the snapshots that this column dates",
     data, READ(time)},
    {"keep-rare", NULL, "store rare texts, instead of pooling them as (other)",
     data, READ(keep_rare)},
    {"missing", "NAME", "what becomes of rows with empty cells",
     data, READ(drop_missing), FLOW_CHOICES("model", "drop")},

    {"encoding", "NAME", "the encoding of text files (UTF-8)",
     text, READ(encoding)},
    {"header", "NAME", "whether the first row names the columns",
     text, READ(header), FLOW_CHOICES("auto", "yes", "no")},
    {"decimal", "MARK", "the decimal mark",
     text, READ(decimal), FLOW_CHOICES("auto", ".", ",")},
};

static const flow_option solve_options[] = {
    /* The solver after `jump` is for tokens alone, which no model is. */
    {"solver", "NAME",
     "auto is dopri5; or midpoint if steps are set, heun with diffusion, and jump for MeanFlow",
     solver, SOLVE(solver), .high = FLOW_JUMP, .choices = flow_solver_names},
    {"steps", "N", "equal steps (100)",
     solver, SOLVE(steps), .low = 1, .high = 1e6},
    {"rtol", "R", "dopri5's relative tolerance (1e-4)",
     solver, SOLVE(rtol)},
    {"atol", "A", "dopri5's absolute tolerance (1e-4)",
     solver, SOLVE(atol)},

    {"sde", "EPSILON", "add this much diffusion on the way",
     sampling, SOLVE(diffusion)},
    {"path", "NAME", "solve along this schedule, in place of the trained one",
     sampling, SOLVE(path.kind), .high = FLOW_LINEAR_VP, .choices = flow_path_names},
    {"guidance", "W", "above 1, favours what is typical of the conditions (1)",
     sampling, SOLVE(guidance), .low = -1e3, .high = 1e3},
    {"start", "T", "the rows to move lie on the flow at time T",
     sampling, SOLVE(from), .high = 1},
    {"until", "T", "stop at time T, and do not round",
     sampling, SOLVE(to), .high = 1},

    {"probes", "N", "of Hutchinson's estimate (8)",
     density, SOLVE(probes), .low = 1, .high = 1e4},
};
/* clang-format on */

const flow_option *flow_read_option(int index)
{
    return index >= 0 && index < COUNT(read_options) ? &read_options[index] : NULL;
}

const flow_option *flow_solve_option(int index)
{
    return index >= 0 && index < COUNT(solve_options) ? &solve_options[index] : NULL;
}

/* ---- Options that would be ignored ---- */

/* The first of the space-separated `names` that was asked for, or NULL. */
static const char *first_asked(flow_strings asked, const char *names)
{
    for (size_t length; (length = strcspn(names, " ")); names += length + (names[length] == ' '))
        for (int i = 0; i < asked.count; i++)
            if (strlen(asked.items[i]) == length && memcmp(asked.items[i], names, length) == 0)
                return asked.items[i];
    return NULL;
}

static bool only_if(bool applies, flow_strings asked, const char *names, const char *reason,
                    ad_error *error)
{
    const char *name = applies ? NULL : first_asked(asked, names);
    return !name || ad_fail(error, "the option \"%s\" %s", name, reason);
}

bool flow_fit_check_asked(flow_strings asked, ad_error *error)
{
    return only_if(!first_asked(asked, "reflow"), asked,
                   "columns type sphere condition time items entity keep-rare scale coupling",
                   "cannot go with the option \"reflow\", whose model decides it", error) &&
           only_if(!first_asked(asked, "init"), asked,
                   "columns type sphere condition time items keep-rare reflow",
                   "cannot go with the option \"init\", whose model decides it", error);
}

bool flow_recipe_check_asked(const flow_recipe *recipe, flow_strings asked, ad_error *error)
{
    for (const flow_option_row *row = flow_option_rows; row->about.name; row++)
        if (first_asked(asked, row->about.name) &&
            !flow_recipe_uses(recipe, row->about.name, error))
            return false;
    return true;
}

bool flow_solve_check_asked(flow_sample_options *solve, flow_strings asked, bool has_frames,
                            ad_error *error)
{
    if (solve->solver == FLOW_SOLVER_AUTO && first_asked(asked, "rtol atol"))
        solve->solver = FLOW_DOPRI5;
    solve->changes_path |= first_asked(asked, "path") != NULL;
    bool adapts = solve->solver == FLOW_DOPRI5;
    return only_if(adapts, asked, "rtol atol", "needs the option \"solver\" set to dopri5",
                   error) &&
           only_if(!adapts || has_frames, asked, "steps",
                   "has no effect on dopri5, which chooses its own", error) &&
           only_if(!solve->changes_path, asked, "sde", "cannot go with the option \"path\"",
                   error) &&
           only_if(!adapts, asked, "sde", "needs a solver with equal steps", error);
}
