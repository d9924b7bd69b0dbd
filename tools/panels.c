#include "tools/panels.h"
#include "tools/axes.h"
#include <math.h>
#include <stdlib.h>

enum { BINS = 40, MOST_HISTOGRAMS = 13, LONGEST_TILE = 512, FLATTEST_TILE = 16 };

typedef struct {
    cairo_t *pen;
    const plot_figure *figure;
    int across, count;
} page;

static void next_panel(page *sheet)
{
    div_t place = div(sheet->count++, sheet->across);
    cairo_restore(sheet->pen);
    cairo_save(sheet->pen);
    cairo_translate(sheet->pen, place.rem * AXES_PANEL, place.quot * AXES_PANEL);
}

static axis axis_of_sets(const plot_figure *figure, int column)
{
    axis range = axis_empty(figure->column[column]);
    for (const plot_set *set = figure->sets; set < figure->sets + PLOT_SETS; set++)
        if (set->rows)
            axis_include(&range, set->values + column, set->rows, figure->columns);
    return range;
}

static void draw_dot(const axes *panel, double x, double y, double radius)
{
    if (!isfinite(x) || !isfinite(y))
        return;
    cairo_arc(panel->pen, axes_x(panel, x), axes_y(panel, y), radius, 0, 2 * M_PI);
    cairo_fill(panel->pen);
}

/* The first longitude and latitude, if there are both. */
static bool find_sphere(const plot_figure *figure, int plane[2])
{
    int longitude = -1, latitude = -1;
    for (int column = figure->columns; column-- > 0;) {
        longitude = figure->column[column].is_longitude ? column : longitude;
        latitude = figure->column[column].is_latitude ? column : latitude;
    }
    if (longitude < 0 || latitude < 0)
        return false;
    plane[0] = longitude;
    plane[1] = latitude;
    return true;
}

/* Those, or else the first two columns that are numbers. False if there are fewer. */
static bool choose_plane(const plot_figure *figure, int plane[2])
{
    if (find_sphere(figure, plane))
        return true;
    int found = 0;
    for (int is_time = 0; is_time < 2; is_time++)
        for (int column = 0; column < figure->columns && found < 2; column++)
            if (!figure->column[column].category_count && figure->column[column].is_time == is_time)
                plane[found++] = column;
    if (found == 2 && figure->column[plane[1]].is_time) {
        int time = plane[1];
        plane[1] = plane[0];
        plane[0] = time;
    }
    return found == 2;
}

/* The first column that dates snapshots, or -1. */
static int find_time(const plot_figure *figure)
{
    for (int column = 0; column < figure->columns; column++)
        if (figure->column[column].is_time)
            return column;
    return -1;
}

/* Hammer's projection, which keeps areas, so that dots lie as densely as they do on the sphere. */
static void go_to_place(cairo_t *pen, double longitude, double latitude)
{
    double across = remainder(longitude, 360) * M_PI / 360, up = latitude * M_PI / 180;
    double size = (AXES_PANEL - 8) / 4.0 / sqrt(1 + cos(up) * cos(across));
    cairo_line_to(pen, AXES_PANEL / 2.0 + 2 * size * cos(up) * sin(across),
                  AXES_PANEL / 2.0 - size * sin(up));
}

static void draw_globe(page *sheet, int index, const int plane[2])
{
    enum { DEGREES_APART = 30, PIECES = 60 };
    const plot_set *set = &sheet->figure->sets[index];
    cairo_t *pen = sheet->pen;
    axes_title(pen, set->label);
    cairo_set_source_rgb(pen, 0.75, 0.75, 0.75);
    cairo_set_line_width(pen, 0.4);
    for (int degrees = -180; degrees <= 180; degrees += DEGREES_APART)
        for (int is_parallel = 0; is_parallel <= (abs(degrees) < 90); is_parallel++) {
            for (int i = 0; i <= PIECES; i++) {
                double along = 180.0 * i / PIECES - 90;
                go_to_place(pen, is_parallel ? 2 * along : degrees, is_parallel ? degrees : along);
            }
            cairo_stroke(pen);
        }
    axes_colour(pen, index, 0.6);
    cairo_set_line_cap(pen, CAIRO_LINE_CAP_ROUND);
    cairo_set_line_width(pen, set->rows > 500 ? 1.2 : 3);
    for (int64_t row = 0; row < set->rows && row < PLOT_MOST_ROWS; row++) {
        const double *values = set->values + row * sheet->figure->columns;
        for (int end = 0; end < 2 && isfinite(values[plane[0]] + values[plane[1]]); end++)
            go_to_place(pen, values[plane[0]], values[plane[1]]);
        cairo_stroke(pen);
    }
}

