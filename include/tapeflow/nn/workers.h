/* Threads that each take cache-sized slices of a batch through a whole computation. */
#ifndef TAPEFLOW_NN_WORKERS_H
#define TAPEFLOW_NN_WORKERS_H

#include <tapeflow/nn/params.h>

TAPEFLOW_BEGIN_API

/* How to compute. All zeros are the defaults. */
typedef struct {
    int threads;        /* 0 is as in ad_tape_options, or 1 inside a parallel region */
    int64_t slice_rows; /* the most rows in a slice; 0 chooses from the network's size */
    ad_tier tier;
    bool bfloat16, mixed; /* see ad_tape_options */
} nn_compute;

typedef struct nn_workers nn_workers;

/* Work on one slice. The tape is rewound afterwards. To fail, fail the tape. */
typedef void (*nn_job)(nn_scope *net, nn_slice rows, void *user);

/* Workers for these parameters, which must outlive them. NULL `compute` is the defaults. */
nn_workers *nn_workers_create(const nn_params *params, const nn_compute *compute, ad_error *error);

/* NULL is allowed. */
void nn_workers_free(nn_workers *workers);

/* Runs the job on slices that cover `rows` once, with the parameters' present values. A run like
 * an earlier one allocates nothing. With one thread it takes no lock and starts no thread. */
bool nn_workers_run(nn_workers *workers, nn_slice rows, nn_job job, void *user, ad_error *error);

TAPEFLOW_END_API

#endif
