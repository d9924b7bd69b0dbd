#include "flows/evaluation/comparison.h"
#include "flows/columns/codec.h"
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tapeflow/flows/transport.h>

enum { DEFAULT_JOINT_ROWS = 2000, MOST_ROWS = 50000, MOST_EXAMINED_COLUMNS = 128 };

static bool decode_some(const flow_comparison *sets, const flow_table *table, const char *name,
                        int64_t count, double *values, ad_error *error)
{
    size_t mark = ad_arena_mark(sets->arena);
    int64_t total = flow_table_rows(table);
    int64_t *order = ad_arena_array(sets->arena, total, sizeof *order);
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
    ad_arena_rewind(sets->arena, mark);
    return ok;
}

static int64_t empty_cells(const flow_comparison *sets, const double *values, int64_t rows,
                           int column)
{
    int64_t count = 0;
    for (int64_t row = 0; row < rows; row++)
        count += isnan(values[row * sets->row_length + column]) != 0;
    return count;
}

/* A category that a table lacks decodes as empty cells, and more of them than chance would give. */
static bool has_categories(const flow_comparison *sets, const double *values, int64_t rows,
                           const char *name, ad_error *error)
{
    for (int i = 0; i < sets->column_count; i++) {
        if (!sets->columns[i].is_category || empty_cells(sets, values, rows, i) < rows)
            continue;
        double empty = (double)empty_cells(sets, sets->values, sets->reference_rows, i);
        if (pow(empty / (double)sets->reference_rows, (double)rows) < 1e-6)
            return ad_fail_as(error, AD_ERROR_DATA,
                              "the %s lack the reference's column %s, or have no cell in it", name,
                              sets->columns[i].name);
    }
    return true;
}

double *flow_comparison_draw_more(const flow_comparison *sets, const flow_table *table,
                                  const char *name, int64_t count, ad_error *error)
{
    double *values = ad_arena_array(sets->arena, count, sets->row_length * sizeof *values);
    bool ok = ad_arena_ok(sets->arena, error) &&
              decode_some(sets, table, name, count, values, error) &&
              has_categories(sets, values, count, name, error);
    return ok ? values : NULL;
}

typedef struct {
    double key;
    int64_t index;
} keyed;

static void find_levels(const flow_comparison *sets, int index, keyed *cells)
{
    flow_compared_column *column = &sets->columns[index];
    int64_t rows = flow_compared_rows(sets), filled = 0;
    column->levels = ad_arena_array(sets->arena, rows + 1, sizeof *column->levels);
    column->level_of = ad_arena_array(sets->arena, rows, sizeof *column->level_of);
    if (!column->levels || !column->level_of)
        return;
    for (int64_t row = 0; row < rows; row++) {
        cells[filled] = (keyed){flow_compared_row(sets, row)[index], row};
        filled += !isnan(cells[filled].key);
    }
    qsort(cells, filled, sizeof *cells, flow_by_first_double);
    for (int64_t i = 0; i < filled; i++) {
        if (i == 0 || cells[i].key != cells[i - 1].key)
            column->levels[column->level_count++] = cells[i].key;
        column->level_of[cells[i].index] = column->level_count - 1;
    }
    column->levels[column->level_count] = NAN;
    for (int64_t row = 0; row < rows; row++)
        if (isnan(flow_compared_row(sets, row)[index]))
            column->level_of[row] = column->level_count;
}

static flow_compared_column describe_column(const flow_comparison *sets, int index)
{
    const flow_codec *codec = sets->options.codec;
    flow_compared_column column = {flow_codec_name(codec, index)};
    column.is_date =
        sets->is_table && strcmp(flow_codec_column(codec, index)->kind->type.name, "date") == 0;
    column.has_empty = empty_cells(sets, sets->values, flow_compared_rows(sets), index) > 0;
    double count = 0, squares = 0;
    for (int64_t row = 0; row < sets->reference_rows; row++) {
        double cell = flow_compared_row(sets, row)[index], before = column.mean;
        if (isnan(cell))
            continue;
        column.is_category = column.is_category || flow_codec_category(codec, index, cell);
        column.mean += (cell - before) / ++count;
        squares += (cell - before) * (cell - column.mean);
    }
    column.deviation = squares > 0 ? sqrt(squares / count) : 1;
    return column;
}

