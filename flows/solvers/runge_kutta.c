/* Equal steps: an explicit Runge-Kutta method, with any Brownian force, and then the tokens' jumps.
 */
#include "flows/solvers/solver.h"
#include <math.h>
#include <string.h>

typedef struct {
    flow_field *field;
    const flow_tableau *tableau;
    double h;
    double *states, *trial, *times, *rates;
    double *force, *jumps; /* NULL if there are none */
} stepper;

static void add_to(double *values, const double *change, int64_t size)
{
    for (int64_t k = 0; change && k < size; k++)
        values[k] += change[k];
}

static bool take_step(const stepper *s, int step)
{
    flow_field *field = s->field;
    const flow_tableau *tableau = s->tableau;
    flow_picks all = {field->points.count};
    int64_t size = all.count * flow_field_width(field);
    double t = field->options->from + step * s->h;
    if (s->force) {
        ad_mark mark = ad_tape_mark(field->work->tape);
        ad_to_doubles(flow_brownian_force(field, step, t, s->h), s->force);
        ad_tape_rewind(field->work->tape, mark);
    }
    for (int stage = 0; stage < tableau->stages; stage++) {
        double time = fmin(fmax(t + tableau->nodes[stage] * s->h, 0), 1);
        double *rate = s->rates + stage * size;
        for (int64_t i = 0; i < all.count; i++)
            s->times[i] = time;
        flow_states states = {all, s->times, stage ? s->trial : s->states,
                              tableau->weights[tableau->stages - 1][stage] == 0};
        if (!flow_field_rate(field, states, rate))
            return false;
        double end = step + 1 < field->options->steps ? t + s->h : field->options->to;
        if (s->jumps && stage == 0 &&
            !ad_to_doubles(flow_token_jumps(field, step, t, end), s->jumps))
            return false;
        add_to(rate, s->force, size);
        flow_advance(stage + 1 < tableau->stages ? s->trial : s->states, s->states, size, s->h,
                     tableau->weights[stage], stage + 1, s->rates, size);
    }
    add_to(s->states, s->jumps, size);
    flow_field_project(field, all, s->states);
    return true;
}

static bool solve(flow_field *field, double *states, flow_frames frames)
{
    const flow_sample_options *options = field->options;
    flow_workspace *work = field->work;
    size_t bytes = field->points.count * flow_field_width(field) * sizeof(double);
    stepper s = {field, flow_solver_of(options)->tableau,
                 (options->to - options->from) / options->steps, states};
    s.trial = flow_take(work, 1, bytes);
    s.times = flow_take(work, field->points.count, sizeof(double));
    s.rates = flow_take_zeros(work, s.tableau->stages, bytes);
    s.force = options->diffusion && s.h ? flow_take(work, 1, bytes) : NULL;
    s.jumps = flow_moves_tokens(field->flow, options) ? flow_take(work, 1, bytes) : NULL;
    bool ok = s.trial && s.times && s.rates && flow_field_ok(field);
    for (int step = 0; ok && step < options->steps; step++) {
        ok = take_step(&s, step);
        if (frames.first)
            memcpy(frames.first + (step + 1) * frames.stride, states, bytes);
    }
    return ok;
}

static const flow_tableau euler = {1, {0}, {{1}}}, midpoint = {2, {0, 0.5}, {{0.5}, {0, 1}}},
                          heun = {2, {0, 1}, {{1}, {0.5, 0.5}}};
static const flow_tableau rk4 = {
    4, {0, 0.5, 0.5, 1}, {{0.5}, {0, 0.5}, {0, 0, 1}, {1 / 6., 1 / 3., 1 / 3., 1 / 6.}}};

const flow_solver_class flow_euler = {solve, &euler}, flow_midpoint = {solve, &midpoint},
                        flow_heun = {solve, &heun}, flow_rk4 = {solve, &rk4};
