/* A pass over some rows that settles one column after another, for drawing and for scoring. */
#ifndef FLOWS_MASKED_PASS_H
#define FLOWS_MASKED_PASS_H

#include "flows/masked/speller.h"

struct flow_revealer {
    const flow_masked *masked;
    nn_params *stand_in; /* for the workers, if there are no weights */
    nn_workers *workers;
};

typedef struct flow_pass flow_pass;
struct flow_pass {
    const flow_masked *masked;
    nn_scope *net; /* NULL without weights */
    ad_tape *tape;
    ad_dtype dtype;
    int64_t rows;
    double *cells;  /* [rows][variables] */
    bool *is_shown; /* likewise: whether it is in the sums */
    void *sums;     /* [rows][width]: the network's first layer */
    flow_head head;
    /* Gives the hidden cell, whose head is open. */
    double (*settle)(flow_pass *walk, int64_t row, int variable);
    /* Then gives each letter of a sequence, with the pass as `user`. NULL leaves them as they are.
     */
    flow_choose_letter *spell;
    void *job;
    const int *order;
    const double *truth; /* unless NULL, each row's head is opened as in training on this row */
    bool skips_parts;
};

/* A pass with room on the tape, for the caller to give cells and a way to settle them. */
flow_pass flow_begin_pass(const flow_revealer *revealer, nn_scope *net, int64_t rows);

static inline void flow_take_order(flow_pass *walk, int which)
{
    walk->order = flow_order(walk->masked, which);
    walk->head.order = which;
}

/* Starts anew from the columns that are in the pass's cells. */
void flow_show_all(const flow_pass *walk);

/* Settles a column, and first its parts, in the rows where it is hidden. */
void flow_settle_column(flow_pass *walk, int column);

#endif
