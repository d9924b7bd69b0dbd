/* Drawing the two ends of a path from neighbouring snapshots of a population. */
#ifndef FLOWS_MODEL_SNAPSHOTS_H
#define FLOWS_MODEL_SNAPSHOTS_H

#include "flows/columns/dataset.h"

typedef struct flow_snapshots flow_snapshots;

/* Of the rows order[first] to order[end - 1]. A snapshot that has none of those takes the others.
 * Free it with free(). */
flow_snapshots *flow_snapshots_create(const flow_dataset *dataset, const int64_t *order,
                                      int64_t first, int64_t end, ad_error *error);

/* The row at one end of a batch's path number `place`. Paths take the intervals in turn, so each is
 * learnt as well, however many rows it has. The source has the target's categories, if any row of
 * its snapshot does. */
int64_t flow_snapshots_draw(const flow_snapshots *snapshots, ad_stream stream, int64_t place,
                            bool is_source);

#endif
