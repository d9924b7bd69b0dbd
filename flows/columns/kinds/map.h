/* A quantile map: the smooth, increasing map under which a column's numbers are standard normal.
 *
 * It is a rational-quadratic spline through a few knots, none of which is a cell. Beyond the last
 * knot it grows like a logarithm, so a remote number is never far in its image. */
#ifndef FLOWS_COLUMNS_KINDS_MAP_H
#define FLOWS_COLUMNS_KINDS_MAP_H

#include "flows/store/store.h"

typedef struct {
    int count;           /* of knots: at least 2, or 0 for no map */
    double *x, *z;       /* the knots and their images */
    double low, high;    /* the ends of its domain, which may be infinite */
    double reach;        /* the data hardly has an image of a larger size */
    double *derivatives; /* at the knots; derived */
} flow_map;

/* Fits a map, whose `low` and `high` are set, to `sorted`: `count` distinct numbers that stand for
 * `population`. Fails for lack of memory. */
bool flow_map_fit(flow_map *map, const double *sorted, int64_t count, int64_t population);

/* Replaces a fitted map with one that standardises numbers up to `length` deviations from the mean,
 * and lets samples lie anywhere. Fails for lack of memory. */
bool flow_map_straight(flow_map *map, double mean, double deviation, double length);

/* Writes or reads a map, and returns whether it is sound. */
bool flow_map_store(flow_map *map, flow_store *store);

void flow_map_clear(flow_map *map);

/* A number outside the domain is taken to be just inside. `slope` is NULL, or gets the derivative.
 */
double flow_map_apply(const flow_map *map, double x, double *slope);

double flow_map_invert(const flow_map *map, double z);

/* The number below which a standard normal lies with this probability. */
double flow_normal_quantile(double share);

#endif
