#include "flows/columns/kinds/grid.h"
#include "flows/table/number.h"
#include <float.h>
#include <math.h>

double flow_grid_step(const flow_grid *grid)
{
    return flow_shift_decimal(grid->multiple, grid->exponent);
}

double flow_grid_cell(const flow_grid *grid, double x)
{
    if (!grid->digits || !flow_grid_is_coarse(grid) || x == 0)
        return flow_grid_step(grid);
    flow_decimal decimal = flow_decimal_of(x, grid->digits);
    return flow_shift_decimal(1, decimal.exponent + decimal.length - grid->digits);
}

double flow_grid_spread(const flow_grid *grid, double x, double uniform)
{
    double cell = flow_grid_cell(grid, x);
    /* Just below a power of ten, significant digits resolve ten times more. */
    if (grid->digits && x != 0 && flow_decimal_of(x, grid->digits).digits == 1)
        return x + copysign(cell, x) * (0.55 * uniform - 0.05);
    return x + cell * (uniform - 0.5);
}

double flow_grid_round(const flow_grid *grid, double x)
{
    if (grid->digits && x != 0 && isfinite(x)) {
        flow_decimal decimal = flow_decimal_of(x, grid->digits);
        x = copysign(flow_shift_decimal((double)decimal.digits, decimal.exponent), x);
    } else if (grid->multiple > 0) {
        double units = flow_shift_decimal(x, -grid->exponent);
        double steps = rint((units - grid->phase) / grid->multiple);
        if (fabs(units) < 0x1p53)
            x = flow_shift_decimal(grid->phase + steps * grid->multiple, grid->exponent);
    }
    return flow_clamp(x, grid->lowest, grid->highest);
}

double flow_common_divisor(double a, double b)
{
    for (a = fabs(a), b = fabs(b); b > 0;) {
        double rest = fmod(a, b);
        a = b;
        b = rest;
    }
    return a;
}

enum { LEAST_EXPONENT = -340, EXPONENTS = 460, FEWEST_FOR_MULTIPLES = 20 };

typedef struct {
    int64_t ending_at[EXPONENTS]; /* how many numbers have their last digit in each place */
    int64_t of_length[DBL_DIG + 1], nonzero;
    int finest, longest;
} digit_census;

static flow_decimal decimal_of(double x, bool single)
{
    return flow_decimal_of(single ? flow_widen((float)x) : x, DBL_DIG);
}

static void take_census(digit_census *census, const double *sorted, int64_t count, bool single)
{
    *census = (digit_census){.finest = EXPONENTS};
    for (int64_t i = 0; i < count; i++) {
        if (sorted[i] == 0)
            continue;
        flow_decimal decimal = decimal_of(sorted[i], single);

        census->ending_at[decimal.exponent - LEAST_EXPONENT]++;
        census->of_length[decimal.length]++;
        census->nonzero++;
        census->finest = decimal.exponent < census->finest ? decimal.exponent : census->finest;
        census->longest = decimal.length > census->longest ? decimal.length : census->longest;
    }
}

/* The last place that all but one in `stray` of the numbers need, as long as it resolves the sample
 * well. */
static int usual_exponent(const digit_census *census, const double *sorted, int64_t count,
                          int stray)
{
    double spread = sorted[count * 3 / 4] - sorted[count / 4];
    double nearest_zero = sorted[0] > 0           ? sorted[0]
                          : sorted[count - 1] < 0 ? -sorted[count - 1]
                                                  : INFINITY;
    int exponent = census->finest;
    int64_t finer = census->ending_at[exponent - LEAST_EXPONENT];
    while (stray * finer <= census->nonzero &&
           flow_shift_decimal(1, exponent + 1) <= fmin(spread / 8, nearest_zero))
        finer += census->ending_at[++exponent - LEAST_EXPONENT];
    return exponent;
}

/* Finds steps such as 0.25 or 0.5 among the numbers that are on the decimal grid. */
static void find_multiple(flow_grid *grid, const double *sorted, int64_t count, bool single)
{
    double first = NAN, multiple = 0;
    for (int64_t i = 0; i < count && multiple != 1; i++) {
        if (sorted[i] != 0 && decimal_of(sorted[i], single).exponent < grid->exponent)
            continue;
        double units = rint(
            flow_shift_decimal(single ? flow_widen((float)sorted[i]) : sorted[i], -grid->exponent));
        if (fabs(units) >= 1e15)
            return;
        first = isnan(first) ? units : first;
        multiple = flow_common_divisor(multiple, units - first);
    }
    if (multiple > 0) {
        grid->multiple = multiple;
        grid->phase = fmod(first, multiple);
    }
}

/* Whether larger numbers have fewer decimals, as %g or a float leaves them. */
static bool has_floating_point(const digit_census *census, const double *sorted, int64_t count,
                               bool single)
{
    if (single && census->longest > FLT_DIG + 1)
        return true;
    int64_t coarser = 0; /* of full length, and yet ending before the finest place */
    for (int64_t i = 0; i < count; i++) {
        flow_decimal decimal = sorted[i] == 0 ? (flow_decimal){0} : decimal_of(sorted[i], single);
        coarser += decimal.length == census->longest && decimal.exponent > census->finest;
    }
    return 2 * census->of_length[census->longest] >= census->nonzero &&
           10 * coarser >= census->nonzero && coarser >= 5;
}

void flow_grid_fit(flow_grid *grid, const double *sorted, int64_t count, bool single, int stray)
{
    digit_census census;
    take_census(&census, sorted, count, single);
    grid->multiple = 1;
    grid->exponent = usual_exponent(&census, sorted, count, stray);
    if (has_floating_point(&census, sorted, count, single)) {
        grid->digits = census.longest;
        grid->exponent = census.finest;
    } else if (count >= FEWEST_FOR_MULTIPLES) {
        find_multiple(grid, sorted, count, single);
    }
    if (grid->exponent < DBL_MIN_10_EXP)
        grid->exponent = DBL_MIN_10_EXP;
}
