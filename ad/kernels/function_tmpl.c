/* Functions of one variable, each with its slope from the same pass. */
#include "ad/kernels/exponential.h"

typedef struct {
    vec value, slope;
} point;

/* The normal CDF, given e = exp(-x x / 2). */
INLINE vec normal_cdf(vec x, vec e)
{
#if KERNEL_BITS == 32
    /* Abramowitz and Stegun 26.2.17, good to 7.5e-8, reuses e and is far quicker than erf. */
    vec t = 1 / (1 + 0.2316419F * vec_abs(x));
    vec series = 1.781477937F + t * (-1.821255978F + t * 1.330274429F);
    vec tail = 0.3989422804F * e * t * (0.319381530F + t * (-0.356563782F + t * series));
    return choose(x > 0, 1 - tail, tail);
#else
    (void)e;
    return 0.5 * MATH1(erfc, u15, x * -M_SQRT1_2);
#endif
}

INLINE point exponential_unit(vec x, real above, real below)
{
    vec slope = below * vec_exp(x);
    return (point){choose(x > 0, above * x, slope - below), choose(x > 0, splat(above), slope)};
}

/* ---- One NAME_at() for each row of AD_ACTIVATIONS. Its slope must be bounded. ---- */

INLINE point silu_at(vec x)
{
    vec y = vec_logistic(x);
    return (point){x * y, y + x * y * (1 - y)};
}

INLINE point gelu_at(vec x)
{
    vec e = vec_exp((real)-0.5 * x * x), y = normal_cdf(x, e);
    return (point){x * y, y + x * e * (real)(M_2_SQRTPI * M_SQRT1_2 / 2)};
}

INLINE point tanh_at(vec x)
{
    vec y = MATH1(tanh, u35, x);
    return (point){y, 1 - y * y};
}

INLINE point softplus_at(vec x)
{
    vec e = vec_exp(-vec_abs(x));
    return (point){vec_max(x, splat(0)) + MATH1(log1p, u10, e),
                   choose(x > 0, splat(1), e) / (1 + e)};
}

INLINE point elu_at(vec x)
{
    return exponential_unit(x, 1, 1);
}

INLINE point selu_at(vec x)
{
    return exponential_unit(x, (real)1.0507009873554805, (real)1.7580993408473766);
}

INLINE point relu_at(vec x)
{
    return (point){vec_max(x, splat(0)), choose(x > 0, splat(1), splat(0))};
}

/* ---- All functions ---- */

#define ACTIVATION_CASE(ID, name, smooth)                                                          \
    case AD_##ID:                                                                                  \
        return name##_at(x);

INLINE point function(ad_function_id id, vec x, real exponent, bool with_slope)
{
    vec y;
    switch (id) {
    case AD_EXP:
        y = MATH1(exp, u10, x);
        return (point){y, y};
    case AD_LOG:
        return (point){MATH1(log, u35, x), 1 / x};
    case AD_LOG1P:
        return (point){MATH1(log1p, u10, x), 1 / (1 + x)};
    case AD_SQRT:
        y = vec_sqrt(x);
        return (point){y, (real)0.5 / y};
    case AD_SQUARE:
        return (point){x * x, x + x};
    case AD_POW:
        y = MATH2(pow, u10, x, splat(exponent));
        with_slope = with_slope && exponent != 0;
        return (point){y, with_slope ? exponent * MATH2(pow, u10, x, splat(exponent - 1)) : y - 1};
    case AD_SIN:
        return (point){MATH1(sin, u35, x), with_slope ? MATH1(cos, u35, x) : x};
    case AD_COS:
        return (point){MATH1(cos, u35, x), with_slope ? -MATH1(sin, u35, x) : x};
    case AD_ACOS:
        return (point){MATH1(acos, u35, x), -1 / vec_sqrt((1 - x) * (1 + x))};
    case AD_ERF:
        return (point){MATH1(erf, u10, x), with_slope ? (real)M_2_SQRTPI * vec_exp(-x * x) : x};
    case AD_ABS:
        return (point){vec_abs(x), choose(x > 0, splat(1), choose(x < 0, splat(-1), splat(0)))};
    case AD_SIGMOID:
        y = vec_logistic(x);
        return (point){y, y * (1 - y)};
        AD_ACTIVATIONS(ACTIVATION_CASE)
    default:
        return (point){vec_floor(x), splat(0)};
    }
}

INLINE void evaluate(ad_function_id id, int64_t count, const real *x, real *y, real *slope,
                     real exponent)
{
    EACH_VECTOR(i, n, count, {
        point result = function(id, load_upto(x + i, n), exponent, slope != NULL);
        store_upto(y + i, result.value, n);
        if (slope)
            store_upto(slope + i, result.slope, n);
    });
}

/* clang-format off */
#define EACH_FUNCTION(X) \
    X(EXP) X(LOG) X(LOG1P) X(SQRT) X(SQUARE) X(POW) X(SIN) X(COS) X(ACOS) X(ERF) X(ABS) \
    X(FLOOR) X(SIGMOID)
/* clang-format on */

#define DEFINE(ID)                                                                                 \
    static void run_##ID(int64_t count, const void *x, void *y, void *slope, double exponent)      \
    {                                                                                              \
        if (slope)                                                                                 \
            evaluate(AD_##ID, count, x, y, slope, (real)exponent);                                 \
        else                                                                                       \
            evaluate(AD_##ID, count, x, y, NULL, (real)exponent);                                  \
    }
#define DEFINE_ACTIVATION(ID, name, smooth) DEFINE(ID)
EACH_FUNCTION(DEFINE)
AD_ACTIVATIONS(DEFINE_ACTIVATION)

#define ENTRY(ID) [AD_##ID] = run_##ID,
#define ACTIVATION_ENTRY(ID, name, smooth) ENTRY(ID)
const ad_function_kernels VARIANT(ad_function_kernels) = {
    {EACH_FUNCTION(ENTRY) AD_ACTIVATIONS(ACTIVATION_ENTRY)}};
