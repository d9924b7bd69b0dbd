/* Choosing a table's rows, once its cells are there. Each of these fails if it leaves none. */
#ifndef FLOWS_TABLE_ROWS_H
#define FLOWS_TABLE_ROWS_H

#include "flows/table/table.h"

/* Keeps the rows that match a COLUMN=VALUE setting, and leaves the column out. */
bool flow_rows_filter(flow_table *table, const char *setting, ad_error *error);

/* Keeps the rows that have no empty cell in a column that is used. */
bool flow_rows_drop_incomplete(flow_table *table, ad_error *error);

/* Takes the weights from their column, and drops the rows of weight 0. This comes last. */
bool flow_rows_weigh(flow_table *table, const flow_column *column, ad_error *error);

#endif
