/* Dates, with or without a time of day, as seconds since 1970. */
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
