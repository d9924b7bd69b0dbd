/* The most that this machine can do: independent float32 FMAs, in registers, on every thread. */
#include "benchmarks/suite/suite.h"

enum { CHAINS = 12, ROUNDS = 1000000 };

#define SPIN(name, bytes)                                                                          \
    static int name(void)                                                                          \
    {                                                                                              \
        typedef float vector __attribute__((vector_size(bytes)));                                  \
        volatile float unknown = 0.5F;                                                             \
        vector half = unknown - (vector){0}, sums[CHAINS];                                         \
        for (int i = 0; i < CHAINS; i++)                                                           \
            sums[i] = half * (float)(i + 3);                                                       \
        for (int round = 0; round < ROUNDS; round++) {                                             \
            _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) sums[i] =                    \
                sums[i] * half + half;                                                             \
        }                                                                                          \
        for (int i = 0; i < CHAINS; i++)                                                           \
            half += sums[i];                                                                       \
        for (size_t lane = 0; lane < (bytes) / sizeof(float); lane++)                              \
            unknown += half[lane];                                                                 \
        return (bytes) / sizeof(float);                                                            \
    }

/* Each returns the lanes of its vectors. */
SPIN(spin_128, 16)
#if defined(__x86_64__)
__attribute__((target("avx2,fma"))) SPIN(spin_256, 32) __attribute__((target("avx512f")))
SPIN(spin_512, 64)
#else
#define spin_256 spin_128
#define spin_512 spin_128
#endif

    typedef struct {
    int (*spin)(void);
    int threads, lanes;
} spinning;

static bool spin_all(void *context, ad_error *error)
{
    (void)error;
    spinning *job = context;
    int lanes = 0;
#pragma omp parallel num_threads(job->threads) reduction(+ : lanes)
    lanes += job->spin();
    job->lanes = lanes;
    return true;
}

bool measure_peak(const workload *unused, conditions how, result *out, ad_error *error)
{
    (void)unused;
    ad_tape *tape = ad_tape_create(NULL, error);
    if (!tape)
        return false;
    ad_tier tier = ad_tape_settings(tape).tier;
    ad_tape_free(tape);
    spinning job = {tier >= AD_TIER_AVX512 ? spin_512
                                           : (tier >= AD_TIER_AVX2 ? spin_256 : spin_128),
                    how.threads};
    bool timed = time_calls(spin_all, &job, how, out, error);
    out->flops = 2.0 * CHAINS * ROUNDS * job.lanes;
    return timed;
}
