/* How the time enters a drift: the objective's conversion, and the SDE's score and noise. It is all
 * float64, since near an end of the path these are quotients of very small numbers. */
#include "flows/solvers/solver.h"
#include <math.h>

/* A change of schedule has only poles with a finite integral, which an adaptive solver can near. */
#define RETIMING_MARGIN 1e-8

/* A pole multiplies the network's error. Keeping half a step away bounds what one step makes of it,
 * and costs an error of second order in that step alone. */
static ad_tensor away_from_poles(const flow_field *field, ad_tensor t, const bool poles[2],
                                 double margin)
{
    const flow_sample_options *options = field->options;
    if (!flow_solver_of(options)->is_adaptive)
        margin = fmax(margin, fabs(options->to - options->from) / (2 * options->steps));
    return ad_clamp(t, poles[0] ? margin : FLOW_NEAR_END, 1 - (poles[1] ? margin : FLOW_NEAR_END));
}

/* The score is (alpha v - alpha' x) divided by this. */
static ad_tensor score_denominator(flow_noise_level level)
{
    return ad_mul(level.sigma, ad_sub(ad_mul(level.alpha_rate, level.sigma),
                                      ad_mul(level.alpha, level.sigma_rate)));
}

/* v + e s, where e has cancelled the score's denominator. Backwards in time it is v - e s. */
static void add_score(const flow_field *field, ad_tensor t, flow_drift *c)
{
    const flow_sample_options *options = field->options;
    ad_tensor strength =
        ad_full(t.tape, ad_shape_of(t), copysign(options->diffusion, options->to - options->from));
    ad_tensor *point = &c->of[FLOW_POINT], *prediction = &c->of[FLOW_PREDICTION];
    if (flow_learnt_noise(field->flow)) {
        c->of[FLOW_NOISE] = ad_neg(strength);
        /* Where the network is not shown all of x, the rest of it is noise. */
        if (ad_present(c->of[FLOW_SCALE]))
            *point = ad_mul_add(strength, ad_shift(c->of[FLOW_SCALE], -1), *point);
        return;
    }
    flow_noise_level level = flow_path_level(&field->flow->spec.path, t);
    strength = ad_where(ad_greater(ad_scalar(t.tape, 0), score_denominator(level)),
                        ad_neg(strength), strength);
    ad_tensor gain = ad_shift(ad_mul(strength, level.alpha), 1);
    *point = ad_sub(ad_mul(gain, *point), ad_mul(strength, level.alpha_rate));
    *prediction = ad_mul(gain, *prediction);
}

static flow_drift trained_drift(const flow_field *field, ad_tensor t)
{
    const flow_objective *objective = field->flow->terms->objective;
    ad_tape *tape = t.tape;
    ad_shape shape = ad_shape_of(t);
    t = away_from_poles(field, t, field->flow->drift_poles, FLOW_END_MARGIN);
    flow_conversion v =
        objective->conversion
            ? objective->conversion(field->flow, t)
            : (flow_conversion){t, AD_NONE, ad_full(tape, shape, 0), ad_full(tape, shape, 1)};
    flow_drift c = {{v.time, v.scale, v.point, v.prediction}};
    if (field->options->diffusion != 0)
        add_score(field, t, &c);
    return c;
}

static flow_drift retimed_drift(const flow_field *field, ad_tensor r)
{
    const flow_retiming *retiming = field->retiming;
    flow_retimed at =
        flow_retime(retiming, away_from_poles(field, r, retiming->poles, RETIMING_MARGIN));
    flow_drift c = trained_drift(field, at.time);
    c.of[FLOW_SCALE] =
        ad_div(ad_present(c.of[FLOW_SCALE]) ? c.of[FLOW_SCALE] : ad_scalar(r.tape, 1), at.scale);
    c.of[FLOW_POINT] = ad_mul_add(at.pace, c.of[FLOW_POINT], at.growth);
    c.of[FLOW_PREDICTION] = ad_mul(ad_mul(at.scale, at.pace), c.of[FLOW_PREDICTION]);
    return c;
}

flow_drift flow_drift_at(const flow_field *field, flow_states states)
{
    if (!field->flow->terms->objective->conversion && field->options->diffusion == 0 &&
        !field->retiming)
        return (flow_drift){0};
    ad_tensor t = ad_from_doubles(field->work->tape, AD_SHAPE(states.rows.count, 1), states.t);
    return (field->retiming ? retimed_drift : trained_drift)(field, t);
}

/* With this force Euler's method is Euler-Maruyama, and Heun's the stochastic Heun method, of weak
 * order 2. */
ad_tensor flow_brownian_force(const flow_field *field, int step, double t, double h)
{
    const flow_definition *flow = field->flow;
    const flow_path *path = &flow->spec.path;
    ad_tape *tape = field->work->tape;
    ad_tensor middle = ad_full(tape, AD_SHAPE(1, 1), t + h / 2);
    flow_weights at = flow_path_weights(path, middle);
    ad_tensor denominator = !flow_learnt_noise(flow)
                                ? ad_abs(score_denominator(flow_path_level(path, middle)))
                            : flow->source_is_noise ? flow_path_sigma(at)
                                                    : at.gamma;
    ad_tensor noise = ad_normal(tape, flow_step_stream(field, "diffusion", step),
                                field->points.first, AD_SHAPE(field->points.count, flow->d));
    ad_tensor force =
        ad_mul(ad_sqrt(ad_scale(denominator, 2 * field->options->diffusion / fabs(h))), noise);
    return flow_unknown_part(flow_field_known(field, (flow_picks){field->points.count}), force);
}
