#include "flows/table/number.h"
#include "flows/table/text.h"
#include <endian.h>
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
    char plain[LONGEST_NUMBER] = {0};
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

/* The digits of a number below 10^8, one in each byte, with the first in the lowest. */
static inline uint64_t spread_digits(uint64_t number)
{
    uint64_t fours = number / 10000 | number % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x7f0000007f;
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = twos * 103 >> 10 & 0xf000f000f000f;
    return tens | (twos - 10 * tens) << 8;
}

/* How many zeros end a number from 1 to 10^16 - 1. Loops would be mispredicted on every number. */
static inline int count_final_zeros(uint64_t number)
{
    uint64_t last = number % 100000000;
    return 8 * !last + __builtin_clzll(spread_digits(last ? last : number / 100000000)) / 8;
}

/* Like flow_decimal_of, but with exactly `significant` digits. */
static inline flow_decimal round_to_digits(double value, int significant)
{
    /* The leading digit's place is this one, or the next: 78913 / 2^18 is log10(2). */
    int exponent = (ilogb(value) * 78913 >> 18) - significant + 1;
    exponent += flow_shift_decimal(value, -exponent) >= powers[significant] - 0.5;
    int64_t digits = (int64_t)(flow_shift_decimal(value, -exponent) + 0.5);
    return (flow_decimal){(uint64_t)digits, exponent, significant};
}

flow_decimal flow_decimal_of(double value, int significant)
{
    flow_decimal full = round_to_digits(fabs(value), significant);
    int zeros = count_final_zeros(full.digits);
    return (flow_decimal){(uint64_t)(int64_t)((double)(int64_t)full.digits / powers[zeros]),
                          full.exponent + zeros, significant - zeros};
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

/* Writes 16 digits, with zeros in front. */
static inline void write_sixteen(uint64_t number, char *text)
{
    uint64_t words[] = {htole64(spread_digits(number / 100000000) | 0x3030303030303030),
                        htole64(spread_digits(number % 100000000) | 0x3030303030303030)};
    memcpy(text, words, sizeof words);
}

/* Copies have a fixed size, which is quicker, so they write past the number's end. */
static char *write_magnitude(double value, char *text)
{
    enum { COPY = 16 };
    if (value == 0)
        return stpcpy(text, "0");
    if (value >= 1e15 && value < 0x1p63)
        return text + sprintf(text, "%lld", llrint(value));
    flow_decimal full = round_to_digits(value, DBL_DIG);
    char padded[2 * COPY] = {0}, *digits = padded + COPY - DBL_DIG;
    write_sixteen(full.digits, padded);
    int place = full.exponent + DBL_DIG - 1, length = DBL_DIG - count_final_zeros(full.digits);
    bool is_fixed = place >= -6 && place < DBL_DIG;
    if (is_fixed && place < 0) {
        stpcpy(text, "0.00000");
        memcpy(text + 1 - place, digits, COPY);
        return text + 1 - place + length;
    }
    int whole = is_fixed ? place + 1 : 1;
    memcpy(text, digits, COPY);
    text[whole] = '.';
    memcpy(text + whole + 1, digits + whole, COPY);
    text += length > whole ? length + 1 : whole;
    return is_fixed ? text : text + sprintf(text, "e%d", place);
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
