/* Tables and arrays, streamed in constant memory into a file that appears only when whole. */
#ifndef TAPEFLOW_FLOWS_WRITER_H
#define TAPEFLOW_FLOWS_WRITER_H

#include <tapeflow/flows/table.h>

TAPEFLOW_BEGIN_API

typedef struct flow_writer flow_writer;

typedef struct {
    int64_t rows;            /* how many will be written in all */
    const flow_codec *codec; /* rows are this codec's decoded rows... */
    flow_strings names;      /* ...or, without a codec, plain numbers under these names */
    bool unrounded;          /* the codec's rows were decoded without rounding */
    int64_t frames;          /* if not 0, the .npy has shape [frames, rows, ...] */
    int64_t rows_per_given;  /* if not 0, a CSV starts with `given_row`, which counts from 1 */
    const flow_table *kept;  /* if not NULL, a CSV starts with this table's `keep` columns */
    /* If not NULL, a table read `like` the codec with `keep_all`, for each of whose rows there are
     * `rows_per_given` decoded ones, or one. The file has its columns, and then the codec's others.
     * Only empty cells are taken from the decoded rows, and are written as their column's are. */
    const flow_table *filled;
} flow_writer_options;

/* Starts a .npy file, or CSV for .csv, .csv.gz or no extension; NULL or "-" is CSV on standard
 * output. A .npy of one name is a vector. What the options point to must outlive the writer. */
flow_writer *flow_writer_open(const char *path, const flow_writer_options *options,
                              ad_error *error);

/* Appends `count` rows: `values` is [count, row length], or [frames, count, row length]. Many
 * rows of CSV are printed on OpenMP's default threads, and the file is the same for any number. */
bool flow_writer_write(flow_writer *writer, const double *values, int64_t count, ad_error *error);

/* Commits the file if all its rows were written, and frees `writer` even on failure. */
bool flow_writer_commit(flow_writer *writer, ad_error *error);

/* Frees `writer` and leaves the path as it was. NULL is allowed. */
void flow_writer_discard(flow_writer *writer);

TAPEFLOW_END_API

#endif
