/* Pictures, as PNG or SVG. Values that are not finite are left out. */
#ifndef TOOLS_PLOT_H
#define TOOLS_PLOT_H

#include <stdbool.h>
#include <stdint.h>

enum { PLOT_SETS = 2, PLOT_MOST_ROWS = 4000, PLOT_MOST_PATHS = 200, PLOT_MOST_IMAGES = 100 };

/* Rows of numbers. A set with no rows is left out. */
typedef struct {
    const char *label;
    int64_t rows;
    const double *values; /* [rows][columns] */
} plot_set;

typedef struct {
    const char *name;
    int category_count; /* if not 0, values are indices of `categories` */
    const char *const *categories;
    bool is_latitude, is_longitude; /* in degrees */
    bool is_time;                   /* of snapshots: it colours the dots */
} plot_column;

/* Whatever is set is drawn, in panels of one picture. */
typedef struct {
    int columns;
    const plot_column *column;
    plot_set sets[PLOT_SETS]; /* side by side, with a histogram of each column */

    int steps; /* if not 0, each run of this many of the sets' rows is one array */

    int times;      /* of each trajectory */
    plot_set paths; /* [times][rows][columns] */

    /* If `height` is set, the sets' rows are images [height][width][channels], from 0 to 1. */
    int height, width, channels;

    plot_set losses[PLOT_SETS]; /* rows of a step and a loss */
} plot_figure;

/* Whether the name ends in .png or .svg. */
bool plot_is_picture(const char *path);

/* Stops the tool unless it can draw a picture of this name. NULL is allowed. */
void plot_check(const char *path);

/* Writes the picture atomically, or stops the tool. */
void plot_write(const char *path, const plot_figure *figure);

#endif
