/* The bins and quantiles from which a numeric condition is drawn. */
#include "flows/columns/kinds/numbers.h"

enum { MOST_CELLS = 20000, ROWS_PER_BIN = 25 };

typedef struct {
    double value;
    int64_t row;
} cell;

static int compare_cells(const void *left, const void *right)
{
    const cell *a = left, *b = right;
    return (a->value > b->value) - (a->value < b->value);
}

static double blurred_mean(const cell *cells, int64_t start, int64_t end)
{
    double mean = 0, spread = cells[end - 1].value - cells[start].value;
    for (int64_t i = start; i < end; i++)
        mean += cells[i].value / (double)(end - start);
    return flow_blur(mean, spread > 0 ? spread : fabs(mean));
}

/* A value that a crowd shares stays. The others are merged with their neighbours into crowds. */
static void hide_in_crowds(flow_numbers data, cell *cells, int64_t count)
{
    flow_holders merged = {0};
    double fewest = data.least_share * (double)count;
    for (int64_t start = 0, end = 0; end < count;) {
        flow_holders equal = {0};
        bool is_shared = false, is_crowd = false;
        int64_t first = end;
        double value = cells[end].value;
        for (; end < count && cells[end].value == value; end++) {
            is_shared = flow_holders_join(&equal, data.table, data.column, cells[end].row);
            is_crowd = flow_holders_join(&merged, data.table, data.column, cells[end].row);
        }
        is_crowd &= (double)(end - start) >= fewest;
        if (!is_crowd && end < count)
            continue;
        if (!is_shared || (double)(end - first) < fewest)
            value = !is_crowd && start ? cells[start - 1].value : blurred_mean(cells, start, end);
        while (start < end)
            cells[start++].value = value;
        merged = (flow_holders){0};
    }
    qsort(cells, (size_t)count, sizeof *cells, compare_cells);
}

/* One crowd alone would make a constant. It is spread evenly, with the column's blurred deviation.
 */
static void spread_out(cell *cells, int64_t count, double deviation)
{
    for (int64_t i = 0; i < count; i++)
        cells[i].value +=
            sqrt(12) * flow_blur_size(deviation) * (((double)i + 0.5) / (double)count - 0.5);
}

bool flow_fit_bins(flow_modelled *column, flow_numbers data)
{
    int64_t rows = data.table->rows, count = 0, most_bins = FLOW_MOST_BINS;
    int64_t looks = (int64_t)fmin((double)rows, MOST_CELLS / (1 - column->empty_share));
    cell *cells = flow_zeros(looks, sizeof *cells);
    column->knots = flow_zeros(FLOW_MOST_BINS * FLOW_BIN_KNOTS, sizeof *column->knots);
    if (!cells || !column->knots) {
        free(cells);
        return false;
    }
    for (int64_t i = 0; i < looks; i++) {
        int64_t row = flow_sampled_row(i, looks, rows);
        cells[count] = (cell){flow_cell(data.table, data.column, row), row};
        count += !isnan(cells[count].value);
    }
    qsort(cells, (size_t)count, sizeof *cells, compare_cells);
    hide_in_crowds(data, cells, count);
    if (count && cells[0].value == cells[count - 1].value &&
        !flow_crowd_has(data, cells[0].value, true)) {
        spread_out(cells, count, column->warp.deviation);
        most_bins = 1; /* more would be bins that no row is in */
    }
    int64_t bins = count / ROWS_PER_BIN < most_bins ? count / ROWS_PER_BIN + 1 : most_bins;
    for (int64_t start = 0, end, bin = 1; start < count; bin++) {
        end = count * bin / bins;
        if (end <= start)
            continue;
        while (end < count && cells[end].value == cells[end - 1].value)
            end++;
        double *knots = column->knots + column->bin_count++ * FLOW_BIN_KNOTS;
        for (int k = 0; k < FLOW_BIN_KNOTS; k++)
            knots[k] = cells[start + (end - 1 - start) * k / (FLOW_BIN_KNOTS - 1)].value;
        start = end;
    }
    free(cells);
    return true;
}
