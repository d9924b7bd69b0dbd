/* The first records of a text file as one delimiter splits them, with each field classed. */
#ifndef FLOWS_IO_PREVIEW_H
#define FLOWS_IO_PREVIEW_H

#include "flows/io/records.h"

typedef struct {
    enum { FLOW_FIELD_EMPTY, FLOW_FIELD_MISSING, FLOW_FIELD_VALUE, FLOW_FIELD_TEXT } holds;
    double number; /* NaN if it is none */
    uint64_t hash;
    bool is_time; /* is text all the same: it may name a column, or be half of a date */
} flow_preview_field;

typedef struct {
    int64_t line, first_field;
    int count, filled, values; /* fields: all, those not empty, and numbers or dates */
} flow_preview_row;

enum { FLOW_PREVIEW_ROWS = 200 };

typedef struct {
    char delimiter;
    flow_preview_row rows[FLOW_PREVIEW_ROWS];
    int row_count;
    flow_preview_row comment; /* the last one above the first row; its line is 0 if there is none */
    flow_preview_field *fields; /* to be freed */
    int64_t field_count, field_capacity;
    int width, rows_of_width; /* the commonest count of fields */
} flow_preview;

/* Fills in `preview`, which starts as zeros or as an earlier one, and rewinds. */
bool flow_preview_read(flow_preview *preview, flow_lines *lines, char delimiter, ad_error *error);

/* Past the end of the row, a field is empty. */
static inline flow_preview_field flow_preview_at(const flow_preview *preview, int row, int column)
{
    const flow_preview_row *at = &preview->rows[row];
    return column >= 0 && column < at->count ? preview->fields[at->first_field + column]
                                             : (flow_preview_field){0};
}

#endif
