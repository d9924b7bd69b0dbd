/* How a text file lays out its table, judged from its first rows. */
#ifndef FLOWS_IO_DIALECT_H
#define FLOWS_IO_DIALECT_H

#include "flows/io/records.h"
#include <tapeflow/flows/table.h>

typedef struct {
    char delimiter;
    int width;          /* how many fields most rows have */
    int64_t first_line; /* of the header, or of the first row if there is none */
    bool has_header;
    bool header_is_numbers;
    bool last_is_empty; /* every row ends with a delimiter */
} flow_dialect;

/* Reads the first lines and rewinds. */
bool flow_dialect_sniff(flow_lines *lines, flow_header header, flow_dialect *dialect,
                        ad_error *error);

#endif
