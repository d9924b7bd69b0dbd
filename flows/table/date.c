#include "flows/table/date.h"
#include "flows/table/number.h"
#include "flows/table/text.h"
#include <math.h>
#include <stdio.h>

/* Reads up to `most` digits and returns how many. */
static int read_number(flow_span *text, int most, int *number)
{
    int count = 0;
    for (*number = 0; count < most && text->length && flow_is_digit(*text->at); count++) {
        *number = 10 * *number + (*text->at++ - '0');
        text->length--;
    }
    return count;
}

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
    int count = read_number(text, 4, year);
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

static bool read_day(flow_span *text, bool day_first, calendar_day *date)
{
    if (read_month_name(text, &date->month))
        return flow_text_skip(text, " ") && read_number(text, 2, &date->day) &&
               (flow_text_skip(text, ", ") || flow_text_skip(text, " ")) &&
               read_year(text, false, &date->year);
    int first, second, count = read_number(text, 4, &first);
    if (!count || count == 3 || !text->length || !strchr("-/. ", *text->at))
        return false;
    const char separator[] = {*text->at, '\0'};
    flow_text_skip(text, separator);
    bool named = read_month_name(text, &second);
    if ((!named && (*separator == ' ' || !read_number(text, 2, &second))) ||
        !flow_text_skip(text, separator))
        return false;
    if (count == 4) {
        *date = (calendar_day){first, second, 0};
        return read_number(text, 2, &date->day);
    }
    day_first = day_first || named || *separator == '.';
    *date = (calendar_day){0, day_first ? second : first, day_first ? first : second};
    return read_year(text, named || *separator == '/', &date->year);
}

/* Reads the zone's offset east of UTC, if there is one. */
static bool read_zone(flow_span *text, int *offset)
{
    int hours, minutes = 0;
    flow_text_skip(text, " ");
    if (flow_text_skip(text, "Z") || flow_text_skip(text, "UTC") || !text->length)
        return true;
    bool west = flow_text_skip(text, "-");
    if ((!west && !flow_text_skip(text, "+")) || read_number(text, 2, &hours) != 2)
        return false;
    flow_text_skip(text, ":");
    read_number(text, 2, &minutes);
    *offset = (west ? -60 : 60) * (60 * hours + minutes);
    return hours < 24 && minutes < 60;
}

static bool read_time(flow_span *text, double *seconds)
{
    int hour, minute, second = 0, fraction = 0, decimals = 0, offset = 0;
    if (!(flow_text_skip(text, "T") || flow_text_skip(text, " ")) || !read_number(text, 2, &hour) ||
        !flow_text_skip(text, ":") || read_number(text, 2, &minute) != 2 ||
        (flow_text_skip(text, ":") && read_number(text, 2, &second) != 2))
        return false;
    if (flow_text_skip(text, "."))
        decimals = read_number(text, 9, &fraction);
    bool afternoon = flow_text_skip(text, " PM") || flow_text_skip(text, " pm");
    if (hour <= 12 && (afternoon || flow_text_skip(text, " AM") || flow_text_skip(text, " am")))
        hour = hour % 12 + 12 * afternoon;
    bool ok = read_zone(text, &offset) && hour < 24 && minute < 60 && second <= 60;
    *seconds =
        3600 * hour + 60 * minute + second - offset + flow_shift_decimal(fraction, -decimals);
    return ok;
}

bool flow_parse_date(flow_span text, bool day_first, double *seconds)
{
    calendar_day date;
    double time = 0;
    if (!read_day(&text, day_first, &date) || (text.length && !read_time(&text, &time)) ||
        text.length || date.year < 1 || date.month < 1 || date.month > 12 || date.day < 1)
        return false;
    int64_t day = day_number(date.year, date.month, date.day);
    *seconds = (double)(day * FLOW_DAY) + time;
    return day < day_number(date.year + date.month / 12, date.month % 12 + 1, 1);
}

size_t flow_format_date(double seconds, bool with_time, char *text)
{
    seconds = fmin(fmax(seconds, FLOW_FIRST_DATE), FLOW_LAST_DATE + FLOW_DAY - 1);
    /* A double holds a present date to about a microsecond, and a far one to less. */
    long grain = fabs(seconds) < 0x1p32 ? 1 : 1000;
    int64_t whole = (int64_t)floor(seconds);
    long micros = lrint((seconds - (double)whole) * 1e6 / (double)grain) * grain;
    whole += micros / 1000000;
    micros %= 1000000;
    int time = (int)((whole % FLOW_DAY + FLOW_DAY) % FLOW_DAY);
    calendar_day date = day_of_number((whole - time) / FLOW_DAY);
    int length = sprintf(text, "%04d-%02d-%02d", date.year, date.month, date.day);
    if (with_time || micros || time)
        length += sprintf(text + length, " %02d:%02d:%02d", time / 3600, time / 60 % 60, time % 60);
    if (micros)
        length += micros % 1000 ? sprintf(text + length, ".%06ld", micros)
                                : sprintf(text + length, ".%03ld", micros / 1000);
    return (size_t)length;
}

static bool parse(flow_span text, int spelling, double *value)
{
    return flow_parse_date(text, !spelling, value);
}

static size_t format(double value, double step, char *text)
{
    return flow_format_date(value, fmod(step, FLOW_DAY) != 0, text);
}

static bool is_not_iso(flow_span text)
{
    return text.length < 5 || text.at[4] != '-';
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
};
