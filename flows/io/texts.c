/* Columns in memory whose texts stand for dates, times or numbers. They are read as a file's are.
 */
#include "flows/io/cells.h"
#include "flows/io/formats.h"

/* Digits in a string are often codes, so only dates and times are recognised unasked. */
static bool starts_with_a_time(const flow_column *column)
{
    flow_span first = column->words.count ? flow_words_at(&column->words, 0) : flow_span_of("");
    double value;
    return !flow_parse_either(&flow_number_notation, first, &value) &&
           (flow_parse_either(&flow_date_notation, first, &value) ||
            flow_parse_either(&flow_clock_notation, first, &value));
}

static bool parse_column(flow_table *table, flow_column *column, ad_error *error)
{
    flow_column parsed = *column;
    parsed.words = (flow_words){0};
    parsed.holds_words = false;
    flow_table alone = {
        .types = table->types, .follow = table->follow, .columns = &parsed, .column_count = 1};
    flow_cells *cells = flow_cells_create(&alone, ',', error);
    bool ok = cells != NULL;
    for (int64_t row = 0; ok && row < table->stored_rows; row++) {
        flow_span text = flow_span_of(flow_cell_text(column, row, NULL));
        ok = flow_cells_add_row(cells, &text, row + 1, error);
    }
    ok = ok && flow_cells_finish(cells, error);
    flow_cells_free(cells);
    if (*alone.notes)
        flow_table_note(table, "%.*s", (int)strlen(alone.notes) - 1, alone.notes);
    flow_words_clear(&column->words);
    *column = parsed;
    column->own_cells = alone.storage;
    return ok;
}

bool flow_read_texts(flow_table *table, ad_error *error)
{
    for (flow_column *column = table->columns; column < table->columns + table->column_count;
         column++) {
        if (!column->holds_words)
            continue;
        bool is_wanted =
            !column->why_ignored && !column->is_filter &&
            (column->notation ? column->notation->parse != NULL : starts_with_a_time(column));
        if (is_wanted && !parse_column(table, column, error))
            return false;
        if (!column->notation)
            column->notation = &flow_text_notation;
    }
    return true;
}
