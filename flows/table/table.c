#include "flows/table/table.h"
#include "flows/table/grow.h"
#include "flows/table/maxima.h"
#include "flows/table/text.h"
#include <inttypes.h>
#include <stdarg.h>

const char *const flow_column_type_names[] = {"number",   "real",   "integer", "date",
                                              "category", "ignore", NULL};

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
    free(table->entities);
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
        return flow_no_memory(error);
    for (; table->column_count < count; table->column_count++) {
        char name[16];
        snprintf(name, sizeof name, "x%d", table->column_count + 1);
        table->columns[table->column_count].name = strdup(name);
        if (!table->columns[table->column_count].name)
            return flow_no_memory(error);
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
        ok = name && (give_name(table, column, name, &taken) || flow_no_memory(error));
    }
    flow_words_clear(&taken);
    table->has_names = true;
    return ok;
}

void flow_column_ignore(flow_column *column, const char *why)
{
    column->type = FLOW_IGNORED;
    column->why_ignored = why;
}

const char *flow_why_left_out(const flow_column *column)
{
    if (column->type == FLOW_IGNORED)
        return column->why_ignored;
    return column->is_demanded ? NULL : column->why_personal;
}

uint64_t flow_spelling_key(const char *text)
{
    uint64_t key = flow_text_likeness(text);
    for (size_t place = 0; *text; place += *text++ != ' ')
        if (strchr("_.,()[]", *text))
            key = flow_hash(text, 1, key + place);
    return key;
}

int flow_table_find(const flow_table *table, const char *name)
{
    for (int i = 0; i < table->column_count; i++)
        if (strcmp(table->columns[i].name, name) == 0)
            return i;
    uint64_t likeness = flow_text_likeness(name);
    int found = -1, count = 0;
    for (int i = 0; i < table->column_count; i++)
        if (flow_text_likeness(table->columns[i].name) == likeness) {
            found = i;
            count++;
        }
    return count == 1 ? found : -1;
}
