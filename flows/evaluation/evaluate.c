#include "ad/error.h"
#include "nn/json.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <tapeflow/flows/codec.h>
#include <tapeflow/flows/evaluate.h>
#include <tapeflow/flows/transport.h>

enum { DEFAULT_ROWS = 2000, DIRECTIONS = 128, BANDWIDTH_PAIRS = 1001 };
enum { MOST_CATEGORY_COORDINATES = 64 };

/* Columns are compared on more rows than whole rows are, up to these limits. */
enum { MOST_COLUMN_ROWS = 50000, MOST_COLUMN_CELLS = 2000000 };

/* The samples and the other half of the reference are each compared with its first half. */
enum { SAMPLES, FIRST_HALF, OTHER_HALF, SETS };
static const int compared[] = {SAMPLES, OTHER_HALF};

/* How a column becomes coordinates of a point. A category takes one for each of its levels. A
 * number takes one, and a second if it is ever empty. */
typedef struct {
    int value, width;
    bool has_empty;
    double mean, deviation; /* in the reference */
    int64_t level_count;    /* 0 for a number */
} column;

typedef struct {
    flow_evaluate_options options;
    int64_t rows, joint_rows; /* of each set, for columns and for whole rows */
    int row_length, column_count;
    double *values; /* [SETS][rows][row_length], in random order */
    double *cells;  /* room for one column of every set, and one more */
    column *columns;
} comparison;

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double *cell(const comparison *sets, int set, int64_t row, int value)
{
    return &sets->values[(set * sets->rows + row) * sets->row_length + value];
}

/* Decodes `count` different rows, in random order. */
static bool draw_rows(const comparison *sets, const flow_table *table, const char *name,
                      int64_t count, double *values, ad_error *error)
{
    int64_t total = flow_table_rows(table), *order = calloc(total, sizeof *order);
    if (!order)
        return ad_no_memory(error);
    for (int64_t i = 0; i < total; i++)
        order[i] = i;
    ad_stream stream = ad_stream_named(sets->options.seed, name, 0);
    for (int64_t i = 0; i < count; i++) {
        int64_t pick = i + (int64_t)ad_draw_below(stream, i, total - i), row = order[pick];
        order[pick] = order[i];
        order[i] = row;
    }
    bool ok = flow_codec_values(sets->options.codec, table, order, count, values, error);
    free(order);
    return ok;
}

/* Copies a column's cells that are not empty. Returns how many. */
static int64_t filled_cells(const comparison *sets, int set, int value, double *cells)
{
    int64_t count = 0;
    for (int64_t row = 0; row < sets->rows; row++) {
        cells[count] = *cell(sets, set, row, value);
        count += !isnan(cells[count]);
    }
    return count;
}

/* A category's cells become the numbers of their levels, among which an empty cell is the last. */
static column describe_column(const comparison *sets, int value)
{
    column c = {value};
    double *cells = sets->cells, variance = 0;
    int64_t count = filled_cells(sets, FIRST_HALF, value, cells);
    count += filled_cells(sets, OTHER_HALF, value, cells + count);
    for (int64_t i = 0; i < count; i++)
        c.mean += (cells[i] - c.mean) / (double)(i + 1);
    for (int64_t i = 0; i < count; i++)
        variance += pow(cells[i] - c.mean, 2) / (double)count;
    c.deviation = variance > 0 ? sqrt(variance) : 1;
    bool is_category = count && flow_codec_category(sets->options.codec, value, cells[0]);
    count += filled_cells(sets, SAMPLES, value, cells + count);
    c.has_empty = count < SETS * sets->rows;
    c.width = 1 + c.has_empty;
    if (!is_category)
        return c;
    qsort(cells, count, sizeof *cells, ascending);
    for (int64_t i = 0; i < count; i++)
        if (i == 0 || cells[i] != cells[c.level_count - 1])
            cells[c.level_count++] = cells[i];
    for (int64_t row = 0; row < SETS * sets->rows; row++) {
        double *at = cell(sets, 0, row, value);
        const double *level =
            isnan(*at) ? NULL : bsearch(at, cells, c.level_count, sizeof *cells, ascending);
        *at = (double)(level ? level - cells : c.level_count);
    }
    c.width = (int)fmin((double)c.level_count + c.has_empty, MOST_CATEGORY_COORDINATES);
    return c;
}

