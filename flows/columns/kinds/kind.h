/* A kind of column: how it is recognised, fitted, encoded, decoded, described and stored.
 *
 * A cell has a decoded value, which is a double. It reaches the flow in two parts: a discrete
 * state, and perhaps a coordinate. The masked flow draws the states, and it or the continuous flow
 * the coordinates. Empty cells are the codec's affair: they are one more state, and no kind is
 * given one. */
#ifndef FLOWS_COLUMNS_KINDS_KIND_H
#define FLOWS_COLUMNS_KINDS_KIND_H

#include "flows/columns/kinds/grid.h"
#include "flows/columns/kinds/map.h"
#include "flows/format1/numbers.h"
#include "flows/store/store.h"
#include "flows/table/entities.h"
#include <stdio.h>
#include <tapeflow/flows/codec.h>

/* The state of a value that the column never had. */
enum { FLOW_IMPOSSIBLE = -2 };

/* In a drawn row: an ordinary number that the continuous flow is to give, and a cell of which
 * nothing is known yet. */
#define FLOW_PENDING INFINITY
#define FLOW_HIDDEN (-INFINITY)

/* The level that stands for all rare texts. */
#define FLOW_OTHER "(other)"

enum {
    FLOW_MOST_STEPS = 3,
    FLOW_MOST_NOTABLE = 2000,
    FLOW_MOST_TERMS = 64,    /* of a relation */
    FLOW_MOST_RELATIONS = 5, /* that one column is in */
    FLOW_MOST_PARTS = 3,
    FLOW_MOST_BANDS = 16,
    FLOW_WEEKDAYS = 7,
};

typedef struct {
    double low, high;
} flow_interval;

#define FLOW_ANYWHERE ((flow_interval){-INFINITY, INFINITY})

static inline flow_interval flow_overlap(flow_interval a, flow_interval b)
{
    return (flow_interval){fmax(a.low, b.low), fmin(a.high, b.high)};
}

typedef struct flow_kind flow_kind;

/* One column of the first file, a variable that is derived from those, or the pixels. */
typedef struct {
    const flow_kind *kind;
    char *name;
    char *why_ignored; /* NULL unless it is left out */
    bool is_condition, is_label, is_entity;
    bool is_time;     /* a condition whose notable values date the snapshots of a population */
    bool is_required; /* a condition whose law is not known, so it must be given */
    double empty_share;
    flow_style style; /* of dates and times; `style.utc_offset` makes a date local */

    double *shares; /* of the states; NULL if they are equally likely, and in format 1 */

    /* Of numbers. */
    flow_grid grid;
    double constant;                  /* NaN if there is none */
    double soft_lowest, soft_highest; /* samples stay within these, but rows may lie beyond */
    double period;                    /* unless 0, values lie from 0 to below this */
    double *notable;                  /* values that are states of their own, in order */
    int notable_count;
    double *steps; /* coarser than the grid's, to which a share of the numbers is rounded */
    int step_count;
    double *step_shares; /* among the ordinary numbers: of the grid alone, and of each step */
    flow_map map;
    double mean, deviation; /* standardise the coordinate, unless that is the map's image */
    bool is_mapped, is_unrounded;
    bool is_detailed; /* while it is fitted: the masked flow will draw it, and can round it */
    bool is_listed;   /* nearly every cell was notable */
    flow_format1_numbers format1;

    /* Of a derived variable. A relation is a sum of columns. With a `period`, it is instead a part
     * of one column: the band between `edges` that it lies in, or else its weekday or time of day.
     */
    int32_t *terms; /* each is 1 + a column's index, with its sign in the sum */
    int term_count;
    double *edges;  /* one fewer than the period, in order; or NULL */
    int last_place; /* the power of ten to which it is rounded */

    /* Of categories. */
    flow_words levels; /* sorted */
    bool is_pooled;    /* a text that is no level is the level that it respells, or else the pool */
    double *level_numbers; /* if every level is a number, as it would be written */
    flow_words spellings;  /* if pooled, each level's flow_spelling_key(), under its number */
    int32_t pool;          /* the level FLOW_OTHER, or -1 */

    /* Of a sequence, whose value is its length. */
    double *alphabet; /* Unicode code points, in order */
    int alphabet_size;
    int capacity;     /* the most letters that it can have; 0 for any other kind */
    bool is_literal;  /* a text such as NA is letters, and no empty cell */
    int first_letter; /* derived: its place among the letters of a row */

    /* Derived by the kind's `prepare`. */
    int32_t states; /* the last is "empty", if a cell can be */
    int feature_count;
    bool is_moved; /* in state 0, its value is a coordinate */
    /* Where drawn ordinary numbers lie, where any drawn cell does, and where one can. */
    flow_interval ordinary, seen, possible;
    int value, coordinate, feature; /* its places in a decoded row, a point and the conditions */
} flow_modelled;

