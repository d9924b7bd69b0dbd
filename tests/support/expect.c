#include "tests/support/expect.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

void fail_at(const char *message, const char *file, int line)
{
    print_error("%s\n", message);
    _fail(file, line);
    abort(); /* cmocka has jumped out, which the compiler cannot see */
}

void expect_near_at(double actual, double expected, double tolerance, const char *what,
                    const char *file, int line)
{
    if (fabs(actual - expected) <= tolerance)
        return;
    ad_error why;
    ad_fail(&why, "%s is %.12g, not within %g of %.12g", what, actual, tolerance, expected);
    fail_at(why.message, file, line);
}

void expect_error_at(bool succeeded, const ad_error *error, const char *words, const char *file,
                     int line)
{
    if (!succeeded && strstr(error->message, words))
        return;
    ad_error why;
    ad_fail(&why, "expected an error with \"%s\", got: %s", words,
            succeeded ? "success" : error->message);
    fail_at(why.message, file, line);
}
