/* The right-hand side of the differential equation that some rows follow. */
#ifndef FLOWS_SOLVERS_FIELD_H
#define FLOWS_SOLVERS_FIELD_H

#include "ad/replay.h"
#include "flows/objectives/objective.h"
#include "flows/solvers/retime.h"
#include <tapeflow/flows/sampler.h>

/* What a drift takes from its time, each [rows, 1]: the members of a flow_conversion, and the
 * weight of the learnt noise. Those that are not needed are absent. */
enum { FLOW_TIME, FLOW_SCALE, FLOW_POINT, FLOW_PREDICTION, FLOW_NOISE, FLOW_COEFFICIENTS };
typedef struct {
    ad_tensor of[FLOW_COEFFICIENTS];
} flow_drift;

/* The latest call of the network, which stays on its tape between the marks. */
typedef struct {
    int64_t rows;            /* 0 before the first */
    const ad_replay *replay; /* NULL if it cannot be replayed */
    ad_mark start, end;
    void *points, *coefficients[FLOW_COEFFICIENTS]; /* the values of its inputs */
    ad_tensor x, known, outputs, drift;
} flow_call;

/* One slice of rows, on one thread. A row's state is its point, followed by one running integral
 * for each divergence. */
typedef struct {
    const flow_definition *flow;
    const flow_sample_options *options;
    nn_scope *net;
    flow_workspace *work;
    flow_points points;            /* the slice's own */
    bool unconditional;            /* every row has "no class" */
    const flow_retiming *retiming; /* NULL on the trained schedule */
    int divergences;
    const int8_t *probes; /* [rows][divergences][d]; NULL if the one divergence is exact */
    double leap;          /* MeanFlow averages over this much time */
    int64_t evaluations;
    flow_call last;
} flow_field;

/* The length of a row's state. */
static inline int64_t flow_field_width(const flow_field *field)
{
    return field->flow->d + field->divergences;
}

/* Whether neither of its tapes has failed. */
static inline bool flow_field_ok(const flow_field *field)
{
    return ad_tape_ok(nn_tape(field->net), NULL) && ad_tape_ok(field->work->tape, NULL);
}

/* Some of the slice's rows, packed, each at its own time. */
typedef struct {
    flow_picks rows; /* their places in the slice */
    const double *t, *state;
    bool points_only; /* the step gives this stage no weight, so it needs no divergences */
} flow_states;

/* The drift at x [rows, d], on the network's tape. `*outputs` becomes the network's result. */
ad_tensor flow_field_drift(const flow_field *field, flow_drift c, ad_tensor x,
                           flow_conditioning given, ad_tensor *outputs);

/* Writes each state's time derivative. Between calls, change the rows only by dropping some.
 * Whatever else is put on the network's tape lasts until the next call. */
bool flow_field_rate(flow_field *field, flow_states states, double *rate);

/* For the draws of one step. A job that goes on where another ended must not repeat its draws. */
ad_stream flow_step_stream(const flow_field *field, const char *name, int step);

/* What those rows of the slice are conditioned on, on the network's tape. */
flow_conditioning flow_field_conditioning(const flow_field *field, flow_picks rows);

/* Which of their entries are known, on the workspace's tape; absent if none is. */
ad_tensor flow_field_known(const flow_field *field, flow_picks rows);

/* Puts packed states back into their space. Known entries stay as they are. */
void flow_field_project(const flow_field *field, flow_picks rows, double *states);

/* ---- drift.c, on the workspace's tape ---- */

/* All absent if the drift is simply the network's prediction at the states' times. */
flow_drift flow_drift_at(const flow_field *field, flow_states states);

/* The Brownian increment of a step from t over h, as a steady force [rows, d]. */
ad_tensor flow_brownian_force(const flow_field *field, int step, double t, double h);

/* ---- divergence.c ---- */

/* Writes the divergences of the latest call's drift into their columns of `rate`. */
void flow_write_divergences(const flow_field *field, flow_picks rows, double *rate);

#endif
