/* The network's prediction for some states, and its divergences. */
#include "ad/support.h"
#include "flows/sampling/field.h"
#include <string.h>

static ad_tensor call_network(const flow_field *field, flow_states states, ad_tensor t, ad_tensor x,
                              bool dropped)
{
    flow_givens givens = field->givens;
    givens.dropped |= dropped;
    nn_field_input in = flow_given_input(field->flow, t.tape, givens, states.count, states.rows);
    in.t = t;
    in.x = x;
    if (field->flow->spec.meanflow)
        in.end_time = ad_shift(t, field->leap);
    return nn_network_apply(&field->flow->network, field->net, in);
}

static bool calls_twice(const flow_field *field)
{
    return field->options->guidance != 0 && field->options->guidance != 1;
}

static ad_tensor guided_outputs(const flow_field *field, flow_states states, ad_tensor t,
                                ad_tensor x)
{
    double guidance = field->options->guidance;
    ad_tensor outputs = call_network(field, states, t, x, guidance == 0);
    if (!calls_twice(field))
        return outputs;
    ad_tensor unconditional = call_network(field, states, t, x, true);
    return ad_add(unconditional, ad_scale(ad_sub(outputs, unconditional), guidance));
}

static void write_inputs(const flow_field *field, flow_states states, ad_dtype dtype)
{
    int64_t d = field->flow->d, width = flow_field_width(field);
    void *points = field->last.points;
    ad_convert(dtype, field->last.times, AD_F64, states.t, states.count);
    if (width == d)
        ad_convert(dtype, points, AD_F64, states.state, states.count * d);
    for (int64_t k = 0; width > d && k < d; k++)
        for (int64_t i = 0; i < states.count; i++)
            ad_store(dtype, points, i * d + k, states.state[i * width + k]);
}

static void record_call(flow_field *field, flow_states states, ad_dtype dtype)
{
    const flow_definition *flow = field->flow;
    ad_tape *tape = nn_tape(field->net);
    flow_call *call = &field->last;
    ad_tensor t = ad_empty(tape, AD_SHAPE(states.count, 1), &call->times);
    call->x = ad_empty(tape, ad_shape_batch(states.count, flow->network.sample), &call->points);
    ad_replay *replay = ad_replay_begin(tape, 2);
    if (!replay)
        return;
    write_inputs(field, states, dtype);
    call->x = field->divergences ? ad_watch(call->x) : call->x;
    ad_tensor outputs = guided_outputs(field, states, t, call->x);
    call->prediction = flow_output(flow, outputs, 0);
    if (flow->spec.denoiser && field->options->diffusion)
        call->denoiser = flow_output(flow, outputs, 1);
    call->replay = ad_replay_end(replay) ? replay : NULL;
    if (call->replay && !field->divergences)
        ad_replay_keep_only(replay, 2, (ad_tensor[]){call->prediction, call->denoiser});
    call->rows = states.count;
    call->end = ad_tape_mark(tape);
}

/* Adds p^T (d prediction / dx) p to a column of `rate`, where p is the probe of this number
 * or, without probes, the unit vector along this coordinate. */
static void add_quadratic_form(const flow_field *field, flow_states states, int64_t number,
                               ad_dtype dtype, double *rate)
{
    int64_t d = field->flow->d, width = flow_field_width(field);
    ad_tensor x = field->last.x;
    void *values;
    ad_tensor probe = ad_empty(x.tape, ad_shape_of(x), &values);
    if (!values)
        return;
    memset(values, 0, states.count * d * ad_dtype_size(dtype));
    for (int64_t i = 0; !field->probes && i < states.count; i++)
        ad_store(dtype, values, i * d + number, 1);
    for (int64_t i = 0; field->probes && i < states.count; i++) {
        int64_t row = states.rows ? states.rows[i] : i;
        for (int64_t k = 0; k < d; k++)
            ad_store(dtype, values, i * d + k,
                     field->probes[(row * field->divergences + number) * d + k]);
    }
    const void *image = ad_data(ad_jvp_constant(field->last.prediction, 1, &x, &probe));
    for (int64_t i = 0; image && !field->probes && i < states.count; i++)
        rate[i * width + d] += ad_load(dtype, image, i * d + number);
    for (int64_t i = 0; image && field->probes && i < states.count; i++)
        for (int64_t k = i * d; k < (i + 1) * d; k++)
            rate[i * width + d + number] += ad_load(dtype, image, k) * ad_load(dtype, values, k);
}

static void write_divergences(const flow_field *field, flow_states states, ad_dtype dtype,
                              double *rate)
{
    ad_tape *tape = nn_tape(field->net);
    ad_mark mark = ad_tape_mark(tape);
    for (int64_t number = 0; number < (field->probes ? field->divergences : field->flow->d);
         number++) {
        add_quadratic_form(field, states, number, dtype, rate);
        ad_tape_rewind(tape, mark);
    }
}

bool flow_predict(flow_field *field, flow_states states, double *rate)
{
    ad_tape *tape = nn_tape(field->net);
    ad_dtype dtype = ad_tape_settings(tape).dtype;
    if (field->last.replay) {
        write_inputs(field, states, dtype);
        ad_replay_run(field->last.replay, !states.points_only);
    } else {
        record_call(field, states, dtype);
    }
    field->evaluations += states.count * (1 + calls_twice(field));
    if (!ad_tape_ok(tape, NULL))
        return false;
    if (!field->divergences)
        return ad_to_doubles(field->last.prediction, rate);

    int64_t d = field->flow->d, width = flow_field_width(field);
    const void *prediction = ad_data(field->last.prediction);
    memset(rate, 0, states.count * width * sizeof *rate);
    for (int64_t k = 0; k < d; k++)
        for (int64_t i = 0; i < states.count; i++)
            rate[i * width + k] = ad_load(dtype, prediction, i * d + k);
    if (!states.points_only)
        write_divergences(field, states, dtype, rate);
    return ad_tape_ok(tape, NULL);
}
