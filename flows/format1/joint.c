#include "flows/format1/joint.h"
#include "flows/table/grow.h"
#include <math.h>

/* The share of a state that the fitted rows did not hold. */
static const double unseen_share = 1e-9;

static int32_t parent_states(const flow_joint *joint, const flow_tree_node *node)
{
    return node->parent < 0 ? 1 : joint->states[node->parent];
}

static bool is_weight(double value)
{
    return value > 1e-30 && value < 1e30;
}

static bool is_sound_node(const flow_joint *joint, const flow_tree_node *node, bool *placed)
{
    if (node->variable < 0 || node->variable >= joint->count || placed[node->variable] ||
        node->parent < -1 || node->parent >= joint->count ||
        (node->parent >= 0 && !placed[node->parent]) || !is_weight(node->smoothing) ||
        node->smoothing > 1 || node->pair_count < 1)
        return false;
    placed[node->variable] = true;
    for (int64_t i = 0; i < node->pair_count; i++) {
        flow_pair pair = node->pairs[i];
        if (pair.parent_state < (i ? node->pairs[i - 1].parent_state : 0) ||
            pair.parent_state >= parent_states(joint, node) || pair.state < 0 ||
            pair.state >= joint->states[node->variable] || !is_weight(pair.weight))
            return false;
    }
    return true;
}

static bool is_sound(const flow_joint *joint, bool *placed)
{
    bool ok = is_weight(joint->tree_share);
    for (int64_t i = 0; ok && i < joint->pattern_count; i++)
        ok = is_weight(joint->shares[i]);
    for (int64_t i = 0; ok && i < joint->pattern_count * joint->count; i++)
        ok = joint->patterns[i] >= 0 && joint->patterns[i] < joint->states[i % joint->count];
    for (int i = 0; ok && i < joint->count; i++)
        ok = is_sound_node(joint, &joint->nodes[i], placed);
    return ok;
}

static bool prepare_node(const flow_joint *joint, flow_tree_node *node)
{
    int32_t states = joint->states[node->variable], parents = parent_states(joint, node);
    node->marginal = flow_zeros(states, sizeof *node->marginal);
    node->parent_weights = flow_zeros(parents, sizeof *node->parent_weights);
    node->parent_starts = flow_zeros(parents + 1, sizeof *node->parent_starts);
    if (!node->marginal || !node->parent_weights || !node->parent_starts)
        return false;
    double total = 0;
    for (const flow_pair *pair = node->pairs; pair < node->pairs + node->pair_count; pair++) {
        node->marginal[pair->state] += pair->weight;
        node->parent_weights[pair->parent_state] += pair->weight;
        node->parent_starts[pair->parent_state + 1]++;
        total += pair->weight;
    }
    for (int32_t state = 0; state < states; state++)
        node->marginal[state] =
            (node->marginal[state] / total + unseen_share) / (1 + states * unseen_share);
    for (int32_t state = 0; state < parents; state++)
        node->parent_starts[state + 1] += node->parent_starts[state];
    return true;
}

bool flow_joint_prepare(flow_joint *joint, ad_error *error)
{
    bool *placed = flow_zeros(joint->count, sizeof *placed);
    if (!placed)
        return ad_no_memory(error);
    bool ok = is_sound(joint, placed) ||
              ad_fail_as(error, AD_ERROR_DATA, "the law of the categories is malformed");
    free(placed);
    for (int i = 0; ok && i < joint->count; i++)
        ok = prepare_node(joint, &joint->nodes[i]) || ad_no_memory(error);
    return ok;
}

void flow_joint_clear(flow_joint *joint)
{
    for (int i = 0; joint->nodes && i < joint->count; i++) {
        free(joint->nodes[i].pairs);
        free(joint->nodes[i].marginal);
        free(joint->nodes[i].parent_weights);
        free(joint->nodes[i].parent_starts);
    }
    free(joint->nodes);
    free(joint->states);
    free(joint->patterns);
    free(joint->shares);
}

/* ---- Inference ---- */

struct flow_posterior {
    const flow_joint *joint;
    int32_t *known;
    bool has_observed;
    double log_probability;
    double *cumulative; /* over the patterns that agree with what is known, and then the tree */
    double **beliefs;   /* per variable and state: how likely what is known at and below it is */
    double *belief_storage;
};

flow_posterior *flow_posterior_create(const flow_joint *joint)
{
    flow_posterior *posterior = calloc(1, sizeof *posterior);
    if (!posterior)
        return NULL;
    int64_t total = 0;
    for (int v = 0; v < joint->count; v++)
        total += joint->states[v];
    posterior->joint = joint;
    posterior->known = flow_zeros(joint->count, sizeof *posterior->known);
    posterior->cumulative = flow_zeros(joint->pattern_count + 1, sizeof(double));
    posterior->beliefs = flow_zeros(joint->count, sizeof *posterior->beliefs);
    posterior->belief_storage = flow_zeros(total, sizeof(double));
    if (!posterior->known || !posterior->cumulative || !posterior->beliefs ||
        !posterior->belief_storage) {
        flow_posterior_free(posterior);
        return NULL;
    }
    for (int v = joint->count - 1; v >= 0; v--)
        posterior->beliefs[v] = posterior->belief_storage + (total -= joint->states[v]);
    return posterior;
}

