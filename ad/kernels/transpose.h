#ifndef AD_KERNELS_TRANSPOSE_H
#define AD_KERNELS_TRANSPOSE_H

#include "ad/kernels/simd.h"

typedef real quad __attribute__((vector_size(4 * sizeof(real)), aligned(1), may_alias));

#ifdef __clang__
#define SHUFFLE __builtin_shufflevector
#else
typedef real_bits quad_order __attribute__((vector_size(sizeof(quad))));
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (quad_order){__VA_ARGS__})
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

INLINE void transpose_4x4(real *to, int64_t to_step, const real *from, int64_t from_step)
{
    quad a = *(const quad *)from, b = *(const quad *)(from + from_step);
    quad c = *(const quad *)(from + 2 * from_step), d = *(const quad *)(from + 3 * from_step);
    quad ab_low = SHUFFLE(a, b, 0, 4, 1, 5), ab_high = SHUFFLE(a, b, 2, 6, 3, 7);
    quad cd_low = SHUFFLE(c, d, 0, 4, 1, 5), cd_high = SHUFFLE(c, d, 2, 6, 3, 7);
    *(quad *)to = SHUFFLE(ab_low, cd_low, 0, 1, 4, 5);
    *(quad *)(to + to_step) = SHUFFLE(ab_low, cd_low, 2, 3, 6, 7);
    *(quad *)(to + 2 * to_step) = SHUFFLE(ab_high, cd_high, 0, 1, 4, 5);
    *(quad *)(to + 3 * to_step) = SHUFFLE(ab_high, cd_high, 2, 3, 6, 7);
}

/* to[i][j] = from[j][i] for i < rows and j < cols. Keep `cols` small, so that the lines being read
 * stay in cache. */
INLINE void transpose_strip(real *to, int64_t to_step, const real *from, int64_t from_step,
                            int64_t rows, int64_t cols)
{
    int64_t whole_rows = rows / 4 * 4, whole_cols = cols / 4 * 4;
    for (int64_t i = 0; i < whole_rows; i += 4)
        for (int64_t j = 0; j < whole_cols; j += 4)
            transpose_4x4(to + i * to_step + j, to_step, from + j * from_step + i, from_step);
    for (int64_t j = 0; j < cols; j++)
        for (int64_t i = j < whole_cols ? whole_rows : 0; i < rows; i++)
            to[i * to_step + j] = from[j * from_step + i];
}

#endif
