/* The numbers that a column can hold: a grid, significant digits, and bounds. */
#ifndef FLOWS_COLUMNS_KINDS_GRID_H
#define FLOWS_COLUMNS_KINDS_GRID_H

#include <tapeflow/api.h>

typedef struct {
    /* The grid is (phase + k * multiple) * 10^exponent. A multiple of 0 means no grid. */
    double multiple, phase;
    int exponent;
    int digits; /* if not 0, numbers have this many significant digits instead */
    double lowest, highest;
} flow_grid;

static inline double flow_clamp(double x, double lowest, double highest)
{
    return x < lowest ? lowest : x > highest ? highest : x;
}

/* Whether rounding to it leaves gaps that a flow could notice. */
static inline bool flow_grid_is_coarse(const flow_grid *grid)
{
    enum { COARSE_DIGITS = 4 };
    return grid->multiple > 0 && grid->digits <= COARSE_DIGITS;
}

/* The grid's spacing, or 0. */
double flow_grid_step(const flow_grid *grid);

/* The length of the interval that rounds to `x`, or 0 if it is too short to matter. */
double flow_grid_cell(const flow_grid *grid, double x);

/* The point of that interval that a uniform number picks. */
double flow_grid_spread(const flow_grid *grid, double x, double uniform);

/* The nearest number that the column can hold. */
double flow_grid_round(const flow_grid *grid, double x);

/* Finds the grid or digits of `sorted`, a sample that is not constant. One finer number in
 * `stray` does not count. With `single`, the numbers were stored as float32. */
void flow_grid_fit(flow_grid *grid, const double *sorted, int64_t count, bool single, int stray);

/* Of whole numbers. */
double flow_common_divisor(double a, double b);

#endif
