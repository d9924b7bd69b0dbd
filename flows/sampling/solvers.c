/* Equal steps, for the ODE and the SDE. */
#include "flows/sampling/solvers.h"
#include "flows/draws.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>

const char *const flow_solver_names[] = {"auto", "euler",  "midpoint", "heun",
                                         "rk4",  "dopri5", "jump",     NULL};

static const flow_tableau tableaus[] = {
    [FLOW_EULER] = {1, {0}, {{1}}},
    [FLOW_MIDPOINT] = {2, {0, 0.5}, {{0.5}, {0, 1}}},
    [FLOW_HEUN] = {2, {0, 1}, {{1}, {0.5, 0.5}}},
    [FLOW_RK4] = {4,
                  {0, 0.5, 0.5, 1},
                  {{0.5}, {0, 0.5}, {0, 0, 1}, {1 / 6., 1 / 3., 1 / 3., 1 / 6.}}},
    [FLOW_JUMP] = {1, {0}, {{1}}},
};

typedef struct {
    flow_field *field;
    double h;
    double *states, *trial, *times, *rates;
    double *force; /* NULL for the ODE */
} stepper;

/* The step's Brownian increment as a steady force. With it Euler's method is Euler-Maruyama, and
 * Heun's is the stochastic Heun method, of weak order 2. */
static void draw_force(const stepper *s, int step, double t)
{
    const flow_field *field = s->field;
    nn_slice rows = {step, field->rows.first, field->rows.count};
    double scale = sqrt(2 * flow_field_diffusion(field, t + s->h / 2) / fabs(s->h));
    ad_tape *tape = nn_tape(field->net);
    ad_mark mark = ad_tape_mark(tape);
    const double *noise =
        flow_draw_law(FLOW_SOURCE_NORMAL, tape,
                      ad_stream_named(field->options->seed, "diffusion", 0), rows, field->flow->d);
    for (int64_t k = 0; noise && k < rows.count * field->flow->d; k++)
        s->force[k] = scale * noise[k];
    ad_tape_rewind(tape, mark);
}

static bool take_step(const stepper *s, int step)
{
    const flow_sample_options *options = s->field->options;
    const flow_tableau *tableau = &tableaus[options->solver];
    int64_t count = s->field->rows.count, size = count * flow_field_width(s->field);
    double t = options->from + step * s->h;
    if (s->force)
        draw_force(s, step, t);
    for (int stage = 0; stage < tableau->stages; stage++) {
        double time = fmin(fmax(t + tableau->nodes[stage] * s->h, 0), 1);
        double *rate = s->rates + stage * size;
        for (int64_t i = 0; i < count; i++)
            s->times[i] = time;
        flow_states states = {count, NULL, s->times, stage ? s->trial : s->states,
                              tableau->weights[tableau->stages - 1][stage] == 0};
        if (!flow_field_rate(s->field, states, rate))
            return false;
        for (int64_t k = 0; s->force && k < size; k++)
            rate[k] += s->force[k];
        flow_advance(stage + 1 < tableau->stages ? s->trial : s->states, s->states, size, s->h,
                     tableau->weights[stage], stage + 1, s->rates, size);
    }
    return true;
}

static bool solve_evenly(flow_field *field, double *states, flow_frames frames)
{
    const flow_sample_options *options = field->options;
    ad_tape *tape = nn_tape(field->net);
    size_t bytes = field->rows.count * flow_field_width(field) * sizeof(double);
    stepper s = {field, (options->to - options->from) / options->steps, states};
    s.trial = ad_tape_alloc(tape, bytes);
    s.times = ad_tape_alloc(tape, field->rows.count * sizeof(double));
    s.rates = ad_tape_alloc(tape, tableaus[options->solver].stages * bytes);
    field->leap = options->solver == FLOW_JUMP ? s.h : 0;
    s.force = options->diffusion && s.h ? ad_tape_alloc(tape, bytes) : NULL;
    bool ok = s.trial && s.times && s.rates && ad_tape_ok(tape, NULL);
    for (int step = 0; ok && step < options->steps; step++) {
        ok = take_step(&s, step);
        if (frames.first)
            memcpy(frames.first + (step + 1) * frames.stride, states, bytes);
    }
    return ok;
}

static bool all_finite(const flow_field *field, const double *states, const char *complaint)
{
    int64_t width = flow_field_width(field);
    for (int64_t k = 0; k < field->rows.count * width; k++)
        if (!isfinite(states[k])) {
            ad_tape_fail(nn_tape(field->net), "row %" PRId64 " %s", field->rows.first + k / width,
                         complaint);
            return false;
        }
    return true;
}

bool flow_solve(flow_field *field, double *states, flow_frames frames)
{
    if (frames.first)
        memcpy(frames.first, states, field->rows.count * flow_field_width(field) * sizeof(double));
    bool adaptive = field->options->solver == FLOW_DOPRI5;
    return all_finite(field, states, "starts from a point that is not finite") &&
           (adaptive ? flow_solve_adaptively : solve_evenly)(field, states, frames) &&
           all_finite(
               field, states,
               "did not stay finite: the steps are too few, or the field is not finite there");
}
