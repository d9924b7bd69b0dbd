#ifndef AD_KERNELS_TRANSPOSE_H
#define AD_KERNELS_TRANSPOSE_H

#include "ad/kernels/simd.h"

typedef real quad __attribute__((vector_size(4 * sizeof(real)), aligned(1), may_alias));

INLINE void transpose_4x4(real *to, int64_t to_step, const real *from, int64_t from_step)
{
    quad a = *(const quad *)from, b = *(const quad *)(from + from_step);
    quad c = *(const quad *)(from + 2 * from_step), d = *(const quad *)(from + 3 * from_step);
    quad ab_low = {a[0], b[0], a[1], b[1]}, ab_high = {a[2], b[2], a[3], b[3]};
    quad cd_low = {c[0], d[0], c[1], d[1]}, cd_high = {c[2], d[2], c[3], d[3]};
    *(quad *)to = (quad){ab_low[0], ab_low[1], cd_low[0], cd_low[1]};
    *(quad *)(to + to_step) = (quad){ab_low[2], ab_low[3], cd_low[2], cd_low[3]};
    *(quad *)(to + 2 * to_step) = (quad){ab_high[0], ab_high[1], cd_high[0], cd_high[1]};
    *(quad *)(to + 3 * to_step) = (quad){ab_high[2], ab_high[3], cd_high[2], cd_high[3]};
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
