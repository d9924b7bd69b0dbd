/* The shape of each built-in gamma. */
#include "flows/paths/path.h"
#include <math.h>

static ad_tensor constant(ad_tensor t)
{
    return ad_full(t.tape, ad_shape_of(t), 1);
}

static ad_tensor quadratic(ad_tensor t)
{
    return ad_mul(t, ad_shift(ad_neg(t), 1));
}

static ad_tensor bridge(ad_tensor t)
{
    return ad_sqrt(quadratic(t));
}

static ad_tensor sine(ad_tensor t)
{
    return ad_square(ad_sin(ad_scale(t, M_PI)));
}

const char *const flow_gamma_names[] = {"none", "constant", "bridge", "quadratic", "sine", NULL};
ad_tensor (*const flow_gammas[])(ad_tensor t) = {NULL, constant, bridge, quadratic, sine};
