/* From a table's cells to the coordinates that a flow moves, and back.
 *
 * A row has two parts. Its categories, its `condition` columns and which of its cells are empty
 * are drawn first, and reach the network as conditions. Its numbers are the flow's coordinates.
 *
 *   train:  flow_codec_fit, flow_dataset_create, flow_dataset_encode
 *   sample: flow_given_draw, flow_codec_conditions, (the flow), flow_codec_decode
 *   score:  flow_dataset_score, plus the flow's log-density of the coordinates
 *
 * Codecs and data sets never change, so any number of threads may use them. Given the NULL of a
 * failed call, a function fails, or else writes nothing and returns nothing: 0, "" or NULL. */
#ifndef TAPEFLOW_FLOWS_CODEC_H
#define TAPEFLOW_FLOWS_CODEC_H

#include <tapeflow/flows/table.h>

TAPEFLOW_BEGIN_API

/* ---- Codecs ---- */

typedef enum {
    FLOW_SCALE_AUTO,     /* a monotone map per column that removes skew and keeps bounds */
    FLOW_SCALE_STANDARD, /* zero mean and unit variance */
    FLOW_SCALE_NONE,     /* the numbers as they are */
} flow_scale;

/* Learns how to model each column of `data`. With a `source`, which may be NULL, the two share one
 * affine scaling that is fitted on both. The codec keeps neither table. */
flow_codec *flow_codec_fit(const flow_table *data, const flow_table *source, flow_scale scale,
                           ad_error *error);

/* For weights that were trained on plain arrays: points [d] or [h, w, c] are taken as they are and
 * called x1..., then come conditions c1..., which must be given, and a `label` from 0 up. */
flow_codec *flow_codec_identity(ad_shape point, int conditions, int classes, ad_error *error);

/* NULL is allowed. */
void flow_codec_free(flow_codec *codec);

/* The codec as JSON text, which the caller frees with free(). It reads back exactly. */
char *flow_codec_to_json(const flow_codec *codec, ad_error *error);

/* Refuses malformed text, and names a member that this version does not know. A member that is
 * missing has its neutral value. */
flow_codec *flow_codec_from_json(const char *json, ad_error *error);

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
    int value_count;        /* a decoded row's length: `item`, and then a labels file's label */
    ad_shape item;          /* [columns], or an image's shape as it was read */
    double lowest, highest; /* the range of the images' pixels */
} flow_layout;

/* The sizes of the arrays below. It lasts as long as the codec. */
const flow_layout *flow_codec_layout(const flow_codec *codec);

/* The name of a decoded table's column `value`, or NULL for a pixel. */
const char *flow_codec_name(const flow_codec *codec, int value);

/* The text of a category's decoded value, or NULL if it is empty or the column is no category. */
const char *flow_codec_category(const flow_codec *codec, int value, double decoded);

/* The column of a decoded row that a table's coordinate stands for, or -1 if there is none. */
int flow_codec_value_of(const flow_codec *codec, int coordinate);

/* Rows as the network sees them. An array that is NULL is not written. */
typedef struct {
    ad_dtype dtype;
    void *points;     /* [rows, point...] */
    void *conditions; /* [rows, condition_count] */
    int32_t *classes; /* [rows], if class_count > 0 */
} flow_encoded;

/* Writes the conditions and classes of rows that flow_given_draw began. It allocates nothing. */
void flow_codec_conditions(const flow_codec *codec, const double *drawn, int64_t rows,
                           flow_encoded out);

/* Completes `drawn` with `points` into `values`, [rows, value_count], in the data's units. The two
 * may be one array. An empty cell is NaN and a date is seconds since 1970. A category is its
 * number if all are numbers, with (other) one past the last, or else its place in sorted order.
 * With `rounded`, numbers take the data's precision and bounds. Returns false if a point is not
 * finite. It allocates nothing. */
bool flow_codec_decode(const flow_codec *codec, const double *drawn, ad_dtype dtype,
                       const void *points, int64_t rows, bool rounded, double *values);

