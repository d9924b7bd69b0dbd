/* What only a whole column shows: that its numbers are dates, or codes too long for a double, and
 * the form of its dates or times. */
#ifndef FLOWS_TABLE_RETYPE_H
#define FLOWS_TABLE_RETYPE_H

#include "flows/table/table.h"

/* Makes a category of a column of numbers. */
bool flow_column_make_words(const flow_table *table, flow_column *column, ad_error *error);

/* The first stored row of an array's column whose integer a double would round, or -1. */
int64_t flow_first_long_integer(const flow_table *table, const flow_column *column);

/* Makes texts of such a column, or refuses it if it has to be numbers. */
bool flow_column_guard_integers(flow_table *table, flow_column *column, ad_error *error);

/* What follows such a number in a refusal, and the note on a column that is read as text. */
extern const char flow_long_integer_remedy[];
void flow_note_long_integers(flow_table *table, const flow_column *column);

/* Makes dates of a column of numbers such as 20240131. Refuses one with a few that are none. */
bool flow_column_find_dates(const flow_table *table, flow_column *column, ad_error *error);

/* Gives a column of dates or times the style that its cells voted for. If it has no zone, it is in
 * the one that `options.like` has. Refuses times that mix h:mm and m:ss. */
bool flow_column_take_style(flow_table *table, flow_column *column, const flow_style_poll *poll,
                            ad_error *error);

#endif
