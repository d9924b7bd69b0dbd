#include "flows/table/entities.h"

#include "flows/table/personal.h"
#include "flows/table/text.h"

double flow_blur_size(double size)
{
    return exp2((floor(4 * log2(size)) + 0.5) / 4);
}

double flow_blur(double x, double spread)
{
    double step = flow_blur_size(spread) / 17;
    return step > 0 && isfinite(x / step) ? step * (floor(x / step) + 0.5) : x;
}

double flow_entity_key(flow_span text)
{
    return flow_text_is_no_number(text) ? NAN : (double)(flow_spelling_key(text) >> 11);
}

/* The rows, grouped by one column. A row with an empty cell is a group of its own. */
typedef struct {
    flow_column *column;
    int32_t *entities, count;
    int rank;
} grouping;

static bool group_rows(const flow_table *table, grouping *groups)
{
    const flow_column *column = groups->column;
    flow_words keys = {0};
    groups->entities = flow_zeros(table->rows, sizeof *groups->entities);
    bool ok = groups->entities != NULL;
    for (int64_t row = 0; ok && row < table->rows; row++) {
        double key[] = {flow_cell(table, column, row), 0};
        if (column->holds_words && !isnan(key[0]))
            key[0] = flow_entity_key(flow_words_at(&column->words, (int32_t)key[0]));
        if (isnan(key[0]))
            key[0] = key[1] = (double)row + 1;
        groups->entities[row] = flow_words_add(&keys, (flow_span){(const char *)key, sizeof key});
        ok = groups->entities[row] >= 0;
    }
    groups->count = keys.count;
    flow_words_clear(&keys);
    return ok;
}

/* How likely the groups are to be what the table is about. 0 is not at all. */
static int rank_groups(const flow_table *table, const grouping *groups)
{
    enum { LARGE_GROUP = 20 };
    if (groups->column->is_entity)
        return INT32_MAX;
    bool is_person = groups->column->why_personal;
    if (groups->count < FLOW_FEW_GROUPS && table->rows >= LARGE_GROUP * groups->count)
        return is_person && groups->count > 1; /* sites or batches are no entities */
    bool often_repeats = 10 * (int64_t)groups->count <= 9 * table->rows;
    return groups->count == table->rows || groups->count == 1 ? 0
                                                              : 2 + 2 * often_repeats + is_person;
}

/* Most tables are numbered by a column that only rises, which needs no grouping. */
static bool only_rises(const flow_table *table, const flow_column *column)
{
    for (int64_t row = 1; row < table->rows; row++)
        if (!(flow_cell(table, column, row) > flow_cell(table, column, row - 1)))
            return false;
    return true;
}

/* Numbers that are left out say nothing about people, unless they identify something. */
static bool may_identify(const flow_column *column)
{
    return column->cells && (column->holds_words || !column->why_ignored || column->is_identifier);
}

static void mark_personal(flow_table *table, flow_column *column)
{
    if (may_identify(column) && !column->is_label)
        column->why_personal = flow_why_personal(table, column);
    if (column->why_personal && column->is_demanded && !column->why_ignored)
        flow_table_note(table, "column %.60s is modelled as asked, although %s", column->name,
                        column->why_personal);
}

bool flow_table_find_entities(flow_table *table, ad_error *error)
{
    grouping best = {0};
    bool ok = true;
    for (int i = 0; ok && i < table->column_count; i++) {
        flow_column *column = &table->columns[i];
        if (!table->follow)
            mark_personal(table, column);
        bool is_candidate = !table->follow && !table->is_entity_named && may_identify(column) &&
                            (column->is_identifier || column->why_personal) &&
                            (column->why_ignored || !column->is_demanded);
        if (!column->is_entity && (!is_candidate || only_rises(table, column)))
            continue;
        grouping groups = {column};
        ok = group_rows(table, &groups);
        groups.rank = rank_groups(table, &groups);
        if (groups.rank > best.rank ||
            (groups.rank && groups.rank == best.rank && groups.count > best.count)) {
            free(best.entities);
            best = groups;
        } else {
            free(groups.entities);
        }
    }
    table->entities = best.entities;
    table->entity_count = best.column ? best.count : table->rows;
    if (best.column)
        best.column->is_entity = true;
    if (best.column && !table->follow)
        flow_table_note(table, "rows with the same %.60s count as one entity, and there are %d",
                        best.column->name, best.count);
    return ok || ad_no_memory(error);
}
