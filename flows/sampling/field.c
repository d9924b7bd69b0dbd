#include "flows/sampling/field.h"
#include "flows/scratch.h"
#include <math.h>
#include <string.h>

/* A weight beyond this marks a pole at an end, whether or not it is quite infinite. */
#define POLE 100

/* The drift is x times `point`, plus the network's outputs at `time` times theirs. */
typedef struct {
    double time, point, prediction, denoiser;
} drift;

/* A pole multiplies the network's error. Keeping half a step away bounds what one step makes of it,
 * and costs an error of second order in that step alone. */
static double away_from_poles(const flow_field *field, double t)
{
    const flow_sample_options *options = field->options;
    const flow_spec *spec = &field->flow->spec;
    if (spec->prediction == FLOW_PREDICT_VELOCITY)
        return t;
    double margin = FLOW_END_MARGIN, end = t > 0.5;
    if (options->solver != FLOW_DOPRI5)
        margin = fmax(margin, fabs(options->to - options->from) / (2 * options->steps));
    if (fabs(t - end) >= margin)
        return t;
    flow_conversion there = flow_conversion_at(spec, end);
    return fabs(there.point) + fabs(there.prediction) < POLE ? t : fabs(end - margin);
}

/* The score is (alpha v - alpha' x) divided by this. */
static double score_denominator(flow_noise_level level)
{
    return level.sigma * (level.alpha_rate * level.sigma - level.alpha * level.sigma_rate);
}

double flow_field_diffusion(const flow_field *field, double t)
{
    const flow_spec *spec = &field->flow->spec;
    double strength = field->options->diffusion;
    if (field->flow->source_is_noise) {
        flow_noise_level level = flow_noise_level_at(&spec->path, t);
        return strength * (spec->denoiser ? level.sigma : fabs(score_denominator(level)));
    }
    if (!spec->path.own.gamma)
        return strength * flow_path_near(&spec->path, t).gamma;
    ad_tape *tape = nn_tape(field->net);
    ad_mark mark = ad_tape_mark(tape);
    double gamma =
        ad_value(spec->path.own.gamma(ad_full(tape, AD_SHAPE(1, 1), t), spec->path.own.user), 0);
    ad_tape_rewind(tape, mark);
    return strength * gamma;
}

/* v + e s, where e has cancelled the score's denominator. Backwards in time it is v - e s. */
static drift drift_at(const flow_field *field, double t)
{
    const flow_spec *spec = &field->flow->spec;
    const flow_sample_options *options = field->options;
    t = away_from_poles(field, t);
    flow_conversion v = flow_conversion_at(spec, t);
    if (options->diffusion == 0)
        return (drift){t, v.point, v.prediction};
    double strength = copysign(options->diffusion, options->to - options->from);
    if (spec->denoiser)
        return (drift){t, v.point, v.prediction, -strength};
    flow_noise_level level = flow_noise_level_at(&spec->path, t);
    if (score_denominator(level) < 0)
        strength = -strength;
    double gain = 1 + strength * level.alpha;
    return (drift){t, gain * v.point - strength * level.alpha_rate, gain * v.prediction};
}

static ad_tensor call_network(flow_field *field, flow_states states, ad_tensor t, ad_tensor x,
                              bool dropped)
{
    flow_givens givens = field->givens;
    givens.dropped |= dropped;
    nn_field_input in = flow_given_input(field->flow, t.tape, givens, states.count, states.rows);
    in.t = t;
    in.x = x;
    if (field->flow->spec.meanflow)
        in.end_time = ad_shift(t, field->leap);
    field->evaluations += states.count;
    return nn_network_apply(&field->flow->network, field->net, in);
}

static ad_tensor guided_outputs(flow_field *field, flow_states states, ad_tensor t, ad_tensor x)
{
    double guidance = field->options->guidance;
    ad_tensor outputs = call_network(field, states, t, x, guidance == 0);
    if (guidance == 0 || guidance == 1)
        return outputs;
    ad_tensor unconditional = call_network(field, states, t, x, true);
    return ad_add(unconditional, ad_scale(ad_sub(outputs, unconditional), guidance));
}

/* Adds p^T (d prediction / dx) p to a column of `rate`, for a probe p, or the unit vector `sweep`.
 */
