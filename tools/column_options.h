/* The options that say which rows and columns training uses, and what each column is. */
#ifndef TOOLS_COLUMN_OPTIONS_H
#define TOOLS_COLUMN_OPTIONS_H

#include "tools/command.h"

extern flow_read_options column_choices; /* their targets */
extern const option_entry column_options[];

#endif
