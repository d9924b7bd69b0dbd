/* The options that make up a flow_recipe. */
#ifndef TOOLS_RECIPE_OPTIONS_H
#define TOOLS_RECIPE_OPTIONS_H

#include "tools/command.h"
#include <tapeflow/flows.h>

/* The targets of the tables below. Set `recipe` to flow_recipe_defaults() before parsing. */
typedef struct {
    flow_recipe recipe;
    const char *plugin; /* --arch, if it is no built-in network */
    const char *source; /* --source, if it is data */
} recipe_choices;
extern recipe_choices chosen;

extern const option_entry network_options[], flow_options[], optimiser_options[];

/* Completes `chosen` after parsing. A recipe that is not valid is a wrong call. */
void recipe_options_finish(void);

/* A wrong call if an option has no effect in this complete recipe. */
void recipe_options_check_used(const flow_recipe *recipe);

#endif
