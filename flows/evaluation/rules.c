#include "flows/evaluation/rules.h"

/* The chance of naming any rule when the samples are drawn as the reference was. */
#define FALSE_ALARMS 0.001

/* How many times more often than the reference the samples must break a rule. */
#define LEAST_RATIO 5

/* Whether `more` exceeds `fewer` beyond chance. If the two were alike, each breach would fall among
 * `more` with its share of the rows; Chernoff's bound gives the chance that so many do. */
static bool exceeds(flow_breaches more, flow_breaches fewer, double rules_tried)
{
    double many = (double)more.broken, few = (double)fewer.broken;
    if (many * (double)fewer.rows <= LEAST_RATIO * few * (double)more.rows)
        return false;
    double share = (double)more.rows / (double)(more.rows + fewer.rows);
    double surprise = many * log(many / ((many + few) * share)) +
                      (few > 0 ? few * log(few / ((many + few) * (1 - share))) : 0);
    return surprise > log(rules_tried / FALSE_ALARMS);
}

bool flow_rule_is_broken(const flow_comparison *sets, flow_evidence evidence)
{
    /* At most three rules for each column with each other, and eight for each by itself. */
    double tried = sets->examined * (3.0 * sets->examined + 8);
    /* What survives shuffling follows from the columns' own ranges, and is no relation. */
    return flow_rule_is_obeyed(evidence.reference) &&
           exceeds(evidence.samples, evidence.reference, tried) &&
           (!evidence.joins_columns || exceeds(evidence.shuffled, evidence.reference, tried));
}

json_t *flow_rule_extend(json_t *words, const char *joint, const char *word)
{
    json_t *longer = words ? json_sprintf("%s%s%s", json_string_value(words), joint, word) : NULL;
    json_decref(words);
    return longer;
}

static double share_of(const json_t *rule)
{
    return json_real_value(json_object_get(rule, "share"));
}

void flow_rule_add(flow_rule_search *search, const char *kind, json_t *words, json_t *columns,
                   flow_evidence evidence)
{
    const flow_comparison *sets = search->sets;
    json_t *rule = json_pack("{ss sf sf}", "kind", kind, "share",
                             (double)evidence.samples.broken / (double)sets->sample_rows, "floor",
                             (double)evidence.reference.broken / (double)sets->reference_rows);
    rule = nn_json_set(nn_json_set(rule, "rule", words), "columns", columns);
    size_t place = 0, end = json_array_size(search->broken);
    while (place < end) { /* the most often broken come first */
        size_t middle = (place + end) / 2;
        if (share_of(json_array_get(search->broken, middle)) >= share_of(rule))
            place = middle + 1;
        else
            end = middle;
    }
    if (json_array_insert_new(search->broken, place, rule) != 0) {
        json_decref(search->broken);
        search->broken = NULL;
    }
}

json_t *flow_report_rules(const flow_comparison *sets)
{
    flow_rule_search search = {sets, json_array()};
    flow_find_sum_rules(&search);
    flow_find_value_rules(&search);
    if (!sets->arena->failed)
        return search.broken;
    json_decref(search.broken);
    return NULL;
}