static void add_quadratic_form(const flow_field *field, flow_states states, ad_tensor prediction,
                               ad_tensor x, int64_t sweep, double *rate)
{
    int64_t d = field->flow->d, width = flow_field_width(field);
    ad_dtype dtype = ad_tape_settings(x.tape).dtype;
    void *values;
    ad_tensor probe = ad_empty(x.tape, ad_shape_of(x), &values);
    if (!values)
        return;
    memset(values, 0, states.count * d * ad_dtype_size(dtype));
    for (int64_t i = 0; i < states.count; i++) {
        int64_t row = states.rows ? states.rows[i] : i;
        if (!field->probes)
            ad_store(dtype, values, i * d + sweep, 1);
        for (int64_t k = 0; field->probes && k < d; k++)
            ad_store(dtype, values, i * d + k,
                     field->probes[(row * field->divergences + sweep) * d + k]);
    }
    const void *image = ad_data(ad_jvp(prediction, 1, &x, &probe));
    for (int64_t i = 0; image && i < states.count; i++) {
        if (!field->probes)
            rate[i * width + d] += ad_load(dtype, image, i * d + sweep);
        for (int64_t k = i * d; field->probes && k < (i + 1) * d; k++)
            rate[i * width + d + sweep] += ad_load(dtype, image, k) * ad_load(dtype, values, k);
    }
}

static void write_divergences(const flow_field *field, flow_states states, ad_tensor prediction,
                              ad_tensor x, double *rate)
{
    ad_mark mark = ad_tape_mark(x.tape);
    for (int64_t sweep = 0; sweep < (field->probes ? field->divergences : field->flow->d);
         sweep++) {
        add_quadratic_form(field, states, prediction, x, sweep, rate);
        ad_tape_rewind(x.tape, mark);
    }
}

/* Writes the prediction at the given times, and its divergences. Returns all the outputs. */
static ad_tensor predict(flow_field *field, ad_tape *tape, flow_states states, double *rate)
{
    int64_t d = field->flow->d, width = flow_field_width(field);
    ad_shape shape = ad_shape_batch(states.count, field->flow->network.sample);
    ad_tensor t = ad_from_doubles(tape, AD_SHAPE(states.count, 1), states.t);
    if (!field->divergences) {
        ad_tensor outputs =
            guided_outputs(field, states, t, ad_from_doubles(tape, shape, states.state));
        ad_to_doubles(flow_output(field->flow, outputs, 0), rate);
        return outputs;
    }
    ad_tensor whole = ad_from_doubles(tape, AD_SHAPE(states.count, width), states.state);
    ad_tensor x = ad_reshape(ad_slice(whole, 1, 0, d), shape);
    x = states.points_only ? x : ad_watch(x);
    ad_tensor outputs = guided_outputs(field, states, t, x);
    ad_tensor prediction = flow_output(field->flow, outputs, 0);
    ad_to_doubles(ad_pad(ad_flatten(prediction), 1, 0, field->divergences), rate);
    if (!states.points_only)
        write_divergences(field, states, prediction, x, rate);
    return outputs;
}

/* For any drift but the network's own output. */
static void predict_and_convert(flow_field *field, ad_tape *tape, flow_states states, double *rate)
{
    int64_t d = field->flow->d, width = flow_field_width(field);
    drift *drifts = ad_tape_alloc(tape, states.count * sizeof *drifts);
    double *times = ad_tape_alloc(tape, states.count * sizeof *times);
    if (!drifts || !times)
        return;
    for (int64_t i = 0; i < states.count; i++) {
        drifts[i] =
            i && states.t[i] == states.t[i - 1] ? drifts[i - 1] : drift_at(field, states.t[i]);
        times[i] = drifts[i].time;
    }
    states.t = times;
    ad_tensor outputs = predict(field, tape, states, rate);
    const double *noise =
        drifts->denoiser ? flow_doubles(flow_output(field->flow, outputs, 1)) : NULL;
    if (!ad_tape_ok(tape, NULL))
        return;
    for (int64_t i = 0; i < states.count; i++) {
        double *row = rate + i * width;
        for (int64_t k = 0; k < d; k++)
            row[k] = drifts[i].point * states.state[i * width + k] + drifts[i].prediction * row[k] +
                     (noise ? drifts[i].denoiser * noise[i * d + k] : 0);
        for (int64_t k = d; k < width; k++)
            row[k] = drifts[i].point * (double)d + drifts[i].prediction * row[k];
    }
}

bool flow_field_rate(flow_field *field, flow_states states, double *rate)
{
    ad_tape *tape = nn_tape(field->net);
    ad_mark mark = ad_tape_mark(tape);
    if (field->flow->spec.prediction == FLOW_PREDICT_VELOCITY && field->options->diffusion == 0)
        predict(field, tape, states, rate);
    else
        predict_and_convert(field, tape, states, rate);
    ad_tape_rewind(tape, mark);
    return ad_tape_ok(tape, NULL);
}
