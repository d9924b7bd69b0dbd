/* What the kinds of numbers share. Their states are "an ordinary number", and then each notable
 * value. */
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
double flow_number_value(const flow_modelled *column, int32_t state);
double flow_decode_number(const flow_modelled *column, double coordinate, bool rounded);
bool flow_store_numbers(flow_modelled *column, flow_store *store);

/* Mentions `step`, followed by `unit`, unless it is 0. */
bool flow_describe_numbers(const flow_modelled *column, double step, const char *unit, FILE *out);

bool flow_are_whole(flow_numbers numbers);

/* The nearest number that a sample may hold. */
double flow_round_number(const flow_modelled *column, double x);

/* The last number that a grid can hold up to `limit`, going in the direction `sign`. */
double flow_last_up_to(const flow_grid *grid, double limit, double sign);

/* To within the error of a double, or as a float32 would hold it. */
static inline bool flow_is_multiple(double x, double step)
{
    double nearest = step * rint(x / step);
    return fabs(x - nearest) <= 1e-15 * fabs(x) || x == (float)nearest;
}

/* 1 + the coarsest of the column's `steps` that `x` is a multiple of, or 0 for none. */
static inline int flow_rounding_of(const flow_modelled *column, double x)
{
    int rounding = column->step_count;
    while (rounding > 0 && !flow_is_multiple(x, column->steps[rounding - 1]))
        rounding--;
    return rounding;
}

/* Whether a state has a mass of its own in a density, and is not spread over an interval. */
static inline bool flow_is_point_mass(const flow_modelled *column, int32_t state)
{
    return !column->map.count || state > column->notable_count ||
           flow_share_of(column, state) >= FLOW_PILE_SHARE;
}

/* ---- The steps of fitting ---- */

/* A value, and how many of a sample's cells have it. */
typedef struct {
    double value;
    int64_t count;
    bool is_shared; /* by enough people for a model to store it */
} flow_run;

/* Cells from all over a column. */
typedef struct {
    flow_run *runs; /* in order */
    int64_t run_count;
    double *sorted;
    int64_t count;
} flow_number_sample;

/* Samples the cells that are ordinary numbers to the column, of which there are `ordinary`, and
 * whose extremes are `range`. Free it even after a failure, which is for lack of memory. */
bool flow_take_sample(flow_number_sample *sample, const flow_modelled *column, flow_numbers data,
                      int64_t ordinary, flow_interval range);

void flow_free_sample(flow_number_sample *sample);

/* Once the column has its grid: unshares values that may each be one person's. */
bool flow_guard_sample(flow_number_sample *sample, const flow_modelled *column, flow_numbers data);

/* Each of these three needs the column's grid, and the first two fail for lack of memory. */
bool flow_fit_roundings(flow_modelled *column, const flow_number_sample *sample);
bool flow_fit_notable(flow_modelled *column, const flow_number_sample *sample);
void flow_fit_bounds(flow_modelled *column, const flow_number_sample *sample);

/* Whether a crowd of people has a number that is `value`, or with `equal` false, that is not. */
bool flow_crowd_has(flow_numbers numbers, double value, bool equal);

#endif
