/* Writing rows of numbers, whatever they stand for. */
#ifndef FLOWS_IO_WRITER_H
#define FLOWS_IO_WRITER_H

#include "flows/table/table.h"
#include <tapeflow/flows/writer.h>

/* For filling: what a place of a row holds, and which of the table's columns that is, or -1. */
typedef struct {
    const flow_type *type;
    flow_style style;
    int column;
} flow_place;

enum { FLOW_SEQUENCE_SIZE = 4 * FLOW_MOST_LETTERS + 1 };

/* What the values of a row are. */
typedef struct {
    int64_t length;
    ad_shape item;        /* what a .npy holds of a row, from its start... */
    flow_element element; /* ...and as what: FLOW_UINT8, FLOW_FLOAT32 or FLOW_FLOAT64 */
    const void *owner;    /* is passed to the functions, on several threads at once */
    /* The name of the column at `place`, or NULL for x1, x2... */
    const char *(*name)(const void *owner, int place);
    /* A value's text, which may be in the FLOW_CELL_SIZE bytes of `buffer`; NULL for a number. */
    const char *(*text)(const void *owner, int place, double value, char *buffer);
    const flow_place *places; /* NULL unless a table is filled; need not outlive the start */
    int64_t letter_count; /* at the end of a row. They are no columns, but parts of sequences. */
    /* With letters: writes the text of a place in a row into FLOW_SEQUENCE_SIZE bytes. False if
     * that is no sequence's place. */
    bool (*sequence)(const void *owner, int place, const double *row, char *text);
} flow_row_format;

/* flow_writer_open(). Without a `format`, rows are plain numbers under the options' names. */
flow_writer *flow_writer_start(const char *path, const flow_writer_options *options,
                               const flow_row_format *format, ad_error *error);

#endif
