/* Running a test on every kernel tier that the processor has, in both types. */
#ifndef TESTS_SUPPORT_ENGINES_H
#define TESTS_SUPPORT_ENGINES_H

#include "tests/support/expect.h"
#include <tapeflow/ad.h>

static inline ad_tape *new_tape(ad_tape_options options)
{
    ad_error error;
    ad_tape *tape = ad_tape_create(&options, &error);
    expect_ok(tape, error);
    return tape;
}

static inline void expect_tape_ok(const ad_tape *tape)
{
    ad_error error;
    expect_ok(ad_tape_ok(tape, &error), error);
}

/* The tiers with VNNI differ from those without only in mixed precision. */
static inline bool has_own_exact_kernels(ad_tier tier)
{
    return tier != AD_TIER_AVX2_VNNI && tier != AD_TIER_AVX512_VNNI && ad_tier_available(tier);
}

/* `precision` is a few times the type's rounding error. */
static inline void on_every_engine(void (*test)(ad_tape *tape, double precision), int threads)
{
    for (int tier = AD_TIER_SCALAR; tier < AD_TIER_COUNT; tier++)
        for (int dtype = AD_F32; dtype <= AD_F64 && has_own_exact_kernels(tier); dtype++) {
            ad_tape *tape = new_tape((ad_tape_options){dtype, tier, threads});
            test(tape, dtype == AD_F32 ? 1e-6 : 2e-15);
            expect_tape_ok(tape);
            ad_tape_free(tape);
        }
}

/* Standard normal values that depend only on the number given. */
static inline ad_tensor random_tensor(ad_tape *tape, int number, ad_shape shape)
{
    return ad_normal(tape, ad_stream_named(number, "test", 0), 0, shape);
}

#endif
