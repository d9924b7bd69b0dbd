/* Small loops over arrays of doubles. */
#ifndef FLOWS_TABLE_DOUBLES_H
#define FLOWS_TABLE_DOUBLES_H

#include <stdint.h>

static inline double flow_dot(const double *a, const double *b, int64_t count)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* How many of `sorted` are at most `value`. */
static inline int64_t flow_count_up_to(const double *sorted, int64_t count, double value)
{
    int64_t below = 0;
    for (int64_t length = count + 1; length > 1; length -= length / 2)
        below += sorted[below + length / 2 - 1] <= value ? length / 2 : 0;
    return below;
}

#endif
