/* The vocabulary of kernel templates: `real`, a vector `vec` of LANES of them, and what the C
 * operators lack. All that differs between instruction sets is here. */
#ifndef AD_KERNELS_SIMD_H
#define AD_KERNELS_SIMD_H

#include "ad/kernels/kernels.h"
#include <math.h>
#include <sleef.h>
#include <string.h>

#define PASTE_(a, b, c, d) a##b##c##d
#define PASTE(a, b, c, d) PASTE_(a, b, c, d)
#define INLINE static inline __attribute__((always_inline))

/* The name of this compilation's copy of a table. */
#define VARIANT(name) PASTE(name, _, KERNEL_VARIANT, )

#if KERNEL_BITS == 32
typedef float real;
typedef int32_t real_bits;
#define BY_TYPE(f32, f64) f32
#else
typedef double real;
typedef int64_t real_bits;
#define BY_TYPE(f32, f64) f64
#endif

#if defined(KERNEL_AVX512)
#define VECTOR_BYTES 64
#define VECTOR_REGISTERS 32
#define SLEEF(name, ulp) PASTE(Sleef_##name, BY_TYPE(f16_, d8_), ulp, avx512f)
#elif defined(KERNEL_AVX2)
#define VECTOR_BYTES 32
#define VECTOR_REGISTERS 16
#define SLEEF(name, ulp) PASTE(Sleef_##name, BY_TYPE(f8_, d4_), ulp, avx2)
#elif defined(KERNEL_NEON)
#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 32
#define SLEEF(name, ulp) PASTE(Sleef_##name, BY_TYPE(f4_, d2_), ulp, advsimd)
#else
#define VECTOR_BYTES (KERNEL_BITS / 8)
#define VECTOR_REGISTERS 16
#define SLEEF(name, ulp) PASTE(Sleef_##name, BY_TYPE(f_, _), ulp, )
#endif

#define LANES (VECTOR_BYTES * 8 / KERNEL_BITS)
typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef real_bits mask __attribute__((vector_size(VECTOR_BYTES)));
typedef real unaligned_vec __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));

/* Between a `vec` and what SLEEF's functions take and give. */
#if LANES == 1
#define ARGUMENT(x) ((x)[0])
#define RESULT(y) ((vec){y})
#else
#define ARGUMENT(x) (x)
#define RESULT(y) ((vec)(y))
#endif
#define MATH1(name, ulp, x) RESULT(SLEEF(name, ulp)(ARGUMENT(x)))
#define MATH2(name, ulp, x, y) RESULT(SLEEF(name, ulp)(ARGUMENT(x), ARGUMENT(y)))

/* A loop with a small, constant count, whose arrays can then live in registers. Given a number,
 * clang would unroll before inlining has told it the count, and never again. */
#ifdef __clang__
#define UNROLL_FULLY _Pragma("clang loop unroll(full)")
#else
#define UNROLL_FULLY _Pragma("GCC unroll 8")
#endif
#define UNROLLED(i, count) UNROLL_FULLY for (int(i) = 0; (i) < (count); (i)++)

