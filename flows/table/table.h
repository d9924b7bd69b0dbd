/* What a table is made of, and the steps that make one. */
#ifndef FLOWS_TABLE_TABLE_H
#define FLOWS_TABLE_TABLE_H

#include "flows/table/grow.h"
#include "flows/table/maxima.h"
#include "flows/table/notation.h"
#include <math.h>
#include <tapeflow/flows/table.h>

/* What the option "type" can ask a column to be. */
typedef struct {
    const char *name;
    const flow_notation *notation; /* NULL leaves the column out */
    bool is_whole;                 /* a fraction is an error */
    double period;                 /* if not 0, values lie in [0, period), as a time of day's do */
    double limit;                  /* if not 0, no number is larger in size, and no text longer */
} flow_type;

/* Writes a value of a type that has a `format`, as that does. One outside a period is wrapped. */
size_t flow_format_typed(const flow_type *type, const flow_style *style, double value, char *text);

typedef enum {
    FLOW_FLOAT64,
    FLOW_FLOAT32,
    FLOW_FLOAT16,
    FLOW_UINT8,
    FLOW_UINT16,
    FLOW_UINT32,
    FLOW_UINT64,
    FLOW_INT8,
    FLOW_INT16,
    FLOW_INT32,
    FLOW_INT64,
} flow_element;

/* By flow_element, as NumPy spells them: a kind and a size. Then NULL. */
extern const char *const flow_element_codes[];

size_t flow_element_size(flow_element element);

double flow_load_rare_element(flow_element element, const char *at);

/* Whether it is an integer that a double cannot hold. */
bool flow_element_is_rounded(flow_element element, const char *at);

static inline double flow_load_element(flow_element element, const char *at)
{
    if (element == FLOW_FLOAT64)
        return *(const double *)at;
    if (element == FLOW_FLOAT32)
        return *(const float *)at;
    return element == FLOW_UINT8 ? *(const uint8_t *)at : flow_load_rare_element(element, at);
}

typedef struct {
    char *name;
    const flow_type *type;         /* NULL unless the caller chose one */
    const flow_notation *notation; /* NULL until the caller or the cells tell */
    int told_spelling;             /* 1 + the notation's spelling, if the caller chose one */
    int shown_spelling;            /* the same, if the caller or its cells tell */
    flow_style shown;              /* that its dates or times came in... */
    flow_style style;              /* ...and that a model writes them in */
    const char *why_ignored;       /* NULL unless it is left out */
    bool is_unnamed, is_condition, is_kept, is_filter, is_label, is_weight, is_time;
    bool is_followed;         /* `options.like` has it, and gave `style` its offset... */
    bool is_real;             /* ...and has it as real numbers */
    bool is_demanded;         /* the caller named it, so it is not left out as an identifier */
    int sphere;               /* if not 0, the number of the one that it is an angle of */
    bool is_entity;           /* it numbers the table's entities */
    unsigned owners;          /* bit k is set if its cells are private to the table's people[k] */
    bool is_identifier;       /* by its name or its cells, which are there to be read */
    const char *why_personal; /* if not NULL, a new codec leaves it out unless it is demanded */
    bool has_level_na;        /* NA is a category here, and no empty cell */
    bool is_literal;          /* only a cell with nothing in it is empty */
    bool is_no_date;          /* a number was written as no date is */
    bool has_empty_question;  /* ? is an empty cell here, and no category */
    /* A cell is a number, or if `holds_words`, the number of one of `words`. NaN is empty. With too
     * many texts to hold, it is their flow_entity_key(), and `words` has only the first. */
    flow_element element;
    char *cells; /* NULL if the column was not read */
    int64_t stride;
    bool holds_words;
    flow_words words;
    void *own_cells;
} flow_column;

/* Images, wherever their axes lie in memory. Any other array is read as one, with the axes before
 * its last two merged. */
typedef struct {
    ad_shape item;  /* as the file has it; rank 0 if the table holds no images */
    ad_shape point; /* [h, w, c] */
    bool channels_first, is_array;
    int64_t strides[4]; /* in bytes: of the image, h, w and c */
} flow_images;

/* The items of an array of rank 3 or more, whose axes have these strides. */
flow_images flow_images_of(ad_shape shape, flow_items items, bool channels_first,
                           const int64_t *strides);

/* Marks the columns of a second file as those of `options.like`, once they have names. */
typedef bool flow_follow(flow_table *table, ad_error *error);

/* The rows, grouped by an identifier. */
typedef struct {
    int32_t *of_row; /* NULL if each row is its own group */
    int64_t count;
} flow_groups;

enum { FLOW_MOST_PEOPLE = 8 };

struct flow_table {
    flow_read_options options;     /* zeros once the table is finished */
    const flow_type *const *types; /* that a column may have, and then NULL */
    flow_follow *follow;           /* NULL for a first file */
    char *name;
    flow_column *columns;
    int column_count, sphere_count;
    bool has_names, is_builtin, is_from_memory, keeps_rare, keeps_all, is_entity_named;
    bool has_typed_columns; /* it is from flow_table_from_columns() */
    char delimiter;         /* of a text file, or else 0 */
    bool has_decimal_comma; /* in all the columns that show a mark */
    flow_images images;
    flow_element element; /* of `storage` */
    char *storage;
    int64_t stored_rows, rows;
    int32_t *selected;                    /* the stored row of each row, or NULL if all are used */
    double *weights;                      /* one for each row, positive and finite; or NULL */
    flow_groups entities;                 /* that validation holds out whole */
    flow_groups people[FLOW_MOST_PEOPLE]; /* that privacy counts; the first are the rows */
    int people_count;
    /* Of a text file: the names of the columns that are kept, as the header has them, and then each
     * row's cells of those. Each ends in a NUL. */
    char *kept_text;
    int64_t *kept_offsets;
    char notes[2048];
};

