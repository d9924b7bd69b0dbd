/* What reverse and forward sweeps share: which tensors take part, and each op's rule by class. */
#ifndef AD_SWEEP_H
#define AD_SWEEP_H

#include "ad/node.h"

typedef struct {
    ad_tensor derivative; /* absent while it is zero */
    bool active;          /* depends on a source */
    int uses;             /* in forward mode, by the ops that are still to come */
    bool source;          /* an independent variable, where the sweep starts or stops */
} ad_slot;

/* The stretch of tape from the first source to the output. */
typedef struct {
    ad_tape *tape;
    int64_t first, last;
    ad_slot *slots;
} ad_sweep;

/* Plans a sweep between y and the sources; if those are NULL, the parameters that have a gradient.
 * False if the tape has failed. */
bool ad_sweep_plan(ad_sweep *sweep, ad_tensor y, int count, const ad_tensor *sources);

/* The slot of x, or NULL if it lies outside the sweep or is not active. */
ad_slot *ad_sweep_slot(const ad_sweep *sweep, ad_tensor x);

/* The same for an input of a node, which must not be one of the op's constant inputs. */
ad_slot *ad_sweep_input(const ad_sweep *sweep, const ad_node *node, int input);

/* Adds a part to the slot's derivative, with an op that is recorded. */
void ad_add_recorded(ad_slot *slot, ad_tensor part);

/* A fused op made afresh from other ops, with `*variable` standing for the one input. */
ad_tensor ad_expand(const ad_node *node, int input, ad_tensor *variable);

ad_tensor ad_missing_rule(const ad_node *node, const char *rule);

/* Returns x if it has the shape of `like`; else fails the tape, saying whose `what` it is. */
ad_tensor ad_expect_shape(ad_tensor x, ad_tensor like, const char *whose, const char *what);

#endif
