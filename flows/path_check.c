/* Whether a path's settings make sense, and whether its own parts end where they must. */
#include "flows/path.h"
#include "flows/scratch.h"
#include <math.h>

enum { PROBE_ROWS = 4, INNER_TIMES = 15 };

#define END_TOLERANCE 1e-6

static bool check_settings(const flow_path *path, ad_error *error)
{
    if ((unsigned)path->kind > FLOW_ENCODE_DECODE || (unsigned)path->gamma > FLOW_GAMMA_SINE)
        return ad_fail(error, "there is no path %d with gamma %d", path->kind, path->gamma);
    if (!(path->sigma_min >= 0 && path->sigma_min < 1))
        return ad_fail(error, "sigma_min must be at least 0 and below 1, not %g", path->sigma_min);
    if (path->sigma_min && (path->kind != FLOW_LINEAR || path->own.interpolant))
        return ad_fail(error, "only the linear path, or an own deviation, has a sigma_min");
    if (path->power && path->kind != FLOW_POLYNOMIAL)
        return ad_fail(error, "only the polynomial path has a power");
    if (path->power && !(path->power >= 1 && path->power <= 16))
        return ad_fail(error, "the path's power must be from 1 to 16, not %g", path->power);
    if (path->gamma == FLOW_GAMMA_NONE && path->noise != 0)
        return ad_fail(error, "noise is the amplitude of a gamma, and the path has none built in");
    if (path->gamma != FLOW_GAMMA_NONE && !(path->noise > 0 && isfinite(path->noise)))
        return ad_fail(error, "the %s gamma needs a positive noise, not %g",
                       flow_gamma_names[path->gamma], path->noise);
    if (path->kind == FLOW_ENCODE_DECODE && !flow_path_has_gamma(path) && !path->own.missing)
        return ad_fail(error, "the encode-decode path needs a gamma: without one, every point "
                              "passes through 0 at t = 1/2");
    const flow_own_path *own = &path->own;
    if (!own->mean != !own->deviation || (own->mean && own->interpolant))
        return ad_fail(error, "an own path has either an interpolant, or a mean and a deviation");
    if ((flow_path_has_own_interpolant(path) && path->kind != FLOW_LINEAR) ||
        (own->gamma && path->gamma != FLOW_GAMMA_NONE))
        return ad_fail(error, "a part of the path is both built in and its own");
    return true;
}

static double largest(ad_tensor x)
{
    return ad_value(ad_max(ad_reshape(ad_abs(x), AD_SHAPE(-1)), 0), 0);
}

/* Fails the tape if an own part is wrong at this end. Returns whether its rate is infinite. */
static bool probe_end(const flow_path *path, ad_tape *tape, int64_t d, int end)
{
    ad_tensor t = ad_full(tape, AD_SHAPE(PROBE_ROWS, 1), end);
    double rate = 0;
    if (flow_path_has_own_interpolant(path)) {
        ad_tensor x0 = ad_normal(tape, ad_stream_named(0, "x0", 0), 0, AD_SHAPE(PROBE_ROWS, d));
        ad_tensor x1 = ad_normal(tape, ad_stream_named(0, "x1", 0), 0, AD_SHAPE(PROBE_ROWS, d));
        flow_motion own = flow_own_interpolant(path, t, x0, x1);
        double miss =
            largest(ad_sub(own.value, end ? ad_add(x1, ad_scale(x0, path->sigma_min)) : x0));
        static const char *const rules[2][2] = {
            {"interpolant must be x0", "interpolant must be x1"},
            {"mean and deviation must be 0 and 1", "mean and deviation must be x1 and sigma_min"}};
        if (!(miss <= END_TOLERANCE))
            ad_tape_fail(tape, "at t = %d the path's own %s, but it is off by %g", end,
                         rules[path->own.mean != NULL][end], miss);
        rate += largest(own.rate);
    }
    if (path->own.gamma) {
        flow_motion own = flow_own_gamma(path, t);
        if (!(largest(own.value) <= END_TOLERANCE))
            ad_tape_fail(tape, "at t = %d the path's own gamma must be 0, not %g", end,
                         ad_value(own.value, 0));
        rate += largest(own.rate);
    }
    return !(rate < 1 / END_TOLERANCE); /* rounding can turn a pole into a large number */
}

static void probe_inside(const flow_path *path, ad_tape *tape)
{
    for (int k = 1; k <= INNER_TIMES; k++) {
        double t = k / (INNER_TIMES + 1.0);
        double gamma = ad_value(flow_own_gamma(path, ad_full(tape, AD_SHAPE(1, 1), t)).value, 0);
        if (!(gamma > 0 && isfinite(gamma)))
            ad_tape_fail(tape, "at t = %g the path's own gamma must be positive, not %g", t, gamma);
    }
}

bool flow_path_find_poles(const flow_path *path, int64_t d, bool poles[2], ad_error *error)
{
    for (int end = 0; end < 2; end++) {
        flow_coefficients c = flow_path_at(path, end);
        poles[end] = !isfinite(c.beta_rate) || !isfinite(c.gamma_rate);
    }
    if (flow_path_is_built_in(path))
        return true;
    ad_tape *tape = flow_workspace(1, error);
    if (!tape)
        return false;
    for (int end = 0; end < 2; end++)
        poles[end] |= probe_end(path, tape, d, end);
    if (path->own.gamma)
        probe_inside(path, tape);
    return flow_workspace_close(tape, error);
}

bool flow_path_check(const flow_path *path, int64_t d, ad_error *error)
{
    bool poles[2];
    return check_settings(path, error) && flow_path_find_poles(path, d, poles, error);
}
