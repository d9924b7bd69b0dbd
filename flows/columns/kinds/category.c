/* Categories. A state is a level: a text that is stored, and that other texts may stand for. */
#include "flows/columns/kinds/kind.h"
#include "flows/table/number.h"
#include "flows/table/text.h"

enum { SHOWN_LEVELS = 5 };

/* Numbers in their order, and then other text in the order of its bytes. */
static int compare_levels(const void *left, const void *right)
{
    const flow_span *a = left, *b = right;
    double x = INFINITY, y = INFINITY;
    flow_parse_number(*a, '.', &x);
    flow_parse_number(*b, '.', &y);
    return x != y ? (x > y) - (x < y) : strcmp(a->at, b->at);
}

static bool is_rare(const flow_table *table, const flow_column *from, flow_span text,
                    const flow_holders *holders)
{
    /* A personal column is here only because the caller asked for it. */
    if (table->keeps_rare || (from->is_demanded && (from->why_personal || from->is_identifier)))
        return false;
    /* A number among texts may be someone's own, unless the caller said that they are classes. */
    double value;
    bool is_number = !from->is_label && !from->type &&
                     (flow_parse_either(&flow_number_notation, text, &value) ||
                      flow_parse_either(&flow_date_notation, text, &value));
    for (int k = 0; k < table->people_count; k++) {
        int count = holders->crowds[k].count; /* 0 if they do not own the column */
        if (count && count < FLOW_CROWD &&
            (count == 1 || 100 * count < table->people[k].count || is_number))
            return true;
    }
    return false;
}

/* Numbers a level's spelling as the level. If an earlier one has it, a stand-in takes the number.
 */
static bool add_spelling(flow_words *spellings, flow_span level)
{
    uint64_t key = flow_spelling_key(level);
    int32_t number = spellings->count;
    int32_t found = flow_words_add(spellings, (flow_span){(const char *)&key, sizeof key});
    if (found >= 0 && found < number)
        found = flow_words_add(spellings, (flow_span){(const char *)&number, sizeof number});
    return found >= 0;
}

/* The first level that is spelled like `text`, or -1. */
static int32_t find_spelling(const flow_words *spellings, flow_span text)
{
    uint64_t key = flow_spelling_key(text);
    return flow_words_find(spellings, (flow_span){(const char *)&key, sizeof key});
}

static bool choose_levels(flow_modelled *column, const flow_table *table, const flow_column *from,
                          const flow_holders *holders, flow_span *kept)
{
    flow_words spellings = {0};
    int32_t count = 0;
    bool ok = true;
    for (int rare = 0; rare < 2; rare++)
        for (int32_t i = 0; ok && i < from->words.count; i++) {
            flow_span text = flow_words_at(&from->words, i);
            if (!holders[i].crowds->count || is_rare(table, from, text, &holders[i]) != rare)
                continue;
            column->is_pooled |= rare;
            flow_span level = rare ? flow_span_of(FLOW_OTHER) : text;
            if (rare &&
                (find_spelling(&spellings, text) >= 0 || find_spelling(&spellings, level) >= 0))
                continue;
            ok = add_spelling(&spellings, level);
            kept[count++] = level;
        }
    flow_words_clear(&spellings);
    qsort(kept, (size_t)count, sizeof *kept, compare_levels);
    for (int32_t i = 0; ok && i < count; i++)
        ok = flow_words_add(&column->levels, kept[i]) >= 0;
    return ok;
}

static bool fit(flow_modelled *column, flow_numbers data, flow_numbers source, flow_scale scale)
{
    (void)source, (void)scale;
    const flow_table *table = data.table;
    const flow_column *from = data.column;
    flow_holders *holders = flow_zeros(from->words.count, sizeof *holders);
    flow_span *kept = flow_zeros(from->words.count, sizeof *kept);
    int64_t empty = 0;
    for (int64_t row = 0; holders && row < table->rows; row++) {
        double word = flow_cell(table, from, row);
        if (isnan(word))
            empty++;
        else
            flow_holders_join(&holders[(int32_t)word], table, from, row);
    }
    column->empty_share = (double)empty / (double)table->rows;
    bool ok = holders && kept && choose_levels(column, table, from, holders, kept);
    free(holders);
    free(kept);
    return ok;
}

