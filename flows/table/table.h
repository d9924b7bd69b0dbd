/* What a table is made of, and the steps that make one. */
#ifndef FLOWS_TABLE_TABLE_H
#define FLOWS_TABLE_TABLE_H

#include "flows/columns/services.h"
#include "flows/io/input.h"
#include "flows/table/words.h"
#include <math.h>
#include <tapeflow/flows/table.h>

typedef enum {
    FLOW_UNTYPED, /* once a table is read: numbers, which are integers if all are whole */
    FLOW_REAL,
    FLOW_INTEGER,
    FLOW_DATE,
    FLOW_CATEGORY,
    FLOW_IGNORED,
} flow_column_type;

/* By flow_column_type, and then NULL. */
extern const char *const flow_column_type_names[];

typedef enum {
    FLOW_F64,
    FLOW_F32,
    FLOW_F16,
    FLOW_U8,
    FLOW_U16,
    FLOW_U32,
    FLOW_U64,
    FLOW_I8,
    FLOW_I16,
    FLOW_I32,
    FLOW_I64,
} flow_element;

/* By flow_element, as NumPy spells them: a kind and a size. Then NULL. */
extern const char *const flow_element_codes[];

size_t flow_element_size(flow_element element);

double flow_load_rare_element(flow_element element, const char *at);

static inline double flow_load_element(flow_element element, const char *at)
{
    if (element == FLOW_F64)
        return *(const double *)at;
    if (element == FLOW_F32)
        return *(const float *)at;
    return element == FLOW_U8 ? *(const uint8_t *)at : flow_load_rare_element(element, at);
}

typedef struct {
    char *name;
    flow_column_type type;
    const char *why_ignored;
    char date_order; /* 'd' or 'm', if the caller said which comes first */
    bool is_unnamed, is_condition, is_kept, is_filter, is_label;
    bool is_demanded;         /* the caller named it, so it is not left out as an identifier */
    bool is_entity;           /* it numbers the table's entities */
    bool is_identifier;       /* by its name or its cells, which are there to be read */
    const char *why_personal; /* if not NULL, a new codec leaves it out unless it is demanded */
    bool has_level_na;        /* NA is a category here, and no empty cell */
    /* A cell is a number, or if `holds_words`, the number of one of `words`. NaN is empty. */
    flow_element element;
    char *cells; /* NULL if the column was not read */
    int64_t stride;
    bool holds_words;
    flow_words words;
    void *own_cells;
} flow_column;

/* Images, wherever their axes lie in memory. */
typedef struct {
    ad_shape item;  /* as the file has it; rank 0 if the table holds no images */
    ad_shape point; /* [h, w, c] */
    bool channels_first;
    int64_t strides[4]; /* in bytes: of the image, h, w and c */
} flow_images;

/* The images in an array of rank 3 or 4, whose axes have these strides. */
flow_images flow_images_of(ad_shape shape, bool channels_first, const int64_t *strides);

struct flow_table {
    char *name;
    flow_column *columns;
    int column_count;
    bool has_names, is_builtin, is_from_memory, keeps_rare;
    flow_images images;
    flow_element element; /* of `storage` */
    char *storage;
    int64_t stored_rows, rows;
    int32_t *selected; /* the stored row of each row, or NULL if all are used */
    int32_t *entities; /* the entity of each row, or NULL if each row is its own */
    int64_t entity_count;
    char *kept_text; /* of a text file: for each row, its `keep` cells, each ending in a NUL */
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

void flow_table_note(flow_table *table, const char *format, ...) TAPEFLOW_PRINTF(2);

/* Makes `count` columns called x1, x2..., with room for a label after them. */
bool flow_table_add_columns(flow_table *table, int64_t count, ad_error *error);

/* Names the columns from `first` on. A name that is empty or taken gets a stand-in. */
bool flow_table_name_columns(flow_table *table, const flow_span *names, int first, ad_error *error);

void flow_column_ignore(flow_column *column, const char *why);

/* Why a new codec leaves the column out, or NULL. */
const char *flow_why_left_out(const flow_column *column);

/* Equal for texts that differ only in letter case and spaces. */
uint64_t flow_spelling_key(const char *text);

/* The column called `name`, exactly or else in another spelling, or -1. */
int flow_table_find(const flow_table *table, const char *name);

/* ---- Making a table ---- */

/* Each reader makes the columns and fills them. This one calls flow_table_plan in between. */
bool flow_read_delimited(flow_table *table, flow_input *input, const flow_read_options *options,
                         ad_error *error);
bool flow_read_npy(flow_table *table, flow_input *input, ad_error *error);
bool flow_read_idx(flow_table *table, flow_input *input, ad_error *error);
bool flow_make_builtin(flow_table *table, const flow_read_options *options, ad_error *error);

typedef struct {
    flow_element element;
    ad_shape shape;
    bool big_endian, column_major;
} flow_array;

/* Refuses a shape that is no table or images, or past the limits. */
bool flow_array_check(flow_array array, ad_error *error);

/* Reads the elements that follow a header, into the table's storage, and adopts them. */
bool flow_array_read(flow_table *table, flow_input *input, flow_array array, ad_error *error);

/* Makes the columns or images of an array that is in the table's storage. */
bool flow_array_adopt(flow_table *table, flow_array array, ad_error *error);

/* Marks the columns as the options ask, once they have names. */
bool flow_table_plan(flow_table *table, const flow_read_options *options, ad_error *error);

/* Once the cells are read: makes categories, leaves out identifiers and selects the rows. */
bool flow_table_settle(flow_table *table, const flow_read_options *options, ad_error *error);

/* The column that a COLUMN=VALUE setting names, or -1; `*value` is what follows the =. */
int flow_table_find_setting(const flow_table *table, const char *setting, const char **value,
                            ad_error *error);

#endif
