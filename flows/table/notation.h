/* How cells are written as text. */
#ifndef FLOWS_TABLE_NOTATION_H
#define FLOWS_TABLE_NOTATION_H

#include "flows/table/words.h"

enum { FLOW_CELL_SIZE = 64 };

/* The one form in which a column's dates or times are written. With all zeros, a date is ISO 8601,
 * and each cell shows as much of its time as it needs. */
typedef struct {
    int utc_offset; /* seconds east of UTC: a value plus this is local time */
} flow_style;

typedef struct {
    const char *noun, *example; /* for messages */
    /* Reads all of `text` in the spelling 0 or 1, whatever the locale. */
    bool (*parse)(flow_span text, int spelling, double *value);
    /* Writes one of a column's values, which lie `step` apart or 0, with a NUL into FLOW_CELL_SIZE
     * bytes. Returns the length. */
    size_t (*format)(double value, double step, char *text);

    /* The rest is NULL unless the two spellings can read one text differently. */
    bool (*may_differ)(flow_span text);
    const char *mixed, *unclear; /* what to say of a cell in the other spelling, and in either */
    const char *suffixes[2];     /* that choose a spelling, after the name of a type */
} flow_notation;

/* Numbers have a decimal point or comma, and dates the day or the month first. Texts stand for
 * themselves, so theirs has no functions. */
extern const flow_notation flow_number_notation, flow_date_notation, flow_text_notation;

/* Whether either spelling reads `text`. */
static inline bool flow_parse_either(const flow_notation *notation, flow_span text, double *value)
{
    return notation->parse(text, 0, value) || notation->parse(text, 1, value);
}

#endif
