/* Whether a path's settings make sense, whether it ends where it must, and how it behaves there. */
#include "flows/paths/path.h"
#include <math.h>

enum { PROBE_ROWS = 4, INNER_TIMES = 15 };

#define END_TOLERANCE 1e-6

bool flow_path_check(const flow_path *path, ad_error *error)
{
    if ((unsigned)path->kind > FLOW_ENCODE_DECODE || (unsigned)path->gamma > FLOW_GAMMA_SINE)
        return ad_fail(error, "there is no path %d with gamma %d", path->kind, path->gamma);
    if (!(path->sigma_min >= 0 && path->sigma_min < 1))
        return ad_fail(error, "sigma_min must be at least 0 and below 1, not %g", path->sigma_min);
    if (path->sigma_min &&
        (path->kind != FLOW_LINEAR || path->own.interpolant || path->own.schedule))
        return ad_fail(error, "only the linear path, or an own deviation, has a sigma_min");
    if (path->power && path->kind != FLOW_POLYNOMIAL)
        return ad_fail(error, "only the polynomial path has a power");
    if (path->power && !(path->power >= 1 && path->power <= FLOW_MOST_POWER))
        return ad_fail(error, "the path's power must be from 1 to %d, not %g", FLOW_MOST_POWER,
                       path->power);
    if (path->gamma == FLOW_GAMMA_NONE && path->noise != 0)
        return ad_fail(error, "noise is the amplitude of a gamma, and the path has none built in");
    if (path->gamma != FLOW_GAMMA_NONE && !(path->noise > 0 && isfinite(path->noise)))
        return ad_fail(error, "the %s gamma needs a positive noise, not %g",
                       flow_gamma_names[path->gamma], path->noise);
    if (path->kind == FLOW_ENCODE_DECODE && !flow_path_has_gamma(path) && !path->own.missing)
        return ad_fail(error, "the encode-decode path needs a gamma: without one, every point "
                              "passes through 0 at t = 1/2");
    const flow_own_path *own = &path->own;
    if (!own->mean != !own->deviation || !!own->mean + !!own->interpolant + !!own->schedule > 1)
        return ad_fail(
            error, "an own path has one of a schedule, an interpolant, or a mean and a deviation");
    if (((flow_path_has_own_interpolant(path) || own->schedule) && path->kind != FLOW_LINEAR) ||
        (own->gamma && path->gamma != FLOW_GAMMA_NONE))
        return ad_fail(error, "a part of the path is both built in and its own");
    return true;
}

static double largest(ad_tensor x)
{
    return ad_value(ad_max(ad_reshape(ad_abs(x), AD_SHAPE(-1)), 0), 0);
}

/* Fails the tape if an own part is wrong at this end. */
static void examine_end(const flow_path *path, int64_t d, ad_tape *tape, int end,
                        flow_path_facts *facts)
{
    const flow_own_path *own = &path->own;
    flow_weights at = flow_path_weights(path, ad_full(tape, AD_SHAPE(PROBE_ROWS, 1), end));
    ad_shape shape = AD_SHAPE(PROBE_ROWS, flow_path_has_own_interpolant(path) ? d : 1);
    ad_tensor x0 = ad_normal(tape, ad_stream_named(0, "x0", 0), 0, shape);
    ad_tensor x1 = ad_normal(tape, ad_stream_named(0, "x1", 0), 0, shape);
    ad_tensor x = flow_interpolant(path, &(flow_block){&flow_flat}, x0, x1,
                                   &(flow_moment){at.t, at.alpha, at.beta});
    double gamma = ad_present(at.gamma) ? largest(at.gamma) : 0;
    facts->joins_ends &= largest(ad_sub(x, end ? x1 : x0)) + gamma <= END_TOLERANCE;
    double rate = largest(flow_rate(x, at.t)) +
                  (ad_present(at.gamma) ? largest(flow_rate(at.gamma, at.t)) : 0);
    facts->poles[end] = !(rate < 1 / END_TOLERANCE); /* rounding can make a pole merely large */
    if (end == 0)
        facts->start =
            (flow_blurred_source){ad_value(flow_beta(at), 0), hypot(ad_value(at.alpha, 0), gamma)};

    static const char *const rules[3][2] = {
        {"interpolant must be x0", "interpolant must be x1"},
        {"mean and deviation must be 0 and 1", "mean and deviation must be x1 and sigma_min"},
        {"schedule must be 0", "schedule must be 1"}};
    double miss = largest(ad_sub(x, end ? ad_add(x1, ad_scale(x0, path->sigma_min)) : x0));
    if ((flow_path_has_own_interpolant(path) || own->schedule) && !(miss <= END_TOLERANCE))
        ad_tape_fail(tape, "at t = %d the path's own %s, but it is off by %g", end,
                     rules[own->schedule ? 2 : own->mean != NULL][end], miss);
    if (own->gamma && !(gamma <= END_TOLERANCE))
        ad_tape_fail(tape, "at t = %d the path's own gamma must be 0, not %g", end, gamma);
}

static void examine_inside(const flow_path *path, ad_tape *tape)
{
    double before = 0;
    for (int k = 1; k <= INNER_TIMES; k++) {
        double t = k / (INNER_TIMES + 1.0);
        flow_weights at = flow_path_weights(path, ad_full(tape, AD_SHAPE(1, 1), t));
        double gamma = path->own.gamma ? ad_value(at.gamma, 0) : 1, alpha = ad_value(at.alpha, 0);
        if (!(gamma > 0 && isfinite(gamma)))
            ad_tape_fail(tape, "at t = %g the path's own gamma must be positive, not %g", t, gamma);
        if (path->own.schedule && !(alpha >= before && alpha < 1))
            ad_tape_fail(tape, "the path's own schedule must rise towards 1, but is %g at t = %g",
                         alpha, t);
        before = alpha;
    }
}

bool flow_path_examine(const flow_path *path, int64_t d, ad_tape *tape, flow_path_facts *facts,
                       ad_error *error)
{
    if (!flow_path_check(path, error))
        return false;
    const flow_schedule *schedule = &flow_schedules[path->kind];
    bool is_built_in = flow_path_is_affine(path) && !path->own.schedule;
    *facts = (flow_path_facts){.joins_ends = true,
                               .is_straight = is_built_in && schedule->is_straight &&
                                              path->gamma <= FLOW_GAMMA_CONSTANT,
                               .corner = schedule->corner};
    for (int end = 0; end < 2; end++)
        examine_end(path, d, tape, end, facts);
    if (path->own.gamma || path->own.schedule)
        examine_inside(path, tape);
    return ad_tape_ok(tape, error);
}
