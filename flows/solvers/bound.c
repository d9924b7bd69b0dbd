/* -log p(x1) is at most the generalised KL divergence along the path to x1, integrated over t. With
 * masks and the true posterior, the two are equal. */
#include "flows/solvers/sampler.h"

enum { TIMES_AT_ONCE = 128 };

/* Times are 1 - s^2, which tames the pole at t = 1, and stop this short of it. */
#define LEAST_S 0.002

/* Estimates `first` onwards of a row's bound: one from each equal stretch of s. */
static ad_tensor estimates(flow_field *field, int64_t row, int first, int count)
{
    const flow_definition *flow = field->flow;
    ad_tape *tape = nn_tape(field->net);
    int64_t same[TIMES_AT_ONCE];
    double s[TIMES_AT_ONCE];
    ad_stream times = flow_row_stream(field, row, "times");
    for (int i = 0; i < count; i++) {
        same[i] = row;
        s[i] = LEAST_S + (1 - LEAST_S) * (first + i + ad_draw_uniform(times, first + i)) /
                             field->options->probes;
    }
    flow_picks rows = {count, same};
    flow_conditioning given = flow_field_conditioning(field, rows);
    ad_tensor root = ad_from_doubles(tape, AD_SHAPE(count, 1), s), x;
    ad_tensor x0 = flow_draw_source(flow, tape, flow_row_stream(field, row, "source"),
                                    (nn_slice){0, first, count});
    ad_tensor x1 = flow_project(
        flow, flow_gather(tape, rows, FLOW_DOUBLES, field->points.x, flow->d, flow->d));
    flow_path_draws draws = {ad_shift(ad_neg(ad_square(root)), 1), x0,   x1, AD_NONE, given.known,
                             flow_row_stream(field, row, "path"),  first};
    const flow_example *examples = flow_make_examples(flow, &draws, &x);
    if (!examples)
        return x;
    ad_tensor outputs =
        nn_network_apply(&flow->network, field->net, flow_input(flow, draws.t, x, given));
    field->evaluations += count;
    flow_join losses = flow_join_begin(flow, tape);
    for (const flow_example *e = examples; e < examples + flow->block_count; e++)
        if (e->term->block.vocabulary)
            flow_join_add(
                &losses,
                flow_unknown_part(e->known, flow_generalised_kl.loss(
                                                e, flow_prediction_of(e->term, outputs, e->x))));
    return ad_mul(ad_scale(root, -2 * (1 - LEAST_S)), ad_sum(flow_join_end(&losses), 1));
}

void flow_bound_tokens(const flow_job *job, flow_field *field, int64_t offset)
{
    int times = job->options.probes;
    double *found = flow_take(field->work, times, sizeof *found);
    ad_mark mark = ad_tape_mark(nn_tape(field->net));
    for (int64_t row = 0; found && row < field->points.count; row++) {
        for (int first = 0; first < times; first += TIMES_AT_ONCE) {
            int count = times - first < TIMES_AT_ONCE ? times - first : TIMES_AT_ONCE;
            if (!ad_to_doubles(estimates(field, row, first, count), found + first))
                return;
            ad_tape_rewind(nn_tape(field->net), mark);
        }
        flow_job_report(job, offset + row, found, times);
    }
}
