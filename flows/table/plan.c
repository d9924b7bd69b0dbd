/* The options that name columns: which are used, as what type, and in what role. */
#include "flows/columns/codec.h"
#include "flows/table/grow.h"
#include "flows/table/personal.h"
#include "flows/table/text.h"

static bool no_such_column(const flow_table *table, flow_span name, ad_error *error)
{
    char names[300] = "none";
    size_t length = 0;
    for (int i = 0; i < table->column_count && length < sizeof names; i++)
        length += (size_t)snprintf(names + length, sizeof names - length, "%s%s", i ? ", " : "",
                                   table->columns[i].name);
    return ad_fail(error, "no column is called \"%.*s\"; there are: %s%s", FLOW_SHOWN(name), names,
                   length < sizeof names ? "" : "...");
}

/* The column with this name or 1-based number, or -1. */
static int find_column(const flow_table *table, flow_span text, ad_error *error)
{
    char *name = flow_text_clean(text, error), *end;
    if (!name)
        return -1;
    int found = flow_table_find(table, name);
    long number = strtol(name, &end, 10);
    if (found < 0 && !*end && number >= 1 && number <= table->column_count)
        found = (int)number - 1;
    free(name);
    if (found < 0)
        no_such_column(table, text, error);
    return found;
}

static bool mark_item(const flow_table *table, flow_span item, bool *marks, ad_error *error)
{
    int first = find_column(table, item, error), last = first;
    const char *colon = memchr(item.at, ':', item.length);
    if (first < 0 && colon) {
        size_t before = (size_t)(colon - item.at);
        first = find_column(table, (flow_span){item.at, before}, error);
        last = find_column(table, (flow_span){colon + 1, item.length - before - 1}, error);
    }
    if (first < 0 || last < 0)
        return false;
    for (int i = first; i <= last; i++)
        marks[i] = true;
    return first <= last || ad_fail(error, "the range %.*s runs backwards", FLOW_SHOWN(item));
}

/* Sets `marks` to the columns in `list`. */
static bool mark_list(const flow_table *table, flow_span list, bool *marks, ad_error *error)
{
    memset(marks, 0, (size_t)table->column_count * sizeof *marks);
    for (int i = 0; i < table->column_count; i++)
        if (flow_span_equal(list, flow_span_of(table->columns[i].name))) /* commas and all */
            return marks[i] = true;
    for (const char *at = list.at, *end = at + list.length, *comma; at <= end; at = comma + 1) {
        comma = memchr(at, ',', (size_t)(end - at));
        comma = comma ? comma : end;
        if (!mark_item(table, (flow_span){at, (size_t)(comma - at)}, marks, error))
            return false;
    }
    return true;
}

int flow_table_find_setting(const flow_table *table, const char *setting, const char **value,
                            ad_error *error)
{
    ad_fail(error, "\"%s\" is not COLUMN=VALUE", setting);
    int found = -1;
    for (const char *equals = setting; found < 0 && (equals = strchr(equals, '=')); equals++) {
        found = find_column(table, (flow_span){setting, (size_t)(equals - setting)}, error);
        *value = equals + 1;
    }
    return found;
}

static bool apply_type(flow_table *table, const char *setting, bool *marks, ad_error *error)
{
    const char *equals = strrchr(setting, '='), *name = equals ? equals + 1 : "";
    char order = strcmp(name, "date-dmy") == 0 || strcmp(name, "date-mdy") == 0 ? name[5] : '\0';
    flow_column_type type = FLOW_REAL;
    while (type <= FLOW_IGNORED && strcmp(order ? "date" : name, flow_column_type_names[type]) != 0)
        type++;
    if (!equals || type > FLOW_IGNORED)
        return ad_fail(error,
                       "--type %s is not COLUMN=real, integer, category, date, date-dmy, date-mdy "
                       "or ignore",
                       setting);
    if (!mark_list(table, (flow_span){setting, (size_t)(equals - setting)}, marks, error))
        return false;
    for (int i = 0; i < table->column_count; i++) {
        flow_column *column = &table->columns[i];
        if (!marks[i] || column->type == FLOW_IGNORED)
            continue;
        column->type = type;
        column->date_order = order;
        column->is_demanded = true;
        column->why_ignored = "as --type asks";
    }
    return true;
}

