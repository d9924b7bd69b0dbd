/* A category's levels: which texts are stored, and which level any other text stands for. */
#include "flows/columns/codec.h"
#include "flows/table/date.h"
#include "flows/table/grow.h"
#include "flows/table/number.h"

/* Numbers in their order, and then other text in the order of its bytes. */
static int compare_levels(const void *left, const void *right)
{
    const flow_span *a = left, *b = right;
    double x = INFINITY, y = INFINITY;
    flow_parse_number(*a, '.', &x);
    flow_parse_number(*b, '.', &y);
    return x != y ? (x > y) - (x < y) : strcmp(a->at, b->at);
}

static bool is_rare(const flow_table *table, const flow_column *from, flow_span text, int entities)
{
    double value;
    /* A personal column is here only because the caller asked for it. */
    if (table->keeps_rare || from->why_personal || from->is_identifier || entities == FLOW_CROWD)
        return false;
    return entities == 1 || 100 * entities < table->entity_count ||
           (!from->is_label &&
            (flow_parse_number(text, '.', &value) || flow_parse_number(text, ',', &value) ||
             flow_parse_date(text, true, &value) || flow_parse_date(text, false, &value)));
}

static int32_t find_spelling(const uint64_t *spellings, int32_t count, flow_span text)
{
    uint64_t key = flow_spelling_key(text.at);
    for (int32_t i = 0; i < count; i++)
        if (spellings[i] == key)
            return i;
    return -1;
}

static bool choose_levels(flow_modelled *column, const flow_table *table, const flow_column *from,
                          const flow_crowd *crowds, flow_span *kept, uint64_t *spellings)
{
    int32_t count = 0;
    for (int rare = 0; rare < 2; rare++)
        for (int32_t i = 0; i < from->words.count; i++) {
            flow_span text = flow_words_at(&from->words, i);
            if (!crowds[i].count || is_rare(table, from, text, crowds[i].count) != rare)
                continue;
            column->is_pooled |= rare;
            flow_span level = rare ? flow_span_of(FLOW_OTHER) : text;
            if (rare && (find_spelling(spellings, count, text) >= 0 ||
                         find_spelling(spellings, count, level) >= 0))
                continue;
            spellings[count] = flow_spelling_key(level.at);
            kept[count++] = level;
        }
    qsort(kept, (size_t)count, sizeof *kept, compare_levels);
    bool ok = true;
    for (int32_t i = 0; ok && i < count; i++)
        ok = flow_words_add(&column->levels, kept[i]) >= 0;
    return ok;
}

bool flow_fit_levels(flow_modelled *column, const flow_table *table, const flow_column *from)
{
    flow_crowd *crowds = flow_zeros(from->words.count, sizeof *crowds);
    flow_span *kept = flow_zeros(from->words.count, sizeof *kept);
    uint64_t *spellings = flow_zeros(from->words.count, sizeof *spellings);
    int64_t empty = 0;
    for (int64_t row = 0; crowds && row < table->rows; row++) {
        double word = flow_cell(table, from, row);
        if (isnan(word))
            empty++;
        else
            flow_crowd_join(&crowds[(int32_t)word], flow_entity(table, row));
    }
    column->empty_share = (double)empty / (double)table->rows;
    bool ok =
        crowds && kept && spellings && choose_levels(column, table, from, crowds, kept, spellings);
    free(crowds);
    free(kept);
    free(spellings);
    return ok;
}

bool flow_index_levels(flow_modelled *column)
{
    int32_t count = column->levels.count;
    double *numbers = flow_zeros(count, sizeof *numbers);
    column->spellings = flow_zeros(count, sizeof *column->spellings);
    bool ok = numbers && column->spellings, all = ok;
    for (int32_t i = 0; ok && column->is_pooled && i < count; i++)
        column->spellings[i] = flow_spelling_key(flow_words_at(&column->levels, i).at);
    if (ok && column->is_pooled)
        column->pool = find_spelling(column->spellings, count, flow_span_of(FLOW_OTHER));
    for (int32_t i = 0; all && i < count; i++) {
        flow_span level = flow_words_at(&column->levels, i);
        char text[FLOW_NUMBER_SIZE];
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

int32_t flow_level_of_value(const flow_modelled *column, double value)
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

double flow_level_value(const flow_modelled *column, flow_span text)
{
    int32_t level = flow_words_find(&column->levels, text);
    double number;
    if (level < 0 && column->is_pooled)
        level = find_spelling(column->spellings, column->levels.count, text);
    if (level < 0 && column->level_numbers && flow_parse_number(text, '.', &number))
        level = flow_level_of_value(column, number);
    level = level < 0 ? column->pool : level;
    return level < 0 ? FLOW_PENDING : flow_value_of_state(column, level, 0);
}
