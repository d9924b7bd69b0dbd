/* Choosing the instruction set at run time. */
#include "ad/kernels/kernels.h"
#include <stdlib.h>
#include <string.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

extern const ad_kernels ad_kernels_scalar_f32, ad_kernels_scalar_f64, ad_kernels_neon_f32,
    ad_kernels_neon_f64, ad_kernels_avx2_f32, ad_kernels_avx2_f64, ad_kernels_avx512_f32,
    ad_kernels_avx512_f64;
extern const ad_gemm_kernels ad_rounded_kernels_avx2, ad_rounded_kernels_avx2_vnni,
    ad_rounded_kernels_avx512, ad_rounded_kernels_avx512_vnni;

static const struct {
    const ad_kernels *f32, *f64;
    const ad_gemm_kernels *rounded;
} tiers[AD_TIER_COUNT] = {
    [AD_TIER_SCALAR] = {&ad_kernels_scalar_f32, &ad_kernels_scalar_f64},
#if defined(__x86_64__)
    [AD_TIER_AVX2] = {&ad_kernels_avx2_f32, &ad_kernels_avx2_f64, &ad_rounded_kernels_avx2},
    [AD_TIER_AVX2_VNNI] = {&ad_kernels_avx2_f32, &ad_kernels_avx2_f64,
                           &ad_rounded_kernels_avx2_vnni},
    [AD_TIER_AVX512] = {&ad_kernels_avx512_f32, &ad_kernels_avx512_f64, &ad_rounded_kernels_avx512},
    [AD_TIER_AVX512_VNNI] = {&ad_kernels_avx512_f32, &ad_kernels_avx512_f64,
                             &ad_rounded_kernels_avx512_vnni},
#elif defined(__aarch64__)
    [AD_TIER_NEON] = {&ad_kernels_neon_f32, &ad_kernels_neon_f64},
#endif
};

const char *ad_tier_name(ad_tier tier)
{
    static const char *const names[] = {"auto",      "scalar", "neon",       "avx2",
                                        "avx2-vnni", "avx512", "avx512-vnni"};
    return (unsigned)tier < AD_TIER_COUNT ? names[tier] : "unknown";
}

#if defined(__x86_64__)
/* clang's __builtin_cpu_supports() does not know it before version 18. */
static bool has_avx_vnni(void)
{
    unsigned a, b, c, d;
    return __get_cpuid_count(7, 1, &a, &b, &c, &d) && (a & bit_AVXVNNI);
}
#endif

bool ad_tier_available(ad_tier tier)
{
#if defined(__x86_64__)
    if (tier == AD_TIER_AVX2 || tier == AD_TIER_AVX2_VNNI)
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
               (tier == AD_TIER_AVX2 || has_avx_vnni());
    if (tier == AD_TIER_AVX512 || tier == AD_TIER_AVX512_VNNI)
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512bw") &&
               (tier == AD_TIER_AVX512 || __builtin_cpu_supports("avx512vnni"));
#endif
    return tier == AD_TIER_AUTO || ((unsigned)tier < AD_TIER_COUNT && tiers[tier].f32);
}

const ad_kernels *ad_kernels_select(ad_tier *tier, ad_dtype dtype, ad_error *error)
{
    const char *wanted = *tier == AD_TIER_AUTO ? getenv("TAPEFLOW_TIER") : ad_tier_name(*tier);
    bool any = !wanted || !*wanted || strcmp(wanted, "auto") == 0;
    for (int candidate = AD_TIER_COUNT - 1; candidate > AD_TIER_AUTO; candidate--)
        if ((any || strcmp(wanted, ad_tier_name(candidate)) == 0) && ad_tier_available(candidate)) {
            *tier = candidate;
            return dtype == AD_F64 ? tiers[candidate].f64 : tiers[candidate].f32;
        }
    ad_fail_as(error, AD_ERROR_UNSUPPORTED,
               "the kernel tier \"%s\" (of scalar, neon, avx2, avx2-vnni, avx512, avx512-vnni) "
               "cannot run here",
               wanted);
    return NULL;
}

const ad_gemm_kernels *ad_rounded_kernels(ad_tier tier)
{
    return tiers[tier].rounded;
}
