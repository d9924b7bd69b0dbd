/* What a space does for one block, done for whole rows [rows, d]. */
#ifndef FLOWS_STATE_STATE_H
#define FLOWS_STATE_STATE_H

#include "flows/state/definition.h"

/* The term's own entries of x, which may be absent. */
static inline ad_tensor flow_entries(const flow_term *term, ad_tensor x)
{
    return ad_present(x) ? ad_slice(x, -1, term->first, term->block.size) : x;
}

/* `kept` where an entry is known, and `moved` elsewhere. `known` may be absent. */
static inline ad_tensor flow_unless_known(ad_tensor known, ad_tensor moved, ad_tensor kept)
{
    return ad_present(known) ? ad_where(known, kept, moved) : moved;
}

/* x, with zeros where an entry is known. */
static inline ad_tensor flow_unknown_part(ad_tensor known, ad_tensor x)
{
    return ad_present(known) ? ad_where(known, ad_scalar(x.tape, 0), x) : x;
}

/* Blocks draw independently. */
static inline ad_stream flow_block_stream(const flow_term *term, ad_stream stream)
{
    return (ad_stream){stream.key + (uint64_t)term->first * 0x9e3779b97f4a7c15, stream.step};
}

/* Tensors [rows, ...] that are to stand side by side, at most one for each of the flow's terms. */
typedef struct {
    ad_tape *tape;
    ad_tensor *pieces;
    int count;
} flow_join;

flow_join flow_join_begin(const flow_definition *flow, ad_tape *tape);
void flow_join_add(flow_join *join, ad_tensor piece);
ad_tensor flow_join_end(const flow_join *join); /* absent if there are no pieces */

/* Draws of each block's source. */
ad_tensor flow_draw_source(const flow_definition *flow, ad_tape *tape, ad_stream stream,
                           nn_slice rows);

/* The log-density [rows, 1] at t = 0 of the entries that are neither known nor tokens. */
ad_tensor flow_start_log_density(const flow_definition *flow, ad_tensor x, ad_tensor known);

/* The nearest point of the state's space. */
ad_tensor flow_project(const flow_definition *flow, ad_tensor x);

/* [..., 1], between rows whose leading axes broadcast. Entries past the state's count as flat. */
ad_tensor flow_square_distance(const flow_definition *flow, ad_tensor a, ad_tensor b);

/* Fails the tape if the space refuses the block, or its path does not join the two ends. */
void flow_examine_space(const flow_block *block, ad_tape *tape);

typedef enum {
    FLOW_KNOWN_ENTRIES, /* the others are not read */
    FLOW_AT_SOURCE,     /* a token that starts as the mask must be the mask */
    FLOW_ON_PATH,       /* a token may be the mask */
    FLOW_AT_DATA,
} flow_row_role;

/* Checks a caller's row: its tokens, and that it knows all or nothing of a block that is not
 * separable. `known` may be NULL. */
bool flow_check_row(const flow_definition *flow, const double *x, const bool *known,
                    flow_row_role role, int64_t number, ad_error *error);

#endif
