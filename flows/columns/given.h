/* Drawing the part of a row that comes first, around what is given. */
#ifndef FLOWS_COLUMNS_GIVEN_H
#define FLOWS_COLUMNS_GIVEN_H

#include "flows/columns/dataset.h"

/* One thread uses a flow_given at a time. */
typedef struct flow_given flow_given;

/* Each setting is COLUMN=VALUE, for a category or a condition. The codec must outlive the result.
 */
flow_given *flow_given_create(const flow_codec *codec, flow_strings settings, ad_error *error);

/* NULL is allowed. */
void flow_given_free(flow_given *given);

/* A line about the first condition so far that lay far outside the training data, or "". */
const char *flow_given_notes(const flow_given *given);

/* Begins `count` rows in `drawn`, [count, value_count], from the stream's row `first` onwards.
 * They take the settings, then what row `from_row` of `from` has, unless `from` is NULL; the rest
 * is drawn at its training frequency given those. Fails if the model cannot produce what is given.
 * It allocates nothing. */
bool flow_given_draw(flow_given *given, const flow_dataset *from, int64_t from_row,
                     ad_stream stream, int64_t first, int64_t count, double *drawn,
                     ad_error *error);

/* The same with no data set: on entry, each category and condition in `drawn` holds its decoded
 * value, or NaN to take the setting or be drawn. Other cells are not read. */
bool flow_given_complete(flow_given *given, ad_stream stream, int64_t first, int64_t count,
                         double *drawn, ad_error *error);

/* From now on, flow_given_complete refuses a condition that is NaN and has no setting. */
void flow_given_require_conditions(flow_given *given);

#endif
