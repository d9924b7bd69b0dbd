/* The bins and quantiles from which a numeric condition is drawn. */
#include "flows/columns/kinds/numbers.h"

enum { MOST_CELLS = 20000, ROWS_PER_BIN = 25 };

typedef struct {
    double value;
    int32_t entity;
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
static void hide_in_crowds(cell *cells, int64_t count)
{
    flow_crowd merged = {0};
    for (int64_t start = 0, end = 0; end < count;) {
        flow_crowd equal = {0};
        double value = cells[end].value;
        for (; end < count && cells[end].value == value; end++) {
            flow_crowd_join(&equal, cells[end].entity);
            flow_crowd_join(&merged, cells[end].entity);
        }
        if (merged.count < FLOW_CROWD && end < count)
            continue;
        if (equal.count < FLOW_CROWD)
            value = merged.count < FLOW_CROWD && start ? cells[start - 1].value
                                                       : blurred_mean(cells, start, end);
        while (start < end)
            cells[start++].value = value;
        merged.count = 0;
    }
    qsort(cells, (size_t)count, sizeof *cells, compare_cells);
}

bool flow_fit_bins(flow_modelled *column, flow_numbers data)
{
    int64_t rows = data.table->rows, count = 0;
    int64_t looks = (int64_t)fmin((double)rows, MOST_CELLS / (1 - column->empty_share));
    cell *cells = flow_zeros(looks, sizeof *cells);
    column->knots = flow_zeros(FLOW_MOST_BINS * FLOW_BIN_KNOTS, sizeof *column->knots);
    if (!cells || !column->knots) {
        free(cells);
        return false;
    }
    for (int64_t i = 0; i < looks; i++) {
        int64_t row = flow_sampled_row(i, looks, rows);
        cells[count] =
            (cell){flow_cell(data.table, data.column, row), flow_entity(data.table, row)};
        count += !isnan(cells[count].value);
    }
    qsort(cells, (size_t)count, sizeof *cells, compare_cells);
    hide_in_crowds(cells, count);
    int64_t bins =
        count / ROWS_PER_BIN < FLOW_MOST_BINS ? count / ROWS_PER_BIN + 1 : FLOW_MOST_BINS;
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
