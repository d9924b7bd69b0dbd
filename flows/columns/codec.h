/* What a codec is made of, and the steps between a table and a flow:
 *
 *   train:  flow_codec_fit, flow_dataset_create, flow_dataset_encode
 *   sample: flow_given_row, (the masked flow), flow_codec_conditions, (the flow), flow_codec_decode
 *   score:  flow_dataset_score, plus the flows' log-densities */
#ifndef FLOWS_COLUMNS_CODEC_H
#define FLOWS_COLUMNS_CODEC_H

#include "flows/columns/atlas.h"
#include "flows/format1/joint.h"

/* In every row, the state of one column settles that of another. */
typedef struct {
    int from, to;
    int32_t *states; /* for each state of `from`: that of `to`, or -1 if it settles none */
} flow_link;

struct flow_codec {
    flow_modelled *columns; /* the first file's, and then the derived variables */
    int column_count, variable_count;
    bool has_names;
    flow_scale scale;
    flow_element element; /* of the first file */
    flow_images images;   /* without strides */
    flow_modelled pixel;
    flow_link *links;
    int link_count;
    flow_atlas *atlases; /* no two share a column */
    int atlas_count;
    flow_joint *joint; /* format 1's law of the states, in place of a masked flow; or NULL */
    /* For flow_model_from_params() to train a masked flow on: the model whose codec it is, or else
     * some rows' cells in a random order. No file has them. */
    const struct flow_model *owner;
    double *examples;
    int64_t example_count;
    /* Derived. */
    flow_layout layout;
    int pixel_count;
    int cell_count;       /* of a row in the masked flow: its variables, and then its letters */
    int coordinate_count; /* of columns; with none and no images, the flow moves one of noise */
    int class_column;
    int *column_of_value;
    char *description;
};

/* ---- Making one ---- */

/* A codec with `column_count` blank columns. */
flow_codec *flow_codec_create(int64_t column_count, ad_error *error);

/* Appends blank derived variables. False for lack of memory. */
bool flow_codec_add_derived(flow_codec *codec, int count);

/* flow_codec_fit(), without keeping examples. With `is_detailed` it is for a masked flow that draws
 * the numbers. */
flow_codec *flow_codec_learn(const flow_table *data, const flow_table *source, flow_scale scale,
                             bool is_detailed, ad_error *error);

/* Adds and fits the relations, and the parts of what the masked flow draws, once the columns are
 * fitted on `data`. */
bool flow_codec_derive(flow_codec *codec, const flow_table *data, bool is_detailed,
                       ad_error *error);

/* Gives an atlas to each sphere, and to the other measured columns if they are two or three and lie
 * in small clumps. The codec has been laid out. */
bool flow_codec_chart(flow_codec *codec, const flow_table *data, ad_error *error);

/* Takes the states' shares and links from `data`. If that `is_new` to the codec, its bounds widen
 * to hold it. Fails if the codec cannot stand for one of the cells. */
bool flow_codec_count(flow_codec *codec, const flow_table *data, bool is_new, ad_error *error);

/* Derives the variables' states and places, the layout and the description. Any shares must be as
 * many as `states` says. */
bool flow_codec_lay_out(flow_codec *codec, ad_error *error);

bool flow_codec_write_description(flow_codec *codec, ad_error *error);

/* For weights that were trained on plain arrays: points of any shape are taken as they are and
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

/* Where a sequence's letters begin among a row's cells, and in a decoded row. */
static inline int flow_first_letter(const flow_codec *codec, const flow_modelled *column)
{
    return codec->variable_count + column->first_letter;
}

static inline int flow_first_decoded_letter(const flow_codec *codec, const flow_modelled *column)
{
    return codec->layout.value_count - codec->layout.letter_count + column->first_letter;
}

/* About how many letters a row's sequences have together. */
double flow_usual_letters(const flow_codec *codec);

/* The column that told the entities apart in training, or NULL. */
const flow_modelled *flow_codec_entity(const flow_codec *codec);

/* The text of a decoded value that is not empty, or NULL if it is a plain number or a length.
 * `buffer` has FLOW_CELL_SIZE bytes. */
const char *flow_codec_text(const flow_codec *codec, int value, double decoded, char *buffer);

/* The smallest of bytes, float32 and float64 that holds decoded rows as the first file held its
 * own. */
flow_element flow_codec_element(const flow_codec *codec, bool rounded);

/* ---- Derived variables. `cells` has a decoded value for each column. ---- */

static inline int flow_term_column(int32_t term)
{
    return abs(term) - 1;
}

/* Of a relation, without the column `skipped`. NaN unless all the others are numbers. */
double flow_sum_of_terms(const flow_modelled *relation, const double *cells, int skipped);

/* The sign of one of a relation's columns. */
int flow_sign_in(const flow_modelled *relation, int column);

/* Of a part that has `edges`. */
int flow_band_of(const flow_modelled *bands, double x);

/* The seconds in one of a part's values. */
double flow_part_unit(const flow_modelled *part);

/* Removes the error that arithmetic left in a derived value. */
double flow_snap(const flow_modelled *derived, double x);

/* A value of the column at which a week and a day begin. */
double flow_period_start(const flow_modelled *date);

/* NaN unless all its columns are numbers, and for a part, an ordinary one. */
double flow_derived_value(const flow_codec *codec, const flow_modelled *derived,
                          const double *cells);

/* ---- Links ---- */

/* Whether two cells, which may be hidden, keep to the link. */
bool flow_link_allows(const flow_codec *codec, const flow_link *link, double from, double to);

void flow_codec_clear_links(flow_codec *codec);

/* ---- Its columns in a table ---- */

typedef enum {
    FLOW_USE_ROWS,   /* to train or score: every column is needed */
    FLOW_USE_POINTS, /* as a source, or to move: only the flow's coordinates are needed */
    FLOW_USE_GIVEN,  /* as what is given: any of the columns */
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

/* Writes the conditions and classes of rows whose states are drawn. It allocates nothing. */
void flow_codec_conditions(const flow_codec *codec, const double *drawn, int64_t rows,
                           flow_encoded out);

/* Makes points of decoded images or arrays, and marks the entries that are not NaN as known. */
void flow_codec_encode_known(const flow_codec *codec, const double *values, int64_t rows,
                             double *points, bool *known);

/* Keeps drawn points within their maps' reach, past which a stray would be magnified. */
void flow_codec_rein_in(const flow_codec *codec, double *points, int64_t rows);

/* Completes `drawn` with `points` into `values`, [rows, value_count], in the data's units. The two
 * may be one array. Entries of an image that are not NaN in `drawn` stay. With `rounded`, numbers
 * take the data's precision and bounds. Returns false if a point is not finite. It allocates
 * nothing. */
bool flow_codec_decode(const flow_codec *codec, const double *drawn, ad_dtype dtype,
                       const void *points, int64_t rows, bool rounded, double *values);

#endif