INLINE int64_t lesser(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

INLINE vec splat(real value)
{
    return value - (vec){0};
}

/* True in the first `count` lanes. */
INLINE mask first_lanes(int64_t count)
{
    static const real_bits order[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    mask lanes;
    memcpy(&lanes, order, sizeof lanes);
    return (mask)(lanes < (real_bits)count);
}

#define choose(condition, yes, no) choose_by_mask((mask)(condition), yes, no)
INLINE vec choose_by_mask(mask condition, vec yes, vec no)
{
#if defined(KERNEL_AVX512)
    return BY_TYPE(_mm512_mask_blend_ps, _mm512_mask_blend_pd)(
        BY_TYPE(_mm512_movepi32_mask, _mm512_movepi64_mask)((__m512i)condition), no, yes);
#elif defined(KERNEL_AVX2)
    return BY_TYPE(_mm256_blendv_ps, _mm256_blendv_pd)(no, yes, (vec)condition);
#else
    return (vec)((condition & (mask)yes) | (~condition & (mask)no));
#endif
}

INLINE vec load(const real *from)
{
    return *(const unaligned_vec *)from;
}

INLINE void store(real *to, vec value)
{
    *(unaligned_vec *)to = value;
}

INLINE void prefetch(const real *address, bool to_write)
{
    if (to_write)
        __builtin_prefetch(address, 1);
    else
        __builtin_prefetch(address, 0);
}

/* The first `count` elements, or a whole vector if there are that many. Other lanes are zero. */
INLINE vec load_upto(const real *from, int64_t count)
{
    if (count >= LANES)
        return load(from);
#if defined(KERNEL_AVX512)
    return BY_TYPE(_mm512_maskz_loadu_ps, _mm512_maskz_loadu_pd)((1U << count) - 1, from);
#elif defined(KERNEL_AVX2)
    return BY_TYPE(_mm256_maskload_ps, _mm256_maskload_pd)(from, (__m256i)first_lanes(count));
#else
    vec value = {0};
    for (int i = 0; i < count; i++)
        value[i] = from[i];
    return value;
#endif
}

INLINE void store_upto(real *to, vec value, int64_t count)
{
    if (count >= LANES) {
        store(to, value);
        return;
    }
#if defined(KERNEL_AVX512)
    BY_TYPE(_mm512_mask_storeu_ps, _mm512_mask_storeu_pd)(to, (1U << count) - 1, value);
#else
    /* In halves, quarters and eighths: AVX2's masked store is slow on AMD. */
    const real *from = (const real *)&value;
    UNROLL_FULLY
    for (int part = LANES / 2; part > 0; part /= 2)
        if (count & part) {
            memcpy(to, from, part * sizeof(real));
            to += part;
            from += part;
        }
#endif
}

/* Runs the statements with `i` at each vector of [0, count) and `n` as its number of elements.
 * They are compiled twice, so that whole vectors pay nothing for the last, partial one. */
#define EACH_VECTOR(i, n, count, ...)                                                              \
    do {                                                                                           \
        int64_t(i) = 0;                                                                            \
        for (const int64_t(n) = LANES; (i) + (n) <= (count); (i) += (n)) {                         \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
        const int64_t(n) = (count) % LANES;                                                        \
        if ((n) > 0) {                                                                             \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    } while (0)

/* The value in its first `count` lanes, and `rest` in the others. */
INLINE vec keep_upto(vec value, int64_t count, real rest)
{
    return count >= LANES ? value : choose(first_lanes(count), value, splat(rest));
}

INLINE vec vec_sqrt(vec x)
{
#if defined(KERNEL_AVX512)
    return BY_TYPE(_mm512_sqrt_ps, _mm512_sqrt_pd)(x);
#elif defined(KERNEL_AVX2)
    return BY_TYPE(_mm256_sqrt_ps, _mm256_sqrt_pd)(x);
#elif defined(KERNEL_NEON)
    return BY_TYPE(vsqrtq_f32, vsqrtq_f64)(x);
#else
    return (vec){BY_TYPE(sqrtf, sqrt)(x[0])};
#endif
}

INLINE vec vec_floor(vec x)
{
#if defined(KERNEL_AVX512)
    return BY_TYPE(_mm512_floor_ps, _mm512_floor_pd)(x);
#elif defined(KERNEL_AVX2)
    return BY_TYPE(_mm256_floor_ps, _mm256_floor_pd)(x);
#elif defined(KERNEL_NEON)
    return BY_TYPE(vrndmq_f32, vrndmq_f64)(x);
#else
    return (vec){BY_TYPE(floorf, floor)(x[0])};
#endif
}

INLINE vec vec_abs(vec x)
{
    return (vec)((mask)x & ~(mask)splat(-0.0F));
}

/* NaN if either is. */
INLINE vec vec_max(vec a, vec b)
{
    return choose((b > a) | (b != b), b, a); /* NOLINT(misc-redundant-expression) */
}

/* NaN stays NaN. */
INLINE vec vec_clamp(vec x, real low, real high)
{
#if defined(KERNEL_AVX512)
    x = BY_TYPE(_mm512_max_ps, _mm512_max_pd)(splat(low), x);
    return BY_TYPE(_mm512_min_ps, _mm512_min_pd)(splat(high), x);
#elif defined(KERNEL_NEON)
    x = BY_TYPE(vmaxq_f32, vmaxq_f64)(splat(low), x);
    return BY_TYPE(vminq_f32, vminq_f64)(splat(high), x);
#elif defined(KERNEL_AVX2)
    x = BY_TYPE(_mm256_max_ps, _mm256_max_pd)(splat(low), x);
    return BY_TYPE(_mm256_min_ps, _mm256_min_pd)(splat(high), x);
#else
    return choose(x < low, splat(low), choose(x > high, splat(high), x));
#endif
}

/* Pairwise, which is both quicker and more accurate than in order. */
INLINE real lane_sum(vec x)
{
    real part[LANES];
    memcpy(part, &x, sizeof x);
    UNROLL_FULLY
    for (int half = LANES / 2; half > 0; half /= 2)
        for (int i = 0; i < half; i++)
            part[i] += part[i + half];
    return part[0];
}

/* NaN may be passed over. */
INLINE real lane_largest(vec x)
{
#if defined(KERNEL_AVX512)
    return BY_TYPE(_mm512_reduce_max_ps, _mm512_reduce_max_pd)(x);
#else
    real most = x[0];
    for (int i = 1; i < LANES; i++)
        most = x[i] > most ? x[i] : most;
    return most;
#endif
}

/* NaN if any is. It adds them, because branches here would be mispredicted on every row. */
INLINE real lane_max(vec x)
{
    return lane_largest(x) +
           lane_sum(choose(x == x, splat(-0.0F), x)); /* NOLINT(misc-redundant-expression) */
}

#endif
