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
static inline ad_operand ad_dense(const void *data, const ad_shape *own, int rank)
{
    ad_operand operand = {(void *)data};
    int64_t step = 1;
    /* With a constant count the steps stay in registers, which makes small ops much quicker. */
#pragma GCC unroll 6
    for (int axis = AD_MAX_RANK - 1; axis >= 0; axis--) {
        int own_axis = axis - (rank - own->rank);
        int64_t dim = axis < rank && own_axis >= 0 ? own->dims[own_axis] : 1;
        operand.steps[axis] = dim == 1 ? 0 : step;
        step *= dim;
    }
    return operand;
}

/* A call's output and then its inputs, as seen from `whole`, the largest of their shapes. */
void ad_call_operands(const ad_call *call, const ad_shape *whole, void *output,
                      ad_operand *operands);

/* Applies a tile kernel at every position of `shape`. Operand 0 is the output. Except in a copy, an
 * input must step by 0 or 1 along the innermost axis longer than 1, if the output does. */
void ad_walk(const ad_tape *tape, ad_tile_op op, const ad_shape *shape, int count,
             const ad_operand *operands);

/* The same on the calling thread only. */
void ad_walk_alone(const ad_tape *tape, ad_tile_op op, const ad_shape *shape, int count,
                   const ad_operand *operands);

/* ad_walk() on a call's operands. `extra`, unless NULL, is one more input, of the shape `whole`. */
void ad_walk_call(const ad_call *call, ad_tile_op op, const ad_shape *whole, void *output,
                  const void *extra);

void ad_fill(const ad_tape *tape, void *to, int64_t count, double value);

/* to = from, or to += from. */
void ad_deposit(const ad_tape *tape, void *to, const void *from, int64_t count, bool accumulate);

/* Adds each thread's `count` elements, which lie `step` apart, to the first's. */
void ad_sum_parts(const ad_tape *tape, void *parts, int threads, int64_t step, int64_t count);

#endif
