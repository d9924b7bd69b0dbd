/* Masked tokens one at a time: the chain rule of probability, in an order that each row draws. */
#include "flows/solvers/solver.h"
#include <string.h>

static ad_tensor reveal_one(const flow_field *field, int step)
{
    ad_tensor x = field->last.x;
    flow_join guesses = flow_join_begin(field->flow, x.tape),
              turns = flow_join_begin(field->flow, x.tape);
    FLOW_EACH_BLOCK (term, field->flow) {
        flow_join_add(&guesses, flow_guess_x1(field, term, step));
        flow_join_add(&turns, ad_mul(flow_is_mask(term, flow_entries(term, x)),
                                     flow_token_uniforms(field, term, "order", step)));
    }
    ad_tensor turn = flow_join_end(&turns);
    return ad_where(ad_greater(ad_max(turn, 1), turn), x, flow_join_end(&guesses));
}

static bool reveal(flow_field *field, double *states, flow_frames frames)
{
    int64_t count = field->points.count, size = count * field->flow->d;
    double *times = flow_take_zeros(field->work, count, sizeof *times);
    double *unused_rates = flow_take(field->work, size, sizeof *unused_rates);
    bool ok = times && unused_rates;
    for (int step = 0; ok && step < field->options->steps; step++) {
        ok = flow_field_rate(field, (flow_states){{count}, times, states}, unused_rates) &&
             ad_to_doubles(reveal_one(field, step), states);
        if (frames.first)
            memcpy(frames.first + (step + 1) * frames.stride, states, size * sizeof *states);
    }
    return ok;
}

static int step_for_each_token(const flow_definition *flow)
{
    return (int)flow->tokens;
}

static const char *why_no_revealing(const flow_definition *flow, const flow_sample_options *options)
{
    if (!flow->is_timeless)
        return "the state is not masked tokens alone";
    if (options->to != 1 || options->from == 1 ||
        (options->steps && options->steps != flow->tokens))
        return "it takes one step for each token, and ends at t = 1";
    return options->corrector ? "it has no corrector" : NULL;
}

const flow_solver_class flow_reveal = {reveal, NULL, why_no_revealing, step_for_each_token};
