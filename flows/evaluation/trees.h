/* Gradient-boosted trees on binned columns, for two classes. */
#ifndef FLOWS_EVALUATION_TREES_H
#define FLOWS_EVALUATION_TREES_H

#include "ad/arena.h"

typedef struct {
    int count;       /* at most 256; the last is for empty cells */
    bool is_ordered; /* the others are in order of size */
} flow_tree_bins;

typedef struct {
    int64_t rows;
    int column_count;
    const flow_tree_bins *columns;
    const uint8_t *bins;    /* [rows][column_count] */
    int64_t first_positive; /* the rows before it are of the other class */
} flow_tree_data;

/* Room for one thread to fit trees to the data, which it does not copy. */
typedef struct flow_booster flow_booster;

/* NULL if memory runs out. */
flow_booster *flow_booster_create(const flow_tree_data *data, ad_arena *arena);

/* Learns from the first `taught` of the `count` rows that `rows` lists, which should have as many
 * of each class. It reorders them, and the others, among themselves. Returns the log-odds of those
 * listed, by row number, which last until the next call. */
const float *flow_booster_fit(flow_booster *booster, int32_t *rows, int64_t taught, int64_t count);

#endif
