/* Draws paired by transport. The draws of all steps form one endless sequence, cut into groups that
 * are paired each by itself, so threads can work ahead on several and the result is the same. */
#ifndef FLOWS_COUPLINGS_PAIRING_H
#define FLOWS_COUPLINGS_PAIRING_H

#include "flows/couplings/draws.h"
#include <tapeflow/flows/trainer.h>

typedef struct flow_pairing flow_pairing;

/* For requests of `most_draws` at a time. The ends and options must outlive it. */
flow_pairing *flow_pairing_create(const flow_ends *ends, const flow_train_options *options,
                                  int64_t most_draws, bool work_ahead, ad_error *error);

/* NULL is allowed. */
void flow_pairing_free(flow_pairing *pairing);

/* Makes `most_draws` draws from `first` onwards ready to be read. */
bool flow_pairing_prepare(flow_pairing *pairing, int64_t first, ad_error *error);

/* Copies prepared draws to the tape. Several threads may read at once. */
flow_draws flow_pairing_read(const flow_pairing *pairing, ad_tape *tape, int64_t first,
                             int64_t count);

#endif
