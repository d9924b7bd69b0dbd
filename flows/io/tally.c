#include "flows/io/tally.h"
#include "flows/table/number.h"
#include "flows/table/text.h"
#include <math.h>

static void sight(flow_sighting *first, flow_sighting where)
{
    if (!first->line)
        *first = where;
}

void flow_tally_add(flow_tally *tally, flow_span text, flow_sighting where)
{
    double values[2];
    bool reads[2] = {tally->notation->parse(text, 0, &values[0]),
                     tally->notation->parse(text, 1, &values[1])};
    tally->distinct += reads[0] || reads[1];
    if (tally->notation == &flow_number_notation && (reads[0] || reads[1])) {
        double value = values[!reads[0]];
        tally->has_codes |= flow_text_is_code(text);
        tally->has_long_integers |= flow_is_rounded_integer(text, value);
        tally->has_fractions |= value != floor(value);
    }
    if (reads[0] != reads[1])
        sight(&tally->only[reads[1]], where);
    else if (!reads[0] && !tally->other.line && !flow_text_is_no_number(text))
        tally->other = where;
    else if (reads[0] && values[0] != values[1])
        sight(&tally->ambiguous, where);
}

bool flow_tally_convinces(const flow_tally *tally, const flow_words *words)
{
    if (!tally->distinct || !tally->other.line || flow_tally_has_codes(tally))
        return tally->distinct && !flow_tally_has_codes(tally);
    int64_t values = 0, others = 0, distinct_others = 0;
    for (int32_t i = 0; i < words->count; i++) {
        flow_span text = flow_words_at(words, i);
        double value;
        if (flow_parse_either(tally->notation, text, &value)) {
            values += words->words[i].count;
        } else if (!flow_text_is_no_number(text)) {
            others += words->words[i].count;
            distinct_others++;
        }
    }
    bool many_values = tally->distinct > 12 && distinct_others <= 20;
    return many_values || (values > others && (others <= 2 || 50 * others < values));
}
