/* Reading the files that a tool is given. */
#ifndef TOOLS_INPUTS_H
#define TOOLS_INPUTS_H

#include "tools/command.h"

/* --encoding, --header and --decimal, for a table of options to include. */
extern const option_entry input_options[];
#define INPUT_OPTION_NAMES "encoding header decimal"

/* flow_table_read() with those options added. Shows the reader's notes, or stops the tool. */
flow_table *input_table(const char *name, flow_read_options options);

#endif
