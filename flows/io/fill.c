#include "flows/io/fill.h"
#include "flows/table/number.h"
#include "flows/table/retype.h"
#include <stdio.h>

/* ---- Planning ---- */

/* Whether the file's numbers have decimal commas, also in the columns that were not read. */
static bool has_decimal_comma(const flow_table *table)
{
    if (table->has_decimal_comma || !table->kept_text || table->delimiter == ',')
        return table->has_decimal_comma;
    bool has_comma = false;
    for (int64_t row = 0; row < table->stored_rows; row++) {
        const char *text = table->kept_text + table->kept_offsets[row];
        for (int i = 0; i < table->column_count && table->columns[i].is_kept; i++) {
            flow_span cell = flow_span_of(text);
            double number;
            bool reads_point = flow_parse_number(cell, '.', &number);
            if (reads_point != flow_parse_number(cell, ',', &number)) {
                if (reads_point)
                    return false;
                has_comma = true;
            }
            text += cell.length + 1;
        }
    }
    return has_comma;
}

/* Finds the signs around each column's first number. */
static void copy_units(const flow_filling *filling)
{
    const flow_table *table = filling->table;
    for (int64_t row = table->rows; table->kept_text && row-- > 0;) {
        int64_t stored = flow_stored_row(table, row);
        const char *text = table->kept_text + table->kept_offsets[stored];
        for (flow_filled_column *column = filling->columns;
             column < filling->columns + filling->count && column->own && column->own->is_kept;
             column++, text += strlen(text) + 1)
            if (column->place >= 0 && column->type->notation == &flow_number_notation &&
                !flow_is_drawn(column, stored))
                flow_find_units(flow_span_of(text), &column->before, &column->after);
    }
}

/* The form of the table's own cells, as precise as they and the model's are. */
static void choose_style(flow_filled_column *column, const flow_table *table, flow_style models)
{
    const flow_column *own = column->own;
    column->style = models;
    if (!own || !column->type->notation->parse_styled)
        return;
    for (int64_t row = 0; row < table->rows; row++) {
        double cell = flow_cell(table, own, row);
        if (isnan(cell))
            continue;
        if (table->kept_text) {
            column->style = own->shown;
            flow_style_refine(&column->style, &models);
            return;
        }
        flow_style_hold(&column->style, cell);
    }
}

bool flow_filling_plan(flow_filling *filling, const flow_writer_options *options,
                       const flow_row_format *format, ad_error *error)
{
    const flow_table *table = options->filled;
    int64_t each = options->rows_per_given ? options->rows_per_given : 1;
    if (!format->places || !table->keeps_all || table->images.item.rank || options->kept ||
        options->frames)
        return ad_fail(error, "filling needs a codec and a table that was read like it with the "
                              "option \"keep_all\", and no images, frames or kept table");
    if (each < 0 || options->rows % each || options->rows / each != table->rows)
        return ad_fail(error, "filling needs \"rows_per_given\" rows for each of the table's");
    flow_filled_column *columns = flow_zeros(table->column_count + format->length, sizeof *columns);
    *filling = (flow_filling){table, columns, table->column_count};
    if (!columns)
        return ad_no_memory(error);
    for (int i = 0; i < table->column_count; i++)
        columns[i] = (flow_filled_column){&table->columns[i], -1};
    bool has_comma = has_decimal_comma(table);
    for (int place = 0; place < format->length - format->letter_count; place++) {
        const flow_place *from = &format->places[place];
        flow_filled_column *column = &columns[from->column < 0 ? filling->count++ : from->column];
        if (column->own && column->own->why_ignored)
            continue;
        column->place = place;
        column->type = from->type;
        column->shows_mark = column->own && column->own->shown_spelling;
        column->has_comma = column->shows_mark ? column->own->shown_spelling == 2 : has_comma;
        choose_style(column, table, from->style);
    }
    copy_units(filling);
    return true;
}

bool flow_filling_is_numbers(const flow_filling *filling)
{
    const flow_table *table = filling->table;
    bool is_numbers = !table->kept_text;
    for (int i = 0; is_numbers && i < table->column_count; i++)
        is_numbers = !table->columns[i].holds_words &&
                     flow_first_long_integer(table, &table->columns[i]) < 0;
    return is_numbers;
}

/* ---- Cells ---- */

static const char *number_text(const flow_filled_column *column, double value, bool is_own,
                               char *buffer)
{
    char digits[FLOW_CELL_SIZE];
    (is_own ? flow_format_exactly : flow_format_number)(fabs(value), digits);
    char *point = strchr(digits, '.');
    if (point && column->has_comma)
        *point = ',';
    /* With nothing clearer in its column, 1,234 could be read as thousands. */
    bool is_unclear = point && column->has_comma && !column->shows_mark && strlen(point) == 4;
    bool has_units = !strchr(digits, 'e');
    snprintf(buffer, FLOW_FILLED_SIZE, "%s%.*s%s%s%.*s", value < 0 ? "-" : "",
             has_units ? (int)column->before.length : 0, column->before.at ? column->before.at : "",
             digits, is_unclear && has_units ? "0" : "", has_units ? (int)column->after.length : 0,
             column->after.at ? column->after.at : "");
    return buffer;
}

const char *flow_filled_text(const flow_filled_column *column, const flow_row_format *format,
                             double value, bool is_own, char *buffer)
{
    if (column->place >= 0 && column->type->notation->parse_styled) {
        flow_format_typed(column->type, &column->style, value, buffer);
        return buffer;
    }
    const char *text =
        column->place < 0 ? NULL : format->text(format->owner, column->place, value, buffer);
    return text ? text : number_text(column, value, is_own, buffer);
}
