#include "flows/table/date.h"
#include "flows/table/clock.h"
#include "flows/table/text.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static bool read_month_name(flow_span *text, int *month)
{
    static const char *const names[12][4] = {{"jan", "january"},
                                             {"feb", "february"},
                                             {"mar", "march"},
                                             {"apr", "april"},
                                             {"may"},
                                             {"jun", "june"},
                                             {"jul", "july"},
                                             {"aug", "august"},
                                             {"sep", "sept", "september"},
                                             {"oct", "october"},
                                             {"nov", "november"},
                                             {"dec", "december"}};
    flow_span word = {text->at, 0};
    while (word.length < text->length && (unsigned)((word.at[word.length] | 32) - 'a') < 26)
        word.length++;
    for (*month = 1; word.length && *month <= 12; ++*month)
        if (flow_text_among(word, names[*month - 1])) {
            *text = (flow_span){text->at + word.length, text->length - word.length};
            return true;
        }
    return false;
}

static bool read_year(flow_span *text, bool may_be_short, int *year)
{
    int count = flow_take_digits(text, 4, year);
    if (count == 2)
        *year += *year < 69 ? 2000 : 1900; /* as POSIX does */
    return count == 4 || (count == 2 && may_be_short);
}

typedef struct {
    int year, month, day;
} calendar_day;

/* Days since 1970. timegm() and gmtime() would count leap seconds under some settings of TZ. */
static int64_t day_number(int year, int month, int day)
{
    /* From March on, months repeat 153 days in five, and a leap day is the year's last. */
    int64_t years = year - (month <= 2), months = (month + 9) % 12;
    return 365 * years + years / 4 - years / 100 + years / 400 + (153 * months + 2) / 5 + day -
           719469;
}

static calendar_day day_of_number(int64_t number)
{
    calendar_day date = {(int)(1971 + (double)number / 365.2425), 12};
    while (day_number(date.year, 1, 1) > number)
        date.year--;
    while (day_number(date.year, date.month, 1) > number)
        date.month--;
    date.day = (int)(number - day_number(date.year, date.month, 0));
    return date;
}

/* 20240131, or 20240131.0 as pandas writes it beside empty cells. */
static bool read_compact(flow_span *text, calendar_day *date)
{
    flow_span rest = *text;
    int digits;
    if (flow_take_digits(&rest, 9, &digits) != 8 || digits < 10000000)
        return false;
    flow_text_skip(&rest, ".0");
    *date = (calendar_day){digits / 10000, digits / 100 % 100, digits % 100};
    *text = rest;
    return true;
}

static bool read_day(flow_span *text, bool day_first, calendar_day *date, flow_style *shown)
{
    if (read_compact(text, date)) {
        shown->traits = FLOW_COMPACT;
        return true;
    }
    if (read_month_name(text, &date->month)) {
        *shown = (flow_style){.traits = FLOW_MONTH_NAME, .order = FLOW_MONTH_FIRST};
        return flow_text_skip(text, " ") && flow_take_digits(text, 2, &date->day) &&
               (flow_text_skip(text, ", ") || flow_text_skip(text, " ")) &&
               read_year(text, false, &date->year);
    }
    int first, second, count = flow_take_digits(text, 4, &first);
    if (!count || count == 3 || !text->length || !strchr("-/. ", *text->at))
        return false;
    const char separator[] = {*text->at, '\0'};
    flow_text_skip(text, separator);
    bool named = read_month_name(text, &second);
    if ((!named && (*separator == ' ' || !flow_take_digits(text, 2, &second))) ||
        !flow_text_skip(text, separator))
        return false;
    shown->separator = *separator == '-' ? 0 : (unsigned char)*separator;
    shown->traits = named ? FLOW_MONTH_NAME : 0;
    if (count == 4) {
        *date = (calendar_day){first, second, 0};
        return flow_take_digits(text, 2, &date->day);
    }
    day_first = day_first || named || *separator == '.';
    shown->order = day_first ? FLOW_DAY_FIRST : FLOW_MONTH_FIRST;
    *date = (calendar_day){0, day_first ? second : first, day_first ? first : second};
    return read_year(text, named || *separator == '/', &date->year);
}

/* Reads the zone, if there is one. */
static bool read_zone(flow_span *text, flow_style *shown)
{
    int hours, minutes = 0;
    flow_text_skip(text, " ");
    if (!text->length)
        return true;
    shown->zone = FLOW_ZONE_Z;
    if (flow_text_skip(text, "Z") || flow_text_skip(text, "UTC"))
        return true;
    bool west = flow_text_skip(text, "-");
    if ((!west && !flow_text_skip(text, "+")) || flow_take_digits(text, 2, &hours) != 2)
        return false;
    flow_text_skip(text, ":");
    flow_take_digits(text, 2, &minutes);
    shown->zone = FLOW_ZONE_OFFSET;
    shown->utc_offset = (west ? -60 : 60) * (60 * hours + minutes);
    return hours < 24 && minutes < 60;
}

