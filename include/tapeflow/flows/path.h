/* Paths from a source x0 at t = 0 to data x1 at t = 1: x_t = I(t, x0, x1) + gamma(t) z, where z is
 * standard normal. Each list of names is in its enum's order and ends with NULL. */
#ifndef TAPEFLOW_FLOWS_PATH_H
#define TAPEFLOW_FLOWS_PATH_H

#include <tapeflow/ad.h>

TAPEFLOW_BEGIN_API

/* I = alpha(t) x1 + beta(t) x0. */
typedef enum {
    FLOW_LINEAR,        /* t, and 1 - (1 - sigma_min) t */
    FLOW_TRIG,          /* sin(pi t / 2), and cos(pi t / 2) */
    FLOW_POLYNOMIAL,    /* t^power, and 1 - t^power */
    FLOW_VP,            /* variance-preserving diffusion */
    FLOW_LINEAR_VP,     /* t, and sqrt(1 - t^2) */
    FLOW_ENCODE_DECODE, /* x0 fades into noise, and x1 comes out of it; needs a gamma */
} flow_path_kind;
extern const char *const flow_path_names[];

typedef enum {
    FLOW_GAMMA_NONE,
    FLOW_GAMMA_CONSTANT,  /* noise */
    FLOW_GAMMA_BRIDGE,    /* noise sqrt(t (1 - t)) */
    FLOW_GAMMA_QUADRATIC, /* noise t (1 - t) */
    FLOW_GAMMA_SINE,      /* noise sin^2(pi t) */
} flow_gamma_kind;
extern const char *const flow_gamma_names[];

/* Parts of a path written with ops, whose time derivatives come from forward mode. x0 and x1 are
 * [rows, d], flattened, and t is [rows, 1]. Each may be NULL. flow_check() tests their ends. */
typedef struct {
    /* I, which is x0 at t = 0 and x1 at t = 1. */
    ad_tensor (*interpolant)(ad_tensor t, ad_tensor x0, ad_tensor x1, void *user);
    /* Or I = mean + deviation x0. They go from 0 and 1 to x1 and the path's sigma_min. */
    ad_tensor (*mean)(ad_tensor t, ad_tensor x1, void *user);
    ad_tensor (*deviation)(ad_tensor t, ad_tensor x1, void *user);
    /* gamma [rows, 1], which is 0 at both ends and positive between them. */
    ad_tensor (*gamma)(ad_tensor t, void *user);
    void *user;
    /* Set in the spec of a model that was trained with such parts, since a model cannot hold code.
     * The flow can be solved. To train it, put the parts back and clear this. */
    bool missing;
    /* In place of I: any alpha [rows, 1] that rises from 0 to 1, with beta = 1 - alpha. It serves
     * every space, as the share of the way, or of the tokens, that has arrived. */
    ad_tensor (*schedule)(ad_tensor t, void *user);
} flow_own_path;

enum { FLOW_MOST_POWER = 16 };

/* All zeros is the straight line. */
typedef struct {
    flow_path_kind kind;
    double sigma_min; /* only for FLOW_LINEAR, or an own deviation */
    double power;     /* only for FLOW_POLYNOMIAL; from 1 to FLOW_MOST_POWER, and 0 means 2 */
    flow_gamma_kind gamma;
    double noise; /* gamma's amplitude: positive if there is a gamma, else 0 */
    flow_own_path own;
} flow_path;

/* x_t = alpha x1 + beta x0 + gamma z, and the time derivatives, which may be infinite at an end. */
typedef struct {
    double alpha, beta, gamma;
    double alpha_rate, beta_rate, gamma_rate;
} flow_coefficients;

/* The coefficients at t in [0, 1]. At 0 and 1 they declare the laws at the path's ends, and only
 * there do they describe an interpolant of your own. They are NaN if they cannot be computed. */
flow_coefficients flow_path_at(const flow_path *path, double t);

TAPEFLOW_END_API

#endif
