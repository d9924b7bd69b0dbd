#include "flows/table/number.h"
#include "flows/table/maxima.h"
#include "flows/table/text.h"
#include <float.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { EXACT_POWERS = 22, LONGEST_NUMBER = 400 };

static const double powers[EXACT_POWERS + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

double flow_shift_decimal(double value, int exponent)
{
    if (abs(exponent) > EXACT_POWERS)
        return (double)(value * powl(10, exponent));
    return exponent < 0 ? value / powers[-exponent] : value * powers[exponent];
}

static locale_t c_locale_made;

static void make_c_locale(void)
{
    c_locale_made = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

/* The program that we are in may have set another. */
static locale_t c_locale(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_c_locale);
    return c_locale_made;
}

/* ---- Reading ---- */

/* strtod alone would also take spaces, hexadecimals, inf, nan and codes such as 12E345678. */
static bool parse_plain(flow_span text, char mark, double *value)
{
    char plain[LONGEST_NUMBER + 1], *end;
    *(char *)mempcpy(plain, text.at, text.length) = '\0';
    size_t length = strspn(plain, mark == '.' ? "0123456789+-." : "0123456789+-,");
    if (length < text.length &&
        ((plain[length] | 32) != 'e' || text.length - length > strlen("e-1000")))
        return false;
    char *point = memchr(plain, mark, length);
    if (point)
        *point = '.';
    bool is_small_integer =
        !point && length == text.length && length <= DBL_DIG; /* twice as quick */
    double number =
        is_small_integer ? (double)strtoll(plain, &end, 10) : strtod_l(plain, &end, c_locale());
    if (!*end)
        *value = number;
    return !*end;
}

static bool skip_any(flow_span *text, const char *const *list)
{
    while (*list && !flow_text_skip(text, *list))
        list++;
    return *list != NULL;
}

bool flow_skip_space(flow_span *text)
{
    return skip_any(text, (const char *const[]){" ", "\u00a0", "\u202f", NULL});
}

static bool skip_unit(flow_span *text)
{
    flow_span rest = *text;
    flow_skip_space(&rest);
    if (!skip_any(&rest, (const char *const[]){"%", "$", "\u20ac", "\u00a3", "\u00a5", NULL}))
        return false;
    flow_skip_space(&rest);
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
    for (flow_span rest = text; skip_any(&rest, separators) || flow_skip_space(&rest);
         text = rest) {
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

void flow_find_units(flow_span text, flow_span *before, flow_span *after)
{
    text.length -= text.length && text.at[text.length - 1] == ')' && flow_text_skip(&text, "(");
    skip_minus(&text);
    flow_span rest = text;
    *before = (flow_span){text.at, skip_unit(&rest) ? text.length - rest.length : 0};
    size_t end = text.length;
    while (end && !flow_is_digit(text.at[end - 1]))
        end--;
    *after = rest = (flow_span){text.at + end, text.length - end};
    after->length = skip_unit(&rest) ? after->length : 0;
}

bool flow_is_rounded_integer(flow_span text, double value)
{
    if (!(fabs(value) >= 0x1p53 && fabs(value) <= FLOW_MAX_MAGNITUDE))
        return false;
    char digits[LONGEST_NUMBER + 1], held[LONGEST_NUMBER + 1];
    size_t length = 0, significant = 0;
    for (size_t i = 0; i < text.length && length < LONGEST_NUMBER; i++) {
        if ((text.at[i] | 32) == 'e')
            return false;
        if (flow_is_digit(text.at[i]) && (length || text.at[i] != '0'))
            digits[length++] = text.at[i];
        significant = flow_is_digit(text.at[i]) && text.at[i] != '0' ? length : significant;
    }
    /* More digits than the value has are decimals. Up to 15 come back as they were. */
    size_t whole = (size_t)snprintf(held, sizeof held, "%.0f", fabs(value));
    return length <= whole && significant > DBL_DIG &&
           !flow_span_equal((flow_span){digits, length}, (flow_span){held, whole});
}

/* ---- Significant digits ---- */

flow_decimal flow_decimal_of(double value, int significant)
{
    value = fabs(value);
    /* The leading digit's place is this one, or the next: 78913 / 2^18 is log10(2). */
    int exponent = (ilogb(value) * 78913 >> 18) - significant + 1;
    exponent += flow_shift_decimal(value, -exponent) >= powers[significant] - 0.5;
    uint64_t digits = (uint64_t)llround(flow_shift_decimal(value, -exponent));
    for (; significant > 4 && digits % 10000 == 0; significant -= 4, exponent += 4)
        digits /= 10000;
    for (; significant > 1 && digits % 10 == 0; significant--, exponent++)
        digits /= 10;
    return (flow_decimal){digits, exponent, significant};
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

/* ---- Writing ---- */

size_t flow_format_number(double value, char *text)
{
    if (fabs(value) < 0x1p63 && value == trunc(value))
        return (size_t)snprintf(text, FLOW_CELL_SIZE, "%lld", (long long)value);
    /* Asking for only the digits that are needed is a third quicker than %.15g. Models also store
     * categories as 0.00001 and 1e-7, where that has 1e-05 and 1e-07. */
    flow_decimal decimal = flow_decimal_of(isfinite(value) ? value : 1, DBL_DIG);
    int place = decimal.exponent + decimal.length - 1;
    bool is_fixed = place >= -6 && fabs(value) < 0x1p63;
    int decimals = !is_fixed ? decimal.length - 1 : decimal.exponent < 0 ? -decimal.exponent : 0;
    const char style[] = {'%', '.', '0' + decimals / 10, '0' + decimals % 10, is_fixed ? 'f' : 'e',
                          0};
    locale_t callers = uselocale(c_locale());
    int length = strfromd(text, FLOW_CELL_SIZE, style, value);
    uselocale(callers);
    char *e = is_fixed ? NULL : strchr(text, 'e');
    return (size_t)(e ? e - text + sprintf(e, "e%ld", strtol(e + 1, NULL, 10)) : length);
}

size_t flow_format_exactly(double value, char *text)
{
    size_t length = flow_format_number(value, text);
    locale_t callers = uselocale(c_locale());
    for (int digits = DBL_DIG + 1; digits <= DBL_DECIMAL_DIG && strtod(text, NULL) != value;
         digits++)
        length = (size_t)snprintf(text, FLOW_CELL_SIZE, "%.*g", digits, value);
    uselocale(callers);
    return length;
}

static bool parse(flow_span text, int spelling, double *value)
{
    return flow_parse_number(text, spelling ? ',' : '.', value);
}

static size_t format(double value, const flow_style *style, char *text)
{
    (void)style;
    return flow_format_number(value, text);
}

static bool has_mark(flow_span text)
{
    return memchr(text.at, '.', text.length) || memchr(text.at, ',', text.length);
}

const flow_notation flow_number_notation = {
    "number",
    "1234.5",
    parse,
    format,
    has_mark,
    .mixed = "has another decimal mark than the rest of its column",
    .unclear = "could have decimals or thousands; set the option \"decimal\" to . or ,",
};
