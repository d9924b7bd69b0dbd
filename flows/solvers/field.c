/* The drift as one recording on the network's tape, which later evaluations replay. */
#include "flows/solvers/field.h"
#include "ad/support.h"
#include <math.h>

ad_stream flow_step_stream(const flow_field *field, const char *name, int step)
{
    const flow_sample_options *options = field->options;
    int64_t start = llround(copysign(options->from, options->to - options->from) * 0x1p31);
    return ad_stream_named(options->seed, name, ((uint64_t)start << 31) + (uint64_t)step);
}

flow_conditioning flow_field_conditioning(const flow_field *field, flow_picks rows)
{
    const flow_points *points = &field->points;
    ad_tape *tape = nn_tape(field->net);
    flow_conditioning given = flow_gather_conditioning(field->flow, tape, rows, points->conditions,
                                                       points->labels, points->known);
    return flow_drop_conditions(field->flow, given,
                                field->unconditional ? ad_scalar(tape, 1) : AD_NONE);
}

ad_tensor flow_field_known(const flow_field *field, flow_picks rows)
{
    int64_t d = field->flow->d;
    return field->points.known
               ? flow_gather(field->work->tape, rows, FLOW_BYTES, field->points.known, d, d)
               : AD_NONE;
}

void flow_field_project(const flow_field *field, flow_picks rows, double *states)
{
    if (!field->flow->projects)
        return;
    ad_tape *tape = field->work->tape;
    ad_mark mark = ad_tape_mark(tape);
    int64_t width = flow_field_width(field);
    ad_tensor x =
        flow_gather(tape, (flow_picks){rows.count}, FLOW_DOUBLES, states, field->flow->d, width);
    flow_scatter(flow_unless_known(flow_field_known(field, rows), flow_project(field->flow, x), x),
                 states, width);
    ad_tape_rewind(tape, mark);
}

static bool calls_twice(const flow_field *field)
{
    return field->options->guidance != 0 && field->options->guidance != 1;
}

static ad_tensor call_network(const flow_field *field, ad_tensor t, ad_tensor x,
                              flow_conditioning given, bool unconditional)
{
    const flow_definition *flow = field->flow;
    if (unconditional)
        given = flow_drop_conditions(flow, given, ad_scalar(x.tape, 1));
    nn_field_input in = flow_input(flow, t, x, given);
    if (flow->network.has_end_time)
        in.end_time = ad_shift(t, field->leap);
    return nn_network_apply(&flow->network, field->net, in);
}

static ad_tensor guided_outputs(const flow_field *field, ad_tensor t, ad_tensor x,
                                flow_conditioning given)
{
    double guidance = field->options->guidance;
    ad_tensor outputs = call_network(field, t, x, given, guidance == 0);
    if (!calls_twice(field))
        return outputs;
    ad_tensor unconditional = call_network(field, t, x, given, true);
    return ad_add(unconditional, ad_scale(ad_sub(outputs, unconditional), guidance));
}

/* Off the space, the drift is that of the nearest point. So a Runge-Kutta method keeps its order,
 * and the divergence in the coordinates is the space's own. */
ad_tensor flow_field_drift(const flow_field *field, flow_drift c, ad_tensor x,
                           flow_conditioning given, ad_tensor *outputs)
{
    const flow_definition *flow = field->flow;
    x = flow_project(flow, x);
    ad_tensor seen = x;
    if (ad_present(c.of[FLOW_SCALE]))
        seen = flow_unless_known(given.known, ad_mul(c.of[FLOW_SCALE], x), x);
    *outputs = guided_outputs(field, c.of[FLOW_TIME], seen, given);

    flow_join predictions = flow_join_begin(flow, x.tape);
    FLOW_EACH_BLOCK (term, flow)
        flow_join_add(&predictions,
                      term->block.vocabulary
                          ? ad_full(x.tape, AD_SHAPE(ad_dim(x, 0), term->block.size), 0)
                          : flow_prediction_of(term, *outputs, flow_entries(term, x)));
    ad_tensor drift = flow_join_end(&predictions);
    if (ad_present(c.of[FLOW_PREDICTION]))
        drift = ad_mul_add(c.of[FLOW_POINT], x, ad_mul(c.of[FLOW_PREDICTION], drift));
    if (ad_present(c.of[FLOW_NOISE]))
        drift = ad_mul_add(c.of[FLOW_NOISE],
                           flow_prediction_of(flow_learnt_noise(flow), *outputs, x), drift);
    return flow_unknown_part(given.known, drift);
}

static void write_inputs(const flow_field *field, flow_states states, const flow_drift *exact)
{
    const flow_call *call = &field->last;
    ad_dtype dtype = ad_tape_settings(nn_tape(field->net)).dtype;
    int64_t d = field->flow->d, count = states.rows.count;
    flow_convert_rows(dtype, call->points, d, AD_F64, states.state, flow_field_width(field), count,
                      d);
    for (int i = 0; i < FLOW_COEFFICIENTS; i++)
        if (call->coefficients[i])
            ad_convert(dtype, call->coefficients[i], AD_F64,
                       ad_present(exact->of[i]) ? ad_data(exact->of[i]) : states.t, count);
}

static void record_call(flow_field *field, flow_states states, const flow_drift *exact)
{
    ad_tape *tape = nn_tape(field->net);
    flow_call *call = &field->last;
    *call = (flow_call){states.rows.count, .start = ad_tape_mark(tape)};
    flow_drift c = {0};
    int inputs = 1;
    call->x = ad_empty(tape, AD_SHAPE(call->rows, field->flow->d), &call->points);
    for (int i = 0; i < FLOW_COEFFICIENTS; i++)
        if (i == FLOW_TIME || ad_present(exact->of[i])) {
            c.of[i] = ad_empty(tape, AD_SHAPE(call->rows, 1), &call->coefficients[i]);
            inputs++;
        }
    ad_replay *replay = ad_replay_begin(tape, inputs);
    if (!replay)
        return;
    write_inputs(field, states, exact);
    call->x = field->divergences ? ad_watch(call->x) : call->x;
    flow_conditioning given = flow_field_conditioning(field, states.rows);
    call->known = given.known;
    call->drift = flow_field_drift(field, c, call->x, given, &call->outputs);
    call->replay = ad_replay_end(replay) ? replay : NULL;
    if (call->replay && !field->divergences)
        ad_replay_keep_only(replay, 2, (ad_tensor[]){call->drift, call->outputs});
    call->end = ad_tape_mark(tape);
}

bool flow_field_rate(flow_field *field, flow_states states, double *rate)
{
    const flow_call *last = &field->last;
    bool replays = last->replay && last->rows == states.rows.count;
    if (last->rows)
        ad_tape_rewind(nn_tape(field->net), replays ? last->end : last->start);
    ad_mark mark = ad_tape_mark(field->work->tape);
    flow_drift exact = flow_drift_at(field, states);
    if (!flow_field_ok(field))
        return false;
    if (replays) {
        write_inputs(field, states, &exact);
        ad_replay_run(last->replay, !states.points_only);
    } else {
        record_call(field, states, &exact);
    }
    ad_tape_rewind(field->work->tape, mark);
    field->evaluations += states.rows.count * (1 + calls_twice(field));
    if (!field->divergences)
        return ad_to_doubles(last->drift, rate);
    if (flow_scatter(last->drift, rate, flow_field_width(field)) && !states.points_only)
        flow_write_divergences(field, states.rows, rate);
    return ad_tape_ok(nn_tape(field->net), NULL);
}
