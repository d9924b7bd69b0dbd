/* alpha and beta of each built-in path. */
#include "flows/paths/path.h"
#include <math.h>

static ad_tensor one_minus(ad_tensor x)
{
    return ad_shift(ad_neg(x), 1);
}

static void linear(const flow_path *path, flow_weights *at)
{
    at->alpha = at->t;
    if (path->sigma_min)
        at->beta = ad_shift(ad_scale(at->t, path->sigma_min - 1), 1);
}

static void trig(const flow_path *path, flow_weights *at)
{
    (void)path;
    at->alpha = ad_sin(ad_scale(at->t, M_PI_2));
    at->beta = ad_sin(ad_scale(one_minus(at->t), M_PI_2)); /* unlike a cosine, exactly 0 at 1 */
}

static void polynomial(const flow_path *path, flow_weights *at)
{
    at->alpha = ad_pow(at->t, path->power ? path->power : 2);
}

static void variance_preserving(const flow_path *path, flow_weights *at)
{
    (void)path;
    ad_tensor left = one_minus(at->t), total = ad_mul(left, ad_shift(ad_scale(left, 9.95), 0.1));
    at->alpha = ad_exp(ad_scale(total, -0.5));
    /* The second is the larger only where the first has been rounded away. */
    at->beta = ad_sqrt(
        ad_maximum(one_minus(ad_square(at->alpha)), ad_mul(total, ad_scale(at->alpha, 0.5))));
}

static void linear_variance_preserving(const flow_path *path, flow_weights *at)
{
    (void)path;
    at->alpha = at->t;
    at->beta = ad_sqrt(ad_mul(one_minus(at->t), ad_shift(at->t, 1)));
}

static void encode_decode(const flow_path *path, flow_weights *at)
{
    (void)path;
    ad_tensor past_half = ad_shift(at->t, -0.5),
              fade = ad_square(ad_sin(ad_scale(past_half, M_PI)));
    ad_tensor zero = ad_scalar(at->t.tape, 0), late = ad_greater(past_half, zero);
    at->alpha = ad_where(late, fade, zero);
    at->beta = ad_where(late, zero, fade);
}

const char *const flow_path_names[] = {"linear",    "trig",          "polynomial", "vp",
                                       "linear-vp", "encode-decode", NULL};
const flow_schedule flow_schedules[] = {
    {linear, .is_straight = true},
    {trig},
    {polynomial},
    {variance_preserving},
    {linear_variance_preserving},
    {encode_decode, .corner = 0.5},
};