static bool choose_sizes(flow_comparison *sets, int64_t samples, int64_t reference, ad_error *error)
{
    double asked = (double)(sets->options.rows ? sets->options.rows : DEFAULT_JOINT_ROWS);
    if (asked < 2 || asked > FLOW_MAX_TRANSPORT_ROWS)
        return ad_fail(error, "the option \"rows\" must be from 2 to %d, not %.0f",
                       FLOW_MAX_TRANSPORT_ROWS, asked);
    if (samples < 2 || reference < 4)
        return ad_fail_as(error, AD_ERROR_DATA,
                          "a comparison needs at least 2 samples and 4 rows of reference, not "
                          "%" PRId64 " and %" PRId64,
                          samples, reference);
    const flow_layout *layout = flow_codec_layout(sets->options.codec);
    sets->is_table = layout->item.rank == 1;
    sets->row_length = layout->value_count;
    sets->column_count = (int)ad_shape_size(layout->item);
    sets->examined = sets->is_table ? (int)fmin(sets->column_count, MOST_EXAMINED_COLUMNS) : 0;
    double most =
        floor(fmax(asked, fmin(MOST_ROWS, FLOW_COMPARED_CELLS / (double)sets->row_length)));
    sets->sample_rows = (int64_t)fmin((double)samples, most);
    sets->reference_rows = (int64_t)fmin((double)reference, 2 * most);
    sets->half_rows = (int64_t)fmin((double)sets->sample_rows, (double)sets->reference_rows / 2);
    sets->joint_rows = (int64_t)fmin((double)sets->half_rows, asked);
    sets->starts[0] = sets->reference_rows;
    sets->starts[1] = sets->half_rows;
    return true;
}

bool flow_comparison_draw(flow_comparison *sets, const flow_table *samples,
                          const flow_table *reference, ad_error *error)
{
    if (!choose_sizes(sets, flow_table_rows(samples), flow_table_rows(reference), error))
        return false;
    int64_t rows = flow_compared_rows(sets);
    sets->values = ad_arena_array(sets->arena, rows, sets->row_length * sizeof *sets->values);
    sets->columns = ad_arena_array(sets->arena, sets->column_count, sizeof *sets->columns);
    keyed *cells = ad_arena_array(sets->arena, rows, sizeof *cells);
    if (!ad_arena_ok(sets->arena, error))
        return false;
    double *sampled = sets->values + sets->reference_rows * sets->row_length;
    if (!decode_some(sets, samples, "samples", sets->sample_rows, sampled, error) ||
        !decode_some(sets, reference, "reference", sets->reference_rows, sets->values, error))
        return false;
    for (int i = 0; i < sets->column_count; i++) {
        sets->columns[i] = describe_column(sets, i);
        if (i < sets->examined || sets->columns[i].is_category)
            find_levels(sets, i, cells);
    }
    return ad_arena_ok(sets->arena, error) &&
           has_categories(sets, sampled, sets->sample_rows, "samples", error);
}

int flow_comparison_bin(const flow_comparison *sets, const flow_compared_column *column, int most,
                        uint8_t *bins, int64_t stride)
{
    size_t mark = ad_arena_mark(sets->arena);
    int64_t rows = flow_compared_rows(sets), count = column->level_count;
    keyed *sizes = ad_arena_array(sets->arena, count + 1, sizeof *sizes);
    uint8_t *bin_of = ad_arena_array(sets->arena, count + 1, sizeof *bin_of);
    if (!sizes || !bin_of)
        return 0;
    for (int64_t row = 0; row < rows; row++) {
        sizes[column->level_of[row]].key++;
        sizes[column->level_of[row]].index = column->level_of[row];
    }
    if (column->is_category)
        qsort(sizes, count, sizeof *sizes, flow_by_first_double);
    double filled = (double)rows - sizes[count].key, below = 0;
    for (int64_t i = 0; i < count; below += sizes[i++].key) {
        /* By the middle of its rows, a frequent number gets a bin to itself. */
        double quantile = (below + sizes[i].key / 2) / filled * most;
        double rank = count <= most ? (double)i : fmin((double)(count - 1 - i), most - 1);
        bin_of[sizes[i].index] = (uint8_t)(count <= most || column->is_category ? rank : quantile);
    }
    int empty = bin_of[count] = (uint8_t)(count < most ? count : most);
    for (int64_t row = 0; row < rows; row++)
        bins[row * stride] = bin_of[column->level_of[row]];
    ad_arena_rewind(sets->arena, mark);
    return empty + 1;
}
