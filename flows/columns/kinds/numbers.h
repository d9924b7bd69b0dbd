/* What the kinds of numbers share. Their states are a condition's bins; or else "a number", and
 * then the frequent value if there is one. */
#ifndef FLOWS_COLUMNS_KINDS_NUMBERS_H
#define FLOWS_COLUMNS_KINDS_NUMBERS_H

#include "flows/columns/kinds/kind.h"

/* The members of a flow_kind, but for its type, `recognises`, `describe` and `unit`. */
#define FLOW_AS_NUMBERS                                                                            \
    .fit = flow_fit_numbers, .prepare = flow_prepare_numbers, .state_of = flow_number_state,       \
    .feature = flow_number_feature, .encode = flow_encode_number, .value_of = flow_number_value,   \
    .decode = flow_decode_number, .store = flow_store_numbers

bool flow_fit_numbers(flow_modelled *column, flow_numbers data, flow_numbers source,
                      flow_scale scale);
bool flow_prepare_numbers(flow_modelled *column);
int32_t flow_number_state(const flow_modelled *column, double value);
double flow_number_feature(const flow_modelled *column, int32_t state, double value, int feature);
double flow_encode_number(const flow_modelled *column, double value, double *log_slope);
double flow_number_value(const flow_modelled *column, int32_t state, double uniform);
double flow_decode_number(const flow_modelled *column, double coordinate, bool rounded);
bool flow_store_numbers(flow_modelled *column, flow_store *store);

/* Mentions `step`, followed by `unit`, unless it is 0. */
bool flow_describe_numbers(const flow_modelled *column, double step, const char *unit, FILE *out);

bool flow_are_whole(flow_numbers numbers);

/* ---- The steps of fitting ---- */

/* Finds the bounds that `sorted` shows, once the column has its grid. */
void flow_fit_bounds(flow_modelled *column, flow_numbers data, const double *sorted, int64_t count);

/* Fits the knots of a condition that has its `empty_share`, and a warp that only standardises. */
bool flow_fit_bins(flow_modelled *column, flow_numbers data);

/* Whether a crowd of people has a number that is `value`, or with `equal` false, that is not. */
bool flow_crowd_has(flow_numbers numbers, double value, bool equal);

#endif
