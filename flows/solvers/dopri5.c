/* Dormand and Prince's pair of orders 5 and 4. Each row has its own time and step size, and the
 * unfinished rows are kept packed at the front, so that the network sees only those. */
#include "flows/solvers/solver.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { STAGES = 7 };

#define FIRST_STEP 0.1
#define LEAST_STEP 1e-12
#define LARGEST_STEP 0.2 /* over more, the two orders can agree by chance */

/* The last stage is at the step's result, and so is the next step's first. */
static const flow_tableau tableau = {
    STAGES,
    {0, 0.2, 0.3, 0.8, 8 / 9., 1, 1},
    {{0.2},
     {3 / 40., 9 / 40.},
     {44 / 45., -56 / 15., 32 / 9.},
     {19372 / 6561., -25360 / 2187., 64448 / 6561., -212 / 729.},
     {9017 / 3168., -355 / 33., 46732 / 5247., 49 / 176., -5103 / 18656.},
     {35 / 384., 0, 500 / 1113., 125 / 192., -2187 / 6784., 11 / 84.}},
};
static const double error_weights[STAGES] = {71 / 57600.,      0,         -71 / 16695., 71 / 1920.,
                                             -17253 / 339200., 22 / 525., -1 / 40.};

/* What raises cubic Hermite interpolation within a step to the fourth order. */
static const double bulge_weights[STAGES] = {
    -12715105075 / 11282082432.,  0,
    87487479700 / 32700410799.,   -10690763975 / 1880347072.,
    701980252875 / 199316789632., -1453857185 / 822651844.,
    69997945 / 29380423.};

typedef struct {
    double t, h;
    int next_frame;
} progress;

typedef struct {
    flow_field *field;
    flow_frames frames;
    int64_t active, width, stride;
    int64_t *rows;
    progress *progress;
    double *states, *trial, *times, *rates;
} solver;

static bool evaluate_stage(const solver *s, int stage)
{
    for (int64_t i = 0; i < s->active; i++) {
        const progress *p = s->progress + i;
        s->times[i] = fmin(fmax(p->t + tableau.nodes[stage] * p->h, 0), 1);
        if (stage)
            flow_advance(s->trial + i * s->width, s->states + i * s->width, s->width, p->h,
                         tableau.weights[stage - 1], stage, s->rates + i * s->width, s->stride);
    }
    flow_states states = {
        {s->active, s->rows}, s->times, stage ? s->trial : s->states, error_weights[stage] == 0};
    return flow_field_rate(s->field, states, s->rates + stage * s->stride);
}

static double root_mean_square(const double *values, int64_t count)
{
    double total = 0;
    for (int64_t k = 0; k < count; k++)
        total += values[k] * values[k];
    return sqrt(total / (double)count);
}

/* The mean square, over part of a row's state, of its error as a share of the tolerance. An array's
 * entries share one tolerance, so that it takes the same steps however it is rotated. */
static double square_error(const solver *s, int64_t i, int64_t first, int64_t count)
{
    const flow_sample_options *options = s->field->options;
    int64_t start = i * s->width + first;
    bool is_array = first == 0 && s->field->flow->network.sample.rank > 1;
    double total = 0, shared = is_array ? root_mean_square(s->trial + start, count) : 0;
    for (int64_t k = start; k < start + count; k++) {
        double error, before = fabs(s->states[k]), after = fabs(s->trial[k]);
        flow_advance(&error, &(double){0}, 1, s->progress[i].h, error_weights, STAGES, s->rates + k,
                     s->stride);
        error /= options->atol + options->rtol * (is_array         ? shared
                                                  : before > after ? before
                                                                   : after);
        total += error * error;
    }
    return count ? total / (double)count : 0;
}

/* Interpolates the frames that lie within row i's accepted step. */
static void record_frames(const solver *s, int64_t i, bool last_step)
{
    const flow_sample_options *options = s->field->options;
    progress *p = s->progress + i;
    for (; p->next_frame <= options->steps; p->next_frame++) {
        double time =
            options->from + (options->to - options->from) * p->next_frame / options->steps;
        double share = p->h ? (time - p->t) / p->h : 1, left = 1 - share, weights[STAGES];
        if (share > 1 && !last_step)
            return;
        for (int stage = 0; stage < STAGES; stage++)
            weights[stage] = share * share *
                             ((1 + 2 * left) * tableau.weights[STAGES - 2][stage] +
                              left * left * bulge_weights[stage]);
        weights[0] += share * left * left;
        weights[STAGES - 1] -= share * share * left;
        flow_advance(s->frames.first + p->next_frame * s->frames.stride + s->rows[i] * s->width,
                     s->states + i * s->width, s->width, p->h, weights, STAGES,
                     s->rates + i * s->width, s->stride);
    }
}

