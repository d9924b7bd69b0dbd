/* Moving the states of one slice through time. On false one of the field's tapes has failed. */
#ifndef FLOWS_SOLVERS_SOLVER_H
#define FLOWS_SOLVERS_SOLVER_H

#include "flows/solvers/field.h"
#include "flows/spec.h"

enum { FLOW_MOST_STAGES = 7 };

/* Stage s is evaluated at t + nodes[s] h, after a step by weights[s - 1]. The last row of weights
 * that is in use, weights[stages - 1], makes the step itself. */
typedef struct {
    int stages;
    double nodes[FLOW_MOST_STAGES];
    double weights[FLOW_MOST_STAGES][FLOW_MOST_STAGES];
} flow_tableau;

/* Where a slice's points go at each of the equal intervals. */
typedef struct {
    double *first; /* NULL if no trajectory is wanted */
    int64_t stride;
} flow_frames;

typedef struct {
    /* Moves states[rows][width] from the options' `from` to their `to`, and writes every frame but
     * the first. */
    bool (*solve)(flow_field *field, double *states, flow_frames frames);

    /* Each of the rest may be NULL or false. */
    const flow_tableau *tableau;
    /* Why it cannot serve, or NULL if it can. */
    const char *(*why_not)(const flow_definition *flow, const flow_sample_options *options);
    int (*default_steps)(const flow_definition *flow);
    bool is_adaptive; /* it chooses its own steps, to meet the tolerances */
} flow_solver_class;

extern const flow_solver_class flow_euler, flow_midpoint, flow_heun, flow_rk4, flow_dopri5,
    flow_meanflow_jump, flow_reveal;

/* Checks the options, and chooses whatever they leave open. */
bool flow_resolve_options(const flow_definition *flow, flow_sample_options *options,
                          ad_error *error);

/* The solver of options that have been resolved. */
const flow_solver_class *flow_solver_of(const flow_sample_options *options);

/* Solves with the field's own solver, from and to points that are finite. */
bool flow_solve(flow_field *field, double *states, flow_frames frames);

/* Tokens jump only forwards in time. */
static inline bool flow_moves_tokens(const flow_definition *flow,
                                     const flow_sample_options *options)
{
    return flow->tokens && options->to > options->from;
}

/* For a term of tokens, each [rows, size]: a uniform draw, whether x is the mask, and a draw of x1
 * from the posterior of the latest call. */
ad_tensor flow_token_uniforms(const flow_field *field, const flow_term *term, const char *name,
                              int step);
ad_tensor flow_is_mask(const flow_term *term, ad_tensor x);
ad_tensor flow_guess_x1(const flow_field *field, const flow_term *term, int step);

/* The change [rows, d] that jumps make over one of the equal steps, going by the latest call. */
ad_tensor flow_token_jumps(const flow_field *field, int step, double start, double end);

/* out = start + h (the sum of weights[s] rates[s]), where each of the `stages` rates is `stride`
 * after the last. `out` may be `start`. */
static inline void flow_advance(double *out, const double *start, int64_t size, double h,
                                const double *weights, int stages, const double *rates,
                                int64_t stride)
{
    for (int s = 0; s < stages; s++, start = out)
        for (int64_t k = 0; k < size; k++)
            out[k] = start[k] + h * weights[s] * rates[s * stride + k];
}

#endif
