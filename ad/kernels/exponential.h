/* The exponential inside activations and softmax. In float32 it is inline, because calling SLEEF's
 * makes SiLU three times slower. */
#ifndef AD_KERNELS_EXPONENTIAL_H
#define AD_KERNELS_EXPONENTIAL_H

#include "ad/kernels/simd.h"

#if KERNEL_BITS == 32

/* e^x = power e^rest, with |rest| <= ln 2 / 2. The power is 0 below -87.7, infinite above 88.4. */
typedef struct {
    vec power, rest;
} exponent_parts;

INLINE exponent_parts split_exponent(vec x)
{
    const real rounder = 0x1.8p23F + 127; /* adding it leaves a biased exponent in the low bits */
    typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES)));
    x = vec_clamp(x, -88, 89);
    vec rounded = x * (real)M_LOG2E + rounder;
    return (exponent_parts){(vec)((words)rounded << 23), x - (rounded - rounder) * (real)M_LN2};
}

/* A minimax polynomial gives e^rest to 1e-7. Rounding in `rest` adds an error that grows with |x|,
 * as that in x itself does. */
INLINE vec vec_exp(vec x)
{
    exponent_parts parts = split_exponent(x);
    vec r = parts.rest;
    vec series = 0.499991461F + r * (0.166676401F + r * (0.0418983908F + r * 0.0082902295F));
    return (1 + r * (0.999999705F + r * series)) * parts.power;
}

/* 1 / (1 + e^-x). A ratio of quadratics shares that division, and gives e^rest to 5e-7. */
INLINE vec vec_logistic(vec x)
{
    exponent_parts parts = split_exponent(-x);
    vec r = parts.rest, even = r * r + 12.0301189F;
    vec above = even + 6.0150218F * r, below = even - 6.0150218F * r;
    return below / (below + above * parts.power);
}

#else

INLINE vec vec_exp(vec x)
{
    return MATH1(exp, u10, x);
}

INLINE vec vec_logistic(vec x)
{
    return 1 / (1 + vec_exp(-x));
}

#endif
#endif