/* A table's column, or with a NULL `column`, its pixels. */
typedef struct {
    const flow_table *table;
    const flow_column *column;
    const double *derived; /* unless NULL, a number for each row, in place of the column's */
} flow_numbers;

static inline double flow_number_at(flow_numbers numbers, int64_t row)
{
    return numbers.derived ? numbers.derived[row] : flow_cell(numbers.table, numbers.column, row);
}

/* For qsort(), of doubles. */
static inline int flow_compare_numbers(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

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

    /* Decoding: a state's value or FLOW_PENDING; and a
     * coordinate's. `encode` and `decode` are NULL for a kind that is never moved. */
    double (*value_of)(const flow_modelled *column, int32_t state);
    double (*decode)(const flow_modelled *column, double coordinate, bool rounded);

    /* Writes what follows the kind's name in the description. Fails for lack of memory. */
    bool (*describe)(const flow_modelled *column, FILE *out);
    /* Writes or reads its members, and returns whether they are sound. */
    bool (*store)(flow_modelled *column, flow_store *store);

    /* Whole values are scored by their probability, counted in this unit if all are multiples of
     * it. With 0 they have a density. */
    double unit;
    double turn; /* of an angle, whose grid's bounds are then one turn apart; otherwise 0 */
};

/* Each kind's `type`, and then NULL. */
extern const flow_type *const flow_kind_types[];

/* Those that a codec makes by itself. */
extern const flow_kind flow_real_kind, flow_integer_kind, flow_category_kind, flow_ignored_kind,
    flow_latitude_kind, flow_sequence_kind;

/* The `recognises` of a kind that only the caller can choose. */
bool flow_never_recognises(flow_numbers data);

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

/* Whether scores are probabilities of the column's values, and not densities. */
static inline bool flow_is_counted(const flow_modelled *column)
{
    return column->kind->unit && column->grid.exponent >= 0 && column->grid.multiple >= 1;
}

/* The same angle between the column's bounds. Other numbers stay as they are. */
double flow_wrap(const flow_modelled *column, double angle);

/* The same angle within half a turn of the column's mean. Other numbers stay as they are. */
static inline double flow_unwrap(const flow_modelled *column, double x)
{
    return column->kind->turn ? column->mean + remainder(x - column->mean, column->kind->turn) : x;
}

/* What turns a log-density in the column's units into one per radian, or for a latitude, per unit
 * of its sine. 0 for other kinds. */
double flow_log_measure(const flow_modelled *column, double x);

/* The length of a text, or FLOW_PENDING if the sequence has no room or no letters for it. */
double flow_sequence_length(const flow_modelled *column, flow_span text);

/* Writes `capacity` letters, of which those past the text's end are 0. */
void flow_sequence_read(const flow_modelled *column, flow_span text, double *letters);

/* Writes up to `count` letters as UTF-8, with a NUL. Each takes at most 4 bytes. */
void flow_sequence_write(const double *letters, int count, char *text);

/* A letter's place in the alphabet, or -1. */
int flow_letter_index(const flow_modelled *column, double letter);

static inline int flow_count_letters(const flow_modelled *column, const double *letters)
{
    int count = 0;
    while (count < column->capacity && letters[count] > 0)
        count++;
    return count;
}

/* Near the mean of a sequence's lengths, and at least 1. */
double flow_usual_length(const flow_modelled *column);

/* The share from which a notable value is a mass of its own even to a density, as a rainfall of 0.
 */
#define FLOW_PILE_SHARE 0.05

static inline double flow_share_of(const flow_modelled *column, int32_t state)
{
    return column->shares ? column->shares[state] : 1.0 / column->states;
}

/* The kind's `state_of` and `value_of`, with empty cells. */
static inline int32_t flow_state_of(const flow_modelled *column, double value)
{
    if (isnan(value))
        return column->empty_share > 0 ? column->states - 1 : FLOW_IMPOSSIBLE;
    return column->empty_share == 1 ? FLOW_IMPOSSIBLE : column->kind->state_of(column, value);
}

static inline double flow_value_of_state(const flow_modelled *column, int32_t state)
{
    bool is_empty = column->empty_share > 0 && state == column->states - 1;
    return is_empty ? NAN : column->kind->value_of(column, state);
}

/* Input `feature` of the `count` that tell the continuous flow a state: a 1 for its own if they are
 * enough, and otherwise pseudo-random signs. */
enum { FLOW_MOST_FEATURES = 32 };
static inline double flow_state_feature(int32_t state, int32_t states, int feature)
{
    if (states <= FLOW_MOST_FEATURES)
        return state == feature;
    /* Multiplying by an odd number and folding is one-to-one, so states differ in their signs. */
    uint32_t signs = (uint32_t)(state + 1) * 0x9e3779b1U;
    return (signs ^ signs >> 15) >> feature & 1 ? 0.5 : -0.5;
}

/* The decoded value of a category's or a sequence's text, or FLOW_PENDING if none stands for it. */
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
