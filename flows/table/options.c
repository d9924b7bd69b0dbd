/* The options that name columns: which are used, as what type, and in what role. */

#include "flows/table/personal.h"
#include "flows/table/text.h"

static void no_such_column(const flow_table *table, flow_span name, ad_error *error)
{
    char names[300] = "";
    for (int i = 0; i < table->column_count; i++)
        flow_text_list(names, sizeof names, table->columns[i].name);
    ad_fail(error, "no column is called \"%.*s\"; there are: %s", FLOW_SHOWN(name),
            *names ? names : "none");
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

bool flow_column_set_type(const flow_table *table, flow_column *column, const char *name,
                          char *names)
{
    char known[40];
    *names = '\0';
    for (const flow_type *const *type = table->types; *type; type++) {
        const flow_notation *notation = (*type)->notation;
        for (int told = 0; told <= (notation && notation->suffixes[0] ? 2 : 0); told++) {
            snprintf(known, sizeof known, "%s%s", (*type)->name,
                     told ? notation->suffixes[told - 1] : "");
            flow_text_list(names, FLOW_TYPES_SIZE, known);
            if (strcmp(name, known) != 0)
                continue;
            column->type = *type;
            column->notation = notation ? notation : column->notation;
            column->told_spelling = told;
            column->why_ignored = notation ? NULL : "as the option \"type\" asks";
            return true;
        }
    }
    return false;
}

static bool apply_type(flow_table *table, const char *setting, bool *marks, ad_error *error)
{
    const char *equals = strrchr(setting, '=');
    char names[FLOW_TYPES_SIZE];
    if (!flow_column_set_type(table, &(flow_column){0}, equals ? equals + 1 : "", names) || !equals)
        return ad_fail(error, "in the option \"type\", %s is not COLUMN=%s", setting, names);
    if (!mark_list(table, (flow_span){setting, (size_t)(equals - setting)}, marks, error))
        return false;
    for (int i = 0; i < table->column_count; i++)
        if (marks[i] && !table->columns[i].why_ignored)
            table->columns[i].is_demanded =
                flow_column_set_type(table, &table->columns[i], equals + 1, names);
    return true;
}

static bool apply_sphere(flow_table *table, const char *setting, ad_error *error)
{
    const char *comma = strchr(setting, ',');
    if (!comma)
        return ad_fail(error, "in the option \"sphere\", %s is not LATITUDE,LONGITUDE", setting);
    const flow_span names[] = {{setting, (size_t)(comma - setting)}, flow_span_of(comma + 1)};
    table->sphere_count++;
    for (int i = 0; i < 2; i++) {
        int found = find_column(table, names[i], error);
        if (found < 0)
            return false;
        flow_column *column = &table->columns[found];
        if (column->type || column->why_ignored)
            return ad_fail(error, "the option \"sphere\" cannot take column %.60s, which %s",
                           column->name, column->type ? "already has a type" : "is left out");
        column->sphere = table->sphere_count;
        column->is_demanded = flow_column_set_type(table, column, i ? "longitude" : "latitude",
                                                   (char[FLOW_TYPES_SIZE]){0});
    }
    return true;
}

static bool apply_lists(flow_table *table, bool *marks, ad_error *error)
{
    const flow_read_options *options = &table->options;
    flow_column *columns = table->columns;
    if (options->keep && !mark_list(table, flow_span_of(options->keep), marks, error))
        return false;
    for (int i = 0; i < table->column_count; i++)
        columns[i].is_kept = options->keep_all || (options->keep && marks[i]);
    if (options->condition && !mark_list(table, flow_span_of(options->condition), marks, error))
        return false;
    for (int i = 0; options->condition && i < table->column_count; i++)
        columns[i].is_condition = columns[i].is_demanded = marks[i];
    if (options->columns && !mark_list(table, flow_span_of(options->columns), marks, error))
        return false;
    for (int i = 0; options->columns && i < table->column_count; i++)
        if (!marks[i] && !columns[i].is_condition)
            columns[i].why_ignored = "not in the option \"columns\"";
    return true;
}

static bool mark_filters(flow_table *table, ad_error *error)
{
    const flow_read_options *options = &table->options;
    for (int i = 0; i < options->where.count; i++) {
        const char *setting = options->where.items[i], *value;
        if ((options->labels || options->label_column) &&
            strncmp(setting, "label=", strlen("label=")) == 0)
            continue; /* that column comes later */
        int found = flow_table_find_setting(table, setting, &value, error);
        if (found < 0)
            return false;
        table->columns[found].is_filter = true;
    }
    return true;
}

static bool mark_entity(flow_table *table, ad_error *error)
{
    const char *name = table->options.entity;
    int found = name ? find_column(table, flow_span_of(name), error) : -1;
    if (found >= 0)
        table->columns[found].is_entity = true;
    return !name || found >= 0;
}

static bool mark_weights(flow_table *table, ad_error *error)
{
    const char *name = table->options.weights;
    int found = name ? find_column(table, flow_span_of(name), error) : -1;
    if (found < 0)
        return !name;
    flow_column *column = &table->columns[found];
    if (column->is_filter || column->is_entity || column->is_condition)
        return ad_fail(error, "column %.60s holds the weights, so it can have no other role",
                       column->name);
    column->is_weight = true;
    column->notation = &flow_number_notation;
    column->why_ignored = "the option \"weights\" weighs the rows by it";
    return true;
}

static bool mark_time(flow_table *table, ad_error *error)
{
    const char *name = table->options.time;
    int found = name ? find_column(table, flow_span_of(name), error) : -1;
    if (found < 0)
        return !name;
    flow_column *column = &table->columns[found];
    if (column->is_filter || column->is_entity || column->is_condition || column->is_weight)
        return ad_fail(error, "column %.60s holds the times, so it can have no other role",
                       column->name);
    column->is_time = column->is_condition = column->is_demanded = true;
    column->why_ignored = NULL;
    return true;
}

/* Like a filter, what may tell entities apart is read whole, even if it is not to be modelled. */
static void watch_identifiers(flow_table *table, bool guesses)
{
    for (flow_column *column = table->columns; column < table->columns + table->column_count;
         column++) {
        if (column->is_entity && !column->is_demanded && !column->why_ignored)
            column->why_ignored = "an identifier";
        bool is_ignored = column->why_ignored;
        bool is_likely = guesses && !column->is_weight && (is_ignored || !column->is_demanded) &&
                         (flow_is_person_name(column->name) ||
                          (is_ignored && (flow_is_identifier_name(column->name) ||
                                          flow_is_subject_name(column->name))));
        column->is_identifier = is_likely || column->is_entity;
        column->is_filter |= is_likely || (column->is_entity && is_ignored);
    }
}

bool flow_table_plan(flow_table *table, ad_error *error)
{
    const flow_read_options *options = &table->options;
    if (table->storage && (options->encoding || options->header || options->decimal))
        return ad_fail(
            error,
            "the options \"encoding\", \"header\" and \"decimal\" are for text, which this is not");
    if (options->items && !table->follow && !table->images.item.rank)
        return ad_fail(error,
                       "the option \"items\" is for an array of 3 axes or more, which this is not");
    bool *marks = flow_zeros(table->column_count, sizeof *marks);
    if (!marks)
        return ad_no_memory(error);
    bool ok = apply_lists(table, marks, error) && mark_filters(table, error);
    for (int i = 0; ok && i < options->types.count; i++)
        ok = apply_type(table, options->types.items[i], marks, error);
    for (int i = 0; ok && i < options->spheres.count; i++)
        ok = apply_sphere(table, options->spheres.items[i], error);
    ok = ok && mark_entity(table, error) && mark_weights(table, error) && mark_time(table, error) &&
         (!table->follow || table->follow(table, error));
    watch_identifiers(table, !table->follow);
    free(marks);
    return ok;
}
