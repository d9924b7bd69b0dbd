/* The smooth, increasing map from a column's numbers to a coordinate that is near standard normal:
 * open the bounds, compress the tails, and standardise. */
#ifndef FLOWS_COLUMNS_KINDS_WARP_H
#define FLOWS_COLUMNS_KINDS_WARP_H

#include <tapeflow/api.h>

typedef struct {
    double low, high;     /* the ends of its domain, which may be infinite */
    double softness;      /* with one end: within this of it, the map is a logarithm */
    double middle, width; /* asinh((u - middle) / width), unless the width is 0 */
    double mean, deviation;
} flow_warp;

flow_warp flow_warp_affine(double mean, double deviation);

bool flow_warp_is_affine(const flow_warp *warp);

/* A number outside the domain is taken to be just inside. If `log_slope` is not NULL, the logarithm
 * of the derivative is added to it. */
double flow_warp_apply(const flow_warp *warp, double x, double *log_slope);

double flow_warp_invert(const flow_warp *warp, double y);

/* The map under which `sorted`, a sample of `count` out of `population` numbers with their least
 * and greatest, is likeliest to be normal. It is affine unless that is clearly worse or would often
 * pass `low` or `high`. */
flow_warp flow_warp_fit(const double *sorted, int64_t count, int64_t population, double low,
                        double high, flow_warp affine);

#endif
