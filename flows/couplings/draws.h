/* Drawing the two ends of paths, from feeds and from the source's law. */
#ifndef FLOWS_COUPLINGS_DRAWS_H
#define FLOWS_COUPLINGS_DRAWS_H

#include "flows/state/network.h"
#include <tapeflow/flows/sampler.h>

static inline bool flow_feed_present(const flow_feed *feed)
{
    return feed->x || feed->fill;
}

typedef struct {
    const flow_definition *flow;
    flow_pairs feeds; /* the target's may be absent if there is nothing to condition on */
    uint64_t seed;
    int64_t visits; /* if not 0, this many draws are spread evenly over the target's rows */
} flow_ends;

/* Whether the feeds suit the flow. */
bool flow_ends_check(const flow_ends *ends, ad_error *error);

/* x0 and x1 are [rows, d]. */
typedef struct {
    ad_tensor x0, x1;
    flow_conditioning given;
} flow_draws;

/* The ends of some rows: independent, unless the flow's coupling shares rows. */
flow_draws flow_draw_ends(const flow_ends *ends, ad_tape *tape, nn_slice rows);

/* Feeds of `count` rows of zeros, for flow_pairs_free() to free. */
flow_pairs *flow_pairs_create(const flow_definition *flow, int64_t count, ad_error *error);

/* Keeps draws in such feeds, from row `first` on. */
void flow_pairs_store(const flow_definition *flow, flow_pairs *pairs, int64_t first,
                      flow_draws draws);

/* Reads them back. */
flow_draws flow_pairs_read(const flow_definition *flow, const flow_pairs *pairs, ad_tape *tape,
                           flow_picks rows);

#endif
