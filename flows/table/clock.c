#include "flows/table/clock.h"
#include "flows/table/number.h"
#include "flows/table/text.h"
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* The most hours that are read, in seconds. */
#define LONGEST (999999999 * 3600.0)

/* ---- Reading ---- */

int flow_take_digits(flow_span *text, int most, int *number)
{
    int count = 0;
    for (*number = 0; count < most && text->length && flow_is_digit(*text->at); count++) {
        *number = 10 * *number + (*text->at++ - '0');
        text->length--;
    }
    return count;
}

/* The hours that AM or PM adds, or -1 if there is neither. */
static int take_half_day(flow_span *text)
{
    static const char *const names[] = {"AM", "PM", "am", "pm", "a.m.", "p.m."};
    flow_span rest = *text;
    flow_skip_space(&rest);
    for (int i = 0; rest.length && i < (int)(sizeof names / sizeof *names); i++)
        if (flow_text_skip(&rest, names[i])) {
            *text = rest;
            return i % 2 * 12;
        }
    return -1;
}

bool flow_take_clock(flow_span *text, double *seconds, flow_style *shown)
{
    int first, second, third = 0, fraction = 0, width = flow_take_digits(text, 9, &first);
    if (!width || !flow_text_skip(text, ":") || flow_take_digits(text, 2, &second) != 2)
        return false;
    bool has_third = flow_text_skip(text, ":");
    if (second >= 60 || (has_third && (flow_take_digits(text, 2, &third) != 2 || third > 60)))
        return false;
    if (flow_text_skip(text, ".") || flow_text_skip(text, ","))
        shown->decimals = flow_take_digits(text, FLOW_MOST_DECIMALS, &fraction);
    bool lacks_hours = !has_third && shown->decimals;
    int half_day = first <= 12 && !lacks_hours ? take_half_day(text) : -1;
    first = half_day < 0 ? first : first % 12 + half_day;
    shown->precision = has_third || lacks_hours ? FLOW_TO_SECONDS : FLOW_TO_MINUTES;
    shown->traits |= (width == 1 ? FLOW_UNPADDED : 0) | (half_day < 0 ? 0 : FLOW_TWELVE_HOURS) |
                     (lacks_hours ? FLOW_NO_HOURS : 0);
    double whole = lacks_hours ? 60.0 * first + second : 3600.0 * first + 60 * second + third;
    *seconds = whole + flow_shift_decimal(fraction, -shown->decimals);
    return true;
}

/* In pandas' "-1 days +23:55:00" and Python's "-1 day, 23:55:00", the sign is the days' alone. */
static bool parse_styled(flow_span text, int spelling, double *value, flow_style *shown)
{
    (void)spelling;
    *shown = (flow_style){0};
    double sign = flow_text_skip(&text, "-") || flow_text_skip(&text, "\u2212") ? -1 : 1, time = 0;
    flow_span rest = text;
    int days;
    bool has_days = flow_take_digits(&rest, 7, &days) && flow_text_skip(&rest, " day");
    if (has_days) {
        shown->traits = FLOW_WITH_DAYS;
        flow_text_skip(&rest, "s");
        if (!(flow_text_skip(&rest, ", ") || flow_text_skip(&rest, " +") ||
              flow_text_skip(&rest, " ")))
            return false;
        text = rest;
    }
    if (!flow_take_clock(&text, &time, shown) || text.length ||
        (shown->traits & FLOW_TWELVE_HOURS && (has_days || sign < 0)))
        return false;
    *value = has_days ? sign * days * FLOW_DAY + time : sign * time + 0.0;
    return true;
}

static bool parse(flow_span text, int spelling, double *value)
{
    return parse_styled(text, spelling, value, &(flow_style){0});
}

/* ---- Writing ---- */

flow_instant flow_instant_of(double seconds, const flow_style *style)
{
    seconds = fmin(fmax(seconds, -LONGEST), LONGEST);
    if (style->precision == FLOW_TO_MINUTES)
        return (flow_instant){60 * llround(seconds / 60)};
    /* A double holds a present date to about a microsecond, and a far one to less. */
    int held = fabs(seconds) < 0x1p22 ? FLOW_MOST_DECIMALS : fabs(seconds) < 0x1p32 ? 6 : 3;
    int wanted = style->precision == FLOW_AS_NEEDED ? 6 : style->decimals;
    int decimals = wanted < held ? wanted : held;
    double whole = floor(seconds), ticks = rint(flow_shift_decimal(seconds - whole, decimals));
    int nanos = (int)flow_shift_decimal(ticks, FLOW_MOST_DECIMALS - decimals);
    flow_instant time = {(int64_t)whole + nanos / 1000000000, nanos % 1000000000, wanted};
    if (style->precision == FLOW_AS_NEEDED)
        time.decimals = time.nanos % 1000000 ? 6 : time.nanos ? 3 : 0;
    return time;
}

size_t flow_put_clock(flow_instant time, const flow_style *style, char *text)
{
    int64_t hours = time.seconds / 3600;
    int width = style->traits & FLOW_UNPADDED ? 1 : 2, second = (int)(time.seconds % 60), length;
    bool has_half_day = style->traits & FLOW_TWELVE_HOURS && hours < 24;
    if (style->traits & FLOW_NO_HOURS && time.decimals && !has_half_day)
        length = sprintf(text, "%0*" PRId64, width, time.seconds / 60);
    else
        length =
            sprintf(text, "%0*" PRId64 ":%02d", width, has_half_day ? (hours + 11) % 12 + 1 : hours,
                    (int)(time.seconds / 60 % 60));
    if (style->precision != FLOW_TO_MINUTES)
        length += sprintf(text + length, ":%02d", second);
    if (time.decimals)
        length += sprintf(text + length, ".%0*d", time.decimals,
                          (int)flow_shift_decimal(time.nanos, time.decimals - FLOW_MOST_DECIMALS));
    if (has_half_day)
        length += sprintf(text + length, hours < 12 ? " AM" : " PM");
    return (size_t)length;
}

static size_t format(double value, const flow_style *style, char *text)
{
    flow_style form = style ? *style : (flow_style){0};
    int length = 0;
    bool has_days = form.traits & FLOW_WITH_DAYS;
    flow_instant time = flow_instant_of(has_days ? value : fabs(value), &form);
    if (has_days) {
        int64_t rest = (time.seconds % FLOW_DAY + FLOW_DAY) % FLOW_DAY;
        length = sprintf(text, "%" PRId64 " days %s", (time.seconds - rest) / FLOW_DAY,
                         time.seconds < 0 ? "+" : "");
        time.seconds = rest;
    } else if (value < 0 && (time.seconds || time.nanos)) {
        text[length++] = '-';
    }
    if (has_days || value < 0)
        form.traits &= ~FLOW_TWELVE_HOURS;
    return (size_t)length + flow_put_clock(time, &form, text + length);
}

const flow_notation flow_clock_notation = {"time", "14:30:00", parse, format,
                                           .parse_styled = parse_styled};