static bool apply_lists(flow_table *table, const flow_read_options *options, bool *marks,
                        ad_error *error)
{
    flow_column *columns = table->columns;
    if (options->keep && !mark_list(table, flow_span_of(options->keep), marks, error))
        return false;
    for (int i = 0; options->keep && i < table->column_count; i++)
        columns[i].is_kept = marks[i];
    if (options->condition && !mark_list(table, flow_span_of(options->condition), marks, error))
        return false;
    for (int i = 0; options->condition && i < table->column_count; i++)
        columns[i].is_condition = columns[i].is_demanded = marks[i];
    if (options->columns && !mark_list(table, flow_span_of(options->columns), marks, error))
        return false;
    for (int i = 0; options->columns && i < table->column_count; i++)
        if (!marks[i] && !columns[i].is_condition)
            flow_column_ignore(&columns[i], "not among --columns");
    return true;
}

static bool mark_filters(flow_table *table, const flow_read_options *options, ad_error *error)
{
    for (int i = 0; i < options->where.count; i++) {
        const char *setting = options->where.items[i], *value;
        if (options->labels && strncmp(setting, "label=", strlen("label=")) == 0)
            continue; /* that column comes later */
        int found = flow_table_find_setting(table, setting, &value, error);
        if (found < 0)
            return false;
        table->columns[found].is_filter = true;
    }
    return true;
}

/* A second file's text is read as the first one's was, and what the codec lacks is skipped. */
static bool follow_codec(flow_table *table, const flow_codec *codec, bool *marks, ad_error *error)
{
    int *matches = flow_zeros(codec->column_count, sizeof *matches);
    if (!matches)
        return flow_no_memory(error);
    bool matched = flow_codec_match(codec, table, FLOW_USE_ROWS, matches, NULL);
    memset(marks, 0, (size_t)table->column_count * sizeof *marks);
    for (int i = 0; matched && i < codec->column_count; i++) {
        if (matches[i] < 0)
            continue;
        const flow_modelled *like = &codec->columns[i];
        flow_column *column = &table->columns[matches[i]];
        marks[matches[i]] = column->is_demanded = true;
        column->has_level_na = flow_words_find(&like->levels, flow_span_of("NA")) >= 0;
        if (column->type == FLOW_UNTYPED && !column->cells)
            column->type = like->type == FLOW_INTEGER ? FLOW_REAL : like->type;
    }
    for (int i = 0; matched && i < table->column_count; i++)
        if (!marks[i] && table->columns[i].type != FLOW_IGNORED)
            flow_column_ignore(&table->columns[i], "the model does not use it");
    free(matches);
    return true;
}

/* The entities' column is the one that the caller names, or else the codec's. */
static bool mark_entity(flow_table *table, const flow_read_options *options, ad_error *error)
{
    int found = options->entity ? find_column(table, flow_span_of(options->entity), error) : -1;
    const flow_modelled *like = options->like ? flow_codec_entity(options->like) : NULL;
    if (!options->entity && like)
        found = flow_table_find(table, like->name);
    if (found < 0)
        return !options->entity;
    flow_column *column = &table->columns[found];
    column->is_entity = true;
    if (!column->is_demanded && column->type != FLOW_IGNORED)
        flow_column_ignore(column, "an identifier");
    return true;
}

/* Like a filter, what may tell entities apart is read whole, even if it is not to be modelled. */
static void watch_identifiers(flow_table *table, bool guesses)
{
    for (flow_column *column = table->columns; column < table->columns + table->column_count;
         column++) {
        bool is_ignored = column->type == FLOW_IGNORED;
        bool is_likely = guesses && (is_ignored || !column->is_demanded) &&
                         (flow_is_person_name(column->name) ||
                          (is_ignored && flow_is_identifier_name(column->name)));
        column->is_identifier = is_likely || column->is_entity;
        column->is_filter |= is_likely || (column->is_entity && is_ignored);
    }
}

bool flow_table_plan(flow_table *table, const flow_read_options *options, ad_error *error)
{
    bool *marks = flow_zeros(table->column_count, sizeof *marks);
    if (!marks)
        return flow_no_memory(error);
    bool ok = apply_lists(table, options, marks, error) && mark_filters(table, options, error);
    for (int i = 0; ok && i < options->types.count; i++)
        ok = apply_type(table, options->types.items[i], marks, error);
    ok = ok && (!options->like || follow_codec(table, options->like, marks, error));
    ok = ok && mark_entity(table, options, error);
    watch_identifiers(table, !options->like && !options->entity);
    free(marks);
    return ok;
}
