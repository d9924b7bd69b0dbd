/* A command's table as --help, and as a manual page. */
#ifndef TOOLS_MANUAL_H
#define TOOLS_MANUAL_H

#include "tools/command.h"

/* Both print the tool, with these entries in place of its own nested table, to standard output. */
void manual_print_help(const command *tool, const option_entry *entries, int count);
void manual_print_roff(const command *tool, const option_entry *entries, int count);

#endif
