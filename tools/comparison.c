#include "tools/comparison.h"
#include "tools/command.h"
#include <math.h>
#include <stdlib.h>

enum { DIRECTIONS = 128, MOST_CATEGORY_COORDINATES = 64, BANDWIDTH_PAIRS = 1001 };

/* How a column becomes coordinates of a point. A category takes one for each of its levels. A
 * number takes one, and a second if it is ever empty. */
typedef struct {
    int value, width;
    bool has_empty;
    double mean, deviation; /* in the reference */
    double *levels;         /* sorted; NULL for a number */
    int64_t level_count;
} column;

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double cell(const comparison *sets, int set, int64_t row, int value)
{
    return sets->values[set][row * flow_codec_layout(sets->codec)->value_count + value];
}

/* Copies a column's cells that are not empty. Returns how many. */
static int64_t filled_cells(const comparison *sets, int set, int value, double *cells)
{
    int64_t count = 0;
    for (int64_t row = 0; row < sets->rows; row++) {
        cells[count] = cell(sets, set, row, value);
        count += !isnan(cells[count]);
    }
    return count;
}

static column describe_column(const comparison *sets, int value)
{
    column c = {value};
    double *cells = command_alloc(COMPARED_SETS * sets->rows, sizeof *cells), variance = 0;
    int64_t count = filled_cells(sets, FIRST_HALF, value, cells);
    count += filled_cells(sets, OTHER_HALF, value, cells + count);
    for (int64_t i = 0; i < count; i++)
        c.mean += (cells[i] - c.mean) / (double)(i + 1);
    for (int64_t i = 0; i < count; i++)
        variance += pow(cells[i] - c.mean, 2) / (double)count;
    c.deviation = variance > 0 ? sqrt(variance) : 1;
    bool is_category = count && flow_codec_category(sets->codec, value, cells[0]);
    count += filled_cells(sets, SAMPLES, value, cells + count);
    c.has_empty = count < COMPARED_SETS * sets->rows;
    c.width = 1 + c.has_empty;
    if (!is_category) {
        free(cells);
        return c;
    }
    qsort(cells, count, sizeof *cells, ascending);
    for (int64_t i = 0; i < count; i++)
        if (i == 0 || cells[i] != cells[c.level_count - 1])
            cells[c.level_count++] = cells[i];
    c.levels = cells;
    c.width = (int)fmin((double)c.level_count + c.has_empty, MOST_CATEGORY_COORDINATES);
    return c;
}

/* An empty cell is a level after the others. */
static int64_t level_of(const column *c, double value)
{
    const double *found =
        isnan(value) ? NULL : bsearch(&value, c->levels, c->level_count, sizeof value, ascending);
    return found ? found - c->levels : c->level_count;
}

static json_t *beside_floor(const double figures[2])
{
    return json_pack("{so? so?}", "distance", json_real(figures[SAMPLES]), "floor",
                     json_real(figures[OTHER_HALF]));
}

static json_t *compare_categories(const comparison *sets, const column *c)
{
    double variation[2] = {0, 0};
    for (int set = 0; set < FIRST_HALF; set++) {
        int64_t *surplus = command_alloc(c->level_count + 1, sizeof *surplus);
        for (int64_t row = 0; row < sets->rows; row++) {
            surplus[level_of(c, cell(sets, set, row, c->value))]++;
            surplus[level_of(c, cell(sets, FIRST_HALF, row, c->value))]--;
        }
        for (int64_t level = 0; level <= c->level_count; level++)
            variation[set] += fabs((double)surplus[level]) / (2 * (double)sets->rows);
        free(surplus);
    }
    return json_pack("{so}", "total_variation", beside_floor(variation));
}

