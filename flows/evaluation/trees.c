/* Each tree takes a Newton step on the logistic loss, and grows by splitting its best leaf. Rows
 * that are only to be scored go down the tree with the others, so no tree is stored. */
#include "flows/evaluation/trees.h"
#include <math.h>
#include <string.h>

enum { TREES = 100, MOST_LEAVES = 31, LEAST_LEAF_ROWS = 20, MOST_BINS = 256 };

#define LEARNING_RATE 0.1F
#define RIDGE 1.0F

/* Keeps a rare category from the ends of the order in which categories are split. */
#define CATEGORY_RIDGE 10.0F

/* Of some rows. */
typedef float sums __attribute__((vector_size(16)));
enum { SLOPE, CURVATURE, ROWS };

typedef struct {
    int32_t *rows;
    int64_t count;
} span;

typedef struct {
    span taught, scored;
    sums total, *histogram;
    /* Its best split. */
    float gain;
    int column;
    sums left;
    bool goes_left[MOST_BINS];
} leaf;

struct flow_booster {
    const flow_tree_data *data;
    int *offsets; /* of each column in a histogram, and then its length */
    float *log_odds;
    sums *of_row, *histograms;
    leaf leaves[MOST_LEAVES];
};

flow_booster *flow_booster_create(const flow_tree_data *data, ad_arena *arena)
{
    flow_booster *booster = ad_arena_array(arena, 1, sizeof *booster);
    int *offsets = ad_arena_array(arena, data->column_count + 1, sizeof *offsets);
    if (!booster || !offsets)
        return NULL;
    for (int i = 0; i < data->column_count; i++)
        offsets[i + 1] = offsets[i] + data->columns[i].count;
    *booster = (flow_booster){
        data, offsets, ad_arena_array(arena, data->rows, sizeof(float)),
        ad_arena_array(arena, data->rows, sizeof(sums)),
        ad_arena_array(arena, MOST_LEAVES * offsets[data->column_count], sizeof(sums))};
    return arena->failed ? NULL : booster;
}

static void fill_histogram(const flow_booster *booster, const leaf *node)
{
    int columns = booster->data->column_count;
    const int *offsets = booster->offsets;
    sums *histogram = memset(node->histogram, 0, offsets[columns] * sizeof(sums));
    for (int64_t i = 0; i < node->taught.count; i++) {
        int64_t row = node->taught.rows[i];
        const uint8_t *bins = booster->data->bins + row * columns;
        sums added = booster->of_row[row];
        for (int k = 0; k < columns; k++)
            histogram[offsets[k] + bins[k]] += added;
    }
}

/* Twice the fall in the loss that a step on these rows brings. */
static float worth(sums rows)
{
    return rows[SLOPE] * rows[SLOPE] / (rows[CURVATURE] + RIDGE);
}

/* Tries sending each beginning of `order` to the left. */
static void try_cuts(leaf *node, int column, const sums *bins, const int *order, int count)
{
    sums left = {0};
    float unsplit = worth(node->total);
    int best = 0;
    for (int i = 0; i < count; i++) {
        left += bins[order[i]];
        sums right = node->total - left;
        if (right[ROWS] < LEAST_LEAF_ROWS)
            break;
        float gain = worth(left) + worth(right) - unsplit;
        if (left[ROWS] >= LEAST_LEAF_ROWS && gain > node->gain) {
            node->gain = gain;
            node->left = left;
            best = i + 1;
        }
    }
    if (!best)
        return;
    node->column = column;
    memset(node->goes_left, 0, sizeof node->goes_left);
    for (int i = 0; i < best; i++)
        node->goes_left[order[i]] = true;
}

/* The best division of categories is a cut in the order of their steps. Returns how many occur. */
static int order_categories(const sums *bins, int count, int *order)
{
    float steps[MOST_BINS];
    int found = 0;
    for (int bin = 0; bin < count; bin++) {
        if (bins[bin][ROWS] == 0)
            continue;
        steps[bin] = bins[bin][SLOPE] / (bins[bin][CURVATURE] + CATEGORY_RIDGE);
        int at = found++;
        for (; at > 0 && steps[order[at - 1]] > steps[bin]; at--)
            order[at] = order[at - 1];
        order[at] = bin;
    }
    return found;
}