static json_t *beside_floor(const double figures[2])
{
    return json_pack("{so so}", "distance", nn_json_number(figures[0]), "floor",
                     nn_json_number(figures[1]));
}

static json_t *compare_categories(const comparison *sets, const column *c)
{
    double variation[2] = {0, 0}, *surplus = sets->cells;
    for (int i = 0; i < 2; i++) {
        memset(surplus, 0, (c->level_count + 1) * sizeof *surplus);
        for (int64_t row = 0; row < sets->rows; row++) {
            surplus[(int64_t)*cell(sets, compared[i], row, c->value)]++;
            surplus[(int64_t)*cell(sets, FIRST_HALF, row, c->value)]--;
        }
        for (int64_t level = 0; level <= c->level_count; level++)
            variation[i] += fabs(surplus[level]) / (2 * (double)sets->rows);
    }
    return json_pack("{so}", "total_variation", beside_floor(variation));
}

static json_t *compare_numbers(const comparison *sets, const column *c)
{
    double *half = sets->cells, *cells = half + sets->rows;
    int64_t half_count = filled_cells(sets, FIRST_HALF, c->value, half);
    double wasserstein[2], kolmogorov[2], empty[2];
    for (int i = 0; i < 2; i++) {
        int64_t count = filled_cells(sets, compared[i], c->value, cells);
        flow_column_distance gap = count && half_count
                                       ? flow_compare_columns(count, cells, half_count, half)
                                       : (flow_column_distance){NAN, NAN};
        wasserstein[i] = gap.wasserstein;
        kolmogorov[i] = gap.kolmogorov;
        empty[i] = fabs((double)(count - half_count)) / (double)sets->rows;
    }
    json_t *figures = json_pack("{so so}", "wasserstein_1", beside_floor(wasserstein),
                                "kolmogorov_smirnov", beside_floor(kolmogorov));
    return c->has_empty ? nn_json_set(figures, "empty_share", beside_floor(empty)) : figures;
}

static json_t *compare_columns(const comparison *sets)
{
    json_t *by_name = json_object();
    for (const column *c = sets->columns; c < sets->columns + sets->column_count; c++)
        by_name = nn_json_set(by_name, flow_codec_name(sets->options.codec, c->value),
                              (c->level_count ? compare_categories : compare_numbers)(sets, c));
    return by_name;
}

