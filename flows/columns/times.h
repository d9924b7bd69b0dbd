/* The column that says when each snapshot of a population was taken. It is a condition whose
 * notable values are the snapshots' times. The flow goes from each snapshot to the next, and is
 * told which of those intervals it is in as its class. */
#ifndef FLOWS_COLUMNS_TIMES_H
#define FLOWS_COLUMNS_TIMES_H

#include "flows/columns/codec.h"

enum { FLOW_MOST_SNAPSHOTS = 256 };

/* Lists the snapshots of a column that has been fitted as numbers, or says why it has none. */
bool flow_fit_snapshots(flow_modelled *column, flow_numbers data, ad_error *error);

/* The codec's column of times, or NULL. */
static inline const flow_modelled *flow_codec_times(const flow_codec *codec)
{
    return codec->layout.snapshot_count ? &codec->columns[codec->class_column] : NULL;
}

/* The time at the flow's t, which runs from 0 at the first snapshot to 1 at the last. */
double flow_time_at(const flow_modelled *times, double t);

/* Whether the time lies from the first snapshot to the last. */
bool flow_check_time(const flow_modelled *times, double time, ad_error *error);

#endif