/* Widens a small part of the sphere until a step east is as long as a step north. */
static void keep_shapes(axis *longitudes, axis *latitudes)
{
    double squeeze = fmax(cos((latitudes->low + latitudes->high) * M_PI / 360), 0.1);
    double extra =
        (longitudes->high - longitudes->low) * squeeze - (latitudes->high - latitudes->low);
    axis *shorter = extra > 0 ? latitudes : longitudes;
    shorter->low -= fabs(extra) / (extra > 0 ? 2 : 2 * squeeze);
    shorter->high += fabs(extra) / (extra > 0 ? 2 : 2 * squeeze);
}

static void draw_scatter(page *sheet, int index, const int plane[2])
{
    const plot_figure *figure = sheet->figure;
    const plot_set *set = &figure->sets[index];
    axis x = axis_padded(axis_of_sets(figure, plane[0])),
         y = axis_padded(axis_of_sets(figure, plane[1]));
    bool is_map = x.column.is_longitude && y.column.is_latitude;
    next_panel(sheet);
    if (is_map && x.high - x.low > 150) {
        draw_globe(sheet, index, plane);
        return;
    }
    if (is_map)
        keep_shapes(&x, &y);
    axes panel = axes_draw(sheet->pen, set->label, x, y);
    axes_colour(sheet->pen, index, 0.45);
    int time = find_time(figure);
    axis times = time < 0 ? x : axis_of_sets(figure, time);
    for (int64_t row = 0; row < set->rows && row < PLOT_MOST_ROWS; row++) {
        const double *values = set->values + row * figure->columns;
        if (time >= 0 && times.high > times.low) { /* from blue through green to red */
            double late = (values[time] - times.low) / (times.high - times.low);
            cairo_set_source_rgba(sheet->pen, 0.9 * late, 2.6 * late * (1 - late) + 0.1,
                                  0.9 - 0.9 * late, 0.45);
        }
        draw_dot(&panel, values[plane[0]], values[plane[1]], set->rows > 500 ? 1.2 : 2.2);
    }
}

static void draw_histograms(page *sheet, int column)
{
    const plot_figure *figure = sheet->figure;
    axis x = axis_padded(axis_of_sets(figure, column)), y = {0, 1e-9};
    int bins = x.column.category_count ? (int)fmin(x.column.category_count, BINS) : BINS;
    double shares[PLOT_SETS][BINS] = {{0}}, width = (x.high - x.low) / bins;
    for (int index = 0; index < PLOT_SETS; index++) {
        const plot_set *set = &figure->sets[index];
        for (int64_t row = 0; row < set->rows; row++) {
            double bin = (set->values[row * figure->columns + column] - x.low) / width;
            if (bin >= 0 && bin < bins)
                shares[index][(int)bin] += 1.0 / (double)set->rows;
        }
        axis_include(&y, shares[index], bins, 1);
    }
    y.high *= 1.15;
    next_panel(sheet);
    axes panel = axes_draw(sheet->pen, "", x, y);
    for (int index = 0; index < PLOT_SETS; index++) {
        if (!figure->sets[index].rows)
            continue;
        axes_legend(&panel, index, figure->sets[index].label);
        cairo_move_to(sheet->pen, axes_x(&panel, x.low), axes_y(&panel, 0));
        for (int corner = 0; corner < 2 * bins; corner++) {
            int bin = corner / 2, edge = bin + corner % 2;
            cairo_line_to(sheet->pen, axes_x(&panel, x.low + edge * width),
                          axes_y(&panel, shares[index][bin]));
        }
        cairo_line_to(sheet->pen, axes_x(&panel, x.high), axes_y(&panel, 0));
        cairo_stroke_preserve(sheet->pen);
        axes_colour(sheet->pen, index, 0.25);
        cairo_fill(sheet->pen);
    }
}

/* The first arrays of a set, each as a line: through its points if they are few, as particles are,
 * and otherwise of its first channel against the step. */
