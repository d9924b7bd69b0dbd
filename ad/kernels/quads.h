/* Short vectors of four elements, and sums that end in one. */
#ifndef AD_KERNELS_QUADS_H
#define AD_KERNELS_QUADS_H

#include "ad/kernels/simd.h"

typedef real quad __attribute__((vector_size(4 * sizeof(real)), aligned(1), may_alias));

/* The listed elements of a followed by b. */
#ifdef __clang__
#define SHUFFLE __builtin_shufflevector
#else
#define SHUFFLE(a, b, ...)                                                                         \
    __builtin_shuffle(a, b, (real_bits __attribute__((vector_size(sizeof(a))))){__VA_ARGS__})
#endif

/* The sums of the lanes of four vectors, for little more than the price of one. */
INLINE quad four_sums(const vec *x)
{
#if LANES < 4
    return (quad){lane_sum(x[0]), lane_sum(x[1]), lane_sum(x[2]), lane_sum(x[3])};
#else
    quad sum[4];
    UNROLLED (i, 4) {
        union {
            vec whole;
            quad parts[LANES / 4];
        } split = {x[i]};
        sum[i] = split.parts[0];
        UNROLLED (part, LANES / 4 - 1)
            sum[i] += split.parts[part + 1];
    }
    quad low = SHUFFLE(sum[0], sum[1], 0, 4, 1, 5) + SHUFFLE(sum[0], sum[1], 2, 6, 3, 7);
    quad high = SHUFFLE(sum[2], sum[3], 0, 4, 1, 5) + SHUFFLE(sum[2], sum[3], 2, 6, 3, 7);
    return SHUFFLE(low, high, 0, 1, 4, 5) + SHUFFLE(low, high, 2, 3, 6, 7);
#endif
}

#endif
