/* Measurements, which have a density. */
#include "flows/columns/kinds/numbers.h"

static bool describe(const flow_modelled *column, FILE *out)
{
    return flow_describe_numbers(column, column->is_unrounded ? 0 : flow_grid_step(&column->grid),
                                 "", out);
}

const flow_kind flow_real_kind = {
    {"real", &flow_number_notation}, FLOW_AS_NUMBERS, .describe = describe};
