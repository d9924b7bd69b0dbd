/* How workers share out a batch, for the trainer, which also gives each a gradient. */
#ifndef NN_LANES_H
#define NN_LANES_H

#include <tapeflow/nn/workers.h>

/* One thread's share of a run. */
typedef struct {
    _Alignas(64) ad_tape *tape;
    void *gradient; /* owned by the trainer; NULL otherwise */
    double total;   /* starts each run at zero, for the job to add to */
} nn_lane;

struct nn_workers {
    const nn_params *params;
    int threads;
    int64_t slice_rows;
    nn_lane *lanes;       /* each with a serial tape */
    ad_tape *shared_tape; /* for the first lane when it runs alone, with threads inside each op */
};

/* How many lanes a run on this many rows uses. */
int nn_lanes_for(const nn_workers *workers, int64_t rows);

typedef void (*nn_lane_job)(nn_scope *net, nn_slice rows, nn_lane *lane, void *user);

/* nn_workers_run() for a job that needs its lane. */
bool nn_run_lanes(nn_workers *workers, nn_slice rows, nn_lane_job job, void *user, ad_error *error);

#endif