/* Accepts or rejects row i's step, and chooses the next. Returns whether the row has arrived. */
static bool judge_step(const solver *s, int64_t i)
{
    const flow_field *field = s->field;
    progress *p = s->progress + i;
    double error = sqrt(square_error(s, i, 0, field->flow->d) +
                        square_error(s, i, field->flow->d, field->divergences));
    double end = field->options->to;
    if (error <= 1) {
        bool arrived = p->h == end - p->t;
        if (s->frames.first)
            record_frames(s, i, arrived);
        memcpy(s->states + i * s->width, s->trial + i * s->width, s->width * sizeof(double));
        memcpy(s->rates + i * s->width, s->rates + (STAGES - 1) * s->stride + i * s->width,
               s->width * sizeof(double));
        if (arrived)
            return true;
        p->t += p->h;
    }
    p->h *= fmin(fmax(0.9 * pow(error, -0.2), 0.2), 5); /* NaN shrinks it the most */
    p->h = fmin(fmax(p->h, -LARGEST_STEP), LARGEST_STEP);
    if (fabs(p->h) < LEAST_STEP)
        ad_tape_fail_as(field->work->tape, AD_ERROR_NOT_FINITE,
                        "row %" PRId64 " is stuck at t = %g, where %s",
                        field->points.first + s->rows[i], p->t,
                        isfinite(error) ? "no step is small enough for the tolerance"
                                        : "the field is not finite");
    if (1.01 * fabs(p->h) >= fabs(end - p->t))
        p->h = end - p->t;
    /* A step across a corner of the path misjudges its error. */
    double share_to_corner = (field->flow->path.corner - p->t) / p->h;
    if (field->flow->path.corner && share_to_corner > 1e-3 && share_to_corner < 1)
        p->h *= share_to_corner;
    return false;
}

/* One attempt for every active row. Rows that arrive go to `results`. */
static bool attempt(solver *s, double *results)
{
    for (int stage = 1; stage < STAGES; stage++)
        if (!evaluate_stage(s, stage))
            return false;
    flow_field_project(s->field, (flow_picks){s->active, s->rows}, s->trial);
    size_t bytes = s->width * sizeof(double);
    int64_t kept = 0;
    for (int64_t i = 0; i < s->active; i++) {
        if (judge_step(s, i)) {
            memcpy(results + s->rows[i] * s->width, s->states + i * s->width, bytes);
            continue;
        }
        memmove(s->states + kept * s->width, s->states + i * s->width, bytes);
        memmove(s->rates + kept * s->width, s->rates + i * s->width, bytes);
        s->progress[kept] = s->progress[i];
        s->rows[kept++] = s->rows[i];
    }
    s->active = kept;
    return flow_field_ok(s->field);
}

static bool solve(flow_field *field, double *states, flow_frames frames)
{
    const flow_sample_options *options = field->options;
    flow_workspace *work = field->work;
    int64_t count = field->points.count, width = flow_field_width(field);
    solver s = {field, frames, count, width, count * width};
    s.rows = flow_take(work, count, sizeof *s.rows);
    s.progress = flow_take(work, count, sizeof *s.progress);
    s.times = flow_take(work, count, sizeof(double));
    s.states = flow_take_zeros(work, (STAGES + 2) * s.stride, sizeof(double));
    if (!s.rows || !s.progress || !s.times || !s.states)
        return false;
    s.trial = s.states + s.stride;
    s.rates = s.trial + s.stride;
    memcpy(s.states, states, s.stride * sizeof(double));
    for (int64_t i = 0; i < count; i++) {
        s.rows[i] = i;
        s.progress[i] = (progress){options->from, FIRST_STEP * (options->to - options->from), 1};
    }
    bool ok = evaluate_stage(&s, 0);
    for (int steps = 0; ok && s.active && steps < options->max_steps; steps++)
        ok = attempt(&s, states);
    if (ok && s.active)
        ad_tape_fail(work->tape,
                     "row %" PRId64
                     " has only reached t = %g after %d steps: loosen the tolerances",
                     field->points.first + s.rows[0], s.progress[0].t, options->max_steps);
    return ok && !s.active;
}

static const char *why_not(const flow_definition *flow, const flow_sample_options *options)
{
    return options->diffusion ? "it cannot control the error of an SDE: use fixed steps"
           : flow_moves_tokens(flow, options) ? "tokens jump between fixed steps"
                                              : NULL;
}

const flow_solver_class flow_dopri5 = {solve, &tableau, why_not, .is_adaptive = true};
