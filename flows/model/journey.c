#include "flows/model/journey.h"
#include "flows/solvers/sampler.h"
#include "flows/table/doubles.h"
#include <inttypes.h>

static int index_of(const flow_journey *journey)
{
    return journey->from->codec->class_column;
}

/* A snapshot's own time stands for the float32 that is nearest to it. */
static double start_of(const flow_journey *journey, int64_t row)
{
    if (journey->from->matches[index_of(journey)] < 0)
        return journey->start;
    double time = flow_dataset_value(journey->from, index_of(journey), row);
    int32_t state = flow_state_of(journey->times, time);
    return state > 0 ? flow_value_of_state(journey->times, state) : time;
}

bool flow_journey_open(flow_journey *journey, const flow_generate_options *options, ad_error *error)
{
    const flow_table *table = journey->from->table;
    const flow_modelled *times = journey->times = &journey->from->codec->columns[index_of(journey)];
    journey->start = options->on_path ? flow_time_at(times, options->solve.from) : NAN;
    journey->until = flow_time_at(times, options->solve.to);
    if (!options->on_path && journey->from->matches[index_of(journey)] < 0)
        return ad_fail(error, "%s has no column %.60s, so the option \"start\" must give its time",
                       table->name, times->name);
    for (int64_t row = 0; row < table->rows; row++) {
        double start = start_of(journey, row);
        bool ok = options->on_path && start != journey->start
                      ? ad_fail(error, "its %.60s is not that of the option \"start\"", times->name)
                      : flow_check_time(times, start, error);
        if (!ok)
            return ad_fail_within(error, "%s: row %" PRId64, table->name,
                                  flow_stored_row(table, row) + 1);
    }
    return true;
}

/* The number of snapshots before a time, with the share of its interval that has passed. */
static double position_of(const flow_modelled *times, double time)
{
    int64_t k = flow_count_up_to(times->notable + 1, times->notable_count - 2, time);
    return (double)k + (time - times->notable[k]) / (times->notable[k + 1] - times->notable[k]);
}

void flow_journey_admit(const flow_journey *journey, int64_t row, int64_t place, double *cells)
{
    double start = journey->starts[place] = start_of(journey, row);
    cells[index_of(journey)] = journey->times->notable[lround(position_of(journey->times, start))];
}

static double time_on_way(const flow_journey *journey, int64_t place, double share)
{
    double start = journey->starts[place];
    return share == 1 ? journey->until : start + share * (journey->until - start);
}

static bool move_between(flow_sampler *sampler, const flow_points *points, double from, double to,
                         ad_error *error)
{
    while (from != to) {
        double interval = to > from ? floor(from) : ceil(from) - 1;
        double next = flow_clamp(to, interval, interval + 1);
        for (int64_t i = 0; i < points->count; i++)
            ((int *)points->labels)[i] = (int)interval;
        if (!flow_move_stage(sampler, (flow_stage){from - interval, next - interval, (int)interval},
                             points, error))
            return false;
        from = next;
    }
    return true;
}

/* Neighbouring rows that start together move together. */
bool flow_journey_move(const flow_journey *journey, flow_sampler *sampler, flow_points points,
                       ad_error *error)
{
    int64_t d = sampler->flow.d, legs = points.trajectory ? sampler->options.steps : 1;
    for (int64_t first = 0, end = 0; first < points.count; first = end) {
        while (end < points.count && journey->starts[end] == journey->starts[first])
            end++;
        flow_points some = flow_points_part(&sampler->flow, &points,
                                            (nn_slice){0, points.first + first, end - first});
        double *frames = some.trajectory, at = position_of(journey->times, journey->starts[first]);
        some.trajectory = NULL;
        for (int64_t leg = 0; leg <= legs; leg++) {
            double next = position_of(journey->times,
                                      time_on_way(journey, first, (double)leg / (double)legs));
            if (!move_between(sampler, &some, at, next, error))
                return false;
            if (frames)
                memcpy(frames + leg * points.count * d, some.x, some.count * d * sizeof *frames);
            at = next;
        }
    }
    return true;
}

void flow_journey_stamp(const flow_journey *journey, double share, int64_t count, double *values)
{
    int64_t length = journey->from->codec->layout.value_count;
    for (int64_t i = 0; i < count; i++)
        values[i * length + journey->times->value] = time_on_way(journey, i, share);
}
