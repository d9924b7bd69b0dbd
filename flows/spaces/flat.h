/* Flat space has more than the others: a second source, and noise that can be added to a point. */
#ifndef FLOWS_SPACES_FLAT_H
#define FLOWS_SPACES_FLAT_H

#include <tapeflow/flows/space.h>

/* flow_flat from FLOW_SOURCE_UNIFORM. */
extern const flow_space flow_flat_from_uniform;

static inline bool flow_is_flat(const flow_block *block)
{
    return block->space == &flow_flat || block->space == &flow_flat_from_uniform;
}

/* beta x0 + blur z, where x0 is a draw of the source and z is standard normal. */
typedef struct {
    double beta, blur;
} flow_blurred_source;

/* The log-density of each entry of x under that law. */
ad_tensor flow_blurred_log_density(const flow_block *block, flow_blurred_source law, ad_tensor x);

#endif