static void draw_arrays(page *sheet, int index)
{
    enum { MOST_LINES = 8, MOST_PARTICLES = 16 };
    const plot_figure *figure = sheet->figure;
    const plot_set *set = &figure->sets[index];
    bool in_plane =
        figure->steps <= MOST_PARTICLES && (figure->columns == 2 || figure->columns == 3);
    axis x = in_plane ? axis_of_sets(figure, 0) : (axis){0, figure->steps - 1, {"step"}};
    next_panel(sheet);
    axes panel = axes_draw(sheet->pen, set->label, axis_padded(x),
                           axis_padded(axis_of_sets(figure, in_plane)));
    for (int64_t line = 0; line < MOST_LINES && line < set->rows / figure->steps; line++) {
        axes_colour(sheet->pen, index, 1 - 0.1 * (double)line);
        for (int step = 0; step < figure->steps; step++) {
            const double *values = set->values + (line * figure->steps + step) * figure->columns;
            cairo_line_to(sheet->pen, axes_x(&panel, in_plane ? values[0] : step),
                          axes_y(&panel, values[in_plane]));
        }
        cairo_stroke(sheet->pen);
    }
}

static void draw_tables(page *sheet)
{
    const plot_figure *figure = sheet->figure;
    int plane[2];
    bool has_plane = choose_plane(figure, plane);
    for (int index = 0; figure->steps && index < PLOT_SETS; index++)
        if (figure->sets[index].rows)
            draw_arrays(sheet, index);
    for (int index = 0; has_plane && index < PLOT_SETS; index++)
        if (figure->sets[index].rows)
            draw_scatter(sheet, index, plane);
    if (has_plane && figure->columns == 2)
        return;
    for (int column = 0; column < figure->columns && column < MOST_HISTOGRAMS; column++)
        draw_histograms(sheet, column);
}

/* Without a plane, the first column is drawn against the time. */
static void draw_paths(page *sheet)
{
    const plot_figure *figure = sheet->figure;
    const plot_set *paths = &figure->paths;
    int plane[2] = {0, 0};
    bool has_plane = choose_plane(figure, plane);
    axis x = {0, figure->times - 1, {"step"}}, y = axis_empty(figure->column[plane[has_plane]]);
    int64_t points = figure->times * paths->rows, stride = paths->rows * figure->columns;
    axis_include(&y, paths->values + plane[has_plane], points, figure->columns);
    if (has_plane) {
        x = axis_empty(figure->column[plane[0]]);
        axis_include(&x, paths->values + plane[0], points, figure->columns);
    }
    next_panel(sheet);
    axes panel = axes_draw(sheet->pen, paths->label, axis_padded(x), axis_padded(y));
    for (int64_t row = 0; row < paths->rows && row < PLOT_MOST_PATHS; row++) {
        double first[2] = {0}, last[2] = {0};
        for (int time = 0; time < figure->times; time++) {
            const double *values = paths->values + time * stride + row * figure->columns;
            double *point = time ? last : first;
            point[0] = has_plane ? values[plane[0]] : time;
            point[1] = values[plane[has_plane]];
            if (isfinite(point[0] + point[1]))
                cairo_line_to(sheet->pen, axes_x(&panel, point[0]), axes_y(&panel, point[1]));
        }
        cairo_set_source_rgba(sheet->pen, 0.3, 0.3, 0.3, 0.3);
        cairo_stroke(sheet->pen);
        axes_colour(sheet->pen, 0, 0.8);
        draw_dot(&panel, first[0], first[1], 1.6);
        axes_colour(sheet->pen, 1, 0.8);
        draw_dot(&panel, last[0], last[1], 1.6);
    }
}

static void draw_losses(page *sheet)
{
    const plot_set *losses = sheet->figure->losses;
    axis x = axis_empty((plot_column){"step"}), y = axis_empty((plot_column){"loss"});
    for (const plot_set *set = losses; set < losses + PLOT_SETS; set++) {
        if (!set->rows)
            continue;
        /* The first losses would flatten the rest of the curve. */
        int64_t skipped = set->rows / 20;
        axis_include(&x, set->values, set->rows, 2);
        axis_include(&y, set->values + 2 * skipped + 1, set->rows - skipped, 2);
    }
    next_panel(sheet);
    axes panel = axes_draw(sheet->pen, "loss", axis_padded(x), axis_padded(y));
    cairo_set_line_width(sheet->pen, 1.3);
    for (int index = 0; index < PLOT_SETS; index++) {
        const plot_set *set = &losses[index];
        if (set->rows)
            axes_legend(&panel, index, set->label);
        for (int64_t row = 0; row < set->rows; row++)
            cairo_line_to(sheet->pen, axes_x(&panel, set->values[2 * row]),
                          axes_y(&panel, fmin(set->values[2 * row + 1], 2 * y.high)));
        cairo_stroke(sheet->pen);
    }
}

