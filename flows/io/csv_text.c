/* Every field ends with a comma, and the row's last becomes a newline. */
#include "flows/io/csv_text.h"
#include "flows/table/grow.h"
#include "flows/table/number.h"
#include "flows/table/text.h"
#include <math.h>
#include <stdio.h>

static bool make_room(flow_csv_text *csv, size_t size)
{
    csv->out_of_memory |= !flow_grow(&csv->bytes, &csv->capacity, csv->length + (int64_t)size, 1);
    return !csv->out_of_memory;
}

static void put_text(flow_csv_text *csv, const char *text)
{
    if (!make_room(csv, 2 * strlen(text) + strlen("\"'\",")))
        return;
    char *end = csv->bytes + csv->length;
    bool quoted = *text == '#' || *text == '`' || text[strcspn(text, ",\"\r\n\t;|")];
    if (quoted)
        *end++ = '"';
    if (flow_text_is_formula(flow_span_of(text)))
        *end++ = '\'';
    for (; *text; text++) {
        if (*text == '"')
            *end++ = '"';
        *end++ = *text;
    }
    if (quoted)
        *end++ = '"';
    *end++ = ',';
    csv->length = end - csv->bytes;
}

static void put_number(flow_csv_text *csv, double value)
{
    if (!make_room(csv, FLOW_CELL_SIZE + 1))
        return;
    if (!isnan(value))
        csv->length += (int64_t)flow_format_number(value, csv->bytes + csv->length);
    csv->bytes[csv->length++] = ',';
}

static void put_value(flow_csv_text *csv, const flow_row_format *format, int place, double value)
{
    char buffer[FLOW_CELL_SIZE];
    const char *text =
        format->text && !isnan(value) ? format->text(format->owner, place, value, buffer) : NULL;
    if (text)
        put_text(csv, text);
    else
        put_number(csv, value);
}

static void end_row(flow_csv_text *csv)
{
    if (csv->length)
        csv->bytes[csv->length - 1] = '\n';
}

static void put_kept(flow_csv_text *csv, const flow_table *table, int64_t row)
{
    const char *text = table->kept_text
                           ? table->kept_text + table->kept_offsets[flow_stored_row(table, row)]
                           : NULL;
    for (const flow_column *column = table->columns; column < table->columns + table->column_count;
         column++) {
        if (!column->is_kept)
            continue;
        char buffer[FLOW_CELL_SIZE];
        put_text(csv, text ? text : flow_cell_text(column, flow_stored_row(table, row), buffer));
        text = text ? text + strlen(text) + 1 : NULL;
    }
}

void flow_csv_put_header(flow_csv_text *csv, const flow_writer_options *options,
                         const flow_row_format *format)
{
    if (options->rows_per_given)
        put_text(csv, "given_row");
    for (int i = 0; options->kept && i < options->kept->column_count; i++)
        if (options->kept->columns[i].is_kept)
            put_text(csv, options->kept->columns[i].name);
    for (int i = 0; i < format->length; i++) {
        char pixel[16];
        snprintf(pixel, sizeof pixel, "x%d", i + 1);
        const char *name = format->name(format->owner, i);
        put_text(csv, name ? name : pixel);
    }
    end_row(csv);
}

void flow_csv_put_row(flow_csv_text *csv, const flow_writer_options *options,
                      const flow_row_format *format, const double *values, int64_t row)
{
    if (options->rows_per_given) {
        int64_t given_row = row / options->rows_per_given + 1;
        put_number(csv, (double)given_row);
    }
    if (options->kept)
        put_kept(csv, options->kept, row);
    int filled = 0;
    while (filled < format->length && isnan(values[filled]))
        filled++;
    for (int i = 0; i < format->length; i++)
        if (i == 0 && filled == format->length) /* readers skip a row with nothing in it */
            put_text(csv, "NA");
        else
            put_value(csv, format, i, values[i]);
    end_row(csv);
}
