/* A task's rows as feeds: some to train on, and the rest to validate on. */
#ifndef FLOWS_MODEL_FEEDS_H
#define FLOWS_MODEL_FEEDS_H

#include "flows/model/model.h"
#include "flows/model/snapshots.h"
#include <tapeflow/flows/sampler.h>

/* Some of a data set's rows. */
typedef struct {
    const flow_layout *layout;
    const flow_dataset *dataset;
    const int64_t *rows;
    int64_t count;
    const double *ends; /* NULL, or the weights of the rows, summed up to and including each */
    uint64_t salt;      /* keeps the rounding noise of paired rows independent */
    /* Unless NULL, these choose the rows, with a stream of this key that both ends share. */
    flow_snapshots *snapshots;
    uint64_t key;
} flow_part;

/* One table, split in two. */
typedef struct {
    flow_dataset *dataset;
    int64_t *order;
    double *ends;
    flow_part training, validation;
} flow_side;

/* It points into itself, so it must stay where it was made. */
typedef struct {
    flow_pairs training, validation; /* of the same rows if none is held out */
    flow_masked_feed masked[2];      /* the same two, for the masked flow */
    int64_t training_rows, validation_rows;
    uint64_t fingerprint;
    flow_side target, source;
    flow_pairs *reflowed[2];
} flow_feeds;

/* Close them even after a failure. */
bool flow_feeds_open(flow_feeds *feeds, const flow_model *model, const flow_task *task,
                     const nn_compute *compute, ad_error *error);

void flow_feeds_close(flow_feeds *feeds);

#endif
