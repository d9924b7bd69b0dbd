/* The network gives the logits of each token's posterior p(x1 | x_t). A token then jumps to y at
 * the rate p(y) alpha' / (1 - alpha). */
#include "flows/spaces/tokens.h"
#include "flows/objectives/objective.h"

/* Keeps that rate finite where a schedule has been rounded to 1. */
#define LEAST_REMAINDER 1e-6

static ad_tensor target(const flow_example *example)
{
    return example->x1;
}

static ad_tensor surprise_at(ad_tensor logits, ad_tensor tokens)
{
    return ad_reshape(ad_cross_entropy(logits, tokens), ad_shape_of(tokens));
}

/* A token that is no longer the mask is its own posterior, and needs no learning. */
static ad_tensor cross_entropy(const flow_example *example, ad_tensor logits)
{
    ad_tensor surprise = surprise_at(logits, example->x1);
    return example->term->block.space->masks
               ? ad_mul(flow_tokens_differ(example->x, example->x1), surprise)
               : surprise;
}

/* The divergence from the rates of jumping straight to x1 to the network's rates. */
static ad_tensor generalised_kl(const flow_example *example, ad_tensor logits)
{
    flow_weights at = example->at;
    ad_tensor remainder = ad_clamp(ad_shift(ad_neg(at.alpha), 1), LEAST_REMAINDER, 1);
    ad_tensor must_jump = flow_tokens_differ(example->x, example->x1);
    ad_tensor divergence = ad_mul(must_jump, surprise_at(logits, example->x1));
    if (!example->term->block.space->masks) {
        ad_tensor would_stay = ad_exp(ad_neg(surprise_at(logits, example->x)));
        divergence = ad_shift(ad_sub(divergence, ad_add(must_jump, would_stay)), 1);
    }
    return ad_mul(ad_div(flow_rate(at.alpha, at.t), remainder), divergence);
}

const flow_objective flow_cross_entropy = {target, cross_entropy};
const flow_objective flow_generalised_kl = {target, generalised_kl, .has_path_poles = true,
                                            .has_pole_at_end = true};
