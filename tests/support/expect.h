/* cmocka, and assertions for numbers and errors. Never assert inside a parallel region. */
#ifndef TESTS_SUPPORT_EXPECT_H
#define TESTS_SUPPORT_EXPECT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <tapeflow/ad/error.h>

#define TEST(name) static void name(void **state __attribute__((unused)))
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* |actual - expected| <= tolerance. Unlike cmocka's own comparison, NaN fails. */
#define expect_near(actual, expected, tolerance)                                                   \
    expect_near_at(actual, expected, tolerance, #actual, __FILE__, __LINE__)

/* The call succeeds; otherwise the test fails with the message in `error`, an ad_error. */
#define expect_ok(call, error) ((call) ? (void)0 : fail_at((error).message, __FILE__, __LINE__))

/* The call fails, and the message in `error` contains `words`. */
#define expect_error(call, error, words) expect_error_at(call, &(error), words, __FILE__, __LINE__)

void expect_near_at(double actual, double expected, double tolerance, const char *what,
                    const char *file, int line);
void expect_error_at(bool succeeded, const ad_error *error, const char *words, const char *file,
                     int line);
_Noreturn void fail_at(const char *message, const char *file, int line);

#endif
