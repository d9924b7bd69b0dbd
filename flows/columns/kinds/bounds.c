/* The bounds that a column's numbers show.
 *
 * A row beyond a hard bound is impossible, so only a sign is one. A soft bound only keeps samples
 * in, so a hint is enough. */
#include "flows/columns/kinds/numbers.h"
#include "flows/table/number.h"
#include <float.h>

double flow_last_up_to(const flow_grid *grid, double limit, double sign)
{
    if (grid->digits && limit == 0)
        return -sign * DBL_MIN;
    double nearest = flow_grid_round(grid, limit);
    return sign * nearest <= sign * limit
               ? nearest
               : flow_grid_round(grid, nearest - sign * flow_grid_cell(grid, nearest));
}

/* Shares, percentages and angles keep their range even where the data thins out before its end. */
static double customary_limit(double least, double greatest)
{
    static const double limits[] = {1, 90, 100, 180, 255, 360};
    double size = fmax(greatest, -least);
    for (size_t i = 0; i < sizeof limits / sizeof *limits; i++) {
        bool is_signed = limits[i] == 90 || limits[i] == 180;
        if (size <= limits[i] && size > (limits[i] > 180 ? 0.97 : 0.7) * limits[i] &&
            (limits[i] == 1 || is_signed == (least < 0)))
            return limits[i];
    }
    return INFINITY;
}

/* The soft bound in the direction `sign`, times that sign. A sign, a short scale's end or a
 * customary limit is the same whoever comes near it. Any other extreme must be shared. */
static double soft_bound(const flow_grid *grid, const flow_number_sample *sample, double sign)
{
    const flow_run *end = sample->runs + (sign > 0 ? sample->run_count - 1 : 0);
    double least = sample->sorted[0], greatest = sample->sorted[sample->count - 1];
    double step = flow_grid_step(grid), extreme = sign * end->value;
    bool is_scale = sample->count >= 50 && greatest - least <= 20 * step;
    bool is_short = step >= 1 && least >= -10 && greatest <= 10;
    bool is_pile = end->count >= 10 || 10 * end->count >= sample->count;
    if ((is_scale && is_short) || (end->is_shared && (is_scale || is_pile)))
        return extreme;
    double limit = extreme < 0 ? (grid->digits ? 0 : -flow_shift_decimal(0.5, grid->exponent))
                               : customary_limit(least, greatest);
    return isinf(limit) ? limit : fmax(sign * flow_last_up_to(grid, sign * limit, sign), extreme);
}

void flow_fit_bounds(flow_modelled *column, const flow_number_sample *sample)
{
    flow_grid *grid = &column->grid;
    double lowest = 0 - soft_bound(grid, sample, -1), highest = soft_bound(grid, sample, 1);
    if (sample->sorted[0] >= 0)
        grid->lowest = 0;
    else if (sample->sorted[sample->count - 1] <= 0)
        grid->highest = 0;
    if (column->period)
        grid->highest = flow_last_up_to(grid, column->period * (1 - 1e-12), 1);
    column->soft_lowest = lowest > grid->lowest ? lowest : -INFINITY;
    column->soft_highest = highest < grid->highest ? highest : INFINITY;
}
