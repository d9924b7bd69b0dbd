/* Whole numbers, each of which has a probability. */
#include "flows/columns/kinds/numbers.h"

static bool describe(const flow_modelled *column, FILE *out)
{
    double step = flow_grid_step(&column->grid);
    return flow_describe_numbers(column, step == 1 ? 0 : step, "", out);
}

const flow_kind flow_integer_kind = {{"integer", &flow_number_notation, .is_whole = true},
                                     .recognises = flow_are_whole,
                                     FLOW_AS_NUMBERS,
                                     .describe = describe,
                                     .unit = 1};
