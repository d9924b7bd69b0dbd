#include "flows/columns/joint.h"
#include "flows/table/entities.h"
#include "flows/table/grow.h"
#include "flows/table/words.h"
#include <math.h>

enum {
    MOST_STORED = 1 << 18, /* states in all patterns */
    NEIGHBOURS = 64,       /* in a very wide table, a parent is sought among this many each way */
    SEARCH_BUDGET = 20000000, /* pairs of cells that the search for parents counts */
};

/* The weight, in rows, with which all the frequent rows together also inform the tree. */
static const double frequent_weight = 0.05;

typedef struct {
    flow_joint *joint;
    flow_words distinct; /* rows, as bytes */
    int64_t row_count, threshold;
    flow_crowd *crowds; /* of each distinct row */
    const int32_t *rows, *entities;
    int64_t search_stride;
} fitting;

static flow_span as_bytes(const int32_t *states, int count)
{
    return (flow_span){(const char *)states, (size_t)count * sizeof *states};
}

static int32_t state_in(const flow_words *set, int32_t word, int variable)
{
    int32_t state = 0;
    if (variable >= 0)
        memcpy(&state, flow_words_at(set, word).at + variable * sizeof state, sizeof state);
    return state;
}

static bool is_frequent(const fitting *fit, int32_t pattern)
{
    return fit->crowds[pattern].count == FLOW_CROWD &&
           fit->distinct.words[pattern].count >= fit->threshold;
}

static bool keep_patterns(fitting *fit)
{
    flow_joint *joint = fit->joint;
    const flow_words *distinct = &fit->distinct;
    for (fit->threshold = FLOW_CROWD;; fit->threshold *= 2) {
        joint->pattern_count = 0;
        for (int32_t i = 0; i < distinct->count; i++)
            joint->pattern_count += is_frequent(fit, i);
        if (joint->pattern_count * joint->count <= MOST_STORED)
            break;
    }
    joint->patterns = flow_zeros(joint->pattern_count * joint->count, sizeof *joint->patterns);
    joint->shares = flow_zeros(joint->pattern_count, sizeof *joint->shares);
    if (!joint->patterns || !joint->shares)
        return false;
    double total = (double)fit->row_count + frequent_weight;
    int64_t kept = 0, rare = 0;
    for (int32_t i = 0; i < distinct->count; i++) {
        int64_t count = distinct->words[i].count;
        if (!is_frequent(fit, i)) {
            rare += count;
            continue;
        }
        flow_span row = flow_words_at(distinct, i);
        memcpy(joint->patterns + kept * joint->count, row.at, row.length);
        joint->shares[kept++] = (double)count / total;
    }
    joint->tree_share = ((double)rare + frequent_weight) / total;
    return true;
}

typedef struct {
    int parent;
    double gain, smoothing;
} link_option;

/* How much better `parent` predicts `child` than nothing does, by leaving each entity out in turn.
 * Unlike mutual information, this does not reward a column for having many rare categories. */
static link_option score_pairs(const flow_words *pairs, int parent, const int32_t *parent_counts,
                               const int32_t *child_counts, double rows)
{
    static const double smoothings[] = {0.001, 0.01, 0.1, 0.3, 0.6};
    link_option best = {-1, 0, 1};
    for (size_t s = 0; s < sizeof smoothings / sizeof *smoothings; s++) {
        double gain = 0;
        for (int32_t i = 0; i < pairs->count; i++) {
            double both = (double)pairs->words[i].count;
            double parents = parent_counts[state_in(pairs, i, 0)] - 1;
            double children = child_counts[state_in(pairs, i, 1)] - 1;
            if (parents > 0 && children > 0)
                gain += both * log(smoothings[s] + (1 - smoothings[s]) * (both - 1) / parents *
                                                       (rows - 1) / children);
        }
        if (gain > best.gain)
            best = (link_option){parent, gain, smoothings[s]};
    }
    return best;
}

