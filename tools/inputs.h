/* Reading the files that a tool is given. */
#ifndef TOOLS_INPUTS_H
#define TOOLS_INPUTS_H

#include "tools/command.h"

/* --encoding, --header and --decimal, for a table of options to include. */
extern const option_entry input_options[];
#define INPUT_OPTION_NAMES "encoding header decimal"

/* --size, for the tools that read a folder of pictures without a model. */
extern const option_entry size_options[];

/* flow_table_read() with those options added, or pictures_read(). Shows the reader's notes, or
 * stops the tool. */
flow_table *input_table(const char *name, flow_read_options options);

/* --arch for the tools that use a model, and its value or NULL. */
extern const option_entry plugin_options[];
extern const char *plugin_path;

/* That plug-in's field, or NULL if none is named, or a stop. */
nn_field input_plugin(void);

/* A model with --arch's plug-in, or a stop. */
flow_model *input_model(const char *path);

/* The same, with the state that resuming needs. */
flow_model *input_checkpoint(const char *path);

#endif
