/* What a codec is made of, and the steps between a table and a flow:
 *
 *   train:  flow_codec_fit, flow_dataset_create, flow_dataset_encode
 *   sample: flow_given_draw, flow_codec_conditions, (the flow), flow_codec_decode
 *   score:  flow_dataset_score, plus the flow's log-density of the coordinates */
#ifndef FLOWS_COLUMNS_CODEC_H
#define FLOWS_COLUMNS_CODEC_H

#include "flows/columns/joint.h"
#include "flows/columns/kinds/kind.h"

struct flow_codec {
    flow_modelled *columns;
    int column_count;
    bool has_names;
    flow_scale scale;
    flow_element element; /* of the first file */
    flow_images images;   /* without strides */
    flow_modelled pixel;
    flow_joint joint;
    /* Derived. */
    flow_layout layout;
    int pixel_count;
    int coordinate_count; /* of columns; with none and no images, the flow moves one of noise */
    int class_column;
    int *column_of_value;
    char *description;
};

/* ---- Making one ---- */

/* A codec with `column_count` blank columns. */
flow_codec *flow_codec_create(int64_t column_count, ad_error *error);

/* Derives the columns' states and places, the layout, the joint law's variables and the
 * description. */
bool flow_codec_lay_out(flow_codec *codec, ad_error *error);

bool flow_codec_write_description(flow_codec *codec, ad_error *error);

/* For weights that were trained on plain arrays: points [d] or [h, w, c] are taken as they are and
 * called x1..., then come conditions c1..., which must be given, and a `label` from 0 up. */
flow_codec *flow_codec_identity(ad_shape point, int conditions, int classes, ad_error *error);

/* The codec as JSON text, which the caller frees with free(). It reads back exactly. */
char *flow_codec_to_json(const flow_codec *codec, ad_error *error);

/* Refuses malformed text, and names a member that this version does not know. A member that is
 * missing has its neutral value. */
flow_codec *flow_codec_from_json(const char *json, ad_error *error);

/* ---- Its columns ---- */

/* The column at a place in a decoded row, or else the pixel. */
const flow_modelled *flow_codec_column(const flow_codec *codec, int value);

/* The column that told the entities apart in training, or NULL. */
const flow_modelled *flow_codec_entity(const flow_codec *codec);

/* The text of a decoded value that is not empty, or NULL if it is a plain number. `buffer` has
 * FLOW_CELL_SIZE bytes. */
const char *flow_codec_text(const flow_codec *codec, int value, double decoded, char *buffer);

/* The smallest of bytes, float32 and float64 that holds decoded rows as the first file held its
 * own. */
flow_element flow_codec_element(const flow_codec *codec, bool rounded);

/* ---- Its columns in a table ---- */

typedef enum {
    FLOW_USE_ROWS,   /* to train or score: every column is needed */
    FLOW_USE_POINTS, /* as a source, or to move: only the flow's coordinates are needed */
    FLOW_USE_GIVEN,  /* as what is given: categories and conditions; other numbers are refused */
} flow_use;

/* Sets each of the codec's columns' entry in `matches` to the table's column for it, or -1. */
bool flow_codec_match(const flow_codec *codec, const flow_table *table, flow_use use, int *matches,
                      ad_error *error);

/* A second file's text is read as the first one's was, and what the codec lacks is skipped. */
flow_follow flow_codec_follow;

/* Whether training can resume on the table: it has the codec's columns in the same roles. What a
 * new codec would make of the table by itself does not matter. */
bool flow_codec_suits(const flow_codec *codec, const flow_table *table, ad_error *error);

/* ---- Rows ---- */

/* Writes what the network is told about one cell of output row `row`. */
void flow_write_condition(const flow_codec *codec, const flow_modelled *column, double value,
                          int64_t row, flow_encoded out);

/* Writes the conditions and classes of rows that flow_given_draw began. It allocates nothing. */
void flow_codec_conditions(const flow_codec *codec, const double *drawn, int64_t rows,
                           flow_encoded out);

/* Completes `drawn` with `points` into `values`, [rows, value_count], in the data's units. The two
 * may be one array. With `rounded`, numbers take the data's precision and bounds. Returns false if
 * a point is not finite. It allocates nothing. */
bool flow_codec_decode(const flow_codec *codec, const double *drawn, ad_dtype dtype,
                       const void *points, int64_t rows, bool rounded, double *values);

#endif
