/* Rows as lines of CSV, in memory. */
#ifndef FLOWS_IO_CSV_TEXT_H
#define FLOWS_IO_CSV_TEXT_H

#include "flows/io/writer.h"

/* Starts as zeros. Its owner frees `bytes`, which mean nothing once memory has run out. */
typedef struct {
    char *bytes;
    int64_t length, capacity;
    bool out_of_memory;
} flow_csv_text;

void flow_csv_put_header(flow_csv_text *csv, const flow_writer_options *options,
                         const flow_row_format *format);

/* `row` counts from the file's first. */
void flow_csv_put_row(flow_csv_text *csv, const flow_writer_options *options,
                      const flow_row_format *format, const double *values, int64_t row);

#endif
