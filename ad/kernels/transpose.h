#ifndef AD_KERNELS_TRANSPOSE_H
#define AD_KERNELS_TRANSPOSE_H

#include "ad/kernels/quads.h"

/* A piece is four elements of each of PIECE_LINES lines. With AVX they are two quads side by side,
 * which halves the shuffles and the stores. */
#if defined(__AVX2__) && KERNEL_BITS == 32
#define PIECE_LINES 8
typedef real quads __attribute__((vector_size(32), aligned(1), may_alias));
#define LOAD_QUADS(from, step) _mm256_loadu2_m128((from) + 4 * (step), from)
#define LOW_HALVES 0, 8, 1, 9, 4, 12, 5, 13
#define HIGH_HALVES 2, 10, 3, 11, 6, 14, 7, 15
#define LOW_PAIRS 0, 1, 8, 9, 4, 5, 12, 13
#define HIGH_PAIRS 2, 3, 10, 11, 6, 7, 14, 15
#else
#define PIECE_LINES 4
typedef quad quads;
#define LOAD_QUADS(from, step) (*(const quad *)(from))
#define LOW_HALVES 0, 4, 1, 5
#define HIGH_HALVES 2, 6, 3, 7
#define LOW_PAIRS 0, 1, 4, 5
#define HIGH_PAIRS 2, 3, 6, 7
#endif

INLINE void transpose_piece(real *to, int64_t to_step, const real *from, int64_t from_step)
{
    quads line[4];
    UNROLLED (i, 4)
        line[i] = LOAD_QUADS(from + i * from_step, from_step);
    quads ab_low = SHUFFLE(line[0], line[1], LOW_HALVES);
    quads ab_high = SHUFFLE(line[0], line[1], HIGH_HALVES);
    quads cd_low = SHUFFLE(line[2], line[3], LOW_HALVES);
    quads cd_high = SHUFFLE(line[2], line[3], HIGH_HALVES);
    *(quads *)to = SHUFFLE(ab_low, cd_low, LOW_PAIRS);
    *(quads *)(to + to_step) = SHUFFLE(ab_low, cd_low, HIGH_PAIRS);
    *(quads *)(to + 2 * to_step) = SHUFFLE(ab_high, cd_high, LOW_PAIRS);
    *(quads *)(to + 3 * to_step) = SHUFFLE(ab_high, cd_high, HIGH_PAIRS);
}

/* to[i][j] = from[j][i] for i < rows and j < cols. Keep `cols` small, so that the lines being read
 * stay in cache. */
INLINE void transpose_strip(real *to, int64_t to_step, const real *from, int64_t from_step,
                            int64_t rows, int64_t cols)
{
    int64_t whole_rows = rows / 4 * 4, whole_cols = cols / PIECE_LINES * PIECE_LINES;
    for (int64_t i = 0; i < whole_rows; i += 4)
        for (int64_t j = 0; j < whole_cols; j += PIECE_LINES)
            transpose_piece(to + i * to_step + j, to_step, from + j * from_step + i, from_step);
    for (int64_t j = 0; j < cols; j++)
        for (int64_t i = j < whole_cols ? whole_rows : 0; i < rows; i++)
            to[i * to_step + j] = from[j * from_step + i];
}

#endif
