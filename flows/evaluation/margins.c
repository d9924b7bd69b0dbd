/* Each column by itself. */
#include "flows/evaluation/report.h"
#include <string.h>
#include <tapeflow/flows/transport.h>

static json_t *compare_categories(const flow_comparison *sets, int index, double *surplus)
{
    const flow_compared_column *column = &sets->columns[index];
    double variation[2] = {0, 0};
    for (int i = 0; i < 2; i++) {
        memset(surplus, 0, (column->level_count + 1) * sizeof *surplus);
        for (int64_t row = 0; row < sets->half_rows; row++) {
            surplus[column->level_of[sets->starts[i] + row]]++;
            surplus[column->level_of[row]]--;
        }
        for (int32_t level = 0; level <= column->level_count; level++)
            variation[i] += fabs(surplus[level]) / (2 * (double)sets->half_rows);
    }
    return json_pack("{so}", "total_variation", flow_beside_floor(variation));
}

/* Copies the cells that are not empty. Returns how many. */
static int64_t filled_cells(const flow_comparison *sets, int64_t start, int index, double *cells)
{
    int64_t count = 0;
    for (int64_t row = 0; row < sets->half_rows; row++) {
        cells[count] = flow_compared_row(sets, start + row)[index];
        count += !isnan(cells[count]);
    }
    return count;
}

static json_t *compare_numbers(const flow_comparison *sets, int index, double *half)
{
    double *cells = half + sets->half_rows, wasserstein[2], kolmogorov[2], empty[2];
    int64_t half_count = filled_cells(sets, 0, index, half);
    for (int i = 0; i < 2; i++) {
        int64_t count = filled_cells(sets, sets->starts[i], index, cells);
        flow_column_distance gap = count && half_count
                                       ? flow_compare_columns(count, cells, half_count, half)
                                       : (flow_column_distance){NAN, NAN};
        wasserstein[i] = gap.wasserstein;
        kolmogorov[i] = gap.kolmogorov;
        empty[i] = fabs((double)(count - half_count)) / (double)sets->half_rows;
    }
    json_t *figures = json_pack("{so so}", "wasserstein_1", flow_beside_floor(wasserstein),
                                "kolmogorov_smirnov", flow_beside_floor(kolmogorov));
    return sets->columns[index].has_empty
               ? nn_json_set(figures, "empty_share", flow_beside_floor(empty))
               : figures;
}

json_t *flow_report_margins(const flow_comparison *sets)
{
    double *scratch = ad_arena_array(sets->arena, flow_compared_rows(sets) + 1, sizeof *scratch);
    json_t *by_name = scratch ? json_object() : NULL;
    for (int i = 0; by_name && i < sets->column_count; i++)
        by_name = nn_json_set(by_name, sets->columns[i].name,
                              sets->columns[i].is_category ? compare_categories(sets, i, scratch)
                                                           : compare_numbers(sets, i, scratch));
    return by_name;
}
