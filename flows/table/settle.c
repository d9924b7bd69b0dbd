/* What is decided once all of a table's cells are there. */
#include "flows/table/entities.h"

#include "flows/table/number.h"
#include "flows/table/personal.h"
#include "flows/table/retype.h"
#include "flows/table/rows.h"

#include "flows/table/text.h"
#include <inttypes.h>

/* ---- Types that the caller asked for ---- */

/* The first stored row that holds a fraction, or -1. */
static int64_t first_fraction(const flow_table *table, const flow_column *column)
{
    for (int64_t row = 0; row < table->stored_rows; row++)
        if (flow_stored_cell(column, row) > floor(flow_stored_cell(column, row)))
            return row;
    return -1;
}

/* The first stored row that lies outside its type's period or limit, or -1. */
static int64_t first_outside(const flow_table *table, const flow_column *column)
{
    const flow_type *type = column->type;
    for (int64_t row = 0; row < table->stored_rows; row++) {
        double cell = flow_stored_cell(column, row);
        if (type->period ? cell < 0 || cell >= type->period : fabs(cell) > type->limit)
            return row;
    }
    return -1;
}

/* Dates and times that came as numbers are all written as the finest of them needs. */
static void derive_style(const flow_table *table, flow_column *column)
{
    for (int64_t row = 0; row < table->stored_rows; row++)
        if (!isnan(flow_stored_cell(column, row)))
            flow_style_hold(&column->style, flow_stored_cell(column, row));
}

/* Counts a text's characters, by the bytes that begin one. */
static bool check_lengths(const flow_table *table, const flow_column *column, ad_error *error)
{
    for (int64_t row = 0; row < table->stored_rows; row++) {
        int64_t length = 0;
        for (const char *at = flow_cell_text(column, row, (char[FLOW_CELL_SIZE]){0}); *at; at++)
            length += (*at & 0xc0) != 0x80;
        if ((double)length > column->type->limit)
            return ad_fail_as(error, AD_ERROR_DATA,
                              "row %" PRId64 ", column %s: it has %" PRId64
                              " characters, and a %s has at most %.0f",
                              row + 1, column->name, length, column->type->name,
                              column->type->limit);
    }
    return true;
}

static bool enforce_type(flow_table *table, flow_column *column, ad_error *error)
{
    bool is_read = !column->why_ignored || column->is_filter;
    if (is_read && !flow_column_guard_integers(table, column, error))
        return false;
    if (column->why_ignored)
        return true;
    if (column->notation == &flow_text_notation && !column->holds_words &&
        !flow_column_make_words(table, column, error))
        return false;
    if (column->holds_words && column->notation != &flow_text_notation)
        return ad_fail(error, "column %s holds texts, so its type must be category", column->name);
    if (column->words.count > FLOW_MAX_CATEGORIES && column->is_demanded && !column->is_filter)
        return flow_column_refuse_texts(column, error);
    if (!table->delimiter && column->notation->parse_styled)
        derive_style(table, column);
    const flow_type *type = column->type;
    if (type && type->limit && column->holds_words)
        return check_lengths(table, column, error);
    int64_t row = type && type->is_whole                  ? first_fraction(table, column)
                  : type && (type->period || type->limit) ? first_outside(table, column)
                                                          : -1;
    char buffer[FLOW_CELL_SIZE];
    return row < 0 ||
           ad_fail_as(error, AD_ERROR_DATA, "row %" PRId64 ", column %s: %s is no %s%s", row + 1,
                      column->name, flow_cell_text(column, row, buffer), type->name,
                      type->period  ? " of day; its type may be duration"
                      : type->limit ? ", which lies from -90 to 90 degrees"
                                    : "");
}

/* A column that was read as text only because its name suggests people may hold numbers. */
static bool restore_numbers(const flow_table *table, flow_column *column, ad_error *error)
{
    double *values = flow_zeros(column->words.count, sizeof *values);
    if (!values)
        return ad_no_memory(error);
    bool all = true, any = false;
    for (int32_t i = 0; all && i < column->words.count; i++) {
        flow_span text = flow_words_at(&column->words, i);
        values[i] = NAN;
        any |= flow_parse_either(&flow_number_notation, text, &values[i]);
        all = isnan(values[i])
                  ? flow_text_is_no_number(text)
                  : !flow_text_is_code(text) && !flow_is_rounded_integer(text, values[i]);
    }
    if (all && any) {
        flow_column_translate(table, column, values);
        flow_words_clear(&column->words);
        column->holds_words = false;
        column->notation = &flow_number_notation;
    }
    free(values);
    return true;
}

/* ---- Columns that say nothing about the distribution ---- */

static bool counts_rows(const flow_table *table, const flow_column *column)
{
    enum { FEWEST_ROWS = 10 };
    double first = flow_stored_cell(column, 0);
    bool counts = table->stored_rows >= FEWEST_ROWS && (first == 0 || first == 1);
    for (int64_t row = 1; counts && row < table->stored_rows; row++)
        counts = flow_stored_cell(column, row) == first + (double)row;
    return counts;
}

