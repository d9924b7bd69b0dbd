/* A path's weights as ops of t, built in or the user's own. Every rate comes from forward mode. */
#ifndef FLOWS_PATHS_PATH_H
#define FLOWS_PATHS_PATH_H

#include "flows/spaces/flat.h"
#include <tapeflow/flows/path.h>

/* How far times keep from an end at which something is infinite. */
#define FLOW_END_MARGIN 0.001

/* This near to an end, products such as beta beta' have their limits in float64. */
#define FLOW_NEAR_END 0x1p-40

/* x_t = alpha x1 + beta x0 + gamma z. Each is [rows, 1]. An absent beta is 1 - alpha, and an absent
 * gamma is 0. */
typedef struct {
    ad_tensor t, alpha, beta, gamma;
} flow_weights;

/* One built-in schedule. */
typedef struct {
    void (*weights)(const flow_path *path, flow_weights *at); /* sets alpha and beta from t */
    double corner;    /* if not 0, a time at which the velocity is not smooth */
    bool is_straight; /* the weights change at constant rates */
} flow_schedule;

/* By flow_path_kind, and by flow_gamma_kind, where each is gamma for a noise of 1. */
extern const flow_schedule flow_schedules[];
extern ad_tensor (*const flow_gammas[])(ad_tensor t);

flow_weights flow_path_weights(const flow_path *path, ad_tensor t);

static inline ad_tensor flow_beta(flow_weights at)
{
    return ad_present(at.beta) ? at.beta : ad_shift(ad_neg(at.alpha), 1);
}

/* The derivative in t, as a constant. */
ad_tensor flow_rate(ad_tensor value, ad_tensor t);

/* beta x0 + gamma z as sigma times a single noise. */
typedef struct {
    ad_tensor alpha, alpha_rate, sigma, sigma_rate;
} flow_noise_level;

ad_tensor flow_path_sigma(flow_weights at);
flow_noise_level flow_path_level(const flow_path *path, ad_tensor t);

/* The point I between x0 and x1: the path's own, or else the space's. */
ad_tensor flow_interpolant(const flow_path *path, const flow_block *block, ad_tensor x0,
                           ad_tensor x1, const flow_moment *at);

static inline bool flow_path_has_gamma(const flow_path *path)
{
    return path->gamma != FLOW_GAMMA_NONE || path->own.gamma;
}

static inline bool flow_path_has_own_interpolant(const flow_path *path)
{
    return path->own.interpolant || path->own.mean || path->own.deviation;
}

/* Whether alpha, beta and a built-in gamma are all there is to the path. */
static inline bool flow_path_is_affine(const flow_path *path)
{
    return !flow_path_has_own_interpolant(path) && !path->own.gamma && !path->own.missing;
}

/* What training and solvers need to know of a path. Arrays are for t = 0 and t = 1. */
typedef struct {
    flow_blurred_source start; /* a trace of the data at t = 0 counts as noise */
    bool joins_ends;           /* it is exactly x0 and x1 there */
    bool poles[2];             /* its velocity is infinite there */
    bool is_straight;          /* each point keeps one velocity all the way */
    double corner;
} flow_path_facts;

/* Whether the path's settings make sense together. */
bool flow_path_check(const flow_path *path, ad_error *error);

/* Checks those, and its own parts on points of d coordinates, using a float64 tape. */
bool flow_path_examine(const flow_path *path, int64_t d, ad_tape *tape, flow_path_facts *facts,
                       ad_error *error);

#endif
