/* The rows that an evaluation compares, decoded and in random order. */
#ifndef FLOWS_EVALUATION_COMPARISON_H
#define FLOWS_EVALUATION_COMPARISON_H

#include "ad/support.h"
#include <tapeflow/flows/codec.h>
#include <tapeflow/flows/evaluate.h>

/* How many cells of a table are decoded at once. */
enum { FLOW_COMPARED_CELLS = 2000000 };

typedef struct {
    const char *name;
    bool is_category, is_date, has_empty;
    double mean, deviation; /* in the reference; a deviation of 0 counts as 1 */
    /* Only of categories and of the examined columns. */
    int32_t level_count;
    double *levels;    /* the distinct values in order, and then NaN */
    int32_t *level_of; /* each row's place among those */
} flow_compared_column;

/* The reference's rows come first, and then the samples. */
typedef struct {
    flow_evaluate_options options;
    ad_arena *arena;
    int64_t reference_rows, sample_rows;
    int64_t half_rows;  /* of each half of the reference, which is no more than the samples */
    int64_t joint_rows; /* as many of those as are compared whole */
    int64_t starts[2];  /* of the samples and the second half: each is compared with the first */
    bool is_table;
    int row_length, column_count;
    int examined; /* the columns, from the first, that get detection, pairs and rules */
    double *values;
    flow_compared_column *columns;
} flow_comparison;

static inline const double *flow_compared_row(const flow_comparison *sets, int64_t row)
{
    return sets->values + row * sets->row_length;
}

static inline int64_t flow_compared_rows(const flow_comparison *sets)
{
    return sets->reference_rows + sets->sample_rows;
}

/* Completes a comparison that has its options, with a codec, and its arena. */
bool flow_comparison_draw(flow_comparison *sets, const flow_table *samples,
                          const flow_table *reference, ad_error *error);

/* Decodes `count` different rows of a table in random order, or returns NULL. `name` is for the
 * random stream and for messages. */
double *flow_comparison_draw_more(const flow_comparison *sets, const flow_table *table,
                                  const char *name, int64_t count, ad_error *error);

/* Groups an examined column's levels into at most `most` bins, which is at most 255: numbers by
 * quantile, and the rarest categories together. Writes row i's bin to bins[i * stride]. Returns
 * the number of bins, with a last one for empty cells, or 0 if memory runs out. */
int flow_comparison_bin(const flow_comparison *sets, const flow_compared_column *column, int most,
                        uint8_t *bins, int64_t stride);

/* For qsort() and bsearch(), on doubles or on structures that begin with one. */
static inline int flow_by_first_double(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

#endif
