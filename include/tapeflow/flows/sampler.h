/* Using a trained flow: samples, transport of given points, and log-densities. A row's result
 * depends on neither its neighbours nor the threads, beyond rounding. */
#ifndef TAPEFLOW_FLOWS_SAMPLER_H
#define TAPEFLOW_FLOWS_SAMPLER_H

#include <tapeflow/flows/feed.h>
#include <tapeflow/flows/spec.h>

TAPEFLOW_BEGIN_API

typedef enum {
    /* Heun for an SDE. Otherwise the first that is valid of: revealing, unless `steps` is set;
     * MeanFlow's jump; dopri5, unless `steps` is set; and midpoint, or Euler for tokens alone. With
     * equal steps, each token also jumps between them, at the rate that its posterior gives. */
    FLOW_SOLVER_AUTO,
    FLOW_EULER,
    FLOW_MIDPOINT,
    FLOW_HEUN,
    FLOW_RK4,
    FLOW_DOPRI5, /* each row has its own step size */
    FLOW_JUMP,   /* by MeanFlow's average velocity: forwards, unguided, and with no density */
    FLOW_REVEAL, /* for masked tokens alone: one at a time in a random order, which is exact */
} flow_solver;
extern const char *const flow_solver_names[];

typedef struct {
    flow_solver solver;
    /* Equal steps; for dopri5 only the intervals of a trajectory. 0 is 1 jump on a straight path
     * and 8 on any other, 256 with tokens, or else 100, and more for a strong diffusion or
     * corrector. */
    int steps;
    double rtol, atol; /* of dopri5 */
    int max_steps;     /* that dopri5 may try for one row */
    double from, to;   /* times in [0, 1]; from 1 to 0 goes backwards */
    double guidance;   /* v = unconditional + guidance (conditional - unconditional) */
    /* Above 0, solves dX = (v + e s) dt + sqrt(2 e) dW, where e(t) is this times the denominator of
     * the score s. Every strength gives the same laws. It needs fixed steps. */
    double diffusion;
    /* For a density: 0 is the exact divergence, and more are those of Hutchinson's estimate.
     * FLOW_AUTO is exact up to 64 coordinates, and takes 8 beyond. For a bound on tokens it is the
     * number of times that are drawn, with 256 for 0 or FLOW_AUTO. */
    int probes;
    uint64_t seed;      /* of the starting points, the diffusion and the probes */
    int64_t warm_rows;  /* see flow_sampler_create() */
    nn_compute compute; /* `mixed` serves fixed steps; densities and dopri5 stay exact */
    /* Above 0, each token is also drawn afresh from its path this many times on average, which lets
     * later steps mend early mistakes. Every strength gives the same laws. */
    double corrector;
    /* With `changes_path`, a flat flow is solved along the schedule `path`, which has no gamma.
     * Times, trajectories and velocities are then that path's. Its ends are the trained flow's, so
     * samples and densities differ only by the solver's error. */
    bool changes_path;
    flow_path path;
} flow_sample_options;

/* From 0 to 1, with guidance 1, tolerances of 1e-4, max_steps 10000, and probes FLOW_AUTO. */
flow_sample_options flow_sample_defaults(void);

typedef struct flow_sampler flow_sampler;

/* A sampler for `params`, which must outlive it. NULL options are the defaults. One thread uses it
 * at a time; any number may share the parameters. With one thread, fixed steps and `warm_rows`
 * set, flow_sample() and flow_move() of that many rows never allocate, lock or start a thread. */
flow_sampler *flow_sampler_create(const flow_spec *spec, const nn_params *params,
                                  const flow_sample_options *options, ad_error *error);

/* NULL is allowed. */
void flow_sampler_free(flow_sampler *sampler);

/* The options in force, with `solver`, `steps` and `probes` resolved. */
flow_sample_options flow_sampler_settings(const flow_sampler *sampler);

/* How many times, in all, the network has been evaluated on a row, apart from error estimates. */
int64_t flow_sampler_evaluations(const flow_sampler *sampler);

/* Rows `first` onwards of a job. Draws are keyed by the row's number, so a job that is done in
 * chunks gives the same rows. With condition dropout, a label of flow_network()'s `classes` asks
 * for the unconditional flow, and so does NULL for the labels or conditions that it needs. */
typedef struct {
    int64_t first, count;
    double *x;                /* [count][d] */
    const double *conditions; /* [count][conditions] */
    const int *labels;        /* [count] */
    double *trajectory;       /* NULL, or receives [steps + 1][count][d], at equal intervals */
    const bool
        *known; /* NULL, or [count][d]: the entries of x that are given, and stay as they are */
} flow_points;

/* Fills x with samples: draws from the law at t = 0, moved to the time `to`. */
bool flow_sample(flow_sampler *sampler, const flow_points *points, ad_error *error);

/* Moves x in place from the time `from` to the time `to`. */
bool flow_move(flow_sampler *sampler, const flow_points *points, ad_error *error);

/* As flow_sample(), but x holds draws of the source. Unlike flow_move(), it first adds the noise
 * that some paths have at t = 0. */
bool flow_sample_from(flow_sampler *sampler, const flow_points *points, ad_error *error);

/* Rows on a tape. What the flow does not take is absent, and `known` may be. */
typedef struct {
    ad_tensor x, known;         /* [rows, ...] with d entries in each row */
    ad_tensor condition, label; /* as in nn_field_input */
} flow_tensors;

/* flow_move() as an op, with the weights of `net`: the result has x's shape, and derivatives in x,
 * the conditions and the weights. They are exact for the steps taken, which all stay on the tape.
 * The sampler must have equal steps and no diffusion. Any number of threads may share it here. */
ad_tensor flow_move_on_tape(const flow_sampler *sampler, nn_scope *net, flow_tensors rows);

/* nn_check() of a short flow_move_on_tape(), from made-up rows. */
bool flow_check_solve_gradient(const flow_spec *spec, const nn_params *params,
                               const ad_check_options *check, ad_error *error);

/* The velocity at time t, guided: velocity[count][d]. That of a token is 0. */
bool flow_velocity(flow_sampler *sampler, double t, const flow_points *points, double *velocity,
                   ad_error *error);

/* Estimates the root-mean-square error per coordinate with which the ODE moves x, by solving again
 * more finely. A few dozen rows are enough. If x is NULL they are drawn. x is left as it is. */
bool flow_solver_error(flow_sampler *sampler, const flow_points *points, double *estimate,
                       ad_error *error);

/* The unguided log-density of each row of x at t = 1, or -infinity, whatever `from` and `to` are.
 * It is that of the unknown entries, given the known ones. They must be all tokens, or none: for
 * tokens it is an unbiased estimate of a lower bound on their log-probability.
 * Probes are keyed by a row's values, not its number. `standard_error` [count] may be NULL; it is 0
 * for the exact divergence, and NaN for one probe. x is left as it is. */
bool flow_log_density(flow_sampler *sampler, const flow_points *points, double *log_density,
                      double *standard_error, ad_error *error);

/* Feeds for a spec with FLOW_PAIRED and the same source, whose flow will be straighter. */
typedef struct {
    flow_feed source, target;
} flow_pairs;

/* Reflow: `count` draws of the source, each with the sample that the teacher makes of it. `feeds`
 * are those of the teacher's training. They supply conditions, labels and a source of data, and
 * may be NULL if there are none. */
flow_pairs *flow_reflow(flow_sampler *teacher, const flow_pairs *feeds, int64_t count,
                        ad_error *error);

/* Frees the result of flow_reflow(). NULL is allowed. */
void flow_pairs_free(flow_pairs *pairs);

TAPEFLOW_END_API

#endif
