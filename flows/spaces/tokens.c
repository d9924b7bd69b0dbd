/* Tokens on the mixture path: each is x1's with probability alpha, and otherwise still x0's. */
#include "flows/spaces/tokens.h"

static ad_tensor draw_masks(const flow_block *block, ad_tape *tape, ad_stream stream,
                            int64_t first_row, ad_shape shape)
{
    (void)stream, (void)first_row;
    return ad_full(tape, shape, block->vocabulary);
}

static ad_tensor draw_uniform(const flow_block *block, ad_tape *tape, ad_stream stream,
                              int64_t first_row, ad_shape shape)
{
    ad_tensor spread = ad_scale(ad_uniform(tape, stream, first_row, shape), block->vocabulary);
    return ad_clamp(ad_floor(spread), 0, block->vocabulary - 1);
}

static ad_tensor interpolate(const flow_block *block, ad_tensor x0, ad_tensor x1,
                             const flow_moment *at)
{
    (void)block;
    ad_tensor uniform = ad_uniform(x0.tape, at->stream, at->first_row, ad_shape_of(x0));
    return ad_where(ad_greater(at->alpha, uniform), x1, x0);
}

ad_tensor flow_tokens_differ(ad_tensor a, ad_tensor b)
{
    return ad_greater(ad_abs(ad_sub(a, b)), ad_scalar(a.tape, 0.5));
}

static ad_tensor hamming_distance(const flow_block *block, ad_tensor a, ad_tensor b)
{
    (void)block;
    return ad_sum(flow_tokens_differ(a, b), -1);
}

const flow_space flow_masked_tokens = {"masked tokens", draw_masks,       NULL,
                                       interpolate,     hamming_distance, .separable = true,
                                       .masks = true};
const flow_space flow_uniform_tokens = {"uniform tokens", draw_uniform,     NULL,
                                        interpolate,      hamming_distance, .separable = true};
