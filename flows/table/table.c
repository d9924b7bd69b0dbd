#include "flows/table/table.h"
#include "flows/table/entities.h"
#include "flows/table/number.h"
#include "flows/table/text.h"
#include <inttypes.h>
#include <stdarg.h>

flow_table *flow_table_create(const char *name, const flow_read_options *options,
                              const flow_type *const *types, flow_follow *follow, ad_error *error)
{
    flow_table *table = calloc(1, sizeof *table);
    if (!table || !(table->name = strdup(name))) {
        free(table);
        ad_no_memory(error);
        return NULL;
    }
    table->options = options ? *options : (flow_read_options){0};
    table->types = types;
    table->follow = follow;
    table->keeps_all = table->options.keep_all;
    table->keeps_rare = table->options.keep_rare;
    table->is_entity_named = table->options.entity != NULL;
    return table;
}

void flow_table_free(flow_table *table)
{
    if (!table)
        return;
    for (int i = 0; i < table->column_count; i++) {
        free(table->columns[i].name);
        free(table->columns[i].own_cells);
        flow_words_clear(&table->columns[i].words);
    }
    free(table->columns);
    free(table->name);
    free(table->storage);
    free(table->selected);
    free(table->weights);
    free(table->entities.of_row);
    for (int k = 0; k < table->people_count; k++)
        free(table->people[k].of_row);
    free(table->kept_text);
    free(table->kept_offsets);
    free(table);
}

int64_t flow_table_rows(const flow_table *table)
{
    return table ? table->rows : 0;
}

const char *flow_table_notes(const flow_table *table)
{
    return table ? table->notes : "";
}

int64_t flow_sampled_row(int64_t i, int64_t count, int64_t rows)
{
    if (count >= rows)
        return i;
    double jitter = (double)(flow_hash(&i, sizeof i, 0) >> 40) * 0x1p-24;
    return (int64_t)(((double)i + jitter) * (double)rows / (double)count);
}

