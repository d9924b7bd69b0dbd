#include "flows/table/rows.h"
#include "flows/table/number.h"
#include "flows/table/text.h"
#include <inttypes.h>

static bool start_selecting(flow_table *table, ad_error *error)
{
    if (table->selected)
        return true;
    table->selected = flow_zeros(table->rows, sizeof *table->selected);
    for (int32_t row = 0; table->selected && row < table->rows; row++)
        table->selected[row] = row;
    return table->selected || ad_no_memory(error);
}

static bool word_matches(flow_span word, const char *value, double number)
{
    double other;
    return flow_span_equal(word, flow_span_of(value)) || (flow_text_is_missing(word) && !*value) ||
           (flow_parse_either(&flow_number_notation, word, &other) && other == number &&
            !flow_is_rounded_integer(word, other));
}

static bool keep_matching(flow_table *table, const flow_column *column, const char *value,
                          ad_error *error)
{
    double number = NAN;
    flow_parse_number(flow_span_of(value), '.', &number);
    number = flow_is_rounded_integer(flow_span_of(value), number) ? NAN : number;
    bool *matches = flow_zeros(column->words.count, sizeof *matches);
    if (!matches)
        return ad_no_memory(error);
    for (int32_t i = 0; i < column->words.count; i++)
        matches[i] = word_matches(flow_words_at(&column->words, i), value, number);
    number = column->element == FLOW_FLOAT32 ? (float)number : number;
    int64_t kept = 0;
    for (int64_t row = 0; row < table->rows; row++) {
        double cell = flow_cell(table, column, row);
        if (isnan(cell) ? flow_text_is_missing(flow_span_of(value))
                        : (column->holds_words ? matches[(int32_t)cell] : cell == number))
            table->selected[kept++] = table->selected[row];
    }
    free(matches);
    table->rows = kept;
    if (kept || !column->words.count)
        return kept || ad_fail_as(error, AD_ERROR_DATA, "no row has %s=%s", column->name, value);
    return ad_fail_as(error, AD_ERROR_DATA, "no row has %s=%s; its cells are like \"%.*s\"",
                      column->name, value, FLOW_SHOWN(flow_words_at(&column->words, 0)));
}

bool flow_rows_filter(flow_table *table, const char *setting, ad_error *error)
{
    const char *text;
    int found = flow_table_find_setting(table, setting, &text, error);
    char *value = found < 0 ? NULL : flow_text_clean(flow_span_of(text), error);
    bool ok = value && start_selecting(table, error) &&
              keep_matching(table, &table->columns[found], value, error);
    free(value);
    flow_column *column = ok ? &table->columns[found] : NULL;
    if (ok && (column->is_time || !(table->follow && column->holds_words && !column->why_ignored)))
        column->why_ignored = "the option \"where\" chose the rows by it";
    return ok;
}

bool flow_rows_drop_incomplete(flow_table *table, ad_error *error)
{
    if (!start_selecting(table, error))
        return false;
    int64_t kept = 0;
    for (int64_t row = 0; row < table->rows; row++) {
        bool complete = true;
        for (int i = 0; complete && i < table->column_count; i++)
            complete =
                table->columns[i].why_ignored || !isnan(flow_cell(table, &table->columns[i], row));
        if (complete)
            table->selected[kept++] = table->selected[row];
    }
    if (kept < table->rows)
        flow_table_note(table, "dropped %" PRId64 " of %" PRId64 " rows for their empty cells",
                        table->rows - kept, table->rows);
    table->rows = kept;
    return kept || ad_fail_as(error, AD_ERROR_DATA,
                              "every row has an empty cell, so dropping such rows leaves none");
}

bool flow_rows_weigh(flow_table *table, const flow_column *column, ad_error *error)
{
    if (column->holds_words)
        return ad_fail_as(error, AD_ERROR_DATA, "column %.60s holds texts, but weights are numbers",
                          column->name);
    int64_t kept = 0;
    for (int64_t row = 0; row < table->rows; row++) {
        int64_t stored = flow_stored_row(table, row);
        double weight = flow_stored_cell(column, stored);
        char buffer[FLOW_CELL_SIZE];
        if (!(weight >= 0))
            return ad_fail_as(error, AD_ERROR_DATA,
                              "row %" PRId64 ", column %.60s: the weight is %s, but must be a "
                              "number from 0 up; 0 drops the row",
                              stored + 1, column->name,
                              isnan(weight) ? "empty" : flow_cell_text(column, stored, buffer));
        kept += weight > 0;
    }
    if (!kept)
        return ad_fail_as(error, AD_ERROR_DATA, "every weight in column %.60s is 0", column->name);
    table->weights = flow_zeros(kept, sizeof *table->weights);
    if (!table->weights || (kept < table->rows && !start_selecting(table, error)))
        return ad_no_memory(error);
    if (kept < table->rows)
        flow_table_note(table, "dropped %" PRId64 " of %" PRId64 " rows for their weight of 0",
                        table->rows - kept, table->rows);
    for (int64_t row = 0, next = 0; next < kept; row++) {
        table->weights[next] = flow_cell(table, column, row);
        if (table->selected)
            table->selected[next] = table->selected[row];
        next += table->weights[next] > 0;
    }
    table->rows = kept;
    return true;
}
