/* Hours, minutes and seconds to and from text: times of day, durations, and the times of dates. */
#ifndef FLOWS_TABLE_CLOCK_H
#define FLOWS_TABLE_CLOCK_H

#include "flows/table/notation.h"

/* Takes up to `most` digits, at most 9, from the front of `text`, and returns how many. */
int flow_take_digits(flow_span *text, int most, int *number);

/* Takes 14:40:13.5, 9:05, 2:30 PM, 27:10:00 or 1:23.456 from the front of `text`, and adds its form
 * to `shown`. */
bool flow_take_clock(flow_span *text, double *seconds, flow_style *shown);

typedef struct {
    int64_t seconds;
    int nanos;
    int decimals; /* that are to be written */
} flow_instant;

/* A finite number of seconds, rounded as `style` shows it. */
flow_instant flow_instant_of(double seconds, const flow_style *style);

/* Writes a time that is not negative, with a NUL, and returns the length. */
size_t flow_put_clock(flow_instant time, const flow_style *style, char *text);

#endif
