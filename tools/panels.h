/* What a figure looks like. */
#ifndef TOOLS_PANELS_H
#define TOOLS_PANELS_H

#include "tools/plot.h"
#include <cairo.h>

/* Draws the figure's panels, `across` to a row, and returns how many there are. */
int panels_draw(cairo_t *pen, const plot_figure *figure, int across);

#endif
