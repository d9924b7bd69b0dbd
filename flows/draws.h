/* Drawing the two ends of paths, from feeds and from the source's law. Results live on a tape. */
#ifndef FLOWS_DRAWS_H
#define FLOWS_DRAWS_H

#include "flows/spec.h"
#include <tapeflow/flows/feed.h>

/* The half-width of the uniform source. */
#define FLOW_UNIFORM_REACH 1.7320508075688772

/* The stream for another step. */
static inline ad_stream flow_at_step(ad_stream stream, int64_t step)
{
    return (ad_stream){stream.key, (uint64_t)step};
}

/* Whether the feed has been set. */
static inline bool flow_feed_present(const flow_feed *feed)
{
    return feed->x || feed->fill;
}

/* Rows [count][d] of the normal or the uniform law, or NULL if the tape has failed. */
double *flow_draw_law(flow_source_kind law, ad_tape *tape, ad_stream stream, nn_slice rows,
                      int64_t d);

typedef struct {
    flow_feed feed;
    ad_stream picks, own; /* of its rows, and for its callback */
    bool in_turn;         /* its rows are visited in order, not picked */
} flow_end;

typedef struct {
    const flow_definition *flow;
    flow_end source, target;
} flow_ends;

/* Checks that the feeds suit the flow. The target's may be absent if there is nothing to condition
 * on; x1 is then not drawn. With `in_turn`, draws visit the target's rows in order. */
bool flow_ends_init(flow_ends *ends, const flow_definition *flow, const flow_feed *source,
                    const flow_feed *target, uint64_t seed, bool in_turn, ad_error *error);

/* What is not in use is NULL. */
typedef struct {
    double *x0, *x1, *conditions;
    int *labels;
} flow_draws;

/* Draws the ends for some rows: independently, unless the flow's coupling is FLOW_PAIRED. */
bool flow_draw_ends(const flow_ends *ends, ad_tape *tape, nn_slice rows, flow_draws *draws);

/* Room for `count` draws on a tape. */
bool flow_draws_alloc(const flow_definition *flow, ad_tape *tape, int64_t count, flow_draws *draws);

/* Likewise, for their conditions and labels alone. */
flow_draws flow_givens_alloc(const flow_definition *flow, ad_tape *tape, int64_t count);

/* Copies `count` consecutive draws, or the parts of them that `to` has room for. */
void flow_draws_copy(const flow_definition *flow, const flow_draws *to, int64_t to_row,
                     const flow_draws *from, int64_t from_row, int64_t count);

#endif
