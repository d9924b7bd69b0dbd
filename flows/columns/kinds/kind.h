/* A kind of column: how it is recognised, fitted, encoded, decoded, described and stored.
 *
 * A cell has a decoded value, which is a double. It reaches the flow in two parts: a discrete
 * state, which is drawn first and told to the network, and perhaps a coordinate, which the flow
 * moves. Empty cells are the codec's affair: they are one more state, and no kind is given one. */
#ifndef FLOWS_COLUMNS_KINDS_KIND_H
#define FLOWS_COLUMNS_KINDS_KIND_H

#include "flows/columns/kinds/grid.h"
#include "flows/columns/kinds/store.h"
#include "flows/columns/kinds/warp.h"
#include "flows/table/entities.h"
#include <stdio.h>
#include <tapeflow/flows/codec.h>

/* The state of a value that the column never had. */
enum { FLOW_IMPOSSIBLE = -2 };

/* In a drawn row, a cell that the flow is to fill. */
#define FLOW_PENDING INFINITY

/* The level that stands for all rare texts. */
#define FLOW_OTHER "(other)"

/* A numeric condition is drawn as one of a few bins, and then from that bin's quantiles. */
enum { FLOW_BIN_KNOTS = 9, FLOW_MOST_BINS = 16 };

typedef struct flow_kind flow_kind;

/* One column of the first file, or the pixels. */
typedef struct {
    const flow_kind *kind;
    char *name;
    char *why_ignored; /* NULL unless it is left out */
    bool is_condition, is_label, is_entity;
    bool is_required; /* a condition whose law is not known, so it must be given */
    double empty_share;
    flow_style style; /* of dates and times; `style.utc_offset` makes a date local */

    /* Of numbers. */
    flow_grid grid;
    flow_warp warp;
    double constant, frequent;        /* NaN if there is none */
    double soft_lowest, soft_highest; /* samples stay within these, but rows may lie beyond */
    bool is_unrounded;
    double *knots; /* [bin_count, FLOW_BIN_KNOTS] */
    int bin_count;

    /* Of categories. */
    flow_words levels; /* sorted */
    bool is_pooled;    /* a text that is no level is the level that it respells, or else the pool */
    double *level_numbers; /* if every level is a number, as it would be written */
    flow_words spellings;  /* if pooled, each level's flow_spelling_key(), under its number */
    int32_t pool;          /* the level FLOW_OTHER, or -1 */

    /* Derived by the kind's `prepare`. */
    int32_t states; /* the last is "empty", if a cell can be */
    int feature_count;
    bool is_moved; /* in state 0, its value is a coordinate */
    /* Its places in a decoded row, a point, the joint law and the conditions; -1 is none. */
    int value, coordinate, variable, feature;
} flow_modelled;

/* A table's column, or with a NULL `column`, its pixels. */
typedef struct {
    const flow_table *table;
    const flow_column *column;
    double
        least_share; /* of the filled cells, below which one person may have all that are equal */
} flow_numbers;

struct flow_kind {
    flow_type type; /* its name, and the notation by which the reader knows its cells */
    /* Whether it takes a column in that notation that was given no type. NULL takes any. */
    bool (*recognises)(flow_numbers data);
    /* `source` has a NULL table, or shares the scale. Only lack of memory makes these two fail. */
    bool (*fit)(flow_modelled *column, flow_numbers data, flow_numbers source, flow_scale scale);
    bool (*prepare)(flow_modelled *column);

    /* Encoding: a value's state or FLOW_IMPOSSIBLE; the network's inputs for a state, or for an
     * empty cell; and the coordinate, whose log-derivative is added to a `log_slope` that is not
     * NULL. */
    int32_t (*state_of)(const flow_modelled *column, double value);
    double (*feature)(const flow_modelled *column, int32_t state, double value, int feature);
    double (*encode)(const flow_modelled *column, double value, double *log_slope);

    /* Decoding: a state's value or FLOW_PENDING, which `uniform` picks if there are several; and a
     * coordinate's. `encode` and `decode` are NULL for a kind that is never moved. */
    double (*value_of)(const flow_modelled *column, int32_t state, double uniform);
    double (*decode)(const flow_modelled *column, double coordinate, bool rounded);

    /* Writes what follows the kind's name in the description. Fails for lack of memory. */
    bool (*describe)(const flow_modelled *column, FILE *out);
    /* Writes or reads its members, and returns whether they are sound. */
    bool (*store)(flow_modelled *column, flow_store *store);

    /* Whole values are scored by their probability, counted in this unit if all are multiples of
     * it. With 0 they have a density. */
    double unit;
};

/* Each kind's `type`, and then NULL. */
extern const flow_type *const flow_kind_types[];

/* Those that a codec makes by itself. */
extern const flow_kind flow_real_kind, flow_category_kind, flow_ignored_kind;

/* The kind that the caller chose for a column, or else one that recognises it. */
const flow_kind *flow_kind_for(flow_numbers data);

/* The kind of this name, or NULL. */
const flow_kind *flow_kind_named(const char *name);

/* Left out, unbounded, unscaled and never empty. */
flow_modelled flow_blank_column(void);

void flow_modelled_clear(flow_modelled *column);

static inline bool flow_is_numeric(const flow_modelled *column)
{
    return column->kind->encode != NULL;
}

/* The kind's `state_of` and `value_of`, with empty cells. */
static inline int32_t flow_state_of(const flow_modelled *column, double value)
{
    if (isnan(value))
        return column->empty_share > 0 ? column->states - 1 : FLOW_IMPOSSIBLE;
    return column->empty_share == 1 ? FLOW_IMPOSSIBLE : column->kind->state_of(column, value);
}

static inline double flow_value_of_state(const flow_modelled *column, int32_t state, double uniform)
{
    bool is_empty = column->empty_share > 0 && state == column->states - 1;
    return is_empty ? NAN : column->kind->value_of(column, state, uniform);
}

/* The decoded value of a category's text, or FLOW_PENDING if no level stands for it. */
double flow_level_value(const flow_modelled *column, flow_span text);

/* Writes a file's text, cut short and unable to steer a terminal, and returns its width. */
enum { FLOW_SHOWN_BYTES = 40 };
int flow_put_text(const char *text, FILE *out);

/* Writes `before` and a value. */
void flow_put_value(const char *before, const flow_notation *notation, double value, FILE *out);

/* The same, as a cell of a numeric column. */
void flow_put_cell(const char *before, const flow_modelled *column, double value, FILE *out);

/* Writes a numeric column's cell with a NUL into FLOW_CELL_SIZE bytes, and returns the length. */
size_t flow_format_cell(const flow_modelled *column, double value, char *text);

/* Reads a numeric column's cell that stands alone. It shows no spelling, so it must be written as
 * the writer would. */
bool flow_parse_cell(const flow_modelled *column, flow_span text, double *value);

/* Writes or reads a column's style. One that is unsound makes the store fail. */
void flow_store_style(flow_style *style, flow_store *store);

#endif
