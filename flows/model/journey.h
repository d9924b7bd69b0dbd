/* Moving rows through the snapshots of a population, one interval after another. */
#ifndef FLOWS_MODEL_JOURNEY_H
#define FLOWS_MODEL_JOURNEY_H

#include "flows/columns/dataset.h"
#include "flows/columns/times.h"
#include <tapeflow/flows/generate.h>

/* Times are in the column's units. The caller sets the first two members. */
typedef struct {
    const flow_dataset *from;
    double *starts; /* for each row of a batch */
    const flow_modelled *times;
    double start, until; /* `start` is NaN if each row has its own */
} flow_journey;

/* Takes the times from the options, and checks that each row has one to start at. */
bool flow_journey_open(flow_journey *journey, const flow_generate_options *options,
                       ad_error *error);

/* Notes the start of a row, which is the batch's row `place`, and gives its cells the time of a
 * snapshot, at which whatever it lacks can be drawn. */
void flow_journey_admit(const flow_journey *journey, int64_t row, int64_t place, double *cells);

/* Moves the batch's points, and writes any frames. It overwrites their labels. */
bool flow_journey_move(const flow_journey *journey, flow_sampler *sampler, flow_points points,
                       ad_error *error);

/* Writes into decoded rows the time at which each has gone this share of its way. */
void flow_journey_stamp(const flow_journey *journey, double share, int64_t count, double *values);

#endif
