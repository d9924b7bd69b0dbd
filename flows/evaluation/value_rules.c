/* Rules about which values occur: in a column, in a date's calendar, or beside another column's.
 * They are learnt from the reference, so its own rows are judged by what the others teach. */
#include "flows/evaluation/rules.h"
#include <stdio.h>
#include <string.h>

enum { MOST_LISTED = 500, HOUR = 3600, HOURS = 24, WEEKDAYS = 7 };

/* A column can determine another only if its values recur, on average this often. */
enum { LEAST_ROWS_PER_VALUE = 5 };

/* Counts each of `levels` in the reference; a row with a higher one is empty. A level that only one
 * row has would be new to the others, so that row counts as a breach. */
static flow_evidence weigh_list(const flow_comparison *sets, const int32_t *level_of,
                                int32_t levels, int32_t *counts)
{
    flow_evidence found = {0};
    memset(counts, 0, (levels + 1) * sizeof *counts);
    for (int64_t row = 0; row < sets->reference_rows; row++)
        counts[level_of[row]]++;
    for (int64_t row = 0; row < flow_compared_rows(sets); row++) {
        bool is_reference = row < sets->reference_rows, is_filled = level_of[row] < levels;
        flow_breaches *breaches = is_reference ? &found.reference : &found.samples;
        breaches->rows += is_filled;
        breaches->broken += is_filled && counts[level_of[row]] == is_reference;
    }
    return found;
}

static json_t *unseen_weekdays(const char *name, const int32_t *counts)
{
    static const char *const weekdays[] = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                           "Friday", "Saturday", "Sunday"};
    json_t *words = json_string(name);
    const char *joint = " never falls on a ";
    for (int day = 0; day < WEEKDAYS; day++)
        if (!counts[day]) {
            words = flow_rule_extend(words, joint, weekdays[day]);
            joint = " or ";
        }
    return words;
}

static json_t *unseen_hours(const char *name, const int32_t *counts)
{
    json_t *words = json_string(name);
    const char *joint = " is never from ";
    for (int first = 0; first < HOURS; first++) {
        if (counts[first] || !counts[(first + HOURS - 1) % HOURS])
            continue;
        int last = first;
        while (!counts[(last + 1) % HOURS])
            last++;
        char range[32];
        snprintf(range, sizeof range, "%02d:00 to %02d:59", first, last % HOURS);
        words = flow_rule_extend(words, joint, range);
        joint = " or from ";
    }
    return words;
}

static void try_calendar(flow_rule_search *search, const flow_compared_column *column,
                         int32_t *part_of)
{
    static const struct {
        const char *kind;
        int seconds, parts, at_zero; /* 1970 began on a Thursday */
        json_t *(*words)(const char *name, const int32_t *counts);
    } cycles[] = {{"weekdays", HOURS * HOUR, WEEKDAYS, 3, unseen_weekdays},
                  {"hours", HOUR, HOURS, 0, unseen_hours}};
    for (int i = 0; i < 2; i++) {
        int32_t parts = cycles[i].parts, counts[HOURS + 1];
        for (int64_t row = 0; row < flow_compared_rows(search->sets); row++) {
            double passed = floor(column->levels[column->level_of[row]] / cycles[i].seconds);
            double part = fmod(fmod(passed, parts) + parts + cycles[i].at_zero, parts);
            part_of[row] = isnan(part) ? parts : (int32_t)part;
        }
        flow_evidence evidence = weigh_list(search->sets, part_of, parts, counts);
        if (flow_rule_is_broken(search->sets, evidence))
            flow_rule_add(search, cycles[i].kind, cycles[i].words(column->name, counts),
                          json_pack("[s]", column->name), evidence);
    }
}

/* What goes with one level of the determining column. */
typedef struct {
    int32_t level, lead; /* of Boyer and Moore's vote, which finds a level that most rows have */
    int32_t rows;
} vote;

/* Pairs each of the rows from `first` to `end` in `a` with the one `lag` before it in `b`. */
static flow_breaches count_dissent(const flow_compared_column *a, const flow_compared_column *b,
                                   const vote *votes, int64_t first, int64_t end, int64_t lag)
{
    flow_breaches found = {0};
    for (int64_t row = first; row < end; row++) {
        const vote *v = &votes[a->level_of[row]];
        int32_t level = b->level_of[row - lag];
        if (v->rows > 1 && level < b->level_count) {
            found.rows++;
            found.broken += level != v->level;
        }
    }
    return found;
}

static void try_determining(flow_rule_search *search, const flow_compared_column *a,
                            const flow_compared_column *b, vote *votes)
{
    const flow_comparison *sets = search->sets;
    int64_t rows = sets->reference_rows;
    flow_breaches clashes = {0}; /* with the leader so far: most pairs can stop early */
    memset(votes, 0, (a->level_count + 1) * sizeof *votes);
    for (int64_t row = 0; row < rows; row++) {
        if (a->level_of[row] == a->level_count || b->level_of[row] == b->level_count)
            continue;
        vote *v = &votes[a->level_of[row]];
        v->level = v->lead ? v->level : b->level_of[row];
        v->lead += v->level == b->level_of[row] ? 1 : -1;
        v->rows++;
        clashes.broken += v->level != b->level_of[row];
        if (flow_rule_is_refuted(sets, clashes))
            return;
    }
    flow_evidence evidence = {count_dissent(a, b, votes, 0, rows, 0),
                              count_dissent(a, b, votes, rows, flow_compared_rows(sets), 0),
                              count_dissent(a, b, votes, 1, rows, 1), true};
    for (int32_t level = 0; level < a->level_count; level++)
        evidence.reference.rows -= votes[level].rows > 1; /* one row taught the rule */
    if (flow_rule_is_broken(sets, evidence))
        flow_rule_add(search, "determines", json_sprintf("%s determines %s", a->name, b->name),
                      json_pack("[ss]", a->name, b->name), evidence);
}

void flow_find_value_rules(flow_rule_search *search)
{
    const flow_comparison *sets = search->sets;
    int32_t *scratch = ad_arena_array(sets->arena, flow_compared_rows(sets) + 1, sizeof *scratch);
    vote *votes = ad_arena_array(sets->arena, flow_compared_rows(sets) + 1, sizeof *votes);
    const flow_compared_column *end = sets->columns + sets->examined;
    for (const flow_compared_column *a = sets->columns; scratch && votes && a < end; a++) {
        flow_evidence evidence = weigh_list(sets, a->level_of, a->level_count, scratch);
        int values = 0;
        for (int32_t level = 0; level < a->level_count; level++)
            values += scratch[level] > 0;
        if (values <= MOST_LISTED && flow_rule_is_broken(sets, evidence))
            flow_rule_add(search, "values",
                          json_sprintf("%s has only the reference's %d value%s", a->name, values,
                                       values == 1 ? "" : "s"),
                          json_pack("[s]", a->name), evidence);
        if (a->is_date)
            try_calendar(search, a, scratch);
        if ((int64_t)values * LEAST_ROWS_PER_VALUE > evidence.reference.rows)
            continue;
        for (const flow_compared_column *b = sets->columns; b < end; b++)
            if (b != a)
                try_determining(search, a, b, votes);
    }
}
