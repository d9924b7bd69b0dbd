#include "flows/table/style.h"
#include "flows/table/clock.h"
#include "flows/table/number.h"
#include <math.h>

void flow_style_refine(flow_style *style, const flow_style *other)
{
    style->precision = other->precision > style->precision ? other->precision : style->precision;
    style->decimals = other->decimals > style->decimals ? other->decimals : style->decimals;
}

void flow_style_hold(flow_style *style, double seconds)
{
    flow_instant time = flow_instant_of(seconds + style->utc_offset, &(flow_style){0});
    bool is_shown =
        !time.nanos && time.seconds % (style->precision == FLOW_AS_NEEDED ? FLOW_DAY : 60) == 0;
    if (!is_shown)
        flow_style_refine(style,
                          &(flow_style){.precision = FLOW_TO_SECONDS, .decimals = time.decimals});
}

flow_style flow_style_for_step(flow_style style, double step)
{
    style.traits |= fmod(step, FLOW_DAY) != 0 ? FLOW_ALWAYS_TIME : 0;
    return style;
}

double flow_style_round(const flow_style *style, double seconds)
{
    flow_instant time = flow_instant_of(seconds, style);
    return (double)time.seconds + flow_shift_decimal(time.nanos, -FLOW_MOST_DECIMALS);
}

flow_style flow_style_as_iso(flow_style shown)
{
    return (flow_style){shown.utc_offset, shown.zone, shown.precision, shown.decimals,
                        shown.traits & (FLOW_WITH_T | FLOW_COMPACT)};
}

bool flow_style_vote(flow_style_poll *poll, flow_style style, int64_t cells)
{
    flow_style_refine(&poll->finest, &style);
    poll->finest.traits |= style.traits & FLOW_UNPADDED; /* which 14:40 cannot show */
    poll->has_minutes |= style.precision == FLOW_TO_MINUTES;
    poll->has_no_hours |= (style.traits & FLOW_NO_HOURS) != 0;
    style.precision = style.precision == FLOW_AS_NEEDED ? FLOW_AS_NEEDED : FLOW_TO_MINUTES;
    style.decimals = 0;
    style.traits &= ~FLOW_UNPADDED;
    int32_t word = flow_words_add(&poll->forms, (flow_span){(const char *)&style, sizeof style});
    if (word >= 0)
        poll->forms.words[word].count += cells - 1;
    return word >= 0;
}

static flow_style style_at(const flow_words *votes, int32_t word)
{
    flow_style style;
    memcpy(&style, flow_words_at(votes, word).at, sizeof style);
    return style;
}

/* A cell without a time, or without a zone, says nothing about how those are written. */
static int parts_shown(flow_style style)
{
    return (style.precision != FLOW_AS_NEEDED) + (style.zone != FLOW_NO_ZONE);
}

/* The commonest zone, offset and traits, among the styles that show most. */
static flow_style commonest(const flow_words *votes)
{
    flow_style best = {0};
    int64_t most = 0;
    for (int32_t i = 0; i < votes->count; i++) {
        flow_style style = style_at(votes, i);
        int64_t cells = votes->words[i].count;
        if (parts_shown(style) > parts_shown(best) ||
            (parts_shown(style) == parts_shown(best) && cells > most)) {
            best = style;
            most = cells;
        }
    }
    return best;
}

flow_election flow_style_elect(const flow_style_poll *poll)
{
    flow_election result = {commonest(&poll->forms)};
    flow_style *chosen = &result.style;
    flow_style_refine(chosen, &poll->finest);
    chosen->traits |= poll->finest.traits;
    for (int32_t i = 0; i < poll->forms.count; i++) {
        flow_style style = style_at(&poll->forms, i);
        result.has_other_offsets |= style.zone && style.utc_offset != chosen->utc_offset;
        result.has_unzoned |= chosen->zone && !style.zone;
    }
    return result;
}
