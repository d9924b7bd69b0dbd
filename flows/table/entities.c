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

bool flow_holders_join(flow_holders *holders, const flow_table *table, const flow_column *column,
                       int64_t row)
{
    bool is_crowd = flow_crowd_join(holders->crowds, (int32_t)row);
    for (int k = 1; k < table->people_count; k++)
        if (!column || column->owners >> k & 1)
            is_crowd &= flow_crowd_join(&holders->crowds[k], table->people[k].of_row[row]);
    return is_crowd;
}

/* ---- Grouping the rows ---- */

typedef struct {
    flow_column *column;
    flow_referent referent;
    flow_groups groups;
    int32_t *first_rows; /* of each group, or -1 for a row that has no key */
    int64_t key_count;
} identifier;

static double key_at(const flow_table *table, const flow_column *column, int64_t row)
{
    double cell = flow_cell(table, column, row);
    return column->holds_words && !isnan(cell)
               ? flow_entity_key(flow_words_at(&column->words, (int32_t)cell))
               : cell;
}

/* A key that stands for nobody has far more rows than the others, and is spelled so or has most. */
static bool is_placeholder(double key, int64_t rows, int64_t other_rows, int64_t other_keys)
{
    static const char *const spellings[] = {"0", "-1", "guest", "unknown", "anonymous"};
    bool is_spelled = key == 0 || key == -1;
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++)
        is_spelled |= key == flow_entity_key(flow_span_of(spellings[i]));
    return (is_spelled || rows > other_rows) &&
           rows * other_keys > (is_spelled ? 4 : 10) * other_rows;
}

/* A row whose key is empty or `nobody` is a group of its own. */
static bool group_rows(const flow_table *table, identifier *id, double nobody)
{
    flow_words keys = {0};
    int64_t most = 0, keyed = 0;
    double commonest = NAN;
    id->key_count = 0;
    for (int32_t row = 0; row < table->rows; row++) {
        double key[] = {key_at(table, id->column, row), 0};
        bool has_key = !isnan(key[0]) && key[0] != nobody;
        if (!has_key)
            key[0] = key[1] = (double)row + 1;
        int32_t group = flow_words_add(&keys, (flow_span){(const char *)key, sizeof key});
        if (group < 0)
            return flow_words_clear(&keys), false;
        id->groups.of_row[row] = group;
        keyed += has_key;
        if (keys.words[group].count == 1) {
            id->first_rows[group] = has_key ? row : -1;
            id->key_count += has_key;
        } else if (keys.words[group].count > most) {
            most = keys.words[group].count;
            commonest = key[0];
        }
    }
    id->groups.count = keys.count;
    flow_words_clear(&keys);
    return !isnan(nobody) || !is_placeholder(commonest, most, keyed - most, id->key_count - 1) ||
           group_rows(table, id, commonest);
}

/* ---- What an identifier says about another column ---- */

/* Whether each group has one value in the column, as a patient has one date of birth. */
static bool is_trait(const flow_table *table, const identifier *id, const flow_column *column)
{
    for (int64_t row = 0; row < table->rows; row++) {
        int32_t first = id->first_rows[id->groups.of_row[row]];
        double a = flow_cell(table, column, row),
               b = flow_cell(table, column, first < 0 ? row : first);
        if (a != b && !(isnan(a) && isnan(b)))
            return false;
    }
    return true;
}

/* Whether a category is all but another name for the groups, as a city is for stores. */
static bool is_alias(const flow_table *table, const identifier *id, const flow_column *column)
{
    return column->holds_words && 2 * (int64_t)column->words.count >= id->key_count &&
           is_trait(table, id, column);
}

static bool varies(const flow_table *table, const flow_column *column)
{
    for (int64_t row = 1; row < table->rows; row++)
        if (flow_cell(table, column, row) != flow_cell(table, column, 0))
            return true;
    return false;
}

/* Whether the column's cells are private to the groups. A few groups could hide nothing in a crowd,
 * so they own only their traits. Groups that may be things leave alone what describes a thing. */
static bool owns(const flow_table *table, const identifier *id, const flow_column *column)
{
    enum { MANY_GROUPS = 30 };
    if (id->referent == FLOW_PERSON)
        return id->key_count >= FLOW_CROWD || is_trait(table, id, column);
    bool may_be_alias = id->key_count < MANY_GROUPS && id->referent == FLOW_UNSURE;
    if (id->referent == FLOW_THING ||
        (is_alias(table, id, column) && (may_be_alias || flow_is_thing_name(column->name))))
        return false;
    return id->key_count >= MANY_GROUPS || (is_trait(table, id, column) && varies(table, column));
}

