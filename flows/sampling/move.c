/* Drawing points and moving them. */
#include "flows/draws.h"
#include "flows/sampling/sampler.h"
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

double flow_start_blur(const flow_path *path)
{
    flow_coefficients start = flow_path_at(path, 0);
    return hypot(start.alpha, start.gamma);
}

static void move(const flow_task *task, flow_field *field, int64_t offset)
{
    const flow_points *points = task->points;
    int64_t d = field->flow->d;
    flow_frames frames = {points->trajectory ? points->trajectory + offset * d : NULL,
                          points->count * d};
    flow_solve(field, points->x + offset * d, frames);
}

static double *draw(const flow_field *field, flow_source_kind law, const char *name)
{
    return flow_draw_law(law, nn_tape(field->net), ad_stream_named(field->options->seed, name, 0),
                         field->rows, field->flow->d);
}

static void blur_and_move(const flow_task *task, flow_field *field, int64_t offset)
{
    const flow_path *path = &field->flow->spec.path;
    double blur = flow_start_blur(path), beta = flow_path_at(path, 0).beta;
    double *x = task->points->x + offset * field->flow->d;
    const double *z = blur ? draw(field, FLOW_SOURCE_NORMAL, "start's noise") : NULL;
    for (int64_t k = 0; z && k < field->rows.count * field->flow->d; k++)
        x[k] = beta * x[k] + blur * z[k];
    move(task, field, offset);
}

static void draw_and_move(const flow_task *task, flow_field *field, int64_t offset)
{
    int64_t d = field->flow->d;
    const double *x0 = draw(field, field->flow->spec.source, "start");
    if (!x0)
        return;
    memcpy(task->points->x + offset * d, x0, field->rows.count * d * sizeof *x0);
    blur_and_move(task, field, offset);
}

static bool check_start(const flow_sampler *sampler, bool drawn, ad_error *error)
{
    if (sampler->options.from != 0)
        return ad_fail(error, "samples start at t = 0; only given points can move from t = %g",
                       sampler->options.from);
    return !drawn || sampler->flow.spec.source != FLOW_SOURCE_DATA ||
           flow_check(&sampler->flow.spec, FLOW_FOR_DRAWING, error);
}

bool flow_sample(flow_sampler *sampler, const flow_points *points, ad_error *error)
{
    return check_start(sampler, true, error) &&
           flow_task_run(&(flow_task){sampler, sampler->options, points, draw_and_move}, error);
}

bool flow_sample_from(flow_sampler *sampler, const flow_points *points, ad_error *error)
{
    return check_start(sampler, false, error) &&
           flow_task_run(&(flow_task){sampler, sampler->options, points, blur_and_move}, error);
}

bool flow_move(flow_sampler *sampler, const flow_points *points, ad_error *error)
{
    return flow_task_run(&(flow_task){sampler, sampler->options, points, move}, error);
}

bool flow_sampler_warm(flow_sampler *sampler, ad_error *error)
{
    const flow_definition *flow = &sampler->flow;
    int64_t count = sampler->options.warm_rows;
    double *numbers = calloc(count, (flow->d + flow->network.conditions) * sizeof *numbers);
    int *labels = calloc(count, sizeof *labels);
    bool ok = numbers && labels;
    if (ok) {
        flow_points points = {0, count, numbers, numbers + count * flow->d, labels};
        ok = flow_task_run(&(flow_task){sampler, sampler->options, &points, draw_and_move}, error);
    } else {
        ad_fail(error, "out of memory for warming a sampler");
    }
    sampler->evaluations = 0;
    free(numbers);
    free(labels);
    return ok;
}

static void write_velocity(const flow_task *task, flow_field *field, int64_t offset)
{
    int64_t count = field->rows.count, d = field->flow->d;
    double *t = ad_tape_alloc(nn_tape(field->net), count * sizeof *t);
    if (!t)
        return;
    for (int64_t i = 0; i < count; i++)
        t[i] = task->options.from;
    flow_field_rate(field, (flow_states){count, NULL, t, task->points->x + offset * d},
                    task->results + offset * d);
}

bool flow_velocity(flow_sampler *sampler, double t, const flow_points *points, double *velocity,
                   ad_error *error)
{
    if (!(t >= 0 && t <= 1))
        return ad_fail(error, "a flow has no velocity at t = %g", t);
    flow_task task = {sampler, sampler->options, points, write_velocity, velocity};
    task.options.from = task.options.to = t;
    task.options.diffusion = 0;
    return flow_task_run(&task, error);
}

/* Options whose error is far smaller, at a few times the cost. */
static void refine(flow_sample_options *options)
{
    enum { LEAST_STEPS = 16, TIGHTENING = 1000 };
    options->rtol /= TIGHTENING;
    options->atol /= TIGHTENING;
    if (options->solver == FLOW_DOPRI5)
        return;
    double steps = options->steps * (options->solver == FLOW_RK4 ? 2.0 : 1.0);
    options->steps = (int)fmin(fmax(steps, LEAST_STEPS), INT_MAX);
    options->solver = FLOW_RK4;
}

/* Solves the ODE for the points twice, and leaves the two results side by side in `x`. */
static bool solve_twice(flow_sampler *sampler, const flow_points *points, double *x,
                        ad_error *error)
{
    int64_t size = points->count * sampler->flow.d;
    flow_points copy = {points->first, points->count, x, points->conditions, points->labels};
    flow_task task = {sampler, sampler->options, &copy, points->x ? move : draw_and_move};
    task.options.diffusion = 0;
    for (int pass = 0; points->x && pass < 2; pass++)
        memcpy(x + pass * size, points->x, size * sizeof *x);
    if (!flow_task_run(&task, error))
        return false;
    copy.x += size;
    refine(&task.options);
    return flow_task_run(&task, error);
}

bool flow_solver_error(flow_sampler *sampler, const flow_points *points, double *estimate,
                       ad_error *error)
{
    if (points->count < 1)
        return ad_fail(error, "an estimate of the solver's error needs at least one row");
    if (!points->x && !check_start(sampler, true, error))
        return false;
    int64_t size = points->count * sampler->flow.d, evaluations = sampler->evaluations;
    double *x = calloc(size, 2 * sizeof *x), total = 0;
    if (!x)
        return ad_fail(error, "out of memory for an estimate of the solver's error");
    bool ok = solve_twice(sampler, points, x, error);
    for (int64_t k = 0; k < size; k++)
        total += (x[k] - x[size + k]) * (x[k] - x[size + k]);
    *estimate = sqrt(total / (double)size);
    sampler->evaluations = evaluations;
    free(x);
    return ok;
}