static json_t *compare_numbers(const comparison *sets, const column *c)
{
    double *half = command_alloc(2 * sets->rows, sizeof *half), *cells = half + sets->rows;
    int64_t half_count = filled_cells(sets, FIRST_HALF, c->value, half);
    double wasserstein[2], kolmogorov[2], empty[2];
    for (int set = 0; set < FIRST_HALF; set++) {
        int64_t count = filled_cells(sets, set, c->value, cells);
        flow_column_distance gap = count && half_count
                                       ? flow_compare_columns(count, cells, half_count, half)
                                       : (flow_column_distance){NAN, NAN};
        wasserstein[set] = gap.wasserstein;
        kolmogorov[set] = gap.kolmogorov;
        empty[set] = fabs((double)(count - half_count)) / (double)sets->rows;
    }
    free(half);
    return json_pack("{so so so*}", "wasserstein_1", beside_floor(wasserstein),
                     "kolmogorov_smirnov", beside_floor(kolmogorov), "empty_share",
                     c->has_empty ? beside_floor(empty) : NULL);
}

/* Different levels are 1 apart, and so are an empty cell and the mean. */
static void write_coordinates(const column *c, double value, bool standardise, double *out)
{
    if (c->levels)
        out[level_of(c, value) % c->width] = M_SQRT1_2;
    else if (isnan(value))
        out[1] = 1;
    else
        out[0] = (value - c->mean) / (standardise ? c->deviation : 1);
}

/* The median distance between rows, unless most are equal. */
static double bandwidth_of(const double *points, int64_t rows, int64_t d)
{
    double squares[BANDWIDTH_PAIRS] = {0};
    int64_t pairs = rows - 1 < BANDWIDTH_PAIRS ? rows - 1 : BANDWIDTH_PAIRS;
    for (int64_t k = 0; k < pairs * d; k++)
        squares[k / d] += pow(points[k + d] - points[k], 2);
    qsort(squares, pairs, sizeof *squares, ascending);
    return squares[pairs / 2] > 0 ? sqrt(squares[pairs / 2]) : 1;
}

static json_t *compare_points(const comparison *sets, const column *columns, int count,
                              bool standardise)
{
    int64_t d = 0, rows = sets->joint_rows;
    for (int i = 0; i < count; i++)
        d += columns[i].width;
    double *points = command_alloc(COMPARED_SETS * rows, d * sizeof *points), *out = points;
    for (int set = 0; set < COMPARED_SETS; set++)
        for (int64_t row = 0; row < rows; row++)
            for (const column *c = columns; c < columns + count; out += c++->width)
                write_coordinates(c, cell(sets, set, row, c->value), standardise, out);
    const double *half = points + FIRST_HALF * rows * d;
    double bandwidth = bandwidth_of(half, rows, d), exact[2], sliced[2], mmd[2];
    for (int set = 0; set < FIRST_HALF; set++) {
        const double *x = points + set * rows * d;
        ad_error error;
        command_check(flow_wasserstein(rows, d, x, half, exact + set, &error) &&
                          flow_sliced_wasserstein(rows, d, x, half, DIRECTIONS, sets->seed,
                                                  sliced + set, &error) &&
                          flow_mmd(rows, d, x, half, bandwidth, mmd + set, &error),
                      &error);
    }
    free(points);
    return json_pack("{so so so}", "wasserstein_2", beside_floor(exact), "sliced_wasserstein",
                     beside_floor(sliced), "mmd", beside_floor(mmd));
}

json_t *comparison_report(const comparison *sets)
{
    ad_shape item = flow_codec_layout(sets->codec)->item;
    int count = (int)ad_shape_size(item);
    bool is_table = item.rank == 1;
    column *columns = command_alloc(count, sizeof *columns);
    json_t *by_name = is_table ? json_object() : NULL;
    bool ok = by_name || !is_table;
    for (int i = 0; i < count; i++) {
        columns[i] = describe_column(sets, i);
        if (is_table && ok)
            ok = !json_object_set_new(
                by_name, flow_codec_name(sets->codec, i),
                (columns[i].levels ? compare_categories : compare_numbers)(sets, columns + i));
    }
    json_t *report =
        json_pack("{sI sI so so* so*}", "joint_rows", (json_int_t)sets->joint_rows, "column_rows",
                  (json_int_t)sets->rows, "joint", compare_points(sets, columns, count, false),
                  "standardised", is_table ? compare_points(sets, columns, count, true) : NULL,
                  "columns", by_name);
    if (!ok || !report)
        command_fail("out of memory");
    for (int i = 0; i < count; i++)
        free(columns[i].levels);
    free(columns);
    return report;
}
