/* For tests of what ops refuse. */
#ifndef TESTS_AD_MISUSE_H
#define TESTS_AD_MISUSE_H

#include "tests/support/engines.h"

/* A tensor of that shape, on the caller's `tape`. */
#define ONES(...) ad_full(tape, AD_SHAPE(__VA_ARGS__), 1)

/* The result's tape has failed with these words. It is then reset. */
static inline void expect_refusal(ad_tensor result, const char *words)
{
    ad_error error;
    expect_error(ad_tape_ok(result.tape, &error), error, words);
    ad_tape_reset(result.tape);
}

#endif
