/* Choosing the instruction set at run time. */
#include "ad/kernels/kernels.h"
#include <stdlib.h>
#include <string.h>

extern const ad_kernels ad_kernels_scalar_f32, ad_kernels_scalar_f64, ad_kernels_neon_f32,
    ad_kernels_neon_f64, ad_kernels_avx2_f32, ad_kernels_avx2_f64, ad_kernels_avx512_f32,
    ad_kernels_avx512_f64;

static const ad_kernels *const tables[AD_TIER_COUNT][2] = {
    [AD_TIER_SCALAR] = {&ad_kernels_scalar_f32, &ad_kernels_scalar_f64},
#if defined(__x86_64__)
    [AD_TIER_AVX2] = {&ad_kernels_avx2_f32, &ad_kernels_avx2_f64},
    [AD_TIER_AVX512] = {&ad_kernels_avx512_f32, &ad_kernels_avx512_f64},
#elif defined(__aarch64__)
    [AD_TIER_NEON] = {&ad_kernels_neon_f32, &ad_kernels_neon_f64},
#endif
};

const char *ad_tier_name(ad_tier tier)
{
    static const char *const names[] = {"auto", "scalar", "neon", "avx2", "avx512"};
    return (unsigned)tier < AD_TIER_COUNT ? names[tier] : "unknown";
}

bool ad_tier_available(ad_tier tier)
{
#if defined(__x86_64__)
    if (tier == AD_TIER_AVX2)
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (tier == AD_TIER_AVX512)
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
#endif
    return tier == AD_TIER_AUTO || ((unsigned)tier < AD_TIER_COUNT && tables[tier][0]);
}

const ad_kernels *ad_kernels_select(ad_tier *tier, ad_dtype dtype, ad_error *error)
{
    const char *wanted = *tier == AD_TIER_AUTO ? getenv("TAPEFLOW_TIER") : ad_tier_name(*tier);
    bool any = !wanted || !*wanted || strcmp(wanted, "auto") == 0;
    for (int candidate = AD_TIER_COUNT - 1; candidate > AD_TIER_AUTO; candidate--)
        if (ad_tier_available(candidate) && (any || strcmp(wanted, ad_tier_name(candidate)) == 0)) {
            *tier = candidate;
            return tables[candidate][dtype == AD_F64];
        }
    ad_fail_as(error, AD_ERROR_UNSUPPORTED,
               "the kernel tier \"%s\" (of scalar, neon, avx2, avx512) cannot run here", wanted);
    return NULL;
}
