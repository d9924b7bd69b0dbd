/* Users' data in memory: a table of named columns, or a stack of images or of other arrays. */
#ifndef TAPEFLOW_FLOWS_TABLE_H
#define TAPEFLOW_FLOWS_TABLE_H

#include <tapeflow/ad/random.h>

TAPEFLOW_BEGIN_API

/* A table never changes, so any number of threads may use it. */
typedef struct flow_table flow_table;

/* How a model's coordinates stand for a table's cells. See codec.h. */
typedef struct flow_codec flow_codec;

/* The values of an option that can be repeated. */
typedef struct {
    const char *const *items;
    int count;
} flow_strings;

/* One column in memory, with `numbers`, `texts` or `floats`: one for each row. */
typedef struct {
    const char *name;
    /* real, integer, date, time, duration, angle, angle-rad, sequence or category. With NULL,
     * numbers are integer if all are whole, and texts are a category unless they are dates or
     * times. */
    const char *type;
    /* NaN is an empty cell, a date is seconds since 1970 in UTC, and a time is seconds. */
    const double *numbers;
    /* In UTF-8. In a category, only NULL and "" are empty cells. For another type they are read as
     * a file's cells are. */
    const char *const *texts;
    const float *floats;
    bool has_zone;  /* its dates are local times... */
    int utc_offset; /* ...this many seconds east of UTC */
} flow_typed_column;

typedef enum { FLOW_ITEMS_AUTO, FLOW_IMAGES, FLOW_ARRAYS } flow_items;

typedef enum { FLOW_HEADER_AUTO, FLOW_HEADER_YES, FLOW_HEADER_NO } flow_header;

/* All zeros, or a NULL pointer to them, reads a file as it is. A list of columns is separated by
 * commas and holds names, 1-based numbers and ranges such as x1:x10. */
typedef struct {
    const char *columns;    /* the list to use; NULL is all */
    const char *condition;  /* the list that a model is given, and does not generate */
    const char *keep;       /* the list whose text a flow_writer will copy */
    flow_strings where;     /* COLUMN=VALUE: keeps the rows that match, and drops the column */
    flow_strings types;     /* LIST=TYPE: a flow_typed_column's, date-dmy, date-mdy or ignore */
    const char *labels;     /* a file with one class per row: the condition `label` */
    const char *encoding;   /* a name that iconv knows; NULL is UTF-8 */
    flow_header header;     /* whether the first row names the columns */
    char decimal;           /* '.' or ','; 0 takes it from the file */
    bool drop_missing;      /* leave out the rows that have an empty cell */
    const flow_codec *like; /* for a second file: read columns as this codec's, and skip others */
    int64_t builtin_rows;   /* the size of a built-in set; 0 is 100,000 */
    uint64_t builtin_seed;
    /* The column that says whose row it is. Rows that share it are held out together, and count
     * once towards what a model may store. NULL guesses from the identifiers that repeat. */
    const char *entity;
    bool keep_rare; /* let a model store categories and constants that few people have */
    /* The column of the rows' weights, which is not modelled. Each is finite and not negative, and
     * rows of weight 0 are dropped. NULL weighs all rows alike. */
    const char *weights;
    /* For a file to fill: keeps every column's text for a flow_writer, and rows that are empty. */
    bool keep_all;
    const flow_typed_column *label_column; /* in place of the file `labels` */
    flow_strings spheres; /* LATITUDE,LONGITUDE: two columns in degrees that are one point */
    /* The column that says when each row was seen. The rows of one time are a snapshot of a
     * population, and a model learns to move each snapshot to the next. */
    const char *time;
    /* Whether an array of 3 or 4 axes holds images. By default it does unless it has 3, is not of
     * bytes, and each item is too thin for a picture, as a series or a list of particles is. */
    flow_items items;
} flow_read_options;

/* Reads delimited text, .npy or IDX, gzipped or not, told apart by content. `name` is a path, "-"
 * for standard input, or a built-in set. An error names the file, line, column and cause. */
flow_table *flow_table_read(const char *name, const flow_read_options *options, ad_error *error);

/* Whether `name` is moons, 8gaussians, checkerboard, spirals or scurve. */
bool flow_table_is_builtin(const char *name);

/* Copies an array of shape [rows], [rows, columns], [rows, h, w], [rows, c, h, w] or any other. NaN
 * is an empty cell. `names` has one per column, or is NULL for x1, x2... Only a name such as
 * patient_id, or card numbers, make a model leave a column out, and the notes then say so. */
flow_table *flow_table_from_array(ad_dtype dtype, const void *values, ad_shape shape,
                                  const char *const *names, const flow_read_options *options,
                                  ad_error *error);

/* The same for an array of bytes, such as pixels from 0 to 255. */
flow_table *flow_table_from_bytes(const uint8_t *values, ad_shape shape,
                                  const flow_read_options *options, ad_error *error);

/* Copies `count` columns. As in a file, identifiers,
 * free text and columns about people are left out unless the option `types` names them; the notes
 * say which. */
flow_table *flow_table_from_columns(const flow_typed_column *columns, int count, int64_t rows,
                                    const flow_read_options *options, ad_error *error);

/* NULL is allowed. */
void flow_table_free(flow_table *table);

/* The number of rows or images, which is at least 1; or 0 for NULL. */
int64_t flow_table_rows(const flow_table *table);

/* What the reader skipped or assumed, as lines that each end in a newline. It may be "". */
const char *flow_table_notes(const flow_table *table);

TAPEFLOW_END_API

#endif
