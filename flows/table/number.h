/* Numbers to and from decimal text, whatever the locale. */
#ifndef FLOWS_TABLE_NUMBER_H
#define FLOWS_TABLE_NUMBER_H

#include "flows/table/notation.h"

/* Reads all of `text`, correctly rounded. `mark` is the decimal mark, '.' or ','. The other, a
 * space or an apostrophe may group thousands, and a currency or percent sign is passed over. */
bool flow_parse_number(flow_span text, char mark, double *value);

/* Whether `text`, which was read as `value`, is an integer past 2^53 that lost digits by that. */
bool flow_is_rounded_integer(flow_span text, double value);

/* The currency or percent sign, with its spaces, on each side of a number. Either may be empty. */
void flow_find_units(flow_span text, flow_span *before, flow_span *after);

/* Removes one space from the front of `text`, plain or no-break, if it is there. */
bool flow_skip_space(flow_span *text);

/* digits * 10^exponent, where `digits` has `length` digits and does not end in 0. */
typedef struct {
    uint64_t digits;
    int exponent, length;
} flow_decimal;

/* The magnitude of a finite `value` other than 0, to at most 15 significant digits. */
flow_decimal flow_decimal_of(double value, int significant);

/* value * 10^exponent, correctly rounded if the exponent is within 22 of 0. */
double flow_shift_decimal(double value, int exponent);

/* The double nearest to the shortest decimal that reads back as `value`. */
double flow_widen(float value);

/* Writes whole numbers below 2^63 exactly and others to 15 digits, with a NUL, into
 * FLOW_CELL_SIZE bytes. Returns the length. */
size_t flow_format_number(double value, char *text);

/* The same, with up to 17 digits if it takes those to read back as `value`. */
size_t flow_format_exactly(double value, char *text);

#endif
