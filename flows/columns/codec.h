/* What a codec is made of. */
#ifndef FLOWS_COLUMNS_CODEC_H
#define FLOWS_COLUMNS_CODEC_H

#include "flows/columns/joint.h"
#include "flows/columns/precision.h"
#include "flows/columns/warp.h"
#include "flows/table/entities.h"
#include "flows/table/table.h"
#include <tapeflow/flows/codec.h>

/* A numeric condition is drawn as one of a few bins, and then from that bin's quantiles. */
enum { FLOW_BIN_KNOTS = 9, FLOW_MOST_BINS = 16 };

/* A state that the column never had, and one that is not told. */
enum { FLOW_IMPOSSIBLE = -2, FLOW_UNKNOWN = -1 };

/* In a drawn row, a cell that the flow is to fill. */
#define FLOW_PENDING INFINITY

/* The level that stands for all rare texts. */
#define FLOW_OTHER "(other)"

/* One column of the first file, or the pixels. Its discrete states are its levels, or its bins, or
 * "a number"; then its frequent value, if it has one; then "empty", if it can be. */
typedef struct {
    char *name;
    flow_column_type type;
    char *why_ignored;
    bool is_condition, is_label;
    bool is_required; /* a condition whose law is not known, so it must be given */
    bool is_entity;
    bool is_pooled; /* a text that is no level is the level that it respells, or else the pool */
    double empty_share;
    flow_words levels; /* sorted */
    flow_precision precision;
    flow_warp warp;
    double constant, frequent;        /* NaN if there is none */
    double soft_lowest, soft_highest; /* samples stay within these, but rows may lie beyond */
    bool is_unrounded;
    double *knots; /* [bin_count, FLOW_BIN_KNOTS] */
    int bin_count;
    /* Derived by flow_codec_lay_out. An index of -1 is none. */
    double *level_numbers; /* if every level is a number, as it would be written */
    uint64_t *spellings;   /* of the levels, if pooled */
    int32_t pool;          /* the level FLOW_OTHER, if pooled */
    int32_t states;
    int value, coordinate, variable, feature, feature_count;
} flow_modelled;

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
    int coordinate_count; /* of columns; with none and no images, the flow moves one of noise */
    int class_column;
    int *column_of_value;
    char *description;
};

/* Unbounded, unscaled and never empty. */
flow_modelled flow_blank_column(void);

/* A codec with `column_count` blank columns. */
flow_codec *flow_codec_create(int64_t column_count, ad_error *error);

/* Derives the columns' states and places, the layout, and the joint law's variables. */
bool flow_codec_lay_out(flow_codec *codec, ad_error *error);

/* The column at a place in a decoded row, or else the pixel. */
const flow_modelled *flow_codec_column(const flow_codec *codec, int value);

/* The column that told the entities apart in training, or NULL. */
const flow_modelled *flow_codec_entity(const flow_codec *codec);

bool flow_codec_write_description(flow_codec *codec, ad_error *error);

/* Sets each of the codec's columns' entry in `matches` to the table's column for it, or -1. */
bool flow_codec_match(const flow_codec *codec, const flow_table *table, flow_use use, int *matches,
                      ad_error *error);

static inline bool flow_is_numeric(const flow_modelled *column)
{
    return column->type >= FLOW_REAL && column->type <= FLOW_DATE;
}

/* Whether a number is the column's coordinate, and not drawn first or always the same. */
static inline bool flow_is_moved(const flow_modelled *column)
{
    return flow_is_numeric(column) && !column->is_condition && isnan(column->constant);
}

/* The state of a decoded value, or FLOW_IMPOSSIBLE. */
int32_t flow_state_of(const flow_modelled *column, double value);

/* Chooses a category's levels among the words of the rows that are used. */
bool flow_fit_levels(flow_modelled *column, const flow_table *table, const flow_column *from);

/* Derives `level_numbers`, `spellings` and `pool`. */
bool flow_index_levels(flow_modelled *column);

/* The level of a category's decoded value, or FLOW_IMPOSSIBLE. */
int32_t flow_level_of_value(const flow_modelled *column, double value);

/* The decoded value of a category's text, or FLOW_PENDING if no level stands for it. */
double flow_level_value(const flow_modelled *column, flow_span text);

/* What a drawn row holds for a state. `uniform` places a condition within its bin. */
double flow_value_of_state(const flow_modelled *column, int32_t state, double uniform);

/* Writes what the network is told about one cell of output row `row`. */
void flow_write_condition(const flow_codec *codec, const flow_modelled *column, double value,
                          int64_t row, flow_encoded out);

typedef struct {
    const flow_table *table;
    const flow_column *column; /* NULL for the pixels */
} flow_numbers;

/* Fits the numbers of `column` to `data`, and its scale also to `source` if that has a table. */
bool flow_fit_numbers(flow_modelled *column, flow_numbers data, flow_numbers source,
                      flow_scale scale, ad_error *error);

/* Finds the bounds that `sorted` shows, once the column has its grid. */
void flow_fit_bounds(flow_modelled *column, flow_numbers data, const double *sorted, int64_t count);

/* Fits the knots of a condition that has its `empty_share`. */
bool flow_fit_bins(flow_modelled *column, flow_numbers data);

/* Whether a crowd of entities has a number that is `value`, or with `equal` false, that is not. */
bool flow_crowd_has(flow_numbers numbers, double value, bool equal);

/* Row `i` of `count` that are spread over `rows`, without following any period in them. */
int64_t flow_sampled_row(int64_t i, int64_t count, int64_t rows);

struct flow_dataset {
    const flow_codec *codec;
    const flow_table *table;
    flow_use use;
    int *matches;
    double **word_values; /* per codec column that is read from words: each word's decoded value */
};

/* Column `index` of the codec in a row, as a decoded value. FLOW_PENDING if the table lacks it. */
static inline double flow_dataset_value(const flow_dataset *dataset, int index, int64_t row)
{
    if (dataset->matches[index] < 0)
        return FLOW_PENDING;
    const flow_column *column = &dataset->table->columns[dataset->matches[index]];
    double cell = flow_cell(dataset->table, column, row);
    return column->holds_words && !isnan(cell) ? dataset->word_values[index][(int32_t)cell] : cell;
}

/* Says, with the file, row, column and cell, that the model has no such cell. Returns false. */
bool flow_dataset_refuse_cell(const flow_dataset *dataset, int index, int64_t row, const char *why,
                              ad_error *error);

/* What scoring adds for a number beside the warp's slope: -inf, or the change of unit to days. */
double flow_number_offset(const flow_codec *codec, const flow_modelled *column, double x);

/* Equal for rows whose modelled cells are. */
uint64_t flow_dataset_row_hash(const flow_dataset *dataset, int64_t row);

#endif
