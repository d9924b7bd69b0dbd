#include "flows/table/retype.h"
#include "flows/table/date.h"
#include <inttypes.h>

bool flow_column_make_words(const flow_table *table, flow_column *column, ad_error *error)
{
    double *cells = flow_zeros(table->stored_rows, sizeof *cells);
    if (!cells)
        return ad_no_memory(error);
    bool ok = true;
    for (int64_t row = 0; ok && row < table->stored_rows; row++) {
        char buffer[FLOW_CELL_SIZE];
        const char *text = flow_cell_text(column, row, buffer);
        cells[row] = *text ? (double)flow_words_add(&column->words, flow_span_of(text)) : NAN;
        ok = cells[row] != -1 || ad_no_memory(error);
    }
    free(column->own_cells);
    column->own_cells = column->cells = (char *)cells;
    column->element = FLOW_FLOAT64;
    column->stride = sizeof *cells;
    column->notation = &flow_text_notation;
    column->holds_words = true;
    return ok;
}

/* ---- Integers past 2^53 ---- */

const char flow_long_integer_remedy[] =
    "is past 2^53 and would be rounded; set the option \"type\" to COLUMN=real to allow that, or "
    "to COLUMN=category or COLUMN=ignore";

void flow_note_long_integers(flow_table *table, const flow_column *column)
{
    flow_table_note(table,
                    "column %.60s has integers past 2^53, so it is read as text; the option "
                    "\"type\" set to real rounds them",
                    column->name);
}

int64_t flow_first_long_integer(const flow_table *table, const flow_column *column)
{
    bool may_be = column->element == FLOW_INT64 || column->element == FLOW_UINT64;
    for (int64_t row = 0; may_be && row < table->stored_rows; row++)
        if (flow_element_is_rounded(column->element, column->cells + row * column->stride))
            return row;
    return -1;
}

bool flow_column_guard_integers(flow_table *table, flow_column *column, ad_error *error)
{
    int64_t row = flow_column_may_round(column) ? -1 : flow_first_long_integer(table, column);
    if (row < 0)
        return true;
    bool is_free = !column->type && !column->is_followed;
    if (column->why_ignored || is_free) {
        if (!column->why_ignored)
            flow_note_long_integers(table, column);
        return flow_column_make_words(table, column, error);
    }
    char buffer[FLOW_CELL_SIZE];
    return column->notation == &flow_text_notation ||
           ad_fail_as(error, AD_ERROR_DATA, "row %" PRId64 ", column %.60s: %s %s", row + 1,
                      column->name, flow_cell_text(column, row, buffer), flow_long_integer_remedy);
}

/* ---- Dates such as 20240131 ---- */

/* Under 4% of the numbers in these years are dates, so other numbers seldom pass for long. */
enum { FIRST_LIKELY = 18000101, LAST_LIKELY = 21991231, FEWEST_WITH_STRAYS = 20 };

bool flow_column_find_dates(const flow_table *table, flow_column *column, ad_error *error)
{
    int64_t likely = 0, others = 0, stray = -1;
    double least = INFINITY, greatest = -INFINITY, seconds;
    for (int64_t row = 0; row < table->stored_rows && 10 * others <= table->stored_rows; row++) {
        double number = flow_stored_cell(column, row);
        if (isnan(number))
            continue;
        bool is_date = flow_date_of_digits(number, &seconds);
        stray = is_date || stray >= 0 ? stray : row;
        if (is_date && number >= FIRST_LIKELY && number <= LAST_LIKELY) {
            likely++;
            least = fmin(least, number);
            greatest = fmax(greatest, number);
        } else { /* but for what people write for "never" */
            others += number != 0 && number != 99999999 && number != 99991231;
        }
    }
    if (!likely || 9 * others > likely || 10 * others > table->stored_rows)
        return true;
    char buffer[FLOW_CELL_SIZE];
    if (stray >= 0)
        return likely < FEWEST_WITH_STRAYS || greatest - least < 200 ||
               ad_fail_as(
                   error, AD_ERROR_DATA,
                   "row %" PRId64 ", column %.60s: %s is not a date, as the others are; "
                   "correct it, leave it empty, or set the option \"type\" to COLUMN=integer",
                   stray + 1, column->name, flow_cell_text(column, stray, buffer));
    for (int64_t row = 0; row < table->stored_rows; row++) {
        double *cell = (double *)(column->cells + row * column->stride);
        flow_date_of_digits(*cell, cell);
    }
    column->notation = &flow_date_notation;
    column->style = column->shown = (flow_style){.traits = FLOW_COMPACT};
    return true;
}

/* ---- Styles ---- */

static bool passes_a_day(const flow_table *table, const flow_column *column)
{
    for (int64_t row = 0; row < table->stored_rows; row++)
        if (flow_stored_cell(column, row) >= FLOW_DAY)
            return true;
    return false;
}

bool flow_column_take_style(flow_table *table, flow_column *column, const flow_style_poll *poll,
                            ad_error *error)
{
    flow_election cells = flow_style_elect(poll);
    bool is_date = column->notation == &flow_date_notation;
    if (!is_date && poll->has_minutes && cells.style.precision == FLOW_TO_SECONDS &&
        (poll->has_no_hours || passes_a_day(table, column)))
        return ad_fail_as(
            error, AD_ERROR_DATA,
            "column %.60s has durations with and without seconds, so those such as "
            "59:30 could be hours or minutes; write all as 0:59:30, or set the option "
            "\"type\" to COLUMN=ignore",
            column->name);
    if (!cells.style.zone && column->style.utc_offset) {
        cells.style.utc_offset = column->style.utc_offset;
        for (int64_t row = 0; row < table->stored_rows; row++)
            *(double *)(column->cells + row * column->stride) -= cells.style.utc_offset;
    }
    if (cells.has_unzoned)
        flow_table_note(table, "column %.60s: took the times that have no zone as UTC",
                        column->name);
    if (cells.has_other_offsets && !table->follow)
        flow_table_note(table, "column %.60s has several offsets, and is written in the commonest",
                        column->name);
    column->shown = cells.style;
    column->style = is_date ? flow_style_as_iso(cells.style) : cells.style;
    return true;
}
