/* Checking derivatives against float64 central differences. */
#ifndef TAPEFLOW_AD_CHECK_H
#define TAPEFLOW_AD_CHECK_H

#include <tapeflow/ad/tape.h>

TAPEFLOW_BEGIN_API

/* Any function of tensors, with an output of any shape. It must be deterministic. */
typedef ad_tensor (*ad_function)(const ad_tensor *inputs, void *user);

typedef struct {
    const char *name;
    ad_shape shape;
    const double *values; /* where to check; NULL draws standard normal values */
} ad_check_input;

/* All zeros are the defaults. */
typedef struct {
    double tolerance; /* on the error as a share of the gradient's norm; 0 means 1e-6 */
    uint64_t seed;
    ad_tier tier;
    void (*report)(const char *name, double error, bool passed, void *user); /* once per input */
    void *user;
} ad_check_options;

/* Checks every kind of sweep, in both modes, for each input: element by element if it is small,
 * else along random directions. An input that passes through an op with `pull` and no forward rule
 * is checked in reverse mode alone. What passes through ad_stop_gradient() is held fixed. A failure
 * names the input and, if one op is wrong by itself, the op. A gradient that is zero throughout
 * fails too, since it would prove nothing. NULL options are the defaults. */
bool ad_check(ad_function function, void *user, int count, const ad_check_input *inputs,
              const ad_check_options *options, ad_error *error);

/* Checks every built-in op, and its second derivatives, on random shapes. Reports once per op. */
bool ad_check_ops(const ad_check_options *options, ad_error *error);

TAPEFLOW_END_API

#endif