static void choose_split(const flow_booster *booster, leaf *node)
{
    node->gain = 0;
    if (node->taught.count < 2 * LEAST_LEAF_ROWS)
        return;
    int by_size[MOST_BINS + 1], by_step[MOST_BINS];
    for (int bin = 0; bin < MOST_BINS; bin++)
        by_size[bin + 1] = bin;
    for (int k = 0; k < booster->data->column_count; k++) {
        const sums *bins = node->histogram + booster->offsets[k];
        int count = booster->data->columns[k].count, empty = by_size[0] = count - 1;
        if (!booster->data->columns[k].is_ordered) {
            try_cuts(node, k, bins, by_step, order_categories(bins, count, by_step));
            continue;
        }
        try_cuts(node, k, bins, by_size + 1, empty);
        if (bins[empty][ROWS] > 0) /* on the left, this time */
            try_cuts(node, k, bins, by_size, empty);
    }
}

/* Leaves in `rows` those that go left, and returns the others. */
static span divide(const flow_tree_data *data, const leaf *node, span *rows)
{
    int64_t count = rows->count, kept = 0;
    for (int64_t i = 0; i < count; i++) {
        int32_t row = rows->rows[i];
        rows->rows[i] = rows->rows[kept];
        rows->rows[kept] = row;
        kept += node->goes_left[data->bins[(int64_t)row * data->column_count + node->column]];
    }
    rows->count = kept;
    return (span){rows->rows + kept, count - kept};
}

/* `node` becomes its own left child. Only the smaller child's rows are counted. */
static void split(const flow_booster *booster, leaf *node, leaf *right, sums *spare)
{
    right->taught = divide(booster->data, node, &node->taught);
    right->scored = divide(booster->data, node, &node->scored);
    right->total = node->total - node->left;
    node->total = node->left;
    leaf *smaller = node->taught.count < right->taught.count ? node : right;
    leaf *larger = smaller == node ? right : node;
    larger->histogram = node->histogram;
    smaller->histogram = spare;
    fill_histogram(booster, smaller);
    for (int i = 0; i < booster->offsets[booster->data->column_count]; i++)
        larger->histogram[i] -= spare[i];
    choose_split(booster, node);
    choose_split(booster, right);
}

static void add_tree(flow_booster *booster, span taught, span scored)
{
    leaf *leaves = booster->leaves;
    leaves[0] = (leaf){taught, scored, .histogram = booster->histograms};
    for (int64_t i = 0; i < taught.count; i++) {
        int32_t row = taught.rows[i];
        float chance = 1 / (1 + expf(-booster->log_odds[row]));
        float truth = row >= booster->data->first_positive ? 1 : 0;
        leaves[0].total += booster->of_row[row] = (sums){chance - truth, chance * (1 - chance), 1};
    }
    fill_histogram(booster, leaves);
    choose_split(booster, leaves);
    int count = 1, length = booster->offsets[booster->data->column_count];
    for (; count < MOST_LEAVES; count++) {
        leaf *best = leaves;
        for (leaf *other = leaves; other < leaves + count; other++)
            best = other->gain > best->gain ? other : best;
        if (best->gain == 0)
            break;
        split(booster, best, leaves + count, booster->histograms + count * length);
    }
    for (const leaf *node = leaves; node < leaves + count; node++) {
        float step = LEARNING_RATE * node->total[SLOPE] / (node->total[CURVATURE] + RIDGE);
        for (int64_t i = 0; i < node->taught.count; i++)
            booster->log_odds[node->taught.rows[i]] -= step;
        for (int64_t i = 0; i < node->scored.count; i++)
            booster->log_odds[node->scored.rows[i]] -= step;
    }
}

const float *flow_booster_fit(flow_booster *booster, int32_t *rows, int64_t taught, int64_t count)
{
    memset(booster->log_odds, 0, booster->data->rows * sizeof *booster->log_odds);
    for (int tree = 0; tree < TREES; tree++)
        add_tree(booster, (span){rows, taught}, (span){rows + taught, count - taught});
    return booster->log_odds;
}
