/* The law by which a model of format 1 draws its columns' states.
 *
 * Combinations that are frequent keep their training frequency. The rest of the mass goes to a
 * Chow-Liu tree, so that no rare row is stored and no combination is impossible. */
#ifndef FLOWS_FORMAT1_JOINT_H
#define FLOWS_FORMAT1_JOINT_H

#include "flows/store/store.h"
#include <tapeflow/ad/error.h>

typedef struct {
    int32_t parent_state, state;
    double weight;
} flow_pair;

typedef struct {
    int variable;
    int parent;       /* an earlier node's variable, or -1, whose only state is 0 */
    double smoothing; /* how often it ignores its parent */
    flow_pair *pairs; /* sorted by parent's state */
    int64_t pair_count;
    /* Derived by flow_joint_prepare. */
    double *marginal, *parent_weights;
    int64_t *parent_starts;
} flow_tree_node;

typedef struct {
    int count;
    int32_t *states; /* how many each variable has */
    int64_t pattern_count;
    int32_t *patterns; /* [pattern_count, count] */
    double *shares;    /* of each pattern */
    double tree_share;
    flow_tree_node *nodes; /* parents first */
} flow_joint;

/* Writes or reads a law whose `count` and `states` are set. Closes `store` into `outer`. */
void flow_joint_store(flow_joint *joint, flow_store store, flow_store *outer);

/* Checks what was read, and derives the rest. */
bool flow_joint_prepare(flow_joint *joint, ad_error *error);

void flow_joint_clear(flow_joint *joint);

/* The state of a variable that is not told. */
enum { FLOW_ANY_STATE = -1 };

/* The law given some of the variables. */
typedef struct flow_posterior flow_posterior;

flow_posterior *flow_posterior_create(const flow_joint *joint);

/* NULL is allowed. */
void flow_posterior_free(flow_posterior *posterior);

/* Conditions on each variable's state in `known`, and returns the logarithm of their probability.
 * It allocates nothing. */
double flow_posterior_observe(flow_posterior *posterior, const int32_t *known);

/* Draws all the states, from `count` + 1 uniform numbers. */
void flow_posterior_draw(const flow_posterior *posterior, const double *uniform, int32_t *states);

#endif
