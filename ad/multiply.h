/* Running a matrix product on the best engine and on the tape's threads. */
#ifndef AD_MULTIPLY_H
#define AD_MULTIPLY_H

#include "ad/node.h"

/* For an op's `forward`. If b is the whole of a parameter, pass its node: products that use it
 * again then share one packed copy, which it puts in `gemm`. */
void ad_multiply(ad_tape *tape, ad_gemm *gemm, ad_node *parameter);

/* Scratch for the gemm kernel, for each of `threads` threads. Thread i's starts at element
 * i * scratch_count. */
void *ad_gemm_scratch(ad_tape *tape, int threads);

#endif
