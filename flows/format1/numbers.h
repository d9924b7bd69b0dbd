/* What a column of numbers has in a model of format 1, and no new model has: a curved scale made of
 * formulas, and the bins from which a condition is drawn. */
#ifndef FLOWS_FORMAT1_NUMBERS_H
#define FLOWS_FORMAT1_NUMBERS_H

#include "flows/store/store.h"
#include <math.h>

enum { FLOW_BIN_KNOTS = 9, FLOW_MOST_BINS = 16 };

typedef struct {
    double low, high;     /* the ends of the curve's domain, which may be infinite */
    double softness;      /* with one end: within this of it, the curve is a logarithm */
    double middle, width; /* then asinh((u - middle) / width), unless the width is 0 */
    double *knots;        /* [bin_count, FLOW_BIN_KNOTS]: the quantiles of each bin */
    int bin_count;
} flow_format1_numbers;

static inline bool flow_format1_is_curved(const flow_format1_numbers *numbers)
{
    return numbers->low > -INFINITY || numbers->high < INFINITY || numbers->width != 0;
}

/* A number outside the domain is taken to be just inside. If `log_slope` is not NULL, the logarithm
 * of the derivative is added to it. */
double flow_format1_curve(const flow_format1_numbers *numbers, double x, double *log_slope);

double flow_format1_uncurve(const flow_format1_numbers *numbers, double y);

int32_t flow_format1_bin_of(const flow_format1_numbers *numbers, double x);

/* The number of a bin that a uniform number picks. */
double flow_format1_bin_value(const flow_format1_numbers *numbers, int32_t bin, double uniform);

/* Writes or reads them, and returns whether they are sound. */
bool flow_format1_store_numbers(flow_format1_numbers *numbers, flow_store *store);

#endif
