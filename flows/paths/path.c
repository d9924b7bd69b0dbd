#include "flows/paths/path.h"
#include <math.h>

/* A user's result, in the shape of `like`. */
static ad_tensor own_part(ad_tensor value, ad_tensor like, const char *name)
{
    return ad_present(value)
               ? ad_broadcast(value, ad_shape_of(like))
               : ad_tape_fail(like.tape, "the path's own %s returned no tensor", name);
}

flow_weights flow_path_weights(const flow_path *path, ad_tensor t)
{
    const flow_own_path *own = &path->own;
    flow_weights at = {t};
    if (own->schedule)
        at.alpha = own_part(own->schedule(t, own->user), t, "schedule");
    else
        flow_schedules[path->kind].weights(path, &at);
    if (own->gamma)
        at.gamma = own_part(own->gamma(t, own->user), t, "gamma");
    else if (path->gamma != FLOW_GAMMA_NONE)
        at.gamma = ad_scale(flow_gammas[path->gamma](t), path->noise);
    return at;
}

ad_tensor flow_rate(ad_tensor value, ad_tensor t)
{
    ad_tensor tick = ad_full(t.tape, ad_shape_of(t), 1);
    return ad_jvp_constant(value, 1, &t, &tick);
}

ad_tensor flow_path_sigma(flow_weights at)
{
    ad_tensor beta = flow_beta(at);
    ad_tensor sigma =
        ad_present(at.gamma) ? ad_sqrt(ad_add(ad_square(beta), ad_square(at.gamma))) : beta;
    return ad_maximum(sigma, ad_scalar(at.t.tape, 1e-20)); /* rounding may leave 0 to divide by */
}

flow_noise_level flow_path_level(const flow_path *path, ad_tensor t)
{
    flow_weights at = flow_path_weights(path, t);
    ad_tensor sigma = flow_path_sigma(at), alpha_rate = flow_rate(at.alpha, t);
    return (flow_noise_level){at.alpha, alpha_rate, sigma, flow_rate(sigma, t)};
}

ad_tensor flow_interpolant(const flow_path *path, const flow_block *block, ad_tensor x0,
                           ad_tensor x1, const flow_moment *at)
{
    const flow_own_path *own = &path->own;
    if (own->interpolant)
        return own_part(own->interpolant(at->t, x0, x1, own->user), x1, "interpolant");
    if (!own->mean)
        return block->space->interpolate(block, x0, x1, at);
    ad_tensor mean = own_part(own->mean(at->t, x1, own->user), x1, "mean");
    return ad_mul_add(own_part(own->deviation(at->t, x1, own->user), x1, "deviation"), x0, mean);
}

flow_coefficients flow_path_at(const flow_path *path, double t)
{
    bool exists =
        (unsigned)path->kind <= FLOW_ENCODE_DECODE && (unsigned)path->gamma <= FLOW_GAMMA_SINE;
    ad_tape *tape = exists ? ad_tape_create(&(ad_tape_options){AD_F64, .threads = 1}, NULL) : NULL;
    if (!tape)
        return (flow_coefficients){NAN, NAN, NAN, NAN, NAN, NAN};
    flow_weights at = flow_path_weights(path, ad_full(tape, AD_SHAPE(1, 1), t));
    ad_tensor weights[] = {at.alpha, flow_beta(at), at.gamma};
    double values[3] = {0}, rates[3] = {0};
    for (int i = 0; i < 3 && ad_present(weights[i]); i++) {
        values[i] = ad_value(weights[i], 0);
        rates[i] = ad_value(flow_rate(weights[i], at.t), 0);
    }
    if (!ad_tape_ok(tape, NULL))
        values[0] = values[1] = values[2] = NAN;
    ad_tape_free(tape);
    return (flow_coefficients){values[0], values[1], values[2], rates[0], rates[1], rates[2]};
}
