/* The right-hand side of the differential equation that some rows follow. */
#ifndef FLOWS_SAMPLING_FIELD_H
#define FLOWS_SAMPLING_FIELD_H

#include "ad/replay.h"
#include "flows/spec.h"
#include <tapeflow/flows/sampler.h>

/* A call of the network. If it can be replayed, it stays on the tape between its marks. */
typedef struct {
    const ad_replay *replay;
    int64_t rows;
    ad_mark start, end;
    void *times, *points; /* the values of its inputs */
    ad_tensor x, prediction, denoiser;
} flow_call;

/* Bound to one thread's tape, for one slice of rows. A row's state is its point, followed by one
 * running integral for each divergence. */
typedef struct {
    const flow_definition *flow;
    const flow_sample_options *options;
    nn_scope *net;
    nn_slice rows; /* numbered as in the caller's job */
    flow_givens givens;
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

/* Some of the slice's rows, packed, each at its own time. */
typedef struct {
    int64_t count;
    const int64_t *rows; /* their places in the slice; NULL if they are the first `count` */
    const double *t, *state;
    bool points_only; /* the step gives this stage no weight, so it needs no divergences */
} flow_states;

/* Writes each state's time derivative; on false the tape has failed. It keeps `last` at the end of
 * the tape, so between calls leave the tape as it is, and change the rows only by dropping some. */
bool flow_field_rate(flow_field *field, flow_states states, double *rate);

/* For flow_field_rate(): the rates as if the network's prediction were the velocity. */
bool flow_predict(flow_field *field, flow_states states, double *rate);

/* e(t) of the SDE. */
double flow_field_diffusion(const flow_field *field, double t);

#endif
