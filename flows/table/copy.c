/* Tables from a caller's memory: one array, or columns that each have a type. */
#include "flows/table/table.h"
#include <inttypes.h>

static bool make_storage(flow_table *table, flow_array array, ad_error *error)
{
    table->is_from_memory = true;
    if (!flow_array_check(array, error))
        return false;
    table->storage = flow_zeros(ad_shape_size(array.shape), flow_element_size(array.element));
    return table->storage || ad_no_memory(error);
}

/* The names lie `stride` bytes apart. */
static bool copy_names(flow_table *table, const void *names, size_t stride, ad_error *error)
{
    flow_span *spans = flow_zeros(table->column_count, sizeof *spans);
    for (int i = 0; spans && i < table->column_count; i++) {
        const char *name = *(const char *const *)((const char *)names + i * stride);
        spans[i] = flow_span_of(name ? name : "");
    }
    bool ok = spans ? flow_table_name_columns(table, spans, 0, error) : ad_no_memory(error);
    free(spans);
    return ok;
}

bool flow_table_copy_array(flow_table *table, flow_element element, const void *values,
                           ad_shape shape, const char *const *names, ad_error *error)
{
    flow_array array = {element, shape};
    if (!make_storage(table, array, error) || !ad_given(values, "values", error))
        return false;
    memcpy(table->storage, values, (size_t)ad_shape_size(shape) * flow_element_size(array.element));
    return flow_array_adopt(table, array, error) &&
           (!names || copy_names(table, names, sizeof *names, error)) &&
           flow_table_plan(table, error);
}

static bool is_blank(flow_span text)
{
    return !text.length;
}

static bool copy_texts(const flow_table *table, flow_column *column, const char *const *texts,
                       ad_error *error)
{
    double *cells = (double *)column->cells;
    for (int64_t row = 0; row < table->rows; row++) {
        cells[row] = flow_words_add(&column->words, flow_span_of(texts[row] ? texts[row] : ""));
        if (cells[row] < 0)
            return ad_no_memory(error);
    }
    int32_t at_fault = flow_column_clean(table, column, is_blank, error);
    for (int64_t row = 0; at_fault >= 0 && row < table->rows; row++)
        if (cells[row] == at_fault)
            return ad_fail_within(error, "row %" PRId64, row + 1);
    return at_fault < 0;
}

/* A column that came as floats is fitted to their precision. */
static void narrow_cells(const flow_table *table, flow_column *column)
{
    for (int64_t row = 0; row < table->rows; row++) {
        float cell = (float)flow_stored_cell(column, row);
        memcpy(column->cells + row * column->stride, &cell, sizeof cell);
    }
    column->element = FLOW_FLOAT32;
}

static bool copy_column(const flow_table *table, flow_column *column, const flow_typed_column *from,
                        ad_error *error)
{
    char names[FLOW_TYPES_SIZE];
    if (!!from->numbers + !!from->texts + !!from->floats != 1)
        return ad_fail(error, "it needs either numbers or texts, or else floats");
    if (abs(from->utc_offset) >= FLOW_DAY)
        return ad_fail(error, "its offset from UTC must be under a day");
    if (from->texts && !copy_texts(table, column, from->texts, error))
        return false;
    if (from->texts)
        column->notation = NULL;
    if (from->floats)
        narrow_cells(table, column);
    if (from->has_zone)
        column->style = (flow_style){from->utc_offset, FLOW_ZONE_OFFSET};
    return !from->type || flow_column_set_type(table, column, from->type, names) ||
           ad_fail(error, "its type %.60s is not one of %s", from->type, names);
}

bool flow_table_copy_columns(flow_table *table, const flow_typed_column *columns, int count,
                             int64_t rows, ad_error *error)
{
    flow_array array = {FLOW_FLOAT64, AD_SHAPE(rows, count), .column_major = true};
    if (!make_storage(table, array, error) || !ad_given(columns, "columns", error))
        return false;
    for (int i = 0; i < count; i++) {
        double *cells = (double *)table->storage + i * rows;
        if (columns[i].numbers)
            memcpy(cells, columns[i].numbers, (size_t)rows * sizeof *cells);
        for (int64_t row = 0; columns[i].floats && row < rows; row++)
            cells[row] = columns[i].floats[row];
    }
    table->has_typed_columns = true;
    if (!flow_array_adopt(table, array, error) ||
        !copy_names(table, &columns->name, sizeof *columns, error))
        return false;
    for (int i = 0; i < count; i++)
        if (!copy_column(table, &table->columns[i], &columns[i], error))
            return ad_fail_within(error, "column %.60s", table->columns[i].name);
    return flow_table_plan(table, error);
}
