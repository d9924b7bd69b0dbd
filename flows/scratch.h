/* A tape as a workspace: its memory is reused, and its error is checked once at the end. */
#ifndef FLOWS_SCRATCH_H
#define FLOWS_SCRATCH_H

#include <tapeflow/ad.h>

/* A float64 tape. */
ad_tape *flow_workspace(int threads, ad_error *error);

/* Frees the tape, and reports its failure if it had one. */
bool flow_workspace_close(ad_tape *tape, ad_error *error);

/* `count` zeroed elements on the tape, or NULL if that fails. */
void *flow_zeros(ad_tape *tape, int64_t count, size_t size);

/* A copy of the tensor's values on its tape, or NULL if that has failed. */
double *flow_doubles(ad_tensor x);

#endif
