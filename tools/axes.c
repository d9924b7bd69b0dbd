#include "tools/axes.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { LEFT = 56, RIGHT = AXES_PANEL - 12, TOP = 26, BOTTOM = AXES_PANEL - 42, MOST_TICKS = 6 };

axis axis_empty(plot_column column)
{
    return (axis){INFINITY, -INFINITY, column};
}

void axis_include(axis *range, const double *values, int64_t count, int64_t stride)
{
    for (int64_t i = 0; i < count; i++)
        if (isfinite(values[i * stride])) {
            range->low = fmin(range->low, values[i * stride]);
            range->high = fmax(range->high, values[i * stride]);
        }
}

axis axis_padded(axis range)
{
    if (range.column.category_count)
        return (axis){-0.5, range.column.category_count - 0.5, range.column};
    if (range.low > range.high)
        return (axis){0, 1, range.column};
    double margin = range.high > range.low ? 0.04 * (range.high - range.low)
                                           : fmax(0.5, 0.01 * fabs(range.low));
    return (axis){range.low - margin, range.high + margin, range.column};
}

double axes_x(const axes *panel, double x)
{
    return LEFT + (RIGHT - LEFT) * (x - panel->x.low) / (panel->x.high - panel->x.low);
}

double axes_y(const axes *panel, double y)
{
    return BOTTOM - (BOTTOM - TOP) * (y - panel->y.low) / (panel->y.high - panel->y.low);
}

void axes_colour(cairo_t *pen, int set, double opacity)
{
    static const double colours[PLOT_SETS][3] = {{0, 0.45, 0.7}, {0.84, 0.37, 0}};
    cairo_set_source_rgba(pen, colours[set][0], colours[set][1], colours[set][2], opacity);
}

/* `anchor` is the share of the text that lies before x. Text is shrunk to fit `room`. */
static void write_text(cairo_t *pen, const char *text, double x, double y, double anchor,
                       double size, double room)
{
    cairo_text_extents_t extents;
    cairo_set_font_size(pen, size);
    cairo_text_extents(pen, text, &extents);
    if (extents.x_advance > room)
        cairo_set_font_size(pen, size * room / extents.x_advance);
    cairo_move_to(pen, x - anchor * fmin(extents.x_advance, room), y);
    cairo_show_text(pen, text);
    cairo_new_path(pen);
}

void axes_title(cairo_t *pen, const char *title)
{
    cairo_set_source_rgb(pen, 0.15, 0.15, 0.15);
    write_text(pen, title, 0.5 * (LEFT + RIGHT), TOP - 8, 0.5, 13, RIGHT - LEFT);
}

void axes_legend(const axes *panel, int set, const char *label)
{
    axes_colour(panel->pen, set, 1);
    write_text(panel->pen, label, RIGHT - 6, TOP + 15 + 14 * set, 1, 11, RIGHT - LEFT);
}

/* 1, 2 or 5 times a power of ten. */
static double tick_spacing(const axis *range)
{
    double least = (range->high - range->low) / MOST_TICKS, unit = pow(10, floor(log10(least)));
    double spacing = unit * (least <= 2 * unit ? 2 : least <= 5 * unit ? 5 : 10);
    return range->column.category_count > MOST_TICKS ? spacing
           : range->column.category_count            ? 1
                                                     : spacing;
}

static void draw_ticks(const axes *panel, const axis *range)
{
    double spacing = tick_spacing(range), first = ceil(range->low / spacing);
    for (int i = 0; i <= MOST_TICKS && (first + i) * spacing <= range->high; i++) {
        double value = (first + i) * spacing + 0.0;
        char number[32];
        snprintf(number, sizeof number, "%.7g", value);
        const char *label =
            range->column.category_count ? range->column.categories[lround(value)] : number;
        if (range == &panel->x) {
            double x = axes_x(panel, value);
            write_text(panel->pen, label, x, BOTTOM + 15, 0.5, 10,
                       0.9 * (axes_x(panel, value + spacing) - x));
            cairo_rectangle(panel->pen, x - 0.4, BOTTOM, 0.8, 4);
        } else {
            double y = axes_y(panel, value);
            write_text(panel->pen, label, LEFT - 6, y + 3.5, 1, 10, LEFT - 22);
            cairo_rectangle(panel->pen, LEFT - 4, y - 0.4, 4, 0.8);
        }
        cairo_fill(panel->pen);
    }
}

axes axes_draw(cairo_t *pen, const char *title, axis x, axis y)
{
    axes panel = {pen, x, y};
    axes_title(pen, title);
    draw_ticks(&panel, &panel.x);
    write_text(pen, x.column.name, 0.5 * (LEFT + RIGHT), BOTTOM + 31, 0.5, 11, RIGHT - LEFT);
    if (y.column.name) {
        draw_ticks(&panel, &panel.y);
        cairo_save(pen);
        cairo_rotate(pen, -M_PI / 2);
        write_text(pen, y.column.name, -0.5 * (TOP + BOTTOM), 13, 0.5, 11, BOTTOM - TOP);
        cairo_restore(pen);
    }
    cairo_set_line_width(pen, 0.8);
    cairo_rectangle(pen, LEFT, TOP, RIGHT - LEFT, BOTTOM - TOP);
    cairo_stroke_preserve(pen);
    cairo_clip(pen);
    return panel;
}
