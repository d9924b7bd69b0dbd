/* The bounds that a column's numbers show.
 *
 * A hard bound shapes the warp, and a row beyond it is impossible, so it takes strong evidence. A
 * soft one only keeps samples in, so a hint is enough. */
#include "flows/columns/kinds/numbers.h"
#include "flows/table/number.h"
#include <float.h>

/* A sorted sample seen from its upper end, or with a `sign` of -1, mirrored from its lower. */
typedef struct {
    const double *sorted;
    int64_t count;
    double sign;
    flow_grid grid;
} sample_end;

typedef struct {
    double hard, soft;
} bound;

static double from_end(const sample_end *end, int64_t i)
{
    return end->sign > 0 ? end->sorted[end->count - 1 - i] : -end->sorted[i];
}

static int64_t count_ties(const sample_end *end, int64_t first)
{
    int64_t last = first;
    while (last < end->count && from_end(end, last) == from_end(end, first))
        last++;
    return last - first;
}

/* The last number that the column can hold up to `limit`, which is past all of the sample. */
static double last_up_to(const sample_end *end, double limit)
{
    double nearest = end->sign * flow_grid_round(&end->grid, end->sign * limit);
    if (nearest > limit)
        nearest = end->sign *
                  flow_grid_round(&end->grid,
                                  end->sign * (nearest - flow_grid_cell(&end->grid, nearest)));
    return fmax(nearest, from_end(end, 0));
}

static double sign_bound(const sample_end *end)
{
    double extreme = from_end(end, 0);
    if (extreme >= 0)
        return extreme == 0 ? 0 : INFINITY;
    return end->grid.digits ? fmax(extreme, -DBL_MIN)
                            : last_up_to(end, -flow_shift_decimal(0.5, end->grid.exponent));
}

/* Rows pile up at the extreme, as on a rating scale or at an instrument's limit. */
static bound tie_bound(const sample_end *end)
{
    enum { FEW_STEPS = 20 };
    double extreme = from_end(end, 0), range = extreme - from_end(end, end->count - 1);
    int64_t ties = count_ties(end, 0);
    bool is_scale = end->count >= 50 && range <= FEW_STEPS * flow_grid_step(&end->grid);
    return (bound){ties >= 20 && 2 * ties >= count_ties(end, ties) ? extreme : INFINITY,
                   ties >= 10 || (ties >= 3 && 10 * ties >= end->count) || is_scale ? extreme
                                                                                    : INFINITY};
}

/* The sample stops while it is as dense as elsewhere. At a round number, that is no accident. */
static bound edge_bound(const sample_end *end)
{
    enum { FEWEST_ROWS = 200 };
    int64_t last = end->count / 100 + 12;
    double extreme = from_end(end, 0), range = extreme - from_end(end, end->count - 1);
    double spacing =
        end->count < FEWEST_ROWS ? INFINITY : (extreme - from_end(end, last)) / (double)last;
    if (spacing * (double)end->count > 1.8 * range)
        return (bound){INFINITY, INFINITY};
    const double units[] = {90, 255, pow(10, floor(log10(range)))};
    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        double round = ceil(extreme / units[i]) * units[i];
        if (round >= extreme && round - extreme <= 6 * spacing)
            return (bound){last_up_to(end, round), INFINITY};
    }
    return (bound){INFINITY, last_up_to(end, extreme + 6 * spacing)};
}

/* Shares, percentages and angles keep their range even where the data thins out before its end. */
static double customary_bound(const sample_end *end)
{
    static const double limits[] = {1, 90, 100, 180};
    double least = end->sorted[0], size = fmax(end->sorted[end->count - 1], -least);
    for (size_t i = 0; i < sizeof limits / sizeof *limits; i++)
        if (size <= limits[i] && size > 0.7 * limits[i] &&
            (limits[i] == 1 || (limits[i] == 100) == (least >= 0)))
            return last_up_to(end, limits[i]);
    return INFINITY;
}

static bool is_customary(double size)
{
    return size == 1 || size == 90 || size == 100 || size == 180 || size == 255 || size == 360;
}

/* Whole numbers that stay this small are ratings, flags or small counts. */
static bool is_short_scale(const sample_end *end)
{
    return flow_grid_step(&end->grid) >= 1 && end->sorted[0] >= -10 &&
           end->sorted[end->count - 1] <= 10;
}

/* A sign, a short scale's end or a customary limit is the same whoever comes near it. Any other
 * bound at the extreme would be a copy of that cell. */
static bound find_bound(const sample_end *end, flow_numbers data)
{
    bound ties = tie_bound(end), edge = edge_bound(end);
    bound seen = {fmin(ties.hard, edge.hard), fmin(ties.soft, edge.soft)};
    double extreme = from_end(end, 0);
    if (fmin(seen.hard, seen.soft) == extreme && !is_short_scale(end) &&
        !flow_crowd_has(data, end->sign * extreme, true))
        seen = (bound){edge.hard > extreme || is_customary(fabs(extreme)) ? edge.hard : INFINITY,
                       edge.soft > extreme ? edge.soft : INFINITY};
    return (bound){fmin(sign_bound(end), seen.hard), fmin(customary_bound(end), seen.soft)};
}

void flow_fit_bounds(flow_modelled *column, flow_numbers data, const double *sorted, int64_t count)
{
    bound lower = find_bound(&(sample_end){sorted, count, -1, column->grid}, data);
    bound upper = find_bound(&(sample_end){sorted, count, 1, column->grid}, data);
    column->grid.lowest = 0 - lower.hard;
    column->grid.highest = upper.hard;
    column->soft_lowest = lower.soft < lower.hard ? 0 - lower.soft : -INFINITY;
    column->soft_highest = upper.soft < upper.hard ? upper.soft : INFINITY;
}
