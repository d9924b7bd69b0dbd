/* Turning the text of cells into numbers, dates and categories in one pass.
 *
 * A column starts by counting its distinct texts, and its cells are their numbers. As soon as those
 * show that it holds numbers or dates, and how they are spelled, its cells are converted and the
 * rest are parsed directly. So a file is read once, and only ambiguous text is kept. */
#ifndef FLOWS_IO_CELLS_H
#define FLOWS_IO_CELLS_H

#include "flows/table/table.h"

typedef struct flow_cells flow_cells;

/* Fills the planned columns of `table`.  */
flow_cells *flow_cells_create(flow_table *table, char delimiter, ad_error *error);

/* NULL is allowed. */
void flow_cells_free(flow_cells *cells);

/* Appends a row with one field for each of the table's columns. */
bool flow_cells_add_row(flow_cells *cells, const flow_span *fields, int64_t line, ad_error *error);

/* Decides the columns that are still open. */
bool flow_cells_finish(flow_cells *cells, ad_error *error);

#endif
