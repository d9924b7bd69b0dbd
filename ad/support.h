/* What the library's upper layers use of ad beyond its public API. */
#ifndef AD_SUPPORT_H
#define AD_SUPPORT_H

#include "ad/arena.h"
#include "ad/error.h"
#include <tapeflow/ad/random.h>

typedef void (*ad_range_task)(int64_t first, int64_t end, int thread, void *context);

/* Splits [0, count) evenly into at most `threads` parts, and runs them in parallel. The parts are
 * the same however many threads OpenMP grants. */
void ad_parallel(int threads, int64_t count, ad_range_task task, void *context);

/* What a thread count of 0 means: 1 inside a parallel region; else the count that OMP_NUM_THREADS
 * or omp_set_num_threads() chose; else the processors that the affinity and the CPU quota allow. */
int ad_default_threads(void);

/* How many of the tape's threads this much work is worth. A unit is about one addition. */
int ad_threads_for(const ad_tape *tape, int64_t work);

/* Copies an array into another of either type. */
void ad_convert(ad_dtype to_type, void *to, ad_dtype from_type, const void *from, int64_t count);

/* ad_draw_below() for `count` draws from `first`, at a quarter of the cost. */
void ad_draw_indices(ad_stream stream, uint64_t first, int64_t count, int64_t bound,
                     int64_t *indices);

/* ad_draw_uniform() likewise. */
void ad_draw_uniforms(ad_stream stream, uint64_t first, int64_t count, double *draws);

/* Like ad_uniform(), but each draw is 0 with the probability, which must be in [0, 1) and is
 * rounded to a multiple of 2^-16. The others are equal, and make the expected value 1. */
ad_tensor ad_dropout_mask(ad_tape *tape, ad_stream stream, int64_t first_row, ad_shape shape,
                          double probability);

/* A hint that each parameter will serve several slices, and so is worth packing at once. */
void ad_expect_reuse(ad_tape *tape, bool expected);

/* Holds a mixed tape to exact products, or frees it again. Reset the tape between changes. */
void ad_allow_rounding(ad_tape *tape, bool allowed);

/* ad_given() for a call that reports through its tape, which may be NULL. */
bool ad_tape_given(ad_tape *tape, const void *argument, const char *name);

/* The elements of the tensors made since the mark. */
int64_t ad_elements_since(const ad_tape *tape, ad_mark mark);

#endif
