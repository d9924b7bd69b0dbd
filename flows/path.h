/* What the library needs to know of a path beyond its coefficients. */
#ifndef FLOWS_PATH_H
#define FLOWS_PATH_H

#include <tapeflow/flows/path.h>

/* How far times keep from an end at which something is infinite. */
#define FLOW_END_MARGIN 0.001

/* Whether the path has a gamma, built in or its own. */
static inline bool flow_path_has_gamma(const flow_path *path)
{
    return path->gamma != FLOW_GAMMA_NONE || path->own.gamma;
}

/* Whether I is written with ops. */
static inline bool flow_path_has_own_interpolant(const flow_path *path)
{
    return path->own.interpolant || path->own.mean || path->own.deviation;
}

/* Whether flow_path_at() describes the path at all times. */
static inline bool flow_path_is_built_in(const flow_path *path)
{
    return !flow_path_has_own_interpolant(path) && !path->own.gamma && !path->own.missing;
}

/* flow_path_at() so near to t that it differs only at an end, where it is finite. Products such as
 * beta beta' then have their limits. */
flow_coefficients flow_path_near(const flow_path *path, double t);

/* beta x0 + gamma z as sigma times a single noise. */
typedef struct {
    double alpha, alpha_rate, sigma, sigma_rate;
} flow_noise_level;

/* The level that flow_path_near() gives. */
flow_noise_level flow_noise_level_at(const flow_path *path, double t);

/* Checks the settings, and the ends of own parts on points of d coordinates. */
bool flow_path_check(const flow_path *path, int64_t d, ad_error *error);

/* Whether the path's velocity is infinite at t = 0 and at t = 1. */
bool flow_path_find_poles(const flow_path *path, int64_t d, bool poles[2], ad_error *error);

/* A value and its time derivative. */
typedef struct {
    ad_tensor value, rate;
} flow_motion;

/* The path's own I, [rows, d]. */
flow_motion flow_own_interpolant(const flow_path *path, ad_tensor t, ad_tensor x0, ad_tensor x1);

/* The path's own gamma, [rows, 1]. */
flow_motion flow_own_gamma(const flow_path *path, ad_tensor t);

#endif
