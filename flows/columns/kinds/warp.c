#include "flows/columns/kinds/warp.h"
#include "flows/table/entities.h"
#include <float.h>
#include <math.h>

flow_warp flow_warp_affine(double mean, double deviation)
{
    return (flow_warp){-INFINITY, INFINITY, .mean = mean, .deviation = deviation};
}

bool flow_warp_is_affine(const flow_warp *warp)
{
    return isinf(warp->low) && isinf(warp->high) && warp->width == 0;
}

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

static double open_bounds(const flow_warp *warp, double x, double *log_slope)
{
    if (isinf(warp->high))
        return isinf(warp->low) ? x : open_end(gap(warp->low, x), warp->softness, log_slope);
    if (isinf(warp->low))
        return -open_end(gap(x, warp->high), warp->softness, log_slope);
    double below = log(gap(warp->low, x)), above = log(gap(x, warp->high));
    if (log_slope)
        *log_slope += log(warp->high - warp->low) - below - above;
    return below - above;
}

static double close_bounds(const flow_warp *warp, double u)
{
    if (isinf(warp->high))
        return isinf(warp->low) ? u : warp->low + close_end(u, warp->softness);
    if (isinf(warp->low))
        return warp->high - close_end(-u, warp->softness);
    double inside = (warp->high - warp->low) / (1 + exp(fabs(u)));
    return u < 0 ? warp->low + inside : warp->high - inside;
}

static double compress_tails(const flow_warp *warp, double u, double *log_slope)
{
    if (warp->width == 0)
        return u;
    if (log_slope)
        *log_slope -= log(hypot(u - warp->middle, warp->width));
    return asinh((u - warp->middle) / warp->width);
}

double flow_warp_apply(const flow_warp *warp, double x, double *log_slope)
{
    if (log_slope)
        *log_slope -= log(warp->deviation);
    return (compress_tails(warp, open_bounds(warp, x, log_slope), log_slope) - warp->mean) /
           warp->deviation;
}

double flow_warp_invert(const flow_warp *warp, double y)
{
    double v = y * warp->deviation + warp->mean;
    return close_bounds(warp, warp->width == 0 ? v : warp->middle + warp->width * sinh(v));
}

/* ---- Fitting ---- */

enum { QUANTILES = 192, NODES = QUANTILES + 2 };

/* The sample in brief: evenly spaced quantiles between its two extremes, which weigh one row each.
 */
typedef struct {
    double x[NODES], weight[NODES];
    int count;
    double penalty; /* the gain in nats per row that each added stage must beat */
} summary;

typedef struct {
    flow_warp warp;
    double fit;
} candidate;

static double quantile(const double *nodes, int count, double share)
{
    return nodes[(int)(share * (count - 1) + 0.5)];
}

/* Standardises `warp` on the opened nodes, and keeps it if its likelihood is the best so far. */
static void consider(const summary *sample, const double *opened, double fit, flow_warp warp,
                     candidate *best)
{
    double v[NODES] = {0}, mean = 0, variance = 0;
    for (int i = 0; i < sample->count; i++) {
        double log_slope = 0;
        v[i] = compress_tails(&warp, opened[i], &log_slope);
        fit += sample->weight[i] * log_slope;
        mean += sample->weight[i] * v[i];
    }
    double unit =
        v[sample->count - 1] - v[0]; /* keeps the squares of tiny numbers from vanishing */
    for (int i = 0; i < sample->count; i++)
        variance += sample->weight[i] * ((v[i] - mean) / unit) * ((v[i] - mean) / unit);
    warp.mean = mean;
    warp.deviation = unit * sqrt(variance);
    fit -= log(warp.deviation);
    if (isfinite(fit) && fit > best->fit)
        *best = (candidate){warp, fit};
}

/* Tries the bounds of `warp` with its tails as they are, and compressed around several points. */
static void consider_tails(const summary *sample, flow_warp warp, double fit, candidate *best)
{
    static const double middles[] = {0, 0.03, 0.15, 0.3, 0.5, 0.7, 0.85, 0.97, 1};
    double opened[NODES];
    int count = sample->count;
    for (int i = 0; i < count; i++) {
        double log_slope = 0;
        opened[i] = open_bounds(&warp, sample->x[i], &log_slope);
        fit += sample->weight[i] * log_slope;
    }
    consider(sample, opened, fit, warp, best);
    for (size_t i = 0; i < sizeof middles / sizeof *middles; i++) {
        /* A narrower width would blow one cluster up at the others' expense. */
        double narrowest = quantile(opened, count, fmin(middles[i] + 0.1, 1)) -
                           quantile(opened, count, fmax(middles[i] - 0.1, 0));
        warp.middle = flow_blur(quantile(opened, count, middles[i]), narrowest);
        for (int factor = 1; factor <= 9; factor *= 3) {
            warp.width = factor * flow_blur_size(narrowest);
            consider(sample, opened, fit - sample->penalty, warp, best);
        }
    }
}

static void consider_one_end(const summary *sample, flow_warp warp, double fit, candidate *best)
{
    static const double shares[] = {0.02, 0.3, 0.8, 1};
    for (size_t i = 0; i < sizeof shares / sizeof *shares; i++) {
        warp.softness = isinf(warp.high)
                            ? quantile(sample->x, sample->count, shares[i]) - warp.low
                            : warp.high - quantile(sample->x, sample->count, 1 - shares[i]);
        warp.softness = flow_blur_size(warp.softness) * (shares[i] == 1 ? 4 : 1);
        if (warp.softness > 0)
            consider_tails(sample, warp, fit, best);
    }
}

static summary summarise(const double *sorted, int64_t count, int64_t population)
{
    int inner = count - 2 < QUANTILES ? (int)count - 2 : QUANTILES;
    summary sample = {{sorted[0]}, {1 / (double)population}, inner + 2, 0.02 + 4 / (double)count};
    for (int i = 0; i < inner; i++) {
        sample.x[i + 1] = sorted[1 + (int64_t)((i + 0.5) * (double)(count - 2) / inner)];
        sample.weight[i + 1] = (1 - 2 * sample.weight[0]) / inner;
    }
    sample.x[inner + 1] = sorted[count - 1];
    sample.weight[inner + 1] = sample.weight[0];
    return sample;
}

flow_warp flow_warp_fit(const double *sorted, int64_t count, int64_t population, double low,
                        double high, flow_warp affine)
{
    if (count < 8)
        return affine;
    summary sample = summarise(sorted, count, population);
    /* A flow blurs an edge by a fraction of the spread, so only a near bound would be passed. */
    double reach = 0.25 * (quantile(sorted, (int)count, 0.84) - quantile(sorted, (int)count, 0.16));
    bool near_low = quantile(sorted, (int)count, 0.002) - low < reach;
    bool near_high = high - quantile(sorted, (int)count, 0.998) < reach;
    candidate best = {affine, -INFINITY};
    if (!near_low && !near_high)
        consider_tails(&sample, affine, 0, &best);
    if (isfinite(low) && !near_high)
        consider_one_end(&sample, (flow_warp){low, INFINITY}, -sample.penalty, &best);
    if (isfinite(high) && !near_low)
        consider_one_end(&sample, (flow_warp){-INFINITY, high}, -sample.penalty, &best);
    if (isfinite(low) && isfinite(high))
        consider_tails(&sample, (flow_warp){low, high}, -sample.penalty, &best);
    return flow_warp_is_affine(&best.warp) ? affine : best.warp;
}
