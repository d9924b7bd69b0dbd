/* One option's value: in its struct, as a number and as text. */
#include "ad/error.h"
#include "flows/model/options.h"
#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

double flow_option_number(const flow_option *option, const void *object)
{
    const void *at = (const char *)object + option->offset;
    return option->type == FLOW_OPTION_REAL   ? *(const double *)at
           : option->type == FLOW_OPTION_SEED ? (double)*(const uint64_t *)at
           : option->size == sizeof(bool)     ? *(const bool *)at
           : option->size == sizeof(int)      ? *(const int *)at
                                              : (double)*(const int64_t *)at;
}

void flow_option_store(const flow_option *option, void *object, double value)
{
    void *at = (char *)object + option->offset;
    if (option->type == FLOW_OPTION_REAL)
        *(double *)at = value;
    else if (option->size == sizeof(bool))
        *(bool *)at = value != 0;
    else if (option->size == sizeof(int))
        *(int *)at = (int)value;
    else
        *(int64_t *)at = (int64_t)value;
}

static double highest(const flow_option *option)
{
    int choices = 0;
    while (option->choices && option->choices[choices])
        choices++;
    return option->high                        ? option->high
           : choices                           ? choices - 1
           : option->type != FLOW_OPTION_WHOLE ? DBL_MAX
           : option->size == sizeof(int)       ? INT_MAX
                                               : 1e15;
}

bool flow_option_allows(const flow_option *option, double value, bool in_file, ad_error *error)
{
    if ((value >= option->low && value <= highest(option)) ||
        (option->group && value == option->usual && value != FLOW_AUTO))
        return true;
    return ad_fail(error, "%s%s%s must be from %.10g to %.10g, not %.10g",
                   in_file ? "its " : "the option \"", option->name, in_file ? "" : "\"",
                   option->low, highest(option), value);
}

static bool set_choice(const flow_option *option, void *object, const char *text, ad_error *error)
{
    char list[256] = "";
    for (int i = 0; i <= (int)highest(option); i++) {
        if (strcmp(option->choices[i], text) == 0) {
            if (option->type == FLOW_OPTION_MARK)
                ((char *)object)[option->offset] = *(i ? text : "");
            else
                flow_option_store(option, object, i);
            return true;
        }
        size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s%s", i ? "|" : "", option->choices[i]);
    }
    return ad_fail(error, "the option \"%s\" takes %s, not '%s'", option->name, list, text);
}

static bool set_seed(const flow_option *option, void *object, const char *text, ad_error *error)
{
    char *end;
    errno = 0;
    uint64_t seed = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno)
        return ad_fail(error, "the option \"%s\" takes a whole number from 0 to 2^64 - 1, not '%s'",
                       option->name, text);
    memcpy((char *)object + option->offset, &seed, sizeof seed);
    return true;
}

static bool set_text(const flow_option *option, void *object, const char *text)
{
    void *at = (char *)object + option->offset;
    if (option->type == FLOW_OPTION_LIST) {
        flow_strings *list = at;
        at = (void *)(list->items + list->count++);
    }
    *(const char **)at = text;
    return true;
}

/* A host program may have chosen a decimal comma. glibc has this locale ready, so it cannot fail.
 */
static locale_t use_c_locale(void)
{
    return uselocale(newlocale(LC_ALL_MASK, "C", NULL));
}

bool flow_option_set(const flow_option *option, void *object, const char *text, ad_error *error)
{
    if (!ad_given(option, "option", error) || !ad_given(object, "object", error) ||
        !ad_given(text, "text", error))
        return false;
    if (option->type == FLOW_OPTION_TEXT || option->type == FLOW_OPTION_LIST)
        return set_text(option, object, text);
    if (option->choices || option->type == FLOW_OPTION_SEED)
        return (option->choices ? set_choice : set_seed)(option, object, text, error);
    char *end;
    locale_t host = use_c_locale();
    double value = strtod(text, &end);
    freelocale(uselocale(host));
    bool whole = option->type == FLOW_OPTION_WHOLE;
    if (end == text || *end || !(value >= fmin(option->low, 0)) || (whole && value != floor(value)))
        return ad_fail(error, "the option \"%s\" takes a %snumber of at least %g, not '%s'",
                       option->name, whole ? "whole " : "", option->low, text);
    if (!flow_option_allows(option, value, false, error))
        return false;
    flow_option_store(option, object, value);
    return true;
}

flow_option_text flow_option_format(const flow_option *option, const void *object)
{
    flow_option_text out = {""};
    double value = flow_option_number(option, object);
    locale_t host = use_c_locale();
    if (option->type == FLOW_OPTION_SEED)
        snprintf(out.text, sizeof out.text, "%" PRIu64,
                 *(const uint64_t *)((const char *)object + option->offset));
    else if (option->choices && value >= 0 && value <= highest(option))
        snprintf(out.text, sizeof out.text, "%s", option->choices[(int)value]);
    else if (value != FLOW_AUTO)
        for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
            snprintf(out.text, sizeof out.text, "%.*g", digits, value);
            if (strtod(out.text, NULL) == value)
                break;
        }
    freelocale(uselocale(host));
    return out;
}
