/* Driving kernels over tensors: strides, broadcasting and threads. */
#ifndef AD_WALK_H
#define AD_WALK_H

#include "ad/node.h"

/* An array as seen along the axes of a walk: a step of 0 repeats it. */
typedef struct {
    void *data;
    int64_t steps[AD_MAX_RANK];
} ad_operand;

/* A dense array of shape `own`, broadcast to `rank` axes. */
ad_operand ad_dense(const void *data, const ad_shape *own, int rank);

/* Applies a tile kernel at every position of `shape`. Operand 0 is the output. */
void ad_walk(const ad_tape *tape, ad_tile_op op, const ad_shape *shape, int count,
             const ad_operand *operands);

void ad_fill(const ad_tape *tape, void *to, int64_t count, double value);

/* to = from, or to += from. */
void ad_deposit(const ad_tape *tape, void *to, const void *from, int64_t count, bool accumulate);

#endif
