/* What draws and scores a model's rows, with room for the rows that it takes at once. */
#ifndef FLOWS_MODEL_BATCH_H
#define FLOWS_MODEL_BATCH_H

#include "flows/format1/rows/states.h"
#include "flows/model/model.h"
#include <tapeflow/flows/sampler.h>

typedef struct {
    flow_sampler *sampler;
    flow_revealer *revealer;      /* or else... */
    flow_format1_states *format1; /* ...this */
    int64_t capacity;
    double *cells;        /* [capacity][variables] */
    bool *known;          /* [capacity][d], for the caller to give to `points` */
    flow_points points;   /* its `first` and `count` are for the caller to set */
    flow_encoded encoded; /* the same arrays, for the codec to write */
} flow_batch;

/* Takes a batch that is all zeros. Close it even after a failure. */
bool flow_batch_open(flow_batch *batch, const flow_model *model, const flow_sample_options *options,
                     bool trajectories, ad_error *error);

/* Zeroed room for `length` numbers for each row of an open batch, or NULL. */
double *flow_batch_array(const flow_batch *batch, size_t length, ad_error *error);

void flow_batch_close(flow_batch *batch);

#endif
