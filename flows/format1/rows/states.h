/* Drawing and scoring the states of a format 1 model's rows, as flows/masked does a later one's. */
#ifndef FLOWS_FORMAT1_ROWS_STATES_H
#define FLOWS_FORMAT1_ROWS_STATES_H

#include "flows/columns/codec.h"

/* One thread uses it at a time. The codec must outlive it. */
typedef struct flow_format1_states flow_format1_states;

flow_format1_states *flow_format1_states_create(const flow_codec *codec, ad_error *error);

/* NULL is allowed. */
void flow_format1_states_free(flow_format1_states *law);

/* Draws the hidden cells of row `row`, at their frequency given the rest. It allocates nothing. */
void flow_format1_draw(flow_format1_states *law, uint64_t seed, int64_t row, double *cells);

/* The log-probability of a possible row's states, given those of its conditions. */
double flow_format1_score(flow_format1_states *law, const double *cells);

#endif
