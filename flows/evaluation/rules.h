/* What the kinds of rule share: the test of whether a rule is real, and broken. */
#ifndef FLOWS_EVALUATION_RULES_H
#define FLOWS_EVALUATION_RULES_H

#include "flows/evaluation/report.h"

/* Of the rows that a rule applies to. */
typedef struct {
    int64_t rows, broken;
} flow_breaches;

typedef struct {
    flow_breaches reference, samples;
    /* Of a rule between columns: in the reference, with one column taken from other rows. */
    flow_breaches shuffled;
    bool joins_columns;
} flow_evidence;

typedef struct {
    const flow_comparison *sets;
    json_t *broken; /* NULL once memory has run out */
} flow_rule_search;

/* Real tables have a few bad rows, so a rule may be broken by this share of the reference. */
#define FLOW_RULE_TOLERANCE 0.005

/* Whether so many have broken a rule that the reference cannot obey it, however it goes on. */
static inline bool flow_rule_is_refuted(const flow_comparison *sets, flow_breaches so_far)
{
    return (double)so_far.broken > FLOW_RULE_TOLERANCE * (double)sets->reference_rows;
}

static inline bool flow_rule_is_obeyed(flow_breaches reference)
{
    return reference.rows &&
           (double)reference.broken <= FLOW_RULE_TOLERANCE * (double)reference.rows;
}

/* Whether the reference obeys the rule, and the samples break it beyond chance. */
bool flow_rule_is_broken(const flow_comparison *sets, flow_evidence evidence);

/* Lists a broken rule. It takes `words` and the array `columns`, which are NULL if memory ran out.
 */
void flow_rule_add(flow_rule_search *search, const char *kind, json_t *words, json_t *columns,
                   flow_evidence evidence);

/* Takes a JSON string, which may be NULL, and returns it with two more texts at its end. */
json_t *flow_rule_extend(json_t *words, const char *joint, const char *word);

/* The kinds of rule. */
void flow_find_sum_rules(flow_rule_search *search);   /* signs, orders and sums */
void flow_find_value_rules(flow_rule_search *search); /* lists, calendars and determined columns */

#endif
