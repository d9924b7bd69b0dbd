/* Every field ends with the delimiter, and the row's last becomes a newline. */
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

static char delimiter_of(const flow_csv_text *csv)
{
    return csv->delimiter ? csv->delimiter : ',';
}

/* Any delimiter is quoted, so that a reader finds the right one. A decimal comma misleads none. */
static bool needs_quotes(const flow_csv_text *csv, const char *text)
{
    double number;
    return *text == '#' || *text == '`' ||
           (text[strcspn(text, ",\"\r\n\t;|")] &&
            (delimiter_of(csv) == ',' ||
             !flow_parse_either(&flow_number_notation, flow_span_of(text), &number)));
}

static void put_text(flow_csv_text *csv, const char *text)
{
    if (!make_room(csv, 2 * strlen(text) + strlen("\"'\",")))
        return;
    char *end = csv->bytes + csv->length;
    bool quoted = needs_quotes(csv, text);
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
    *end++ = delimiter_of(csv);
    csv->length = end - csv->bytes;
}

static void put_number(flow_csv_text *csv, double value)
{
    if (!make_room(csv, FLOW_CELL_SIZE + 1))
        return;
    if (!isnan(value))
        csv->length += (int64_t)flow_format_number(value, csv->bytes + csv->length);
    csv->bytes[csv->length++] = delimiter_of(csv);
}

static const char *sequence_at(const flow_row_format *format, int place, const double *values,
                               char *buffer)
{
    return format->letter_count && format->sequence(format->owner, place, values, buffer) ? buffer
                                                                                          : NULL;
}

static void put_value(flow_csv_text *csv, const flow_row_format *format, int place,
                      const double *values)
{
    char buffer[FLOW_SEQUENCE_SIZE];
    double value = values[place];
    const char *text = sequence_at(format, place, values, buffer);
    if (!text && format->text && !isnan(value))
        text = format->text(format->owner, place, value, buffer);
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
    for (int i = 0; i < format->length - format->letter_count; i++) {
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
    int64_t filled = 0, columns = format->length - format->letter_count;
    while (filled < columns && isnan(values[filled]))
        filled++;
    for (int i = 0; i < columns; i++)
        if (i == 0 && filled == columns) /* readers skip a row with nothing in it */
            put_text(csv, "NA");
        else
            put_value(csv, format, i, values);
    end_row(csv);
}

/* ---- A table that is filled ---- */

static void take_delimiter(flow_csv_text *csv, const flow_table *table)
{
    csv->delimiter = strchr(";\t|", table->delimiter) ? table->delimiter : ',';
}

/* The column's text among a row's `kept` ones, which then move on; or NULL if it has none. */
static const char *take_kept(const char **kept, const flow_filled_column *column)
{
    const char *text = column->own && column->own->is_kept ? *kept : NULL;
    if (text)
        *kept += strlen(text) + 1;
    return text;
}

void flow_csv_put_filled_header(flow_csv_text *csv, const flow_writer_options *options,
                                const flow_row_format *format, const flow_filling *filling)
{
    const flow_table *table = filling->table;
    const char *kept = table->has_names ? table->kept_text : NULL;
    take_delimiter(csv, table);
    if (options->rows_per_given)
        put_text(csv, "given_row");
    for (const flow_filled_column *column = filling->columns;
         column < filling->columns + filling->count; column++) {
        const char *name = take_kept(&kept, column);
        bool is_named = column->own && (table->has_names || column->place < 0);
        put_text(csv, name       ? name
                      : is_named ? column->own->name
                                 : format->name(format->owner, column->place));
    }
    end_row(csv);
}

/* A cell of a table that came as numbers or words, and not as text. */
static const char *own_text(const flow_filled_column *column, const flow_row_format *format,
                            int64_t stored_row, char *buffer)
{
    const flow_column *own = column->own;
    double cell = flow_stored_cell(own, stored_row);
    bool is_plain = column->place < 0 || column->type->notation == &flow_number_notation;
    if (isnan(cell) || own->holds_words ||
        (is_plain && (own->element != FLOW_FLOAT64 || own->notation->parse_styled)))
        return flow_cell_text(own, stored_row, buffer);
    return flow_filled_text(column, format, cell, true, buffer);
}

void flow_csv_put_filled_row(flow_csv_text *csv, const flow_writer_options *options,
                             const flow_row_format *format, const flow_filling *filling,
                             const double *values, int64_t row)
{
    const flow_table *table = filling->table;
    int64_t given_row = options->rows_per_given ? row / options->rows_per_given : row;
    int64_t stored = flow_stored_row(table, given_row), start = csv->length;
    const char *kept = table->kept_text ? table->kept_text + table->kept_offsets[stored] : NULL;
    take_delimiter(csv, table);
    if (options->rows_per_given)
        put_number(csv, (double)given_row + 1);
    for (int i = 0; i < filling->count; i++) {
        const flow_filled_column *column = &filling->columns[i];
        char buffer[FLOW_FILLED_SIZE];
        char letters[FLOW_SEQUENCE_SIZE];
        const char *text = take_kept(&kept, column);
        if (flow_is_drawn(column, stored) && !isnan(values[column->place])) {
            text = sequence_at(format, column->place, values, letters);
            text = text ? text
                        : flow_filled_text(column, format, values[column->place], false, buffer);
        } else if (!text) {
            text = column->own ? own_text(column, format, stored, buffer) : "";
        }
        /* Readers skip a row with nothing in it. */
        bool is_blank = !*text && i == filling->count - 1 && csv->length - start == i;
        put_text(csv, is_blank ? "NA" : text);
    }
    end_row(csv);
}
