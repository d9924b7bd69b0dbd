/* Running work on the rows of a job, slice by slice. */
#ifndef FLOWS_SAMPLING_SAMPLER_H
#define FLOWS_SAMPLING_SAMPLER_H

#include "flows/sampling/solvers.h"

struct flow_sampler {
    flow_definition flow;
    flow_sample_options asked, options; /* as given, and resolved */
    nn_workers *workers;
    int64_t evaluations;
};

/* Checks the options, and chooses the solver and steps if they are left open. */
bool flow_resolve_options(const flow_spec *spec, flow_sample_options *options, ad_error *error);

typedef struct flow_task flow_task;

struct flow_task {
    flow_sampler *sampler;
    flow_sample_options options;
    const flow_points *points;
    /* Works on the field's rows, which start `offset` rows into the points. */
    void (*work)(const flow_task *task, flow_field *field, int64_t offset);
    double *results, *errors;
};

/* Checks the points, and runs the task on the sampler's threads. */
bool flow_task_run(flow_task *task, ad_error *error);

/* Samples `warm_rows` rows, so that later calls find their memory ready. */
bool flow_sampler_warm(flow_sampler *sampler, ad_error *error);

/* The law at t = 0 is the source times `beta`, plus normal noise of this deviation. A trace of the
 * data that a path has there counts as noise. */
double flow_start_blur(const flow_path *path);

#endif
