/* What the distinct texts of a column say about its notation. */
#ifndef FLOWS_IO_TALLY_H
#define FLOWS_IO_TALLY_H

#include "flows/table/notation.h"

/* A word of the column, and where it first stands. A line of 0 means that there is none. */
typedef struct {
    int64_t line;
    int32_t word;
} flow_sighting;

/* For one notation. */
typedef struct {
    const flow_notation *notation;
    int32_t distinct;
    bool has_codes;          /* digits with a leading zero, as in 007, which are no numbers */
    bool has_long_integers;  /* that a double would round... */
    bool has_fractions;      /* ...which only a column of real numbers may do */
    flow_sighting other;     /* the first text that it does not read, and that is no empty cell */
    flow_sighting only[2];   /* the first that only this spelling reads */
    flow_sighting ambiguous; /* the first that the spellings read differently */
} flow_tally;

/* Whether the texts look like numbers, but must be kept as they are. */
static inline bool flow_tally_has_codes(const flow_tally *tally)
{
    return tally->has_codes || (tally->has_long_integers && !tally->has_fractions);
}

/* Takes in a text when it first appears. */
void flow_tally_add(flow_tally *tally, flow_span text, flow_sighting where);

/* Whether the column is meant to be in the notation, even with a few stray texts, which are then
 * errors. This tells numbers with typos or notes such as "<0.01" from categories such as 1, 2, 3+.
 */
bool flow_tally_convinces(const flow_tally *tally, const flow_words *words);

#endif