void flow_table_note(flow_table *table, const char *format, ...)
{
    static const char more[] = "and more\n";
    char note[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    size_t used = strlen(table->notes), room = sizeof table->notes - used;
    if (room > 2 * sizeof note)
        snprintf(table->notes + used, room, "%s\n", note);
    else if (strcmp(table->notes + used - strlen(more), more) != 0)
        snprintf(table->notes + used, room, "%s", more);
}

bool flow_table_add_columns(flow_table *table, int64_t count, ad_error *error)
{
    if (count > FLOW_MAX_COLUMNS)
        return ad_fail_as(error, AD_ERROR_DATA, "it has more columns than the limit of %d",
                          FLOW_MAX_COLUMNS);
    table->columns = flow_zeros(count + 1, sizeof *table->columns);
    if (!table->columns)
        return ad_no_memory(error);
    for (; table->column_count < count; table->column_count++) {
        char name[16];
        snprintf(name, sizeof name, "x%d", table->column_count + 1);
        table->columns[table->column_count].name = strdup(name);
        if (!table->columns[table->column_count].name)
            return ad_no_memory(error);
    }
    return true;
}

/* Takes over `name`, and adds a number to it if another column has it. */
static bool give_name(flow_table *table, flow_column *column, char *name, flow_words *taken)
{
    int32_t word = flow_words_add(taken, flow_span_of(name));
    while (word >= 0 && taken->words[word].count > 1) {
        char *numbered;
        if (asprintf(&numbered, "%s_%" PRId64, name, taken->words[word].count) < 0)
            numbered = NULL;
        else
            flow_table_note(table, "another column is called %.60s, so this is %.80s", name,
                            numbered);
        free(name);
        name = numbered;
        word = name ? flow_words_add(taken, flow_span_of(name)) : -1;
    }
    free(column->name);
    column->name = name;
    return word >= 0;
}

bool flow_table_name_columns(flow_table *table, const flow_span *names, int first, ad_error *error)
{
    flow_words taken = {0};
    bool ok = true;
    for (int i = 0; ok && i < table->column_count; i++) {
        flow_column *column = &table->columns[i];
        flow_span given = i < first ? flow_span_of("") : names[i - first], rest = given;
        column->is_unnamed = !given.length || flow_text_skip(&rest, "Unnamed: ");
        char *name = flow_text_clean(given.length ? given : flow_span_of(column->name), error);
        ok = name && (give_name(table, column, name, &taken) || ad_no_memory(error));
    }
    flow_words_clear(&taken);
    table->has_names = true;
    return ok;
}

void flow_column_translate(const flow_table *table, flow_column *column, const double *values)
{
    for (int64_t row = 0; row < table->stored_rows; row++) {
        double *cell = (double *)(column->cells + row * column->stride);
        *cell = isnan(*cell) ? NAN : values[(int32_t)*cell];
    }
}

int32_t flow_column_clean(const flow_table *table, flow_column *column,
                          bool (*is_empty)(flow_span text), ad_error *error)
{
    flow_words clean = {0};
    double *numbers = flow_zeros(column->words.count, sizeof *numbers);
    if (!numbers)
        return ad_no_memory(error); /* which blames the first word */
    bool ok = true;
    int32_t i = 0;
    for (; ok && i < column->words.count; i += ok) {
        char *text = flow_text_clean(flow_words_at(&column->words, i), error);
        numbers[i] = NAN;
        ok = text != NULL;
        if (ok &&
            (!is_empty(flow_span_of(text)) || (column->has_level_na && strcmp(text, "NA") == 0))) {
            int32_t word = flow_words_add(&clean, flow_span_of(text));
            ok = word >= 0 || ad_no_memory(error);
            numbers[i] = word;
            if (ok)
                clean.words[word].count += column->words.words[i].count - 1;
        }
        free(text);
    }
    if (ok)
        flow_column_translate(table, column, numbers);
    free(numbers);
    flow_words_clear(&column->words);
    column->words = clean;
    column->holds_words = true;
    column->notation = &flow_text_notation;
    return ok ? -1 : i;
}

bool flow_texts_are_too_many(const flow_words *words)
{
    int64_t common = 0, rare = 0;
    for (int32_t i = 0; words->count > FLOW_MANY_TEXTS && i < words->count; i++)
        if (!flow_text_is_missing(flow_words_at(words, i)))
            *(words->words[i].count < FLOW_CROWD ? &rare : &common) += words->words[i].count;
    return rare > common || words->count > FLOW_MAX_CATEGORIES;
}

bool flow_column_refuse_texts(const flow_column *column, ad_error *error)
{
    return ad_fail_as(error, AD_ERROR_DATA, "column %s has more categories than the limit of %d",
                      column->name, FLOW_MAX_CATEGORIES);
}

const char *flow_cell_text(const flow_column *column, int64_t stored_row, char *buffer)
{
    double cell = flow_stored_cell(column, stored_row);
    if (isnan(cell))
        return "";
    if (column->holds_words)
        return flow_words_at(&column->words, (int32_t)cell).at;
    const flow_notation *notation =
        column->notation->format ? column->notation : &flow_number_notation;
    const void *at = column->cells + stored_row * column->stride;
    if (column->element == FLOW_INT64 && !notation->parse_styled)
        snprintf(buffer, FLOW_CELL_SIZE, "%" PRId64, *(const int64_t *)at);
    else if (column->element == FLOW_UINT64 && !notation->parse_styled)
        snprintf(buffer, FLOW_CELL_SIZE, "%" PRIu64, *(const uint64_t *)at);
    else
        notation->format(column->element == FLOW_FLOAT32 ? flow_widen((float)cell) : cell,
                         &column->style, buffer);
    return buffer;
}

size_t flow_format_typed(const flow_type *type, const flow_style *style, double value, char *text)
{
    if (type->period) {
        value = flow_style_round(style, value);
        value -= type->period * floor(value / type->period);
    }
    return type->notation->format(value, style, text);
}

const char *flow_why_left_out(const flow_column *column)
{
    return column->why_ignored || column->is_demanded ? column->why_ignored : column->why_personal;
}

int flow_table_find(const flow_table *table, const char *name)
{
    for (int i = 0; i < table->column_count; i++)
        if (strcmp(table->columns[i].name, name) == 0)
            return i;
    uint64_t likeness = flow_text_likeness(flow_span_of(name));
    int found = -1, count = 0;
    for (int i = 0; i < table->column_count; i++)
        if (flow_text_likeness(flow_span_of(table->columns[i].name)) == likeness) {
            found = i;
            count++;
        }
    return count == 1 ? found : -1;
}
