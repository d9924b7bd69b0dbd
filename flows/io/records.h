/* Lines of delimited text as records of fields. */
#ifndef FLOWS_IO_RECORDS_H
#define FLOWS_IO_RECORDS_H

#include "flows/io/lines.h"
#include <csv.h>

/* Delimiters beside the usual ones: any run of spaces and tabs, and none, for one column. */
enum { FLOW_BLANKS = ' ', FLOW_UNDELIMITED = '\x1f' };

typedef enum {
    FLOW_RECORD_END,
    FLOW_RECORD_FIELDS,
    FLOW_RECORD_EMPTY,   /* nothing but spaces and delimiters */
    FLOW_RECORD_COMMENT, /* its fields are those after the # */
    FLOW_RECORD_MALFORMED,
    FLOW_RECORD_FAILED, /* the input or the memory */
} flow_record_kind;

typedef struct {
    flow_lines *lines;
    char delimiter;
    flow_span *fields; /* trimmed and unquoted; they last until the next record */
    int count;
    int64_t line; /* where the record starts */
    int64_t field_capacity;
    struct csv_parser parser;
    char *unquoted;
    int64_t unquoted_length, unquoted_capacity;
    bool complete, out_of_memory;
} flow_records;

/* Reads a record into `records`, which starts as zeros but for `lines` and `delimiter`. */
flow_record_kind flow_records_next(flow_records *records, ad_error *error);

void flow_records_clear(flow_records *records);

#endif
