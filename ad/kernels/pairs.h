/* Pairs of 16-bit integers, which travel in the lanes of a `vec`. */
#ifndef AD_KERNELS_PAIRS_H
#define AD_KERNELS_PAIRS_H

#include "ad/kernels/simd.h"

#if defined(KERNEL_AVX512)
typedef __m512i words;
#define WORDS(name) _mm512_##name
#else
typedef __m256i words;
#define WORDS(name) _mm256_##name
#endif

/* Both values times their scale, rounded to the nearest. They must fit. */
INLINE vec round_to_pairs(vec low, vec high, vec scale)
{
    const real rounder = 0x1.8p23F; /* adding it leaves the integer in the low bits */
    words first = (words)(low * scale + rounder);
    words second = WORDS(slli_epi32)((words)(high * scale + rounder), 16);
#if defined(KERNEL_AVX512)
    return (vec)_mm512_mask_blend_epi16(0xaaaaaaaa, first, second);
#else
    return (vec)_mm256_blend_epi16(first, second, 0xaa);
#endif
}

/* Adds to each 32-bit sum the dot product of the pair at `a` with b's. This is assembly because
 * compilers give the intrinsics' results new registers, and then spill the tile. */
INLINE vec add_pair_products(vec sums, const real *a, vec b)
{
    int32_t pair;
    memcpy(&pair, a, sizeof pair);
    words repeated = WORDS(set1_epi32)(pair);
#if defined(KERNEL_VNNI) && defined(KERNEL_AVX512)
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(repeated), "v"(b));
#elif defined(KERNEL_VNNI)
    __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(repeated), "x"(b));
#else
    words products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+v"(sums), "=&v"(products)
            : "v"(repeated), "v"(b));
#endif
    return sums;
}

INLINE vec sums_to_reals(vec sums)
{
    return WORDS(cvtepi32_ps)((words)sums);
}

#endif