/* The mean colour of the pixels that lie under one pixel of an image's tile. */
static uint32_t tile_pixel(const plot_figure *figure, const double *image,
                           cairo_rectangle_int_t tile, int64_t x, int64_t y)
{
    int64_t left = x * figure->width / tile.width,
            right = ((x + 1) * figure->width - 1) / tile.width;
    int64_t top = y * figure->height / tile.height,
            bottom = ((y + 1) * figure->height - 1) / tile.height;
    double area = (double)((right - left + 1) * (bottom - top + 1));
    uint32_t pixel = 0;
    for (int colour = 0; colour < 3; colour++) {
        const double *plane = image + (figure->channels >= 3 ? colour : 0);
        double sum = 0;
        for (int64_t row = top; row <= bottom; row++)
            for (int64_t column = left; column <= right; column++)
                sum += fmin(fmax(plane[(row * figure->width + column) * figure->channels], 0), 1);
        pixel = pixel << 8 | (uint32_t)lround(255 * sum / area);
    }
    return pixel;
}

/* Long images shrink, as cairo's surfaces are limited, and thin ones widen until they show. */
static int tile_side(const plot_figure *figure, int side)
{
    double longest = fmax(figure->width, figure->height);
    return (int)ceil(fmax(side, longest / FLATTEST_TILE) * fmin(longest, LONGEST_TILE) / longest);
}

static void draw_images(page *sheet, const plot_set *set)
{
    const plot_figure *figure = sheet->figure;
    int count = (int)fmin((double)set->rows, PLOT_MOST_IMAGES), side = (int)ceil(sqrt(count));
    cairo_rectangle_int_t tile = {0, 0, tile_side(figure, figure->width),
                                  tile_side(figure, figure->height)};
    int width = side * (tile.width + 1) + 1;
    int height = (count + side - 1) / side * (tile.height + 1) + 1;
    cairo_surface_t *grid = cairo_image_surface_create(CAIRO_FORMAT_RGB24, width, height);
    cairo_surface_flush(grid);
    uint32_t *canvas = (uint32_t *)cairo_image_surface_get_data(grid);
    int stride = cairo_image_surface_get_stride(grid) / (int)sizeof *canvas;
    for (int i = 0; canvas && i < count; i++) {
        tile.x = 1 + i % side * (tile.width + 1);
        tile.y = 1 + i / side * (tile.height + 1);
        for (int y = 0; y < tile.height; y++)
            for (int x = 0; x < tile.width; x++)
                canvas[(tile.y + y) * stride + tile.x + x] =
                    tile_pixel(figure, set->values + (int64_t)i * figure->columns, tile, x, y);
    }
    cairo_surface_mark_dirty(grid);

    next_panel(sheet);
    axes_title(sheet->pen, set->label);
    double zoom = (AXES_PANEL - 36) / fmax(width, height);
    cairo_translate(sheet->pen, 26, 26);
    cairo_scale(sheet->pen, zoom, zoom);
    cairo_pattern_t *pixels = cairo_pattern_create_for_surface(grid);
    cairo_pattern_set_filter(pixels, zoom >= 1 ? CAIRO_FILTER_NEAREST : CAIRO_FILTER_GOOD);
    cairo_set_source(sheet->pen, pixels);
    cairo_paint(sheet->pen);
    cairo_pattern_destroy(pixels);
    cairo_surface_destroy(grid);
}

int panels_draw(cairo_t *pen, const plot_figure *figure, int across)
{
    page sheet = {pen, figure, across};
    cairo_save(pen);
    for (int index = 0; figure->height && index < PLOT_SETS; index++)
        if (figure->sets[index].rows)
            draw_images(&sheet, &figure->sets[index]);
    if (!figure->height && (figure->sets[0].rows || figure->sets[1].rows))
        draw_tables(&sheet);
    /* A sphere's points are moved in a plane, so their paths would jump across the map. */
    if (!figure->height && figure->paths.rows && !find_sphere(figure, (int[2]){0}))
        draw_paths(&sheet);
    if (figure->losses[0].rows)
        draw_losses(&sheet);
    cairo_restore(pen);
    return sheet.count;
}