/* ---- Data sets: a table's columns matched to a codec's ---- */

typedef struct flow_dataset flow_dataset;

typedef enum {
    FLOW_USE_ROWS,   /* to train or score: every column is needed */
    FLOW_USE_POINTS, /* as a source, or to move: only the flow's coordinates are needed */
    FLOW_USE_GIVEN,  /* as what is given: categories and conditions; other numbers are refused */
} flow_use;

/* Matches columns by name, or by position if either side has no names. The codec and the table
 * must outlive the result. Read a table that the codec was not fitted on with `like`. */
flow_dataset *flow_dataset_create(const flow_codec *codec, const flow_table *table, flow_use use,
                                  ad_error *error);

/* NULL is allowed. */
void flow_dataset_free(flow_dataset *dataset);

/* Encodes `count` rows: those that `rows` lists, or if it is NULL, `first` onwards. With `noise`,
 * each number is spread over the interval that rounds to it, and output row i takes the stream's
 * row `first` + i. Without, numbers are taken as they are. It allocates nothing. */
void flow_dataset_encode(const flow_dataset *dataset, const int64_t *rows, int64_t first,
                         int64_t count, const ad_stream *noise, flow_encoded out);

/* Copies the cells of the `count` listed rows, or of the first `count` if `rows` is NULL, laid out
 * as decoded rows. A column that the table lacks is NaN, and text that no level stands for is -1.
 */
void flow_dataset_values(const flow_dataset *dataset, const int64_t *rows, int64_t count,
                         double *values);

/* Encodes rows `first` onwards for scoring. A row's log-density in the data's units is the flow's
 * at its point plus its `offsets`, which is -inf if the model cannot produce the row. Any noise
 * depends only on `noise` and the row's cells. For a tighter bound, average the densities over
 * several streams. Fails only for lack of memory. */
bool flow_dataset_score(const flow_dataset *dataset, int64_t first, int64_t count, ad_stream noise,
                        flow_encoded out, double *offsets, ad_error *error);

/* What flow_dataset_score gives for these rows. `*comparable` is cleared if they differ in which
 * cells are empty or hold a column's one frequent value, as their densities then differ in unit. */
flow_density_kind flow_dataset_density_kind(const flow_dataset *dataset, bool *comparable);

/* Fills `order` with every row's index: those to train on, then about `fraction` to validate on.
 * An entity's rows stay together, as do equal rows. Returns the number to train on, at least 1, or
 * -1 on failure. */
int64_t flow_dataset_split(const flow_dataset *dataset, double fraction, uint64_t seed,
                           int64_t *order, ad_error *error);

/* A hash of the modelled cells in order, however the file spelled them. */
uint64_t flow_dataset_fingerprint(const flow_dataset *dataset);

/* ---- The part of a row that is drawn first ---- */

/* One thread uses a flow_given at a time. */
typedef struct flow_given flow_given;

/* Each setting is COLUMN=VALUE, for a category or a condition. The codec must outlive the result.
 */
flow_given *flow_given_create(const flow_codec *codec, flow_strings settings, ad_error *error);

/* NULL is allowed. */
void flow_given_free(flow_given *given);

/* A line about the first condition so far that lay far outside the training data, or "". */
const char *flow_given_notes(const flow_given *given);

/* Begins `count` rows in `drawn`, [count, value_count], from the stream's row `first` onwards.
 * They take the settings, then what row `from_row` of `from` has, unless `from` is NULL; the rest
 * is drawn at its training frequency given those. Fails if the model cannot produce what is given.
 * It allocates nothing. */
bool flow_given_draw(flow_given *given, const flow_dataset *from, int64_t from_row,
                     ad_stream stream, int64_t first, int64_t count, double *drawn,
                     ad_error *error);

/* The same with no data set: on entry, each category and condition in `drawn` holds its decoded
 * value, or NaN to take the setting or be drawn. Other cells are not read. */
bool flow_given_complete(flow_given *given, ad_stream stream, int64_t first, int64_t count,
                         double *drawn, ad_error *error);

TAPEFLOW_END_API

#endif