void flow_posterior_free(flow_posterior *posterior)
{
    if (!posterior)
        return;
    free(posterior->known);
    free(posterior->cumulative);
    free(posterior->beliefs);
    free(posterior->belief_storage);
    free(posterior);
}

/* A node follows its parent's pairs, or else its marginal. These are the two ways' likelihoods. */
static double by_marginal(const flow_tree_node *node, const double *belief, int32_t states)
{
    double sum = 0;
    for (int32_t state = 0; state < states; state++)
        sum += node->marginal[state] * belief[state];
    return sum;
}

static double by_pairs(const flow_tree_node *node, const double *belief, int32_t parent_state)
{
    double sum = 0;
    for (int64_t i = node->parent_starts[parent_state]; i < node->parent_starts[parent_state + 1];
         i++)
        sum += node->pairs[i].weight * belief[node->pairs[i].state];
    return sum > 0 ? (1 - node->smoothing) * sum / node->parent_weights[parent_state] : 0;
}

static double marginal_share(const flow_tree_node *node, int32_t parent_state)
{
    return node->parent_weights[parent_state] > 0 ? node->smoothing : 1;
}

/* Passes likelihoods from the leaves to the roots, and returns the logarithm of their product. */
static double pass_upwards(flow_posterior *posterior)
{
    const flow_joint *joint = posterior->joint;
    for (int v = 0; v < joint->count; v++)
        for (int32_t state = 0; state < joint->states[v]; state++)
            posterior->beliefs[v][state] = posterior->known[v] < 0 || posterior->known[v] == state;
    double log_scale = 0;
    for (int i = joint->count - 1; i >= 0; i--) {
        const flow_tree_node *node = &joint->nodes[i];
        const double *belief = posterior->beliefs[node->variable];
        double alone = by_marginal(node, belief, joint->states[node->variable]), one = 1,
               largest = 0;
        double *above = node->parent < 0 ? &one : posterior->beliefs[node->parent];
        for (int32_t state = 0; state < parent_states(joint, node); state++) {
            if (above[state] > 0)
                above[state] *= by_pairs(node, belief, state) + marginal_share(node, state) * alone;
            largest = fmax(largest, above[state]);
        }
        for (int32_t state = 0; largest > 0 && state < parent_states(joint, node); state++)
            above[state] /= largest;
        log_scale += log(largest);
    }
    return log_scale;
}

static bool agrees(const int32_t *pattern, const int32_t *known, int count)
{
    for (int v = 0; v < count; v++)
        if (known[v] >= 0 && known[v] != pattern[v])
            return false;
    return true;
}

double flow_posterior_observe(flow_posterior *posterior, const int32_t *known)
{
    const flow_joint *joint = posterior->joint;
    size_t size = (size_t)joint->count * sizeof *known;
    if (posterior->has_observed && memcmp(known, posterior->known, size) == 0)
        return posterior->log_probability;
    memcpy(posterior->known, known, size);
    posterior->has_observed = true;
    double sum = 0, log_tree = log(joint->tree_share) + pass_upwards(posterior);
    for (int64_t i = 0; i < joint->pattern_count; i++) {
        sum +=
            agrees(joint->patterns + i * joint->count, known, joint->count) ? joint->shares[i] : 0;
        posterior->cumulative[i] = sum;
    }
    posterior->cumulative[joint->pattern_count] = sum > 0 ? sum + exp(log_tree) : 1;
    posterior->log_probability = sum > 0 ? log(sum + exp(log_tree)) : log_tree;
    return posterior->log_probability;
}

static int32_t draw_state(const flow_tree_node *node, const double *belief, int32_t states,
                          int32_t parent_state, double uniform)
{
    double paired = by_pairs(node, belief, parent_state),
           share = marginal_share(node, parent_state);
    double left = uniform * (paired + share * by_marginal(node, belief, states));
    int32_t last = 0;
    for (int64_t i = node->parent_starts[parent_state]; i < node->parent_starts[parent_state + 1];
         i++) {
        flow_pair pair = node->pairs[i];
        left -= (1 - node->smoothing) * pair.weight * belief[pair.state] /
                node->parent_weights[parent_state];
        if (left < 0)
            return pair.state;
    }
    for (int32_t state = 0; state < states && left >= 0; state++) {
        left -= share * node->marginal[state] * belief[state];
        last = belief[state] > 0 ? state : last;
    }
    return last;
}

void flow_posterior_draw(const flow_posterior *posterior, const double *uniform, int32_t *states)
{
    const flow_joint *joint = posterior->joint;
    double target = uniform[joint->count] * posterior->cumulative[joint->pattern_count];
    int64_t low = 0;
    for (int64_t high = joint->pattern_count; low < high;) {
        int64_t middle = (low + high) / 2;
        if (posterior->cumulative[middle] > target)
            high = middle;
        else
            low = middle + 1;
    }
    if (low < joint->pattern_count) {
        memcpy(states, joint->patterns + low * joint->count, (size_t)joint->count * sizeof *states);
        return;
    }
    for (int i = 0; i < joint->count; i++) {
        const flow_tree_node *node = &joint->nodes[i];
        int v = node->variable;
        states[v] = draw_state(node, posterior->beliefs[v], joint->states[v],
                               node->parent < 0 ? 0 : states[node->parent], uniform[i]);
    }
}
