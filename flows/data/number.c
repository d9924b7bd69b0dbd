#include "flows/data/number.h"
#include "flows/data/text.h"
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { EXACT_POWERS = 22, WORD_DIGITS = 19, LONGEST_NUMBER = 400 };

static const double powers[EXACT_POWERS + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

double flow_shift_decimal(double value, int exponent)
{
    if (abs(exponent) > EXACT_POWERS)
        return (double)(value * powl(10, exponent));
    return exponent < 0 ? value / powers[-exponent] : value * powers[exponent];
}

/* ---- Reading ---- */

/* Succeeds where one operation on exact operands decides the rounding. */
static bool round_quickly(uint64_t digits, int exponent, double *value)
{
    if (abs(exponent) > EXACT_POWERS)
        return false;
    if (digits <= UINT64_C(1) << DBL_MANT_DIG) {
        *value = flow_shift_decimal((double)digits, exponent);
        return true;
    }
    long double power = powers[abs(exponent)];
    long double wide = exponent < 0 ? digits / power : digits * power;
    *value = (double)(wide * (1 + 2 * LDBL_EPSILON));
    return *value == (double)(wide * (1 - 2 * LDBL_EPSILON));
}

/* strtod, on text without a decimal mark, which is the only part that depends on the locale. */
static double round_slowly(const char *at, const char *end, int exponent)
{
    char text[LONGEST_NUMBER + 16];
    size_t length = 0;
    for (; at < end; at++)
        if (flow_is_digit(*at))
            text[length++] = *at;
    snprintf(text + length, sizeof text - length, "e%d", exponent);
    return strtod(text, NULL);
}

static const char *read_digits(const char *at, const char *end, uint64_t *digits)
{
    uint64_t sum = *digits;
    for (; at < end && flow_is_digit(*at); at++)
        sum = 10 * sum + (uint64_t)(*at - '0');
    *digits = sum;
    return at;
}

static bool read_exponent(const char *at, const char *end, int *exponent)
{
    if (*at != 'e' && *at != 'E')
        return false;
    bool negative = ++at < end && *at == '-';
    at += at < end && (*at == '-' || *at == '+');
    uint64_t size = 0;
    if (at == end || end - at > 4 || read_digits(at, end, &size) != end)
        return false;
    *exponent += negative ? -(int)size : (int)size;
    return true;
}

static bool parse_plain(flow_span text, char mark, double *value)
{
    const char *at = text.at, *end = at + text.length;
    bool negative = *at == '-';
    at += negative | (*at == '+');
    const char *first = at;
    uint64_t digits = 0;
    at = read_digits(at, end, &digits);
    int count = (int)(at - first), exponent = 0;
    if (at < end && *at == mark) {
        const char *fraction = at + 1;
        at = read_digits(fraction, end, &digits);
        exponent = (int)(fraction - at);
        count -= exponent;
    }
    if (!count || (at < end && !read_exponent(at, end, &exponent)))
        return false;
    for (const char *zero = first; count > WORD_DIGITS && (*zero == '0' || *zero == mark); zero++)
        count -= *zero == '0';
    double size;
    if (count > WORD_DIGITS || !round_quickly(digits, exponent, &size))
        size = round_slowly(first, at, exponent);
    *value = copysign(size, 0.5 - negative);
    return true;
}

static bool skip_any(flow_span *text, const char *const *list)
{
    while (*list && !flow_text_skip(text, *list))
        list++;
    return *list != NULL;
}

static bool skip_space(flow_span *text)
{
    return skip_any(text, (const char *const[]){" ", "\u00a0", "\u202f", NULL});
}

static bool skip_unit(flow_span *text)
{
    flow_span rest = *text;
    skip_space(&rest);
    if (!skip_any(&rest, (const char *const[]){"%", "$", "\u20ac", "\u00a3", "\u00a5", NULL}))
        return false;
    skip_space(&rest);
    *text = rest;
    return true;
}

static bool skip_minus(flow_span *text)
{
    return skip_any(text, (const char *const[]){"-", "\u2212", NULL});
}

/* Moves the digits at the front of `text` to the end of `plain`, and returns how many. */
static size_t move_digits(flow_span *text, char *plain, size_t *length)
{
    size_t count = 0;
    for (; count < text->length && flow_is_digit(text->at[count]); count++)
        plain[(*length)++] = text->at[count];
    *text = (flow_span){text->at + count, text->length - count};
    return count;
}

/* As a spreadsheet shows it: -$1,234.50, 12 %, (1 234,5). */
static bool parse_formatted(flow_span text, char mark, double *value)
{
    bool negative = text.at[text.length - 1] == ')' && flow_text_skip(&text, "(");
    text.length -= negative;
    negative = negative || skip_minus(&text);
    if (skip_unit(&text))
        negative = negative || skip_minus(&text);
    char plain[LONGEST_NUMBER];
    size_t length = 0, leading = move_digits(&text, plain, &length);
    const char *const separators[] = {mark == '.' ? "," : ".", "'", "\u2019", NULL};
    for (flow_span rest = text; skip_any(&rest, separators) || skip_space(&rest); text = rest) {
        size_t group = move_digits(&rest, plain, &length);
        if (!group)
            break;
        if (group != 3 || leading < 1 || leading > 3 || plain[0] == '0')
            return false;
    }
    if (flow_text_skip(&text, (const char[]){mark, '\0'})) {
        plain[length++] = mark;
        move_digits(&text, plain, &length);
    }
    skip_unit(&text);
    if (text.length || !length || !parse_plain((flow_span){plain, length}, mark, value))
        return false;
    *value = negative ? -*value : *value;
    return true;
}

bool flow_parse_number(flow_span text, char mark, double *value)
{
    return text.length && text.length <= LONGEST_NUMBER &&
           (parse_plain(text, mark, value) || parse_formatted(text, mark, value));
}

/* ---- Writing ---- */

flow_decimal flow_decimal_of(double value, int significant)
{
    value = fabs(value);
    /* The leading digit's place is this one, or the next. */
    int exponent = (int)floor(ilogb(value) * 0.30102999566398120) - significant + 1;
    double scaled = flow_shift_decimal(value, -exponent);
    if (scaled >= powers[significant] - 0.5)
        scaled = flow_shift_decimal(value, -++exponent);
    flow_decimal decimal = {(uint64_t)llrint(scaled), exponent, significant};
#pragma GCC unroll 4
    for (int zeros = 8; zeros; zeros /= 2)
        if (decimal.digits % (uint64_t)powers[zeros] == 0) {
            decimal.digits /= (uint64_t)powers[zeros];
            decimal.exponent += zeros;
            decimal.length -= zeros;
        }
    return decimal;
}

double flow_widen(float value)
{
    for (int significant = FLT_DIG; value != 0 && isfinite(value) && significant <= FLT_DECIMAL_DIG;
         significant++) {
        flow_decimal decimal = flow_decimal_of(value, significant);
        double wide = copysign(flow_shift_decimal((double)decimal.digits, decimal.exponent), value);
        if ((float)wide == value)
            return wide;
    }
    return value;
}

/* Writes the last `count` digits of `*digits` and removes them from it. */
static void write_last_digits(uint64_t *digits, int count, char *text)
{
    for (; count > 0; *digits /= 10)
        text[--count] = (char)('0' + *digits % 10);
}

static char *write_whole(uint64_t digits, char *text)
{
    int count = 1;
    while (count < WORD_DIGITS && digits >= (uint64_t)powers[count])
        count++;
    write_last_digits(&digits, count, text);
    return text + count;
}

static char *write_fixed(uint64_t digits, int whole, int decimals, char *text)
{
    text[whole] = '.';
    write_last_digits(&digits, decimals, text + whole + 1);
    write_last_digits(&digits, whole, text);
    return text + whole + (decimals ? decimals + 1 : 0);
}

static char *write_magnitude(double value, char *text)
{
    if (value < 0x1p63 && value == (double)(int64_t)value)
        return write_whole((uint64_t)value, text);
    flow_decimal decimal = flow_decimal_of(value, DBL_DIG);
    int place = decimal.exponent + decimal.length - 1;
    if (place >= -6 && decimal.exponent <= 0)
        return write_fixed(decimal.digits, place > 0 ? place + 1 : 1, -decimal.exponent, text);
    text = write_fixed(decimal.digits, 1, decimal.length - 1, text);
    return write_whole((uint64_t)abs(place), stpcpy(text, place < 0 ? "e-" : "e"));
}

size_t flow_format_number(double value, char *text)
{
    char *at = text;
    *at = '-';
    at += value < 0;
    at = isfinite(value) ? write_magnitude(fabs(value), at)
                         : stpcpy(at, isnan(value) ? "nan" : "inf");
    *at = '\0';
    return (size_t)(at - text);
}