static int count_spaces(flow_span text)
{
    int count = 0;
    for (size_t i = 0; i < text.length; i++)
        count += text.at[i] == ' ';
    return count;
}

static bool is_number_with_unit(flow_span text)
{
    double number;
    size_t length = strspn(text.at, "+-0123456789.,");
    flow_span start = {text.at, length};
    return length < text.length && text.length - length <= 6 &&
           !strpbrk(text.at + length, "0123456789") &&
           flow_parse_either(&flow_number_notation, start, &number);
}

static const char mostly_differ[] = "an identifier or free text: most cells differ";

static const char *why_no_category(const flow_words *words)
{
    int64_t cells = 0, distinct = 0, rare_phrases = 0, with_units = 0;
    for (int32_t i = 0; i < words->count; i++) {
        int64_t count = words->words[i].count;
        cells += count;
        distinct += count > 0;
        with_units += is_number_with_unit(flow_words_at(words, i));
        rare_phrases += count > 0 && count <= 2 && count_spaces(flow_words_at(words, i)) >= 3;
    }
    if (rare_phrases >= 2 && 4 * rare_phrases >= distinct)
        return "free text";
    bool few = distinct <= 1 || (distinct <= 3 && distinct < cells);
    if (few || (2 * distinct <= cells && !flow_texts_are_too_many(words)))
        return NULL;
    return with_units == distinct
               ? "its cells are numbers with a unit; remove the unit to model them"
               : mostly_differ;
}

static const char *why_leave_out(const flow_table *table, flow_column *column)
{
    bool may_be_key = column->holds_words || column->notation == &flow_number_notation;
    bool is_index = column->is_unnamed && column == table->columns && !table->is_from_memory;
    if (may_be_key && (is_index || flow_is_identifier_name(column->name)) &&
        first_fraction(table, column) < 0) {
        column->is_identifier |= !is_index;
        return is_index ? "an unnamed index" : "an identifier, by its name";
    }
    if (column->holds_words) {
        const char *why = why_no_category(&column->words);
        column->is_identifier |= why == mostly_differ && !column->is_demanded;
        return why;
    }
    return may_be_key && table->has_names && !table->is_from_memory && table->column_count > 1 &&
                   counts_rows(table, column)
               ? "an identifier: it counts the rows"
               : NULL;
}

/* ---- The whole ---- */

/* An array's dates are seconds, and a second file's columns are what the first one's were. */
static bool may_be_dates(const flow_table *table, const flow_column *column)
{
    return (table->delimiter || table->has_typed_columns) && column->element == FLOW_FLOAT64 &&
           !table->follow && !column->type && !column->why_ignored && !column->is_no_date &&
           column->notation == &flow_number_notation && !flow_why_personal(table, column);
}

static bool settle(flow_table *table, ad_error *error)
{
    const flow_read_options *options = &table->options;
    for (int i = 0; i < table->column_count; i++)
        if (!enforce_type(table, &table->columns[i], error))
            return false;
    for (int i = 0; i < options->where.count; i++)
        if (!flow_rows_filter(table, options->where.items[i], error))
            return false;
    for (int i = 0; i < table->column_count; i++) {
        flow_column *column = &table->columns[i];
        if (column->why_ignored && column->is_condition && !column->is_label)
            return ad_fail_as(error, AD_ERROR_DATA, "the condition %s is left out: %s",
                              column->name, column->why_ignored);
        if (column->why_ignored)
            continue;
        if (column->is_filter && column->is_identifier && column->holds_words && !column->type &&
            !flow_is_identifier_name(column->name) && !restore_numbers(table, column, error))
            return false;
        const char *why = why_leave_out(table, column);
        column->why_ignored = column->is_demanded ? NULL : why;
        if (may_be_dates(table, column) && !flow_column_find_dates(table, column, error))
            return false;
    }
    if (options->drop_missing && !flow_rows_drop_incomplete(table, error))
        return false;
    for (int i = 0; i < table->column_count; i++)
        if (table->columns[i].is_weight && !flow_rows_weigh(table, &table->columns[i], error))
            return false;
    return flow_table_find_entities(table, error);
}

flow_table *flow_table_finish(flow_table *table, bool ok, ad_error *error)
{
    if (!table)
        return NULL;
    if (!ok || !settle(table, error)) {
        ad_fail_within(error, "%s", table->name);
        flow_table_free(table);
        return NULL;
    }
    /* A caller with a file is shown the codec's description, but one with an array may not ask. */
    for (int i = 0; table->is_from_memory && !table->follow && i < table->column_count; i++)
        if (flow_why_left_out(&table->columns[i]))
            flow_table_note(table, "column %.60s is left out: %s", table->columns[i].name,
                            flow_why_left_out(&table->columns[i]));
    table->options = (flow_read_options){0};
    return table;
}