static inline int64_t flow_stored_row(const flow_table *table, int64_t row)
{
    return table->selected ? table->selected[row] : row;
}

static inline double flow_stored_cell(const flow_column *column, int64_t stored_row)
{
    return flow_load_element(column->element, column->cells + stored_row * column->stride);
}

static inline double flow_cell(const flow_table *table, const flow_column *column, int64_t row)
{
    return flow_stored_cell(column, flow_stored_row(table, row));
}

/* Where pixel (y, x) of an image starts. */
static inline const char *flow_pixel(const flow_table *table, int64_t row, int64_t y, int64_t x)
{
    const int64_t *strides = table->images.strides;
    return table->storage + flow_stored_row(table, row) * strides[0] + y * strides[1] +
           x * strides[2];
}

/* Coordinate `k` of an image, counted channels-last. */
static inline double flow_image_value(const flow_table *table, int64_t row, int64_t k)
{
    int32_t width = (int32_t)table->images.point.dims[1],
            channels = (int32_t)table->images.point.dims[2];
    int32_t pixel = (int32_t)k / channels;
    return flow_load_element(table->element, flow_pixel(table, row, pixel / width, pixel % width) +
                                                 (int32_t)k % channels * table->images.strides[3]);
}

/* Where coordinate `k` of an image lies in the layout that it was read in. */
static inline int64_t flow_image_place(const flow_images *images, int64_t k)
{
    const int64_t *dims = images->point.dims;
    return images->channels_first ? k % dims[2] * dims[0] * dims[1] + k / dims[2] : k;
}

/* Row `i` of `count` that are spread over `rows`, without following any period in them. */
int64_t flow_sampled_row(int64_t i, int64_t count, int64_t rows);

void flow_table_note(flow_table *table, const char *format, ...) TAPEFLOW_PRINTF(2);

/* Makes `count` columns called x1, x2..., with room for a label after them. */
bool flow_table_add_columns(flow_table *table, int64_t count, ad_error *error);

/* Names the columns from `first` on. A name that is empty or taken gets a stand-in. */
bool flow_table_name_columns(flow_table *table, const flow_span *names, int first, ad_error *error);

/* Replaces each cell, a word's number, with that word's entry in `values`. */
void flow_column_translate(const flow_table *table, flow_column *column, const double *values);

/* Makes a category of cells that number the words as they came: merges those that are equal once
 * cleaned, and empties those that `is_empty`. Returns -1, or on failure the word at fault. */
int32_t flow_column_clean(const flow_table *table, flow_column *column,
                          bool (*is_empty)(flow_span text), ad_error *error);

/* Whether the caller allows its integers past 2^53 to be rounded. */
static inline bool flow_column_may_round(const flow_column *column)
{
    const flow_type *type = column->type;
    return type ? type->notation == &flow_number_notation && !type->is_whole
                : column->is_real || column->is_weight;
}

/* More different texts than this are categories only if they repeat. */
enum { FLOW_MANY_TEXTS = 4096 };

/* Whether there are more, and so many are rare that they are likelier identifiers. */
bool flow_texts_are_too_many(const flow_words *words);

/* Fails because the column has more than FLOW_MAX_CATEGORIES texts. */
bool flow_column_refuse_texts(const flow_column *column, ad_error *error);

/* The text of a stored cell, or "". `buffer` has FLOW_CELL_SIZE bytes. */
const char *flow_cell_text(const flow_column *column, int64_t stored_row, char *buffer);

static inline bool flow_table_has_times(const flow_table *table)
{
    for (int i = 0; i < table->column_count; i++)
        if (table->columns[i].is_time)
            return true;
    return false;
}

/* Why a new codec leaves the column out, or NULL. */
const char *flow_why_left_out(const flow_column *column);

/* The column called `name`, exactly or else in another spelling, or -1. */
int flow_table_find(const flow_table *table, const char *name);

/* ---- Making a table: create it, add columns, plan, fill them, and finish ---- */

/* `options` and `follow` may be NULL. */
flow_table *flow_table_create(const char *name, const flow_read_options *options,
                              const flow_type *const *types, flow_follow *follow, ad_error *error);

/* Marks the columns as the options ask, once they have names. */
bool flow_table_plan(flow_table *table, ad_error *error);

/* If `ok`, makes categories, leaves out identifiers, selects the rows and returns the table. After
 * any failure it frees the table, and puts its name before the message. */
flow_table *flow_table_finish(flow_table *table, bool ok, ad_error *error);

/* Each of these adds the columns, plans and fills them. */
bool flow_table_make_builtin(flow_table *table, ad_error *error);
bool flow_table_copy_array(flow_table *table, flow_element element, const void *values,
                           ad_shape shape, const char *const *names, ad_error *error);
bool flow_table_copy_columns(flow_table *table, const flow_typed_column *columns, int count,
                             int64_t rows, ad_error *error);

typedef struct {
    flow_element element;
    ad_shape shape;
    bool big_endian, column_major;
} flow_array;

/* Refuses a shape that is empty, or past the limits. */
bool flow_array_check(flow_array array, ad_error *error);

/* Makes the columns or images of an array that is in the table's storage. */
bool flow_array_adopt(flow_table *table, flow_array array, ad_error *error);

/* Gives a column the type of this name. If there is none, `names` lists those that there are. */
enum { FLOW_TYPES_SIZE = 200 };
bool flow_column_set_type(const flow_table *table, flow_column *column, const char *name,
                          char *names);

/* The column that a COLUMN=VALUE setting names, or -1; `*value` is what follows the =. */
int flow_table_find_setting(const flow_table *table, const char *setting, const char **value,
                            ad_error *error);

#endif
