/* From a table's cells to the coordinates that a flow moves, and back.
 *
 * To the continuous flow a row has two parts. Its categories, notable values, `condition` columns
 * and which of its cells are empty reach the network as conditions. Its other numbers are
 * coordinates.
 *
 * A codec never changes, so any number of threads may use it. */
#ifndef TAPEFLOW_FLOWS_CODEC_H
#define TAPEFLOW_FLOWS_CODEC_H

#include <tapeflow/flows/table.h>

TAPEFLOW_BEGIN_API

typedef enum {
    FLOW_SCALE_AUTO,     /* a monotone map per column that removes skew and keeps bounds */
    FLOW_SCALE_STANDARD, /* zero mean and unit variance */
    FLOW_SCALE_NONE,     /* the numbers as they are */
} flow_scale;

/* Learns how to model each column of `data`. With a `source`, which may be NULL, the two share one
 * affine scaling that is fitted on both. The codec keeps neither table, but a sample of the rows
 * for flow_model_from_params(). */
flow_codec *flow_codec_fit(const flow_table *data, const flow_table *source, flow_scale scale,
                           ad_error *error);

/* NULL is allowed. */
void flow_codec_free(flow_codec *codec);

/* One line per column that says how it was understood. It lasts as long as the codec. */
const char *flow_codec_describe(const flow_codec *codec);

/* What a log-density is, when the flow's part of it is exact. */
typedef enum {
    FLOW_DENSITY_EXACT,
    FLOW_DENSITY_BOUND, /* random: its exponential is unbiased, so its mean is a lower bound */
} flow_density_kind;

typedef struct {
    ad_shape point;         /* a row's coordinates: [d] with d >= 1, or [h, w, c] for images */
    int condition_count;    /* numbers that the network is given with each row; may be 0 */
    int guided_count;       /* how many of those, at the front, come from `condition` columns */
    int class_count;        /* of the labels, or else of the first category in `condition`; or 0 */
    int value_count;        /* a decoded row's length: `item`, a labels file's label, and letters */
    ad_shape item;          /* [columns], or an image's shape as it was read */
    double lowest, highest; /* the range of the images' pixels */
    bool channels_first;    /* `item` is [c, h, w] */
    const char *element;    /* that a .npy holds decoded rows as: "u1", "f4" or "f8" */
    int letter_count;       /* the places for sequences' letters, at the end of a decoded row */
    /* With the option "time": the snapshots' times in order, and their place in a decoded row. The
     * classes are then the intervals between them. */
    int snapshot_count, time_value;
    const double *snapshots;
    bool is_array; /* `point` is `item`, which has several axes and is no image */
} flow_layout;

static inline bool flow_holds_images(const flow_layout *layout)
{
    return layout->point.rank > 1 && !layout->is_array;
}

/* The sizes of a model's arrays. It lasts as long as the codec. */
const flow_layout *flow_codec_layout(const flow_codec *codec);

/* Reads a time as the flow's t, for the `from` and `to` of a generator. It is a number from 0 to 1
 * or, with snapshots, a time in their column's units: t is then the share of the time from the
 * first to the last that has passed. */
bool flow_codec_parse_time(const flow_codec *codec, const char *text, double *t, ad_error *error);

/* A decoded row is `value_count` numbers in the data's units. An empty cell is NaN and a date is
 * seconds since 1970. A category is its number if all are numbers, with (other) one past the last,
 * or else its place in sorted order. A sequence is its length, and its letters come at the end.
 *
 * This copies `count` rows of a table that was read `like` the codec, or that it was fitted on, as
 * decoded rows: those that `rows` lists, or the first if it is NULL. A category or condition that
 * the table lacks is NaN, and text that no level stands for is -1. */
bool flow_codec_values(const flow_codec *codec, const flow_table *table, const int64_t *rows,
                       int64_t count, double *values, ad_error *error);

/* The name of a decoded table's column `value`, or NULL for a pixel or a letter. */
const char *flow_codec_name(const flow_codec *codec, int value);

/* The text of a category's decoded value, or NULL if it is empty or the column is no category. */
const char *flow_codec_category(const flow_codec *codec, int value, double decoded);

/* What stands at one place of a decoded row. The texts last as long as the codec. */
typedef struct {
    const char *name;   /* NULL for a pixel */
    const char *type;   /* as the option "type" spells it */
    int index;          /* among the columns of the table that was learnt from; -1 for a pixel */
    int category_count; /* 0 unless it is a category */
    bool can_be_empty;
    bool has_zone; /* as in flow_typed_column */
    int utc_offset;
    /* Of a sequence: so many places of a decoded row, from the first, hold its letters as Unicode
     * code points, and then zeros. */
    int first_letter, letter_count;
} flow_column_info;

flow_column_info flow_codec_column_info(const flow_codec *codec, int value);

/* The decoded value of a column's category `index`, from 0. They rise with it. */
double flow_codec_category_value(const flow_codec *codec, int value, int index);

typedef struct {
    char text[64];
} flow_cell_buffer;

/* A decoded value as a CSV file would have it, without quotes. It may be in `buffer`. */
const char *flow_codec_cell(const flow_codec *codec, int value, double decoded,
                            flow_cell_buffer *buffer);

typedef struct {
    char text[4 * 256 + 1];
} flow_sequence_buffer;

/* The sequence whose length is at place `value` of a decoded row, as UTF-8 in `buffer`; or NULL if
 * that is no sequence's place. An empty cell is "". */
const char *flow_codec_sequence(const flow_codec *codec, int value, const double *row,
                                flow_sequence_buffer *buffer);

/* For each place of a decoded row: the index of its column in a table that was read `like` the
 * codec, or -1. */
bool flow_codec_find_columns(const flow_codec *codec, const flow_table *table, int *columns,
                             ad_error *error);

/* Rows as the network sees them. An array that is NULL is not written. */
typedef struct {
    ad_dtype dtype;
    void *points;     /* [rows, point...] */
    void *conditions; /* [rows, condition_count] */
    int32_t *classes; /* [rows], if class_count > 0 */
} flow_encoded;

/* Encodes all the rows of such a table, for a training loop of your own. With `noise`, each number
 * is spread over the interval that rounds to it, as flow_model_train() does anew at each step. */
bool flow_codec_encode(const flow_codec *codec, const flow_table *table, const ad_stream *noise,
                       flow_encoded out, ad_error *error);

TAPEFLOW_END_API

#endif
