/* The letters of a sequence whose length is known. A small recurrent network spells them from left
 * to right, given the row's known cells. It shares no weight with the rest of the masked flow. */
#ifndef FLOWS_MASKED_SPELLER_H
#define FLOWS_MASKED_SPELLER_H

#include "flows/masked/plan.h"

/* Some rows' sequences in one column. */
typedef struct {
    const flow_masked *masked;
    int column;
    double *cells; /* [rows][variables]. A sequence is as long as its letters that are not 0. */
    int64_t rows;
    const bool *is_wanted; /* for each row */
} flow_spelling;

/* Uses each of the parameters of a column's speller, so that a new store gets them. */
void flow_speller_declare(nn_scope *net, const flow_masked *masked, int column, int64_t rows);

/* [rows, 1]: the negative log-probability of each row's letters, or 0 if it is not wanted. */
ad_tensor flow_spelling_loss(nn_scope *net, const flow_spelling *job);

typedef struct {
    const flow_modelled *law;
    int64_t row;
    int cell;              /* of the row, where the letter will be */
    const double *chances; /* of each letter of the alphabet */
} flow_letter_choice;

/* Returns the letter's place in the alphabet. */
typedef int flow_choose_letter(void *user, const flow_letter_choice *choice);

/* Replaces the letters one by one with those that are chosen. It leaves the tape as it was. */
void flow_spell(nn_scope *net, const flow_spelling *job, flow_choose_letter *choose, void *user);

/* The number of the inputs that show a sequence to the masked flow's network. */
int flow_word_input_count(const flow_modelled *law);

/* Writes those, from element `at` of an array of zeros. */
void flow_write_words(const flow_modelled *law, const double *letters, ad_dtype dtype, void *inputs,
                      int64_t at);

#endif
