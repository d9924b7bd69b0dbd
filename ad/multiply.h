/* Running a matrix product on the best engine and on the tape's threads. */
#ifndef AD_MULTIPLY_H
#define AD_MULTIPLY_H

#include "ad/node.h"

/* For an op's `forward`. If b is the whole of a parameter, pass its node: products that use it
 * again then share one packed copy, which it puts in `gemm`. */
void ad_multiply(ad_tape *tape, ad_gemm *gemm, ad_node *parameter);

/* The quickest kernels that the tape's precision allows for [m, k] times [k, n]. Whatever one set
 * has packed is for that set alone. If b is packed once for many products, give AD_MANY_ROWS: a
 * row's result then does not depend on how many rows come with it. */
const ad_gemm_kernels *ad_gemm_kernels_for(const ad_tape *tape, int64_t m, int64_t n, int64_t k);
#define AD_MANY_ROWS INT64_MAX

/* Scratch for each of `threads` threads. Thread i's starts at element i * scratch_count. */
void *ad_gemm_scratch(ad_tape *tape, const ad_gemm_kernels *kernels, int threads);

#endif