/* Different levels are 1 apart, and so are an empty cell and the mean. */
static void write_coordinates(const column *c, double value, bool standardise, double *out)
{
    if (c->level_count)
        out[(int64_t)value % c->width] = M_SQRT1_2;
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

/* Adds the distances between whole rows to the report, which is NULL once memory has run out. */
static bool compare_rows(const comparison *sets, bool standardise, json_t **report, ad_error *error)
{
    const column *end = sets->columns + sets->column_count;
    int64_t d = 0, rows = sets->joint_rows;
    for (const column *c = sets->columns; c < end; c++)
        d += c->width;
    double *points = calloc(SETS * rows * d + 1, sizeof *points), *out = points;
    if (!points)
        return ad_no_memory(error);
    for (int set = 0; set < SETS; set++)
        for (int64_t row = 0; row < rows; row++)
            for (const column *c = sets->columns; c < end; out += c++->width)
                write_coordinates(c, *cell(sets, set, row, c->value), standardise, out);
    const double *half = points + FIRST_HALF * rows * d;
    double bandwidth = bandwidth_of(half, rows, d), exact[2], sliced[2], mmd[2];
    bool ok = true;
    for (int i = 0; ok && i < 2; i++) {
        const double *x = points + compared[i] * rows * d;
        ok = flow_wasserstein(rows, d, x, half, exact + i, error) &&
             flow_sliced_wasserstein(rows, d, x, half, DIRECTIONS, sets->options.seed, sliced + i,
                                     error) &&
             flow_mmd(rows, d, x, half, bandwidth, mmd + i, error);
    }
    free(points);
    if (ok)
        *report = nn_json_set(*report, standardise ? "standardised" : "joint",
                              json_pack("{so so so}", "wasserstein_2", beside_floor(exact),
                                        "sliced_wasserstein", beside_floor(sliced), "mmd",
                                        beside_floor(mmd)));
    return ok;
}

static bool draw_sets(comparison *sets, const flow_table *samples, const flow_table *reference,
                      ad_error *error)
{
    double asked = (double)(sets->options.rows ? sets->options.rows : DEFAULT_ROWS);
    if (asked < 2 || asked > FLOW_MAX_TRANSPORT_ROWS)
        return ad_fail(error, "the option \"rows\" must be from 2 to %d, not %.0f",
                       FLOW_MAX_TRANSPORT_ROWS, asked);
    double available =
        fmin((double)flow_table_rows(samples), (double)flow_table_rows(reference) / 2);
    if (available < 2)
        return ad_fail_as(error, AD_ERROR_DATA,
                          "a comparison needs at least 2 samples and 4 rows of reference, not "
                          "%" PRId64 " and %" PRId64,
                          flow_table_rows(samples), flow_table_rows(reference));
    const flow_layout *layout = flow_codec_layout(sets->options.codec);
    sets->row_length = layout->value_count;
    sets->column_count = (int)ad_shape_size(layout->item);
    double for_columns = fmin(MOST_COLUMN_ROWS, MOST_COLUMN_CELLS / (double)sets->row_length);
    sets->joint_rows = (int64_t)fmin(available, asked);
    sets->rows = (int64_t)fmin(available, fmax(for_columns, asked));
    sets->values = calloc(SETS * sets->rows, sets->row_length * sizeof *sets->values);
    sets->cells = calloc(SETS * sets->rows + 1, sizeof *sets->cells);
    sets->columns = calloc(sets->column_count, sizeof *sets->columns);
    if (!sets->values || !sets->cells || !sets->columns)
        return ad_no_memory(error);
    return draw_rows(sets, samples, "samples", sets->rows, sets->values, error) &&
           draw_rows(sets, reference, "reference", 2 * sets->rows, cell(sets, FIRST_HALF, 0, 0),
                     error);
}

static char *compare(const comparison *sets, ad_error *error)
{
    const flow_evaluate_options *options = &sets->options;
    if (options->inspect)
        options->inspect(options->codec, sets->joint_rows, sets->values,
                         cell(sets, FIRST_HALF, 0, 0), options->user);
    for (int i = 0; i < sets->column_count; i++)
        sets->columns[i] = describe_column(sets, i);
    bool is_table = flow_codec_layout(options->codec)->item.rank == 1;
    json_t *report = json_pack("{sI sI}", "joint_rows", (json_int_t)sets->joint_rows, "column_rows",
                               (json_int_t)sets->rows);
    if (compare_rows(sets, false, &report, error) &&
        (!is_table || compare_rows(sets, true, &report, error)))
        return nn_json_print(
            is_table ? nn_json_set(report, "columns", compare_columns(sets)) : report, error);
    json_decref(report);
    return NULL;
}

char *flow_evaluate(const flow_table *samples, const flow_table *reference,
                    const flow_evaluate_options *options, ad_error *error)
{
    if (!ad_given(samples, "samples", error) || !ad_given(reference, "reference", error))
        return NULL;
    comparison sets = {options ? *options : (flow_evaluate_options){0}};
    flow_codec *fitted = NULL;
    if (!sets.options.codec)
        sets.options.codec = fitted = flow_codec_fit(reference, NULL, FLOW_SCALE_NONE, error);
    char *text = sets.options.codec && draw_sets(&sets, samples, reference, error)
                     ? compare(&sets, error)
                     : NULL;
    free(sets.values);
    free(sets.cells);
    free(sets.columns);
    flow_codec_free(fitted);
    return text;
}
