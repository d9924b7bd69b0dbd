/* Moving tokens. A step draws a guess at x1 from the network's posterior, and then moves exactly as
 * the path to that x1 would. Its only error is that tokens which change together are guessed apart.
 */
#include "flows/solvers/solver.h"
#include <math.h>

static ad_stream stream_of(const flow_field *field, const flow_term *term, const char *name,
                           int step)
{
    return flow_block_stream(term, flow_step_stream(field, name, step));
}

ad_tensor flow_token_uniforms(const flow_field *field, const flow_term *term, const char *name,
                              int step)
{
    return ad_uniform(nn_tape(field->net), stream_of(field, term, name, step), field->points.first,
                      AD_SHAPE(field->points.count, term->block.size));
}

ad_tensor flow_is_mask(const flow_term *term, ad_tensor x)
{
    return ad_greater(x, ad_scalar(x.tape, term->block.vocabulary - 0.5));
}

ad_tensor flow_guess_x1(const flow_field *field, const flow_term *term, int step)
{
    ad_tensor x = flow_entries(term, field->last.x);
    ad_tensor logits = flow_prediction_of(term, field->last.outputs, x);
    ad_tensor below = ad_cumsum(ad_exp(ad_sub(logits, ad_max(logits, -1))), -1);
    ad_tensor total = ad_slice(below, -1, term->block.vocabulary - 1, 1);
    ad_tensor level = ad_mul(
        total, ad_reshape(flow_token_uniforms(field, term, "guess", step), ad_shape_of(total)));
    /* Adding 0 times the total lets a posterior that is not finite show in the result. */
    ad_tensor guess = ad_add(ad_sum(ad_greater(level, below), -1), ad_scale(total, 0));
    guess = ad_reshape(guess, ad_shape_of(x));
    return term->block.space->masks ? ad_where(flow_is_mask(term, x), guess, x) : guess;
}

static ad_tensor with_chance(double chance, ad_tensor uniform, ad_tensor changed, ad_tensor x)
{
    return ad_where(ad_greater(ad_scalar(x.tape, chance), uniform), changed, x);
}

static double arrived_by(const flow_field *field, double t)
{
    ad_tape *tape = field->work->tape;
    ad_mark mark = ad_tape_mark(tape);
    double alpha = ad_value(
        flow_path_weights(&field->flow->spec.path, ad_full(tape, AD_SHAPE(1, 1), t)).alpha, 0);
    ad_tape_rewind(tape, mark);
    return t == 1 ? 1 : alpha;
}

/* The corrector draws a token afresh from the path to its guess. That leaves the path's law as it
 * is, whatever the guess, and so is free of divergence. */
static ad_tensor jump(const flow_field *field, const flow_term *term, int step, double before,
                      double after)
{
    const flow_block *block = &term->block;
    ad_tensor x = flow_entries(term, field->last.x), x1 = flow_guess_x1(field, term, step);
    double chance = after < 1 ? (after - before) / (1 - before) : 1;
    ad_tensor moved = with_chance(chance, flow_token_uniforms(field, term, "jump", step), x1, x);
    if (field->options->corrector == 0)
        return moved;
    ad_tensor x0 = block->space->draw(block, x.tape, stream_of(field, term, "fresh source", step),
                                      field->points.first, ad_shape_of(x));
    ad_tensor fresh =
        with_chance(after, flow_token_uniforms(field, term, "fresh path", step), x1, x0);
    return with_chance(-expm1(field->options->corrector * (before - after)),
                       flow_token_uniforms(field, term, "corrector", step), fresh, moved);
}

ad_tensor flow_token_jumps(const flow_field *field, int step, double start, double end)
{
    double before = arrived_by(field, start), after = arrived_by(field, end);
    flow_join moved = flow_join_begin(field->flow, nn_tape(field->net));
    FLOW_EACH_BLOCK (term, field->flow)
        flow_join_add(&moved, term->block.vocabulary ? jump(field, term, step, before, after)
                                                     : flow_entries(term, field->last.x));
    return flow_unknown_part(field->last.known, ad_sub(flow_join_end(&moved), field->last.x));
}
