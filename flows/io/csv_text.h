/* Rows as lines of CSV, in memory. */
#ifndef FLOWS_IO_CSV_TEXT_H
#define FLOWS_IO_CSV_TEXT_H

#include "flows/io/fill.h"

/* Starts as zeros. Its owner frees `bytes`, which mean nothing once memory has run out. */
typedef struct {
    char *bytes;
    int64_t length, capacity;
    bool out_of_memory;
    char delimiter; /* 0 is a comma */
} flow_csv_text;

void flow_csv_put_header(flow_csv_text *csv, const flow_writer_options *options,
                         const flow_row_format *format);

/* `row` counts from the file's first. */
void flow_csv_put_row(flow_csv_text *csv, const flow_writer_options *options,
                      const flow_row_format *format, const double *values, int64_t row);

/* The same for a table that is filled, which keeps its delimiter. */
void flow_csv_put_filled_header(flow_csv_text *csv, const flow_writer_options *options,
                                const flow_row_format *format, const flow_filling *filling);
void flow_csv_put_filled_row(flow_csv_text *csv, const flow_writer_options *options,
                             const flow_row_format *format, const flow_filling *filling,
                             const double *values, int64_t row);

#endif
