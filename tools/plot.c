#include "tools/plot.h"
#include "tools/command.h"
#include <string.h>
#include <strings.h>

static bool has_extension(const char *path, const char *extension)
{
    const char *dot = path ? strrchr(path, '.') : NULL;
    return dot && strcasecmp(dot, extension) == 0;
}

bool plot_is_picture(const char *path)
{
    return has_extension(path, ".png") || has_extension(path, ".svg");
}

void plot_check(const char *path)
{
    if (path && !plot_is_picture(path))
        command_misuse("the name of a picture ends in .png or .svg, unlike %s", path);
    if (path && !TAPEFLOW_CAIRO)
        command_fail("cannot draw %s: tapeflow was built without cairo", path);
}

#if TAPEFLOW_CAIRO
#include "tools/axes.h"
#include "tools/panels.h"
#include <cairo-svg.h>
#include <math.h>

enum { PIXELS_PER_POINT = 2 };

static cairo_status_t append(void *stream, const unsigned char *bytes, unsigned int count)
{
    return fwrite(bytes, 1, count, stream) == count ? CAIRO_STATUS_SUCCESS
                                                    : CAIRO_STATUS_WRITE_ERROR;
}

/* A pen with nothing to draw on counts the panels at no cost. */
static int count_panels(const plot_figure *figure)
{
    cairo_t *pen = cairo_create(NULL);
    int count = panels_draw(pen, figure, 1);
    cairo_destroy(pen);
    return count;
}

void plot_write(const char *path, const plot_figure *figure)
{
    ad_error error;
    nn_file *file = nn_file_open(path, &error);
    command_check(file, &error);
    int count = count_panels(figure), across = count <= 4 ? count : (int)ceil(sqrt(count));
    int width = across * AXES_PANEL, height = (count + across - 1) / across * AXES_PANEL;
    bool is_svg = has_extension(path, ".svg");
    int zoom = is_svg ? 1 : PIXELS_PER_POINT;
    cairo_surface_t *surface =
        is_svg ? cairo_svg_surface_create_for_stream(append, nn_file_stream(file), width, height)
               : cairo_image_surface_create(CAIRO_FORMAT_RGB24, zoom * width, zoom * height);

    cairo_t *pen = cairo_create(surface);
    cairo_scale(pen, zoom, zoom);
    cairo_set_source_rgb(pen, 1, 1, 1);
    cairo_paint(pen);
    cairo_select_font_face(pen, "sans-serif", CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_NORMAL);
    panels_draw(pen, figure, across);
    cairo_status_t status = cairo_status(pen);
    cairo_destroy(pen);
    if (!status && !is_svg)
        status = cairo_surface_write_to_png_stream(surface, append, nn_file_stream(file));
    cairo_surface_finish(surface);
    status = status ? status : cairo_surface_status(surface);
    cairo_surface_destroy(surface);
    if (status)
        command_fail("cannot draw %s: %s", path, cairo_status_to_string(status));
    command_check(nn_file_commit(file, &error), &error);
}
#else
void plot_write(const char *path, const plot_figure *figure)
{
    (void)figure;
    plot_check(path);
}
#endif