static bool read_time(flow_span *text, double *seconds, flow_style *shown)
{
    bool has_t = flow_text_skip(text, "T");
    shown->traits |= has_t ? FLOW_WITH_T : 0;
    if (!has_t && !flow_text_skip(text, " "))
        return false;
    int hour;
    flow_take_digits(&(flow_span){text->at, text->length}, 9, &hour);
    return hour < 24 && flow_take_clock(text, seconds, shown) && !(shown->traits & FLOW_NO_HOURS) &&
           read_zone(text, shown);
}

/* Sets `seconds` to the day's start, if the calendar has that day. */
static bool start_of(calendar_day date, double *seconds)
{
    if (date.year < 1 || date.month < 1 || date.month > 12 || date.day < 1)
        return false;
    int64_t day = day_number(date.year, date.month, date.day);
    if (day >= day_number(date.year + date.month / 12, date.month % 12 + 1, 1))
        return false;
    *seconds = (double)(day * FLOW_DAY);
    return true;
}

static bool parse_styled(flow_span text, int spelling, double *value, flow_style *shown)
{
    calendar_day date;
    double time = 0;
    *shown = (flow_style){0};
    if (!read_day(&text, !spelling, &date, shown) ||
        (text.length && !read_time(&text, &time, shown)) || text.length || !start_of(date, value))
        return false;
    *value += time - shown->utc_offset;
    return true;
}

bool flow_parse_date(flow_span text, bool day_first, double *seconds)
{
    return parse_styled(text, !day_first, seconds, &(flow_style){0});
}

bool flow_date_of_digits(double number, double *seconds)
{
    if (!(number >= 1e7 && number < 1e8) || number != floor(number))
        return false;
    int digits = (int)number;
    return start_of((calendar_day){digits / 10000, digits / 100 % 100, digits % 100}, seconds);
}

static bool parse(flow_span text, int spelling, double *value)
{
    return flow_parse_date(text, !spelling, value);
}

static int put_day(calendar_day date, const flow_style *style, bool has_time, char *text)
{
    if (style->traits & FLOW_COMPACT && !has_time && date.year >= 1000)
        return sprintf(text, "%04d%02d%02d", date.year, date.month, date.day);
    char month[16], separator = style->separator ? (char)style->separator : '-';
    bool is_named = style->traits & FLOW_MONTH_NAME;
    if (is_named)
        sprintf(month, "%.3s", &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * (date.month - 1)]);
    else
        sprintf(month, "%02d", date.month);
    if (style->order == FLOW_YEAR_FIRST)
        return sprintf(text, "%04d%c%s%c%02d", date.year, separator, month, separator, date.day);
    if (style->order == FLOW_DAY_FIRST)
        return sprintf(text, "%02d%c%s%c%04d", date.day, separator, month, separator, date.year);
    return is_named
               ? sprintf(text, "%s %d, %04d", month, date.day, date.year)
               : sprintf(text, "%s%c%02d%c%04d", month, separator, date.day, separator, date.year);
}

static int put_zone(const flow_style *style, char *text)
{
    int minutes = abs(style->utc_offset) / 60;
    if (style->zone == FLOW_ZONE_OFFSET)
        return sprintf(text, "%c%02d:%02d", style->utc_offset < 0 ? '-' : '+', minutes / 60,
                       minutes % 60);
    return sprintf(text, "%s", style->zone ? "Z" : "");
}

static size_t format(double value, const flow_style *style, char *text)
{
    const flow_style *form = style ? style : &(const flow_style){0};
    double last = FLOW_LAST_DATE + FLOW_DAY - (form->precision == FLOW_TO_MINUTES ? 60 : 1);
    flow_instant time =
        flow_instant_of(fmin(fmax(value + form->utc_offset, FLOW_FIRST_DATE), last), form);
    int64_t of_day = (time.seconds % FLOW_DAY + FLOW_DAY) % FLOW_DAY;
    bool has_time = form->precision != FLOW_AS_NEEDED || form->traits & FLOW_ALWAYS_TIME ||
                    of_day || time.nanos;
    size_t length =
        (size_t)put_day(day_of_number((time.seconds - of_day) / FLOW_DAY), form, has_time, text);
    if (!has_time)
        return length;
    text[length++] = form->traits & FLOW_WITH_T ? 'T' : ' ';
    time.seconds = of_day;
    length += flow_put_clock(time, form, text + length);
    return length + (size_t)put_zone(form, text + length);
}

static bool is_not_iso(flow_span text)
{
    calendar_day date;
    return (text.length < 5 || text.at[4] != '-') && !read_compact(&text, &date);
}

const flow_notation flow_date_notation = {
    "date",
    "2024-01-31",
    parse,
    format,
    is_not_iso,
    .mixed = "has another order of day and month than its column",
    .unclear = "could have its day or its month first; set the option \"type\" to COLUMN=date-dmy "
               "or COLUMN=date-mdy",
    .suffixes = {"-dmy", "-mdy"},
    .parse_styled = parse_styled,
};
