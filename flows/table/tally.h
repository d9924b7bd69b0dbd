/* What the distinct texts of a column say about its type. */
#ifndef FLOWS_TABLE_TALLY_H
#define FLOWS_TABLE_TALLY_H

#include "flows/table/table.h"

/* Numbers and dates each have two spellings that can read the same text differently. */
typedef enum {
    FLOW_POINT,
    FLOW_COMMA,
    FLOW_DAY_FIRST,
    FLOW_MONTH_FIRST,
    FLOW_SPELLINGS
} flow_spelling;

bool flow_parse_as(flow_span text, flow_spelling spelling, double *value);

/* A word of the column, and where it first stands. A line of 0 means that there is none. */
typedef struct {
    int64_t line;
    int32_t word;
} flow_sighting;

/* Of numbers, or of dates. */
typedef struct {
    int32_t distinct;
    flow_sighting other;     /* the first text that is none, and no empty cell */
    flow_sighting only[2];   /* the first that only this spelling reads */
    flow_sighting ambiguous; /* the first that the spellings read differently */
} flow_evidence;

typedef struct {
    flow_evidence numbers, dates;
    bool has_codes; /* digits with a leading zero, as in 007 */
} flow_tally;

/* Takes in a text when it first appears. */
void flow_tally_add(flow_tally *tally, flow_span text, flow_sighting where);

/* FLOW_REAL or FLOW_DATE if the column is meant to be that, even with a few stray texts, which are
 * then errors; else FLOW_CATEGORY. */
flow_column_type flow_tally_verdict(const flow_tally *tally, const flow_words *words);

#endif
