/* The network estimates the noise n in x = alpha x1 + sigma n, and so x1 = (x - sigma n) / alpha.
 */
#include "flows/objectives/objective.h"
#include <math.h>

/* Below this alpha, that division would make far too much of the network's error. Many coordinates
 * can together show the data sooner, so they need a smaller one. */
static double least_alpha(const flow_definition *flow)
{
    return fmin(0.1, 1 / sqrt((double)flow->d));
}

ad_tensor flow_path_noise(const flow_example *example)
{
    flow_weights at = example->at;
    if (!ad_present(example->z))
        return example->x0;
    return ad_div(ad_mul_add(at.gamma, example->z, ad_mul(flow_beta(at), example->x0)),
                  flow_path_sigma(at));
}

static bool prepare(flow_definition *flow, ad_tape *tape, ad_error *error)
{
    const flow_path *path = &flow->spec.path;
    if (!flow_has_single_noise(flow, "noise", error))
        return false;
    if (ad_value(flow_path_weights(path, ad_full(tape, AD_SHAPE(1, 1), 0.25)).alpha, 0) == 0)
        return ad_fail(error, "noise prediction divides by the data's weight, which on this path "
                              "stays 0 for a while");
    double early = 0, late = 1;
    for (int halvings = 0; halvings < 20; halvings++) {
        double t = (early + late) / 2;
        double alpha = ad_value(flow_path_weights(path, ad_full(tape, AD_SHAPE(1, 1), t)).alpha, 0);
        *(alpha < least_alpha(flow) ? &early : &late) = t;
    }
    flow->trusted_from = late;
    return true;
}

/* Before the first trusted time, x1 is estimated at that time instead. Under independent noise, the
 * early posterior of x1 depends on x almost only through alpha x / sigma^2, which the scale keeps.
 */
static flow_conversion conversion(const flow_definition *flow, ad_tensor t)
{
    const flow_path *path = &flow->spec.path;
    flow_noise_level now = flow_path_level(path, t);
    flow_weights then = flow_path_weights(path, ad_clamp(t, flow->trusted_from, 1));
    ad_tensor fade = ad_div(now.alpha, then.alpha), sigma = flow_path_sigma(then);
    ad_tensor spread = ad_div(sigma, now.sigma);
    ad_tensor scale = flow->source_is_symmetric ? ad_mul(fade, ad_square(spread))
                                                : ad_full(t.tape, ad_shape_of(t), 1);
    /* v = alpha' x1 + sigma' (x - alpha x1) / sigma, arranged so that no two poles must cancel. */
    ad_tensor growing = ad_div(now.alpha_rate, then.alpha);
    ad_tensor rest = ad_div(ad_shift(ad_neg(ad_mul(fade, scale)), 1), now.sigma);
    return (flow_conversion){
        then.t, scale, ad_mul_add(now.sigma_rate, rest, ad_mul(growing, scale)),
        ad_sub(ad_mul(now.sigma_rate, ad_mul(fade, spread)), ad_mul(growing, sigma))};
}

const flow_objective flow_predict_noise = {flow_path_noise, flow_square_error, prepare, conversion,
                                           .has_path_poles = true};
