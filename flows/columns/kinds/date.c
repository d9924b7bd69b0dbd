/* Dates, with or without a time of day, as seconds since 1970; and durations and times of day, as
 * seconds. */
#include "flows/table/date.h"
#include "flows/columns/kinds/numbers.h"

static bool describe(const flow_modelled *column, FILE *out)
{
    double step = flow_grid_step(&column->grid);
    if (fmod(step, FLOW_DAY) != 0)
        return flow_describe_numbers(column, step, " s", out);
    return flow_describe_numbers(column, step == FLOW_DAY ? 0 : step / FLOW_DAY, " days", out);
}

const flow_kind flow_date_kind = {
    {"date", &flow_date_notation}, FLOW_AS_NUMBERS, .describe = describe, .unit = FLOW_DAY};

enum { MINUTE = 60, HOUR = 3600 };

static bool describe_time(const flow_modelled *column, FILE *out)
{
    double step = flow_grid_step(&column->grid);
    return flow_describe_numbers(column, step == 1 ? 0 : step, " s", out);
}

static bool is_duration_name(const char *name)
{
    return strcasestr(name, "duration") || strcasestr(name, "elapsed") ||
           strcasestr(name, "length");
}

/* Little happens mostly in the first hour after midnight, but much takes under an hour. */
static bool are_times_of_day(flow_numbers data)
{
    int64_t filled = 0, early = 0;
    for (int64_t row = 0; row < data.table->rows; row++) {
        double seconds = flow_cell(data.table, data.column, row);
        if (seconds < 0 || seconds >= FLOW_DAY)
            return false;
        filled += !isnan(seconds);
        early += seconds < HOUR;
    }
    int traits = data.column->style.traits;
    return traits & FLOW_TWELVE_HOURS ||
           (!(traits & (FLOW_WITH_DAYS | FLOW_NO_HOURS)) && 2 * early <= filled &&
            !is_duration_name(data.column->name));
}

const flow_kind flow_duration_kind = {
    {"duration", &flow_clock_notation}, FLOW_AS_NUMBERS, .describe = describe_time, .unit = MINUTE};

const flow_kind flow_time_kind = {{"time", &flow_clock_notation, .period = FLOW_DAY},
                                  .recognises = are_times_of_day,
                                  FLOW_AS_NUMBERS,
                                  .describe = describe_time,
                                  .unit = MINUTE};
