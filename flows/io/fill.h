/* A table's own cells, with the empty ones taken from decoded rows and written as the others are.
 */
#ifndef FLOWS_IO_FILL_H
#define FLOWS_IO_FILL_H

#include "flows/io/writer.h"

/* A column of the file that is written. */
typedef struct {
    const flow_column *own; /* NULL if the table lacks it */
    int place;              /* in a decoded row, or -1 if its cells are only copied */
    const flow_type *type;  /* of that place */
    flow_style style;
    bool has_comma;          /* as its decimal mark... */
    bool shows_mark;         /* ...which its own cells make plain */
    flow_span before, after; /* a currency or percent sign */
} flow_filled_column;

/* The table's columns, and then those that it lacks. All zeros fills nothing. */
typedef struct {
    const flow_table *table;
    flow_filled_column *columns;
    int count;
} flow_filling;

/* The caller frees `columns`, even after a failure. */
bool flow_filling_plan(flow_filling *filling, const flow_writer_options *options,
                       const flow_row_format *format, ad_error *error);

/* Whether a .npy can hold the table's cells as they are. */
bool flow_filling_is_numbers(const flow_filling *filling);

/* Whether the column's cell in a stored row is to come from the decoded row. */
static inline bool flow_is_drawn(const flow_filled_column *column, int64_t stored_row)
{
    return column->place >= 0 && (!column->own || isnan(flow_stored_cell(column->own, stored_row)));
}

/* The text of a value that is not empty. It may be in `buffer`, which has FLOW_FILLED_SIZE bytes.
 * With `is_own`, it is a cell of an array, and a number keeps all its digits. */
enum { FLOW_FILLED_SIZE = 2 * FLOW_CELL_SIZE };
const char *flow_filled_text(const flow_filled_column *column, const flow_row_format *format,
                             double value, bool is_own, char *buffer);

#endif
