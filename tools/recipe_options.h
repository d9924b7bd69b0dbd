/* The options that make up a flow_recipe. */
#ifndef TOOLS_RECIPE_OPTIONS_H
#define TOOLS_RECIPE_OPTIONS_H

#include "tools/inputs.h"

/* The targets of the tables below, beside `plugin_path`. */
extern flow_recipe recipe;      /* set it to flow_recipe_defaults() before parsing */
extern const char *source_name; /* --source, if it is data */

extern const option_entry network_options[], flow_options[];

/* Completes the targets after parsing. A recipe that is not valid is a wrong call. */
void recipe_options_finish(void);

/* A wrong call if an option has no effect in this complete recipe. */
void recipe_options_check_used(const flow_recipe *complete);

#endif
