#include "flows/table/text.h"
#include "flows/table/grow.h"
#include "flows/table/number.h"
#include <stdio.h>
#include <utf8proc.h>

const flow_notation flow_text_notation = {"text"};

/* Unlike tolower(), in any locale. */
static int lower_case(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static bool equal_in_any_case(flow_span text, const char *lower)
{
    for (size_t i = 0; i < text.length; i++)
        if (!lower[i] || lower[i] != lower_case(text.at[i]))
            return false;
    return !lower[text.length];
}

bool flow_text_among(flow_span text, const char *const *list)
{
    while (*list && !equal_in_any_case(text, *list))
        list++;
    return *list != NULL;
}

bool flow_text_skip(flow_span *text, const char *prefix)
{
    size_t length = strlen(prefix);
    if (text->length < length || memcmp(text->at, prefix, length) != 0)
        return false;
    *text = (flow_span){text->at + length, text->length - length};
    return true;
}

bool flow_text_is_missing(flow_span text)
{
    static const char *const spellings[] = {"",     "n/a", "nan",  "null", "#n/a",
                                            "<na>", "\\n", "-nan", NULL};
    /* In other letter cases these are sodium and a name. */
    return flow_span_equal(text, flow_span_of("NA")) ||
           flow_span_equal(text, flow_span_of("NaT")) || flow_text_among(text, spellings);
}

bool flow_text_is_no_number(flow_span text)
{
    static const char *const spellings[] = {"na",     "n.a.",   "none",   "nil",     "missing",
                                            "?",      ".",      "..",     "-",       "--",
                                            "\u2013", "\u2014", "#na",    "#div/0!", "#value!",
                                            "#ref!",  "#num!",  "#name?", "#null!",  NULL};
    return flow_text_is_missing(text) || flow_text_among(text, spellings);
}

bool flow_text_is_code(flow_span text)
{
    for (size_t i = 0; i < text.length; i++)
        if (!flow_is_digit(text.at[i]))
            return false;
    return text.length > 2 && *text.at == '0';
}

bool flow_text_is_formula(flow_span text)
{
    double number;
    if (!text.length || !strchr("=+-@\t\r\n", *text.at))
        return false;
    bool is_sign = *text.at == '+' || *text.at == '-';
    return !is_sign ||
           (text.length > 1 && !flow_parse_either(&flow_number_notation, text, &number) &&
            !flow_clock_notation.parse(text, 0, &number));
}

static utf8proc_int32_t plain_space(utf8proc_int32_t point, void *unused)
{
    (void)unused;
    return utf8proc_category(point) == UTF8PROC_CATEGORY_ZS ? ' ' : point;
}

char *flow_text_clean(flow_span text, ad_error *error)
{
    /* ASCII needs no tables, which saves much on a column of identifiers. */
    size_t plain = 0;
    while (plain < text.length && text.at[plain] && !(text.at[plain] & 0x80))
        plain++;
    utf8proc_uint8_t *clean =
        plain == text.length ? (utf8proc_uint8_t *)strndup(text.at, plain) : NULL;
    utf8proc_ssize_t length =
        clean
            ? (utf8proc_ssize_t)plain
            : utf8proc_map_custom((const utf8proc_uint8_t *)text.at, (utf8proc_ssize_t)text.length,
                                  &clean, UTF8PROC_STABLE | UTF8PROC_COMPOSE, plain_space, NULL);
    if (length < 0) {
        if (length == UTF8PROC_ERROR_NOMEM)
            ad_no_memory(error);
        else
            ad_fail_as(error, AD_ERROR_DATA,
                       "the text is not UTF-8; name its encoding, such as CP1252, in the option "
                       "\"encoding\"");
        return NULL;
    }
    flow_span kept = flow_text_trim((flow_span){(char *)clean, (size_t)length});
    flow_span unguarded = kept;
    if (flow_text_skip(&unguarded, "'") && flow_text_is_formula(unguarded))
        kept = unguarded;
    memmove(clean, kept.at, kept.length);
    clean[kept.length] = '\0';
    return (char *)clean;
}

static bool is_punctuation(utf8proc_int32_t c)
{
    return c == '_' || c == '.' || c == ',' || c == '(' || c == ')' || c == '[' || c == ']';
}

uint64_t flow_text_likeness(flow_span text)
{
    enum { LONGEST = 256 };
    utf8proc_int32_t points[LONGEST];
    /* A column of identifiers comes here for each cell, and ASCII needs no tables. */
    size_t count = 0, kept = 0;
    for (; count < text.length && count < LONGEST && !(text.at[count] & 0x80); count++)
        points[count] = lower_case(text.at[count]);
    if (count < text.length && count < LONGEST)
        count = (size_t)utf8proc_decompose(
            (const utf8proc_uint8_t *)text.at, (utf8proc_ssize_t)text.length, points, LONGEST,
            UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD);
    else
        count = text.length;
    for (size_t i = 0; count <= LONGEST && i < count; i++)
        if (points[i] != ' ' && !is_punctuation(points[i]))
            points[kept++] = points[i];
    return kept ? flow_hash(points, kept * sizeof *points, 0) : flow_hash(text.at, text.length, 1);
}

uint64_t flow_spelling_key(flow_span text)
{
    uint64_t key = flow_text_likeness(text);
    for (size_t i = 0, place = 0; i < text.length; place += text.at[i++] != ' ')
        if (is_punctuation(text.at[i]))
            key = flow_hash(text.at + i, 1, key + place);
    return key;
}

void flow_text_list(char *list, size_t size, const char *item)
{
    size_t used = strlen(list);
    if ((size_t)snprintf(list + used, size - used, "%s%s", used ? ", " : "", item) >= size - used)
        memcpy(list + size - sizeof "...", "...", sizeof "...");
}