static bool prepare(flow_modelled *column)
{
    int32_t count = column->levels.count, states = count + (column->empty_share > 0);
    column->states = states;
    column->feature_count = states == 1                   ? 0
                            : states < FLOW_MOST_FEATURES ? states
                                                          : FLOW_MOST_FEATURES;
    double *numbers = flow_zeros(count, sizeof *numbers);
    bool ok = numbers != NULL, all = ok;
    for (int32_t i = 0; ok && column->is_pooled && i < count; i++)
        ok = add_spelling(&column->spellings, flow_words_at(&column->levels, i));
    if (ok && column->is_pooled)
        column->pool = find_spelling(&column->spellings, flow_span_of(FLOW_OTHER));
    for (int32_t i = 0; all && i < count; i++) {
        flow_span level = flow_words_at(&column->levels, i);
        char text[FLOW_CELL_SIZE];
        if (i == column->pool)
            numbers[i] = i ? numbers[i - 1] + 1 : 0;
        else
            all = flow_parse_number(level, '.', &numbers[i]) && isfinite(numbers[i]) &&
                  flow_span_equal(level, (flow_span){text, flow_format_number(numbers[i], text)});
        all = all && (!i || numbers[i] > numbers[i - 1]);
    }
    column->level_numbers = all ? numbers : NULL;
    if (!all)
        free(numbers);
    return ok;
}

static int32_t state_of(const flow_modelled *column, double value)
{
    int32_t low = 0, count = column->levels.count;
    if (!column->level_numbers)
        return value >= 0 && value < count && value == floor(value) ? (int32_t)value
                                                                    : FLOW_IMPOSSIBLE;
    for (int32_t high = count; low < high;) {
        int32_t middle = (low + high) / 2;
        if (column->level_numbers[middle] < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && column->level_numbers[low] == value ? low
           : column->pool >= 0                                ? column->pool
                                                              : FLOW_IMPOSSIBLE;
}

static double feature_of(const flow_modelled *column, int32_t state, double value, int feature)
{
    (void)value;
    return flow_state_feature(state, column->states, feature);
}

static double value_of(const flow_modelled *column, int32_t state)
{
    return column->level_numbers ? column->level_numbers[state] : state;
}

double flow_level_value(const flow_modelled *column, flow_span text)
{
    if (column->capacity)
        return flow_sequence_length(column, text);
    int32_t level = flow_words_find(&column->levels, text);
    double number;
    if (level < 0 && column->is_pooled)
        level = find_spelling(&column->spellings, text);
    if (level < 0 && column->level_numbers &&
        flow_parse_either(&flow_number_notation, text, &number) &&
        !flow_is_rounded_integer(text, number))
        level = state_of(column, number);
    level = level < 0 ? column->pool : level;
    return level < 0 ? FLOW_PENDING : value_of(column, level);
}

/* Case or a stray period may be a typo or may matter, so such levels stay apart, with a word. */
static bool describe_lookalikes(const flow_words *levels, FILE *out)
{
    flow_words seen = {0};
    int32_t first = 0, i = 0;
    for (; i < levels->count && first >= 0; i++) {
        uint64_t likeness = flow_text_likeness(flow_words_at(levels, i));
        first = flow_words_add(&seen, (flow_span){(const char *)&likeness, sizeof likeness});
        if (first < 0 || first == i)
            continue;
        fputs("; \"", out);
        flow_put_text(flow_words_at(levels, first).at, out);
        fputs("\" and \"", out);
        flow_put_text(flow_words_at(levels, i).at, out);
        fputs("\" look alike but are spelled differently, so they stay apart", out);
        break;
    }
    flow_words_clear(&seen);
    return first >= 0;
}

static bool describe(const flow_modelled *column, FILE *out)
{
    const flow_words *levels = &column->levels;
    if (levels->count > 1)
        fprintf(out, " of %d", levels->count);
    for (int32_t i = 0; i < levels->count && i < SHOWN_LEVELS; i++) {
        fputs(i ? " | " : levels->count > 1 ? ": " : ", always ", out);
        flow_put_text(flow_words_at(levels, i).at, out);
    }
    if (levels->count > SHOWN_LEVELS)
        fputs(" | ...", out);
    if (column->is_pooled)
        fputs(column->pool < 0 ? "; rare spellings are folded in" : "; rare texts are " FLOW_OTHER,
              out);
    return column->level_numbers || describe_lookalikes(levels, out);
}

static bool store_levels(flow_modelled *column, flow_store *store)
{
    flow_words *levels = &column->levels;
    flow_store_switch(store, "pooled", &column->is_pooled);
    json_t *array = flow_store_array(store, "levels");
    for (int32_t i = 0; !store->reads && i < levels->count; i++)
        store->failed |=
            json_array_append_new(array, json_string(flow_words_at(levels, i).at)) != 0;
    for (size_t i = 0; store->reads && i < json_array_size(array); i++) {
        const char *text = json_string_value(json_array_get(array, i));
        if (!text || flow_words_add(levels, flow_span_of(text)) != (int32_t)i)
            return false;
    }
    return levels->count <= FLOW_MAX_CATEGORIES && (levels->count > 0) == (column->empty_share < 1);
}

const flow_kind flow_category_kind = {{"category", &flow_text_notation},
                                      .fit = fit,
                                      .prepare = prepare,
                                      .state_of = state_of,
                                      .feature = feature_of,
                                      .value_of = value_of,
                                      .describe = describe,
                                      .store = store_levels};