static bool try_link(const fitting *fit, int parent, int child, link_option *best)
{
    const flow_joint *joint = fit->joint;
    int32_t *counts = flow_zeros(joint->states[parent] + joint->states[child], sizeof *counts);
    flow_words pairs = {0}, counted = {0};
    bool ok = counts != NULL;
    double rows = 0;
    for (int64_t row = 0; ok && row < fit->row_count; row += fit->search_stride) {
        int32_t pair[] = {fit->rows[row * joint->count + parent],
                          fit->rows[row * joint->count + child],
                          fit->entities ? fit->entities[row] : 0};
        int32_t known = counted.count;
        if (fit->entities && flow_words_add(&counted, as_bytes(pair, 3)) != known) {
            ok = flow_words_find(&counted, as_bytes(pair, 3)) >= 0;
            continue; /* an entity that repeats a pair is no evidence for it */
        }
        rows++;
        counts[pair[0]]++;
        counts[joint->states[parent] + pair[1]]++;
        ok = flow_words_add(&pairs, as_bytes(pair, 2)) >= 0;
    }
    if (ok) {
        link_option link =
            score_pairs(&pairs, parent, counts, counts + joint->states[parent], rows);
        *best = link.gain > best->gain ? link : *best;
    }
    flow_words_clear(&pairs);
    flow_words_clear(&counted);
    free(counts);
    return ok;
}

/* Prim's algorithm, for the forest of greatest gain. */
static bool grow_tree(fitting *fit)
{
    int count = fit->joint->count;
    int64_t links = (int64_t)count * (count < 2 * NEIGHBOURS ? count / 2 : NEIGHBOURS);
    fit->search_stride = 1 + links * fit->row_count / SEARCH_BUDGET;
    link_option *links_to = flow_zeros(count, sizeof *links_to);
    bool ok = links_to != NULL;
    for (int v = 0; ok && v < count; v++)
        links_to[v] = (link_option){-1, 0, 1};
    for (int added = 0; ok && added < count; added++) {
        int next = 0;
        for (int v = 1; v < count; v++)
            next = links_to[v].gain > links_to[next].gain ? v : next;
        fit->joint->nodes[added] =
            (flow_tree_node){next, links_to[next].parent, links_to[next].smoothing};
        links_to[next].gain = -1; /* it is in the tree */
        for (int v = 0; ok && v < count; v++)
            if (links_to[v].gain >= 0 &&
                (abs(v - next) <= NEIGHBOURS || abs(v - next) >= count - NEIGHBOURS))
                ok = try_link(fit, next, v, &links_to[v]);
    }
    free(links_to);
    return ok;
}

static int compare_pairs(const void *left, const void *right)
{
    const flow_pair *a = left, *b = right;
    return a->parent_state != b->parent_state ? a->parent_state - b->parent_state
                                              : a->state - b->state;
}

static bool weigh_pairs(const fitting *fit, flow_tree_node *node)
{
    const flow_words *distinct = &fit->distinct;
    flow_words seen = {0};
    int64_t capacity = 0;
    bool ok = true;
    for (int32_t i = 0; ok && i < distinct->count; i++) {
        int32_t pair[] = {state_in(distinct, i, node->parent),
                          state_in(distinct, i, node->variable)};
        int32_t at = flow_words_add(&seen, as_bytes(pair, 2));
        ok = at >= 0 && flow_grow(&node->pairs, &capacity, seen.count, sizeof *node->pairs);
        if (ok && at == node->pair_count)
            node->pairs[node->pair_count++] = (flow_pair){pair[0], pair[1], 0};
        double count = (double)distinct->words[i].count;
        if (ok)
            node->pairs[at].weight +=
                !is_frequent(fit, i) ? count : count * frequent_weight / (double)fit->row_count;
    }
    flow_words_clear(&seen);
    if (ok && node->pairs)
        qsort(node->pairs, (size_t)node->pair_count, sizeof *node->pairs, compare_pairs);
    return ok;
}

bool flow_joint_fit(flow_joint *joint, const int32_t *rows, const int32_t *entities,
                    int64_t row_count, ad_error *error)
{
    fitting fit = {joint, .row_count = row_count, .rows = rows, .entities = entities};
    joint->nodes = flow_zeros(joint->count, sizeof *joint->nodes);
    fit.crowds = flow_zeros(row_count, sizeof *fit.crowds);
    bool ok = joint->nodes && fit.crowds;
    for (int32_t row = 0; ok && row < row_count; row++) {
        int32_t pattern = flow_words_add(
            &fit.distinct, as_bytes(rows + (int64_t)row * joint->count, joint->count));
        ok = pattern >= 0;
        if (ok)
            flow_crowd_join(&fit.crowds[pattern], entities ? entities[row] : row);
    }
    ok = ok && keep_patterns(&fit) && grow_tree(&fit);
    for (int i = 0; ok && i < joint->count; i++)
        ok = weigh_pairs(&fit, &joint->nodes[i]);
    flow_words_clear(&fit.distinct);
    free(fit.crowds);
    return ok ? flow_joint_prepare(joint, error) : ad_no_memory(error);
}
