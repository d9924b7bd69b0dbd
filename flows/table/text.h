/* What the text of a cell or of a name means. */
#ifndef FLOWS_TABLE_TEXT_H
#define FLOWS_TABLE_TEXT_H

#include "flows/table/words.h"
#include <tapeflow/ad/error.h>

static inline bool flow_is_digit(char c)
{
    return (unsigned)(c - '0') < 10;
}

/* Whether any of `list`, which ends with NULL, is `text`, in any letter case. */
bool flow_text_among(flow_span text, const char *const *list);

/* Removes `prefix` from the front of `text`, if it is there. */
bool flow_text_skip(flow_span *text, const char *prefix);

/* Without spaces and tabs at either end. */
static inline flow_span flow_text_trim(flow_span text)
{
    while (text.length && (*text.at == ' ' || *text.at == '\t'))
        text = (flow_span){text.at + 1, text.length - 1};
    while (text.length && (text.at[text.length - 1] == ' ' || text.at[text.length - 1] == '\t'))
        text.length--;
    return text;
}

/* Nothing, NA, NULL and the like: an empty cell in any column. */
bool flow_text_is_missing(flow_span text);

/* Those, and what means an empty cell only among numbers, such as - or None. */
bool flow_text_is_no_number(flow_span text);

/* Digits with a leading zero, as in 007. */
bool flow_text_is_code(flow_span text);

/* Whether a spreadsheet would run it. */
bool flow_text_is_formula(flow_span text);

/* A copy to be freed, in Unicode's composed form, with plain spaces for no-break ones, and without
 * the apostrophe that guards a formula. Fails if it is not UTF-8. */
char *flow_text_clean(flow_span text, ad_error *error);

/* Equal for texts that differ only in letter case, width, spaces and punctuation. */
uint64_t flow_text_likeness(flow_span text);

/* Equal for texts that differ only in letter case and spaces. */
uint64_t flow_spelling_key(flow_span text);

/* Appends `item` to a list for a message, which ends in ... once it fills `size` bytes. */
void flow_text_list(char *list, size_t size, const char *item);

#endif
