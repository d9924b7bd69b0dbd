#include "flows/data/precision.h"
#include "flows/data/number.h"
#include <float.h>
#include <math.h>

double flow_precision_step(const flow_precision *precision)
{
    return flow_shift_decimal(precision->multiple, precision->exponent);
}

double flow_precision_cell(const flow_precision *precision, double x)
{
    enum { COARSE_DIGITS = 4 };
    if (!precision->digits || precision->digits > COARSE_DIGITS || x == 0)
        return flow_precision_step(precision);
    flow_decimal decimal = flow_decimal_of(x, precision->digits);
    return flow_shift_decimal(1, decimal.exponent + decimal.length - precision->digits);
}

double flow_precision_round(const flow_precision *precision, double x)
{
    if (precision->digits && x != 0 && isfinite(x)) {
        flow_decimal decimal = flow_decimal_of(x, precision->digits);
        x = copysign(flow_shift_decimal((double)decimal.digits, decimal.exponent), x);
    } else if (precision->multiple > 0) {
        double units = flow_shift_decimal(x, -precision->exponent);
        double steps = rint((units - precision->phase) / precision->multiple);
        if (fabs(units) < 0x1p53)
            x = flow_shift_decimal(precision->phase + steps * precision->multiple,
                                   precision->exponent);
    }
    return x < precision->lowest    ? precision->lowest
           : x > precision->highest ? precision->highest
                                    : x;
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
    int finest, longest, top_place;
} digit_census;

static flow_decimal decimal_of(double x, bool single)
{
    return flow_decimal_of(single ? flow_widen((float)x) : x, DBL_DIG);
}

static void take_census(digit_census *census, const double *sorted, int64_t count, bool single)
{
    *census = (digit_census){.finest = EXPONENTS, .top_place = LEAST_EXPONENT};
    for (int64_t i = 0; i < count; i++) {
        if (sorted[i] == 0)
            continue;
        flow_decimal decimal = decimal_of(sorted[i], single);
        int place = decimal.exponent + decimal.length - 1;
        census->ending_at[decimal.exponent - LEAST_EXPONENT]++;
        census->of_length[decimal.length]++;
        census->nonzero++;
        census->finest = decimal.exponent < census->finest ? decimal.exponent : census->finest;
        census->longest = decimal.length > census->longest ? decimal.length : census->longest;
        census->top_place = place > census->top_place ? place : census->top_place;
    }
}

/* The last place that 95% of the numbers need, as long as it resolves the sample well. */
static int usual_exponent(const digit_census *census, const double *sorted, int64_t count)
{
    double spread = sorted[count * 3 / 4] - sorted[count / 4];
    double nearest_zero = sorted[0] > 0           ? sorted[0]
                          : sorted[count - 1] < 0 ? -sorted[count - 1]
                                                  : INFINITY;
    int exponent = census->finest;
    int64_t finer = census->ending_at[exponent - LEAST_EXPONENT];
    while (20 * finer <= census->nonzero &&
           flow_shift_decimal(1, exponent + 1) <= fmin(spread / 8, nearest_zero))
        finer += census->ending_at[++exponent - LEAST_EXPONENT];
    return exponent;
}

/* Finds steps such as 0.25 or 0.5 among the numbers that are on the decimal grid. */
static void find_multiple(flow_precision *precision, const double *sorted, int64_t count,
                          bool single)
{
    double first = NAN, multiple = 0;
    for (int64_t i = 0; i < count && multiple != 1; i++) {
        if (sorted[i] != 0 && decimal_of(sorted[i], single).exponent < precision->exponent)
            continue;
        double units = rint(flow_shift_decimal(single ? flow_widen((float)sorted[i]) : sorted[i],
                                               -precision->exponent));
        if (fabs(units) >= 1e15)
            return;
        first = isnan(first) ? units : first;
        multiple = flow_common_divisor(multiple, units - first);
    }
    if (multiple > 0) {
        precision->multiple = multiple;
        precision->phase = fmod(first, multiple);
    }
}

void flow_precision_fit(flow_precision *precision, const double *sorted, int64_t count, bool single)
{
    digit_census census;
    take_census(&census, sorted, count, single);
    precision->multiple = 1;
    precision->exponent = usual_exponent(&census, sorted, count);
    /* The largest numbers have fewer decimals than the rest, as %g or a float leaves them. */
    bool floats = census.top_place - precision->exponent >= census.longest &&
                  2 * (census.of_length[census.longest] + census.of_length[census.longest - 1] +
                       (single && census.longest > 2 ? census.of_length[census.longest - 2] : 0)) >=
                      census.nonzero;
    if (floats) {
        precision->digits = census.longest;
        precision->exponent = census.finest;
    } else if (count >= FEWEST_FOR_MULTIPLES) {
        find_multiple(precision, sorted, count, single);
    }
    if (precision->exponent < DBL_MIN_10_EXP)
        precision->exponent = DBL_MIN_10_EXP;
}

/* ---- Bounds. Each function sees the sample from its upper end, or mirrored by `sign`. ---- */

typedef struct {
    const double *sorted;
    int64_t count;
    double sign;
} sample_end;

static double from_end(sample_end end, int64_t i)
{
    return end.sign > 0 ? end.sorted[end.count - 1 - i] : -end.sorted[i];
}

/* Where the sample stops while it is as dense as elsewhere: at a round number if one is in reach.
 */
static double sharp_edge(sample_end end)
{
    enum { FEWEST_ROWS = 200 };
    if (end.count < FEWEST_ROWS)
        return INFINITY;
    int64_t last = end.count / 100 + 12;
    double extreme = from_end(end, 0), range = extreme - from_end(end, end.count - 1);
    double spacing = (extreme - from_end(end, last)) / (double)last;
    if (spacing * (double)end.count > 1.8 * range)
        return INFINITY;
    const double units[] = {90, 255, pow(10, floor(log10(range)))};
    for (int i = 0; i < 3; i++) {
        double round = ceil(extreme / units[i]) * units[i];
        if (round >= extreme && round - extreme <= 6 * spacing)
            return round;
    }
    return extreme + 12 * spacing;
}

static double upper_bound(const flow_precision *precision, sample_end end)
{
    double extreme = from_end(end, 0), step = flow_precision_step(precision);
    int64_t ties = 1;
    while (ties < end.count && from_end(end, ties) == extreme)
        ties++;
    if (extreme == 0 || ties >= 10 || (ties >= 3 && 10 * ties >= end.count))
        return extreme;
    double edge = sharp_edge(end);
    if (isfinite(edge))
        edge = fmax(extreme, end.sign * flow_precision_round(precision, end.sign * edge));
    if (edge < 0 || extreme > 0)
        return edge;
    if (precision->digits) /* these come as near to 0 as they like */
        return fmax(extreme, -DBL_MIN);
    /* The last point of the grid before 0. */
    double rest = fmod(precision->multiple - end.sign * precision->phase, precision->multiple);
    return fmax(extreme, rest > 0 ? -flow_shift_decimal(rest, precision->exponent) : -step);
}

void flow_precision_fit_bounds(flow_precision *precision, const double *sorted, int64_t count)
{
    flow_precision unbounded = *precision;
    unbounded.lowest = -INFINITY;
    unbounded.highest = INFINITY;
    precision->lowest = 0 - upper_bound(&unbounded, (sample_end){sorted, count, -1});
    precision->highest = upper_bound(&unbounded, (sample_end){sorted, count, 1});
}