/* A bare "name" that goes with a thing's identifier is that thing's. */
static void clear_names(flow_table *table, const identifier *id)
{
    static const char *const bare[] = {"name", NULL};
    for (flow_column *column = table->columns; column < table->columns + table->column_count;
         column++)
        if (flow_text_among(flow_span_of(column->name), bare) && is_alias(table, id, column))
            column->why_personal = NULL;
}

static bool copy_groups(const flow_table *table, flow_groups from, flow_groups *to)
{
    free(to->of_row);
    *to = (flow_groups){flow_zeros(table->rows, sizeof *to->of_row), from.count};
    return to->of_row && memcpy(to->of_row, from.of_row, (size_t)table->rows * sizeof *to->of_row);
}

static bool count_as_people(flow_table *table, const identifier *id)
{
    bool owns_any = table->images.item.rank;
    for (flow_column *column = table->columns; column < table->columns + table->column_count;
         column++)
        if (!flow_why_left_out(column) && owns(table, id, column)) {
            column->owners |= 1U << table->people_count;
            owns_any = true;
        }
    if (owns_any)
        flow_table_note(table, "each %.60s counts once towards what the model may store",
                        id->column->name);
    return !owns_any || copy_groups(table, id->groups, &table->people[table->people_count++]);
}

/* How well the groups suit being held out whole. 0 is not at all: there are too few, or the model
 * stores a name for each, and would learn nothing about those that are held out. */
static int rank_groups(const flow_table *table, const identifier *id)
{
    if (id->column->is_entity)
        return INT32_MAX;
    for (const flow_column *column = table->columns; column < table->columns + table->column_count;
         column++)
        if (!flow_why_left_out(column) && is_alias(table, id, column) &&
            (column == id->column || !owns(table, id, column)))
            return 0;
    bool often_repeats = 10 * id->groups.count <= 9 * table->rows;
    return id->groups.count < FLOW_FEW_GROUPS
               ? 0
               : 1 + (FLOW_PERSON + 1) * often_repeats + (int)id->referent;
}

/* ---- Choosing ---- */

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

/* The caller's word on the entity leaves no room for doubtful guesses. */
static bool is_candidate(const flow_table *table, const flow_column *column, flow_referent referent)
{
    if (column->is_entity)
        return referent == FLOW_PERSON;
    bool identifies = column->is_identifier && (column->why_ignored || column->is_demanded);
    return !table->follow && (!table->is_entity_named || referent == FLOW_PERSON) &&
           may_identify(column) && (identifies || column->why_personal) &&
           flow_referent_of(column) == referent && !only_rises(table, column);
}

bool flow_table_find_entities(flow_table *table, ad_error *error)
{
    table->entities.count = table->people[table->people_count++].count = table->rows;
    for (int i = 0; !table->follow && i < table->column_count; i++)
        mark_personal(table, &table->columns[i]);
    flow_column *best = NULL;
    int best_rank = 0;
    bool ok = true;
    static const flow_referent order[] = {FLOW_THING, FLOW_PERSON, FLOW_ANYONE, FLOW_UNSURE};
    for (size_t turn = 0; turn < sizeof order / sizeof *order; turn++)
        for (int i = 0; ok && i < table->column_count; i++) {
            identifier id = {&table->columns[i], order[turn]};
            if (!is_candidate(table, id.column, id.referent))
                continue;
            id.groups.of_row = flow_zeros(table->rows, sizeof *id.groups.of_row);
            id.first_rows = flow_zeros(table->rows, sizeof *id.first_rows);
            ok = id.groups.of_row && id.first_rows && group_rows(table, &id, NAN);
            bool tells = ok && id.groups.count < table->rows;
            if (tells && id.key_count > 1 && id.referent == FLOW_THING)
                clear_names(table, &id);
            int rank = tells || (ok && id.column->is_entity) ? rank_groups(table, &id) : 0;
            if (tells && !table->follow && table->people_count < FLOW_MOST_PEOPLE)
                ok = count_as_people(table, &id);
            if (ok && rank &&
                (rank > best_rank ||
                 (rank == best_rank && id.groups.count > table->entities.count))) {
                best = id.column;
                best_rank = rank;
                ok = copy_groups(table, id.groups, &table->entities);
            }
            free(id.groups.of_row);
            free(id.first_rows);
        }
    if (best)
        best->is_entity = true;
    if (best && !table->follow)
        flow_table_note(table, "rows with the same %.60s count as one entity, and there are %d",
                        best->name, (int)table->entities.count);
    return ok || ad_no_memory(error);
}
