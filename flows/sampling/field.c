#include "flows/sampling/field.h"
#include <math.h>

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

/* The drifts at the states' times, which it replaces with those for the network. */
static const drift *find_drifts(const flow_field *field, flow_states *states)
{
    drift *drifts = ad_tape_alloc(nn_tape(field->net), states->count * sizeof *drifts);
    double *times = ad_tape_alloc(nn_tape(field->net), states->count * sizeof *times);
    if (!drifts || !times)
        return NULL;
    for (int64_t i = 0; i < states->count; i++) {
        bool repeated = i && states->t[i] == states->t[i - 1];
        drifts[i] = repeated ? drifts[i - 1] : drift_at(field, states->t[i]);
        times[i] = drifts[i].time;
    }
    states->t = times;
    return drifts;
}

/* For any drift but the network's own output. */
static void predict_and_convert(flow_field *field, flow_states states, double *rate)
{
    const drift *drifts = find_drifts(field, &states);
    if (!drifts || !flow_predict(field, states, rate))
        return;
    int64_t d = field->flow->d, width = flow_field_width(field);
    ad_dtype dtype = ad_tape_settings(nn_tape(field->net)).dtype;
    const void *noise = drifts->denoiser ? ad_data(field->last.denoiser) : NULL;
    for (int64_t i = 0; i < states.count; i++) {
        double *row = rate + i * width;
        for (int64_t k = 0; k < d; k++)
            row[k] = drifts[i].point * states.state[i * width + k] + drifts[i].prediction * row[k] +
                     (noise ? drifts[i].denoiser * ad_load(dtype, noise, i * d + k) : 0);
        for (int64_t k = d; k < width; k++)
            row[k] = drifts[i].point * (double)d + drifts[i].prediction * row[k];
    }
}

bool flow_field_rate(flow_field *field, flow_states states, double *rate)
{
    ad_tape *tape = nn_tape(field->net);
    flow_call *last = &field->last;
    if (last->replay && last->rows != states.count) {
        ad_tape_rewind(tape, last->start);
        last->replay = NULL;
    }
    if (!last->replay)
        last->start = ad_tape_mark(tape);
    if (field->flow->spec.prediction == FLOW_PREDICT_VELOCITY && field->options->diffusion == 0)
        flow_predict(field, states, rate);
    else
        predict_and_convert(field, states, rate);
    ad_tape_rewind(tape, last->replay ? last->end : last->start);
    return ad_tape_ok(tape, NULL);
}
