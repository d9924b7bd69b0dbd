#include "flows/format1/numbers.h"
#include <float.h>

/* How far `to` is past `from`, but no less than doubles can tell apart there. */
static double gap(double from, double to)
{
    double least = fabs(from) * DBL_EPSILON + DBL_MIN;
    return to - from > least ? to - from : least;
}

/* The inverse of softplus: a logarithm near 0, and linear beyond `softness`. */
static double open_end(double distance, double softness, double *log_slope)
{
    double ratio = fmax(distance / softness, DBL_MIN), bend = log(-expm1(-ratio));
    if (log_slope)
        *log_slope -= bend + log(softness);
    return ratio + bend;
}

static double close_end(double u, double softness)
{
    return softness * (fmax(u, 0) + log1p(exp(-fabs(u))));
}

static double open_bounds(const flow_format1_numbers *curve, double x, double *log_slope)
{
    if (isinf(curve->high))
        return isinf(curve->low) ? x : open_end(gap(curve->low, x), curve->softness, log_slope);
    if (isinf(curve->low))
        return -open_end(gap(x, curve->high), curve->softness, log_slope);
    double below = log(gap(curve->low, x)), above = log(gap(x, curve->high));
    if (log_slope)
        *log_slope += log(curve->high - curve->low) - below - above;
    return below - above;
}

static double close_bounds(const flow_format1_numbers *curve, double u)
{
    if (isinf(curve->high))
        return isinf(curve->low) ? u : curve->low + close_end(u, curve->softness);
    if (isinf(curve->low))
        return curve->high - close_end(-u, curve->softness);
    double inside = (curve->high - curve->low) / (1 + exp(fabs(u)));
    return u < 0 ? curve->low + inside : curve->high - inside;
}

static double compress_tails(const flow_format1_numbers *curve, double u, double *log_slope)
{
    if (curve->width == 0)
        return u;
    if (log_slope)
        *log_slope -= log(hypot(u - curve->middle, curve->width));
    return asinh((u - curve->middle) / curve->width);
}

double flow_format1_curve(const flow_format1_numbers *numbers, double x, double *log_slope)
{
    return compress_tails(numbers, open_bounds(numbers, x, log_slope), log_slope);
}

double flow_format1_uncurve(const flow_format1_numbers *numbers, double y)
{
    return close_bounds(numbers,
                        numbers->width == 0 ? y : numbers->middle + numbers->width * sinh(y));
}

int32_t flow_format1_bin_of(const flow_format1_numbers *numbers, double x)
{
    int32_t bin = 0;
    while (bin + 1 < numbers->bin_count && x > numbers->knots[(bin + 1) * FLOW_BIN_KNOTS - 1])
        bin++;
    return bin;
}

double flow_format1_bin_value(const flow_format1_numbers *numbers, int32_t bin, double uniform)
{
    double place = uniform * (FLOW_BIN_KNOTS - 1);
    const double *knot = numbers->knots + bin * FLOW_BIN_KNOTS + (int)place;
    return knot[0] + (place - floor(place)) * (knot[1] - knot[0]);
}

bool flow_format1_store_numbers(flow_format1_numbers *numbers, flow_store *store)
{
    flow_store_real(store, "low", &numbers->low, -INFINITY);
    flow_store_real(store, "high", &numbers->high, INFINITY);
    flow_store_real(store, "softness", &numbers->softness, 0);
    flow_store_real(store, "middle", &numbers->middle, 0);
    flow_store_real(store, "width", &numbers->width, 0);
    int64_t knots =
        flow_store_reals(store, "knots", &numbers->knots, numbers->bin_count * FLOW_BIN_KNOTS);
    if (store->reads)
        numbers->bin_count = (int)(knots / FLOW_BIN_KNOTS);
    bool has_one_end = !isinf(numbers->low) != !isinf(numbers->high);
    return numbers->bin_count <= FLOW_MOST_BINS && numbers->width >= 0 &&
           numbers->low < numbers->high && (!has_one_end || numbers->softness > 0);
}
