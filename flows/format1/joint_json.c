#include "flows/format1/joint.h"
#include "flows/table/grow.h"
#include <math.h>

static void store_node(flow_tree_node *node, flow_store store, flow_store *outer)
{
    enum { ABSENT = -2 };
    flow_store_integer(&store, "variable", &node->variable, ABSENT);
    flow_store_integer(&store, "parent", &node->parent, store.reads ? -1 : ABSENT);
    flow_store_real(&store, "smoothing", &node->smoothing, store.reads ? 1 : NAN);
    json_t *pairs = flow_store_array(&store, "pairs");
    if (store.reads) {
        node->pair_count = (int64_t)json_array_size(pairs);
        store.failed |= !(node->pairs = flow_zeros(node->pair_count, sizeof *node->pairs));
    }
    for (int64_t i = 0; !store.failed && i < node->pair_count; i++) {
        flow_pair *pair = &node->pairs[i];
        store.failed = store.reads
                           ? json_unpack(json_array_get(pairs, (size_t)i), "[iiF]",
                                         &pair->parent_state, &pair->state, &pair->weight)
                           : json_array_append_new(pairs, json_pack("[iif]", pair->parent_state,
                                                                    pair->state, pair->weight));
    }
    flow_store_close(&store, outer);
}

void flow_joint_store(flow_joint *joint, flow_store store, flow_store *outer)
{
    flow_store_real(&store, "tree_share", &joint->tree_share, store.reads ? 1 : NAN);
    int64_t states = flow_store_integers(&store, "patterns", &joint->patterns,
                                         joint->pattern_count * joint->count);
    int64_t patterns = flow_store_reals(&store, "shares", &joint->shares, joint->pattern_count);
    json_t *tree = flow_store_array(&store, "tree");
    if (store.reads) {
        joint->pattern_count = patterns;
        joint->nodes = flow_zeros(joint->count, sizeof *joint->nodes);
        store.failed |= !joint->nodes || states != patterns * joint->count ||
                        (int64_t)json_array_size(tree) != joint->count;
    }
    for (int i = 0; !store.failed && i < joint->count; i++)
        store_node(&joint->nodes[i], flow_store_item(&store, tree, (size_t)i), &store);
    flow_store_close(&store, outer);
}
