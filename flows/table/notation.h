/* How cells are written as text. */
#ifndef FLOWS_TABLE_NOTATION_H
#define FLOWS_TABLE_NOTATION_H

#include "flows/table/style.h"

enum { FLOW_CELL_SIZE = 64 };

typedef struct {
    const char *noun, *example; /* for messages */
    /* Reads all of `text` in the spelling 0 or 1, whatever the locale. */
    bool (*parse)(flow_span text, int spelling, double *value);
    /* Writes a value with a NUL into FLOW_CELL_SIZE bytes, and returns the length. A NULL `style`
     * is all zeros. */
    size_t (*format)(double value, const flow_style *style, char *text);

    /* The rest is NULL unless the two spellings can read one text differently. */
    bool (*may_differ)(flow_span text);
    const char *mixed, *unclear; /* what to say of a cell in the other spelling, and in either */
    const char *suffixes[2];     /* that choose a spelling, after the name of a type */

    /* NULL unless cells have a style: `parse`, which also tells the text's. */
    bool (*parse_styled)(flow_span text, int spelling, double *value, flow_style *shown);
} flow_notation;

/* Numbers have a decimal point or comma, and dates the day or the month first. The clock's is that
 * of times of day and durations. Texts stand for themselves, so theirs has no functions. */
extern const flow_notation flow_number_notation, flow_date_notation, flow_clock_notation,
    flow_text_notation;

/* Whether either spelling reads `text`. */
static inline bool flow_parse_either(const flow_notation *notation, flow_span text, double *value)
{
    return notation->parse(text, 0, value) || notation->parse(text, 1, value);
}

#endif
