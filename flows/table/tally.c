#include "flows/table/tally.h"
#include "flows/table/date.h"
#include "flows/table/number.h"
#include "flows/table/text.h"

bool flow_parse_as(flow_span text, flow_spelling spelling, double *value)
{
    if (spelling >= FLOW_DAY_FIRST)
        return flow_parse_date(text, spelling == FLOW_DAY_FIRST, value);
    return flow_parse_number(text, spelling == FLOW_POINT ? '.' : ',', value);
}

static void sight(flow_sighting *first, flow_sighting where)
{
    if (!first->line)
        *first = where;
}

static void weigh(flow_evidence *evidence, flow_spelling first, flow_span text, flow_sighting where)
{
    double values[2];
    bool reads[2] = {flow_parse_as(text, first, &values[0]),
                     flow_parse_as(text, first + 1, &values[1])};
    evidence->distinct += reads[0] || reads[1];
    if (reads[0] != reads[1])
        sight(&evidence->only[reads[1]], where);
    else if (!reads[0])
        sight(&evidence->other, where);
    else if (values[0] != values[1])
        sight(&evidence->ambiguous, where);
}

static bool is_code(flow_span text)
{
    for (size_t i = 0; i < text.length; i++)
        if (!flow_is_digit(text.at[i]))
            return false;
    return text.length > 2 && *text.at == '0';
}

void flow_tally_add(flow_tally *tally, flow_span text, flow_sighting where)
{
    if (flow_text_is_no_number(text))
        return;
    weigh(&tally->numbers, FLOW_POINT, text, where);
    weigh(&tally->dates, FLOW_DAY_FIRST, text, where);
    tally->has_codes |= is_code(text);
}

/* Tells numbers with a few typos or notes such as "<0.01" from categories such as 1, 2, "3+". */
static bool is_mostly(const flow_evidence *evidence, flow_spelling first, const flow_words *words)
{
    if (!evidence->distinct || !evidence->other.line)
        return evidence->distinct;
    int64_t values = 0, others = 0, distinct_others = 0;
    for (int32_t i = 0; i < words->count; i++) {
        flow_span text = flow_words_at(words, i);
        double value;
        if (flow_parse_as(text, first, &value) || flow_parse_as(text, first + 1, &value)) {
            values += words->words[i].count;
        } else if (!flow_text_is_no_number(text)) {
            others += words->words[i].count;
            distinct_others++;
        }
    }
    bool many_values = evidence->distinct > 12 && distinct_others <= 20;
    return many_values || (values > others && (others <= 2 || 50 * others < values));
}

flow_column_type flow_tally_verdict(const flow_tally *tally, const flow_words *words)
{
    if (!tally->has_codes && is_mostly(&tally->numbers, FLOW_POINT, words))
        return FLOW_REAL;
    return is_mostly(&tally->dates, FLOW_DAY_FIRST, words) ? FLOW_DATE : FLOW_CATEGORY;
}
