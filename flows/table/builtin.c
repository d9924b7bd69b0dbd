/* The built-in sets of points in the plane. */

#include "flows/table/table.h"

enum { DEFAULT_ROWS = 100000 };

typedef struct {
    double x, y;
} point;

/* A set is a curve or region, reached from three uniform draws, plus normal noise. */
typedef struct {
    const char *name;
    point (*place)(double u, double v, double w);
    double noise;
} builtin_set;

static point moons(double u, double v, double w)
{
    (void)w;
    double x = cos(M_PI * u), y = sin(M_PI * u);
    return v < 0.5 ? (point){2 * x - 1, 2 * y} : (point){1 - 2 * x, 1 - 2 * y};
}

static point eight_gaussians(double u, double v, double w)
{
    (void)v, (void)w;
    double angle = M_PI / 4 * floor(8 * u);
    return (point){5 * cos(angle), 5 * sin(angle)};
}

static point checkerboard(double u, double v, double w)
{
    double x = 4 * u - 2, row = 2 * floor(2 * w) - 2 + fabs(fmod(floor(x), 2));
    return (point){x / 0.45, (row + v) / 0.45};
}

static point spirals(double u, double v, double w)
{
    (void)w;
    double angle = 3 * M_PI * sqrt(u), radius = v < 0.5 ? angle / 3 : -angle / 3;
    return (point){-radius * cos(angle), radius * sin(angle)};
}

static point s_curve(double u, double v, double w)
{
    (void)v, (void)w;
    double angle = 3 * M_PI * (u - 0.5);
    return (point){1.5 * sin(angle), 1.5 * copysign(1, angle) * (cos(angle) - 1)};
}

static const builtin_set *find_set(const char *name)
{
    static const builtin_set sets[] = {{"moons", moons, 0.1},
                                       {"8gaussians", eight_gaussians, 1},
                                       {"checkerboard", checkerboard, 0},
                                       {"spirals", spirals, 0.1},
                                       {"scurve", s_curve, 0.075}};
    for (size_t i = 0; i < sizeof sets / sizeof *sets; i++)
        if (strcmp(name, sets[i].name) == 0)
            return &sets[i];
    return NULL;
}

bool flow_table_is_builtin(const char *name)
{
    return find_set(name) != NULL;
}

bool flow_table_make_builtin(flow_table *table, ad_error *error)
{
    const flow_read_options *options = &table->options;
    const builtin_set *set = find_set(table->name);
    int64_t rows = options->builtin_rows ? options->builtin_rows : DEFAULT_ROWS;
    flow_array array = {FLOW_FLOAT32, AD_SHAPE(rows, 2)};
    if (!flow_array_check(array, error))
        return false;
    float *values = flow_zeros(2 * rows, sizeof *values);
    if (!values)
        return ad_no_memory(error);
    ad_stream places = ad_stream_named(options->builtin_seed, set->name, 0);
    ad_stream noise = ad_stream_named(options->builtin_seed, set->name, 1);
    for (uint64_t i = 0; i < (uint64_t)rows; i++) {
        point at = set->place(ad_draw_uniform(places, 3 * i), ad_draw_uniform(places, 3 * i + 1),
                              ad_draw_uniform(places, 3 * i + 2));
        values[2 * i] = (float)(at.x + set->noise * ad_draw_normal(noise, 2 * i));
        values[2 * i + 1] = (float)(at.y + set->noise * ad_draw_normal(noise, 2 * i + 1));
    }
    table->storage = (char *)values;
    table->is_builtin = true;
    return flow_array_adopt(table, array, error) && flow_table_plan(table, error);
}
