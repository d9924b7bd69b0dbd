/* Counting how often a table has each of a codec's states. */
#include "flows/columns/dataset.h"
#include "flows/columns/kinds/numbers.h"
#include <inttypes.h>

static bool clear_shares(flow_modelled *column)
{
    free(column->shares);
    free(column->step_shares);
    column->shares = flow_zeros(column->states, sizeof *column->shares);
    column->step_shares = flow_zeros(column->step_count + 1, sizeof *column->step_shares);
    return column->shares && column->step_shares;
}

static void to_shares(double *weights, int count)
{
    double total = 0;
    for (int i = 0; i < count; i++)
        total += weights[i];
    for (int i = 0; i < count; i++)
        weights[i] = total > 0 ? weights[i] / total : 1.0 / count;
}

/* Lets samples reach a number of other rows than the column was fitted on. */
static void widen(flow_modelled *column, double x, flow_crowd *beyond, int64_t row)
{
    flow_map *map = &column->map;
    if (x < column->soft_lowest || x < column->grid.lowest)
        column->soft_lowest = -INFINITY;
    if (x > column->soft_highest || x > column->grid.highest)
        column->soft_highest = INFINITY;
    if (x < column->grid.lowest)
        column->grid.lowest = map->low = -INFINITY;
    if (x > column->grid.highest)
        column->grid.highest = map->high = INFINITY;
    if (map->count && fabs(flow_map_apply(map, x, NULL)) > map->reach &&
        flow_crowd_join(beyond, (int32_t)row)) {
        map->reach += 0.5;
        *beyond = (flow_crowd){0};
    }
}

static bool refuse(const flow_dataset *dataset, int index, int64_t row, ad_error *error)
{
    const flow_codec *codec = dataset->codec;
    if (index < codec->column_count)
        return flow_dataset_refuse_cell(dataset, index, row, "in the model", error);
    return ad_fail_as(error, AD_ERROR_DATA,
                      "%s: row %" PRId64 ": %.60s breaks a rule that the model has for it",
                      dataset->table->name, flow_stored_row(dataset->table, row) + 1,
                      codec->columns[flow_term_column(codec->columns[index].terms[0])].name);
}

static bool count_rows(flow_codec *codec, const flow_dataset *dataset, flow_crowd *beyond,
                       double *cells, ad_error *error)
{
    const flow_table *data = dataset->table;
    for (int64_t row = 0; row < data->rows; row++) {
        double weight = data->weights ? data->weights[row] : 1;
        flow_dataset_cells(dataset, row, cells);
        for (int i = 0; i < codec->variable_count; i++) {
            flow_modelled *column = &codec->columns[i];
            double cell = column->term_count ? flow_derived_value(codec, column, cells) : cells[i];
            if (column->why_ignored || (column->term_count && isnan(cell) && !column->empty_share))
                continue;
            int32_t state = flow_state_of(column, cell);
            bool is_fraction =
                beyond && state == 0 && flow_is_counted(column) && cell != floor(cell);
            if (state < 0 || is_fraction)
                return refuse(dataset, i, row, error);
            column->shares[state] += weight;
            if (state == 0 && column->map.count) {
                column->step_shares[flow_rounding_of(column, cell)] += weight;
                if (beyond)
                    widen(column, cell, &beyond[i], row);
            }
        }
    }
    return true;
}

bool flow_codec_count(flow_codec *codec, const flow_table *data, bool is_new, ad_error *error)
{
    flow_dataset *dataset = flow_dataset_create(codec, data, FLOW_USE_ROWS, error);
    double *cells = flow_zeros(codec->column_count, sizeof *cells);
    flow_crowd *beyond = flow_zeros(codec->variable_count, sizeof *beyond);
    bool ok = cells && beyond;
    for (int i = 0; ok && i < codec->variable_count; i++)
        ok = codec->columns[i].why_ignored || clear_shares(&codec->columns[i]);
    if (!ok)
        ad_no_memory(error);
    ok = ok && dataset && count_rows(codec, dataset, is_new ? beyond : NULL, cells, error);
    for (flow_modelled *column = codec->columns;
         ok && column < codec->columns + codec->variable_count; column++) {
        if (column->why_ignored)
            continue;
        to_shares(column->shares, column->states);
        to_shares(column->step_shares, column->step_count + 1);
        if (column->states == 1) {
            free(column->shares);
            column->shares = NULL;
        }
        if (flow_is_numeric(column))
            flow_prepare_numbers(column);
    }
    ok = ok && (flow_dataset_find_links(dataset, codec) || ad_no_memory(error));
    flow_dataset_free(dataset);
    free(cells);
    free(beyond);
    return ok && flow_codec_write_description(codec, error);
}
