/* What flows/model needs of this folder beyond the public API, in the public types alone. */
#ifndef FLOWS_COLUMNS_SERVICES_H
#define FLOWS_COLUMNS_SERVICES_H

#include "ad/error.h"
#include <tapeflow/flows/codec.h>

/* A coordinate or condition past this is to blame if a solver fails on its row. */
#define FLOW_REMOTE 1e4

/* Whether the table has the codec's columns in the same roles, so that training can go on. What a
 * new codec would make of the table by itself does not matter. */
bool flow_codec_suits(const flow_codec *codec, const flow_table *table);

/* Appends to `notes` why rows have no density, in a line for each of the first columns at fault. */
void flow_dataset_explain(const flow_dataset *dataset, const double *log_density, char *notes,
                          size_t size);

/* The rows in which (other) stands for some text. */
int64_t flow_dataset_pooled_rows(const flow_dataset *dataset);

/* From now on, flow_given_complete refuses a condition that is NaN and has no setting. */
void flow_given_require_conditions(flow_given *given);

#endif
