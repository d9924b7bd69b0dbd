/* Running work on the rows of a job, slice by slice. */
#ifndef FLOWS_SOLVERS_SAMPLER_H
#define FLOWS_SOLVERS_SAMPLER_H

#include "flows/solvers/solver.h"
#include <stdatomic.h>

struct flow_sampler {
    flow_definition flow;
    flow_sample_options asked, options; /* as given, and resolved */
    flow_retiming *retiming;            /* NULL on the trained schedule */
    nn_workers *workers;
    _Atomic int64_t evaluations;
    int threads;
    struct {
        flow_workspace work;
        atomic_bool is_taken;
    } lanes[]; /* one for each thread */
};

typedef struct flow_job flow_job;

struct flow_job {
    flow_sampler *sampler;
    flow_sample_options options;
    const flow_points *points;
    flow_row_role role; /* of the points' x */
    /* Works on the field's rows, which start `offset` rows into the points. */
    void (*work)(const flow_job *job, flow_field *field, int64_t offset);
    double *results, *errors;
};

/* Checks the points, and runs the job on the sampler's threads. */
bool flow_job_run(flow_job job, ad_error *error);

/* Some of the points' rows, by their numbers in the job. */
flow_points flow_points_part(const flow_definition *flow, const flow_points *all, nn_slice rows);

/* One of several solves in a row. Its number keeps its noise apart from the others'. */
typedef struct {
    double from, to;
    int number;
} flow_stage;

/* flow_move() between other times than the sampler's, in that share of its steps. */
bool flow_move_stage(flow_sampler *sampler, flow_stage stage, const flow_points *points,
                     ad_error *error);

/* How many tokens, and how many other entries, the points leave unknown. */
typedef struct {
    int64_t tokens, others;
} flow_unknown_counts;
flow_unknown_counts flow_count_unknown(const flow_definition *flow, const flow_points *points);

/* A stream of a row's own: the same wherever the row stands, and independent of other rows'. */
ad_stream flow_row_stream(const flow_field *field, int64_t row, const char *name);

/* Moves the flow's first trusted time earlier, if its data is wide enough to need that. */
bool flow_sampler_fit_trust(flow_sampler *sampler, ad_error *error);

/* Samples `warm_rows` rows, so that later calls find their memory ready. */
bool flow_sampler_warm(flow_sampler *sampler, ad_error *error);

/* A job's work: a lower bound on the log-probability of each row's unknown tokens. */
void flow_bound_tokens(const flow_job *job, flow_field *field, int64_t offset);

/* Writes a row's result as the mean of some estimates, with its standard error if that is wanted.
 */
void flow_job_report(const flow_job *job, int64_t row, const double *estimates, int count);

#endif
