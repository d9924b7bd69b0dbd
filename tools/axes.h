/* One panel of a picture: its frame, ticks and labels, and where a value falls in it. */
#ifndef TOOLS_AXES_H
#define TOOLS_AXES_H

#include "tools/plot.h"
#include <cairo.h>

enum { AXES_PANEL = 340 }; /* the side of a panel, in points */

typedef struct {
    double low, high;
    plot_column column;
} axis;

typedef struct {
    cairo_t *pen;
    axis x, y;
} axes;

/* An axis that holds no value yet. */
axis axis_empty(plot_column column);

/* Widens the axis to hold `count` values that lie `stride` apart. */
void axis_include(axis *range, const double *values, int64_t count, int64_t stride);

/* The axis with a margin, and never of zero length. */
axis axis_padded(axis range);

/* Draws the frame in the panel at the pen's origin, and clips the pen to it. A y axis without a
 * name gets no ticks. */
axes axes_draw(cairo_t *pen, const char *title, axis x, axis y);

/* Where a value lies on the page. */
double axes_x(const axes *panel, double x);
double axes_y(const axes *panel, double y);

/* Takes up the colour of a set. */
void axes_colour(cairo_t *pen, int set, double opacity);

/* Names a set in the corner, in its colour. */
void axes_legend(const axes *panel, int set, const char *label);

/* A title above the frame's place. */
void axes_title(cairo_t *pen, const char *title);

#endif
