#include "flows/path.h"
#include <math.h>

const char *const flow_path_names[] = {"linear",    "trig",          "polynomial", "vp",
                                       "linear-vp", "encode-decode", NULL};
const char *const flow_gamma_names[] = {"none", "constant", "bridge", "quadratic", "sine", NULL};

/* sin(pi t) and cos(pi t) for t in [0, 1], exactly 0 where they should be. */
static double sin_pi(double t)
{
    return sin(M_PI * (t < 0.5 ? t : 1 - t));
}

static double cos_pi(double t)
{
    return sin(M_PI * (0.5 - t));
}

static flow_coefficients variance_preserving(double t)
{
    double left = 1 - t, total_rate = 0.1 * left + 9.95 * left * left;
    flow_coefficients c = {exp(-total_rate / 2), sqrt(-expm1(-total_rate))};
    c.alpha_rate = c.alpha * (0.1 + 2 * 9.95 * left) / 2;
    c.beta_rate = -c.alpha * c.alpha_rate / c.beta;
    return c;
}

static flow_coefficients affine_part(const flow_path *path, double t)
{
    switch (path->kind) {
    case FLOW_TRIG: {
        double alpha = sin_pi(t / 2), beta = cos_pi(t / 2);
        return (flow_coefficients){alpha, beta, 0, M_PI_2 * beta, -M_PI_2 * alpha, 0};
    }
    case FLOW_POLYNOMIAL: {
        double power = path->power ? path->power : 2, lower = pow(t, power - 1);
        return (flow_coefficients){lower * t, 1 - lower * t, 0, power * lower, -power * lower, 0};
    }
    case FLOW_VP:
        return variance_preserving(t);
    case FLOW_LINEAR_VP: {
        double beta = sqrt((1 - t) * (1 + t));
        return (flow_coefficients){t, beta, 0, 1, -t / beta, 0};
    }
    case FLOW_ENCODE_DECODE: {
        double cosine = cos_pi(t), weight = cosine * cosine, rate = -2 * M_PI * cosine * sin_pi(t);
        return t > 0.5 ? (flow_coefficients){.alpha = weight, .alpha_rate = rate}
                       : (flow_coefficients){.beta = weight, .beta_rate = rate};
    }
    default:
        return (flow_coefficients){t, 1 - t + path->sigma_min * t, 0, 1, path->sigma_min - 1, 0};
    }
}

flow_coefficients flow_path_at(const flow_path *path, double t)
{
    flow_coefficients c = affine_part(path, t);
    double noise = path->noise;
    switch (path->gamma) {
    case FLOW_GAMMA_CONSTANT:
        c.gamma = noise;
        break;
    case FLOW_GAMMA_BRIDGE:
        c.gamma = noise * sqrt(t * (1 - t));
        c.gamma_rate = noise * noise * (0.5 - t) / c.gamma;
        break;
    case FLOW_GAMMA_QUADRATIC:
        c.gamma = noise * t * (1 - t);
        c.gamma_rate = noise * (1 - 2 * t);
        break;
    case FLOW_GAMMA_SINE:
        c.gamma = noise * sin_pi(t) * sin_pi(t);
        c.gamma_rate = 2 * M_PI * noise * sin_pi(t) * cos_pi(t);
        break;
    default:
        break;
    }
    return c;
}

flow_coefficients flow_path_near(const flow_path *path, double t)
{
    const double least = 0x1p-40;
    return flow_path_at(path, t < least ? least : t > 1 - least ? 1 - least : t);
}

flow_noise_level flow_noise_level_at(const flow_path *path, double t)
{
    flow_coefficients c = flow_path_near(path, t);
    double sigma = sqrt(c.beta * c.beta + c.gamma * c.gamma);
    return (flow_noise_level){c.alpha, c.alpha_rate, sigma,
                              (c.beta * c.beta_rate + c.gamma * c.gamma_rate) / sigma};
}

static flow_motion in_motion(ad_tensor value, ad_tensor t, ad_shape shape, const char *name)
{
    if (!ad_present(value))
        value = ad_tape_fail(t.tape, "the path's own %s returned no tensor", name);
    value = ad_broadcast(value, shape);
    ad_tensor tick = ad_full(t.tape, ad_shape_of(t), 1);
    return (flow_motion){value, ad_jvp(value, 1, &t, &tick)};
}

flow_motion flow_own_interpolant(const flow_path *path, ad_tensor t, ad_tensor x0, ad_tensor x1)
{
    const flow_own_path *own = &path->own;
    ad_tensor value = own->interpolant ? own->interpolant(t, x0, x1, own->user)
                                       : ad_mul_add(own->deviation(t, x1, own->user), x0,
                                                    own->mean(t, x1, own->user));
    return in_motion(value, t, ad_shape_of(x1), "interpolant");
}

flow_motion flow_own_gamma(const flow_path *path, ad_tensor t)
{
    return in_motion(path->own.gamma(t, path->own.user), t, ad_shape_of(t), "gamma");
}
