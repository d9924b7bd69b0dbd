/* Drawing points and moving them. */
#include "ad/error.h"
#include "flows/solvers/sampler.h"
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void move(const flow_job *job, flow_field *field, int64_t offset)
{
    (void)offset;
    if (flow_field_ok(field))
        flow_solve(field, field->points.x,
                   (flow_frames){field->points.trajectory, job->points->count * field->flow->d});
}

static ad_tensor given_points(const flow_field *field)
{
    return ad_from_doubles(field->work->tape, AD_SHAPE(field->points.count, field->flow->d),
                           field->points.x);
}

/* Puts the points at t = 0, where the path may already have added noise to x0. */
static void start_from(const flow_field *field, ad_tensor x0)
{
    flow_blurred_source law = field->flow->path.start;
    if (law.blur && field->flow->is_plain) {
        ad_stream stream = ad_stream_named(field->options->seed, "start's noise", 0);
        ad_tensor z = ad_normal(x0.tape, stream, field->points.first, ad_shape_of(x0));
        x0 = ad_add(ad_scale(x0, law.beta), ad_scale(z, law.blur));
    }
    if (field->points.known)
        x0 = ad_where(flow_field_known(field, (flow_picks){field->points.count}),
                      given_points(field), x0);
    ad_to_doubles(x0, field->points.x);
}

static void start_and_move(const flow_job *job, flow_field *field, int64_t offset)
{
    start_from(field, given_points(field));
    move(job, field, offset);
}

static void draw_and_move(const flow_job *job, flow_field *field, int64_t offset)
{
    start_from(field, flow_draw_source(field->flow, field->work->tape,
                                       ad_stream_named(field->options->seed, "start", 0),
                                       (nn_slice){0, field->points.first, field->points.count}));
    move(job, field, offset);
}

static bool check_start(const flow_sampler *sampler, bool drawn, ad_error *error)
{
    if (!ad_given(sampler, "sampler", error))
        return false;
    if (sampler->options.from != 0)
        return ad_fail(error, "samples start at t = 0; only given points can move from t = %g",
                       sampler->options.from);
    return !drawn || flow_allows(&sampler->flow, FLOW_FOR_DRAWING, error);
}

static flow_job moving(flow_sampler *sampler, const flow_points *points, bool drawn)
{
    return (flow_job){sampler, sampler->options, points, drawn ? FLOW_KNOWN_ENTRIES : FLOW_ON_PATH,
                      drawn ? draw_and_move : move};
}

bool flow_sample(flow_sampler *sampler, const flow_points *points, ad_error *error)
{
    return check_start(sampler, true, error) && flow_job_run(moving(sampler, points, true), error);
}

bool flow_sample_from(flow_sampler *sampler, const flow_points *points, ad_error *error)
{
    return check_start(sampler, false, error) &&
           flow_job_run(
               (flow_job){sampler, sampler->options, points, FLOW_AT_SOURCE, start_and_move},
               error);
}

bool flow_move(flow_sampler *sampler, const flow_points *points, ad_error *error)
{
    return ad_given(sampler, "sampler", error) &&
           flow_job_run(moving(sampler, points, false), error);
}

bool flow_move_stage(flow_sampler *sampler, flow_stage stage, const flow_points *points,
                     ad_error *error)
{
    flow_job job = moving(sampler, points, false);
    job.options.from = stage.from;
    job.options.to = stage.to;
    job.options.steps = (int)fmax(ceil(job.options.steps * fabs(stage.to - stage.from) - 1e-6), 1);
    job.options.seed = ad_stream_named(job.options.seed, "stage", 0).key + stage.number;
    return flow_resolve_options(&sampler->flow, &job.options, error) && flow_job_run(job, error);
}

bool flow_sampler_warm(flow_sampler *sampler, ad_error *error)
{
    const flow_definition *flow = &sampler->flow;
    int64_t count = sampler->options.warm_rows;
    double *numbers = calloc(count, (flow->d + flow->network.conditions) * sizeof *numbers);
    int *labels = calloc(count, sizeof *labels);
    bool *known = calloc(count, flow->d);
    flow_points points = {
        0,       count,
        numbers, numbers ? numbers + count * flow->d : NULL,
        labels,  .known = flow->spec.takes_known || flow->is_timeless ? known : NULL};
    for (int64_t i = 0; known && sampler->options.to < sampler->options.from && i < count; i++)
        FLOW_EACH_BLOCK (term, flow)
            memset(known + i * flow->d + term->first, term->block.vocabulary > 0, term->block.size);
    bool ok = numbers && labels && known ? flow_job_run(moving(sampler, &points, true), error)
                                         : ad_no_memory(error);
    sampler->evaluations = 0;
    free(numbers);
    free(labels);
    free(known);
    return ok;
}

static void write_velocity(const flow_job *job, flow_field *field, int64_t offset)
{
    int64_t count = field->points.count;
    double *t = flow_take(field->work, count, sizeof *t);
    for (int64_t i = 0; t && i < count; i++)
        t[i] = job->options.from;
    if (t)
        flow_field_rate(field, (flow_states){{count}, t, field->points.x},
                        job->results + offset * field->flow->d);
}

bool flow_velocity(flow_sampler *sampler, double t, const flow_points *points, double *velocity,
                   ad_error *error)
{
    if (!ad_given(sampler, "sampler", error))
        return false;
    if (!(t >= 0 && t <= 1))
        return ad_fail(error, "a flow has no velocity at t = %g", t);
    flow_job job = {sampler, sampler->options, points, FLOW_ON_PATH, write_velocity, velocity};
    job.options.from = job.options.to = t;
    job.options.diffusion = 0;
    return flow_job_run(job, error);
}

/* Options whose error is far smaller, at a few times the cost. */
static void refine(flow_sample_options *options)
{
    enum { LEAST_STEPS = 16, TIGHTENING = 1000 };
    options->rtol /= TIGHTENING;
    options->atol /= TIGHTENING;
    if (flow_solver_of(options)->is_adaptive)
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
    flow_points copy = *points;
    copy.x = x;
    copy.trajectory = NULL;
    flow_job job = moving(sampler, &copy, !points->x);
    job.options.diffusion = 0;
    for (int pass = 0; points->x && pass < 2; pass++)
        memcpy(x + pass * size, points->x, size * sizeof *x);
    if (!flow_job_run(job, error))
        return false;
    copy.x += size;
    refine(&job.options);
    return flow_job_run(job, error);
}

bool flow_solver_error(flow_sampler *sampler, const flow_points *points, double *estimate,
                       ad_error *error)
{
    if (!ad_given(sampler, "sampler", error) || (!points->x && !check_start(sampler, true, error)))
        return false;
    const flow_definition *flow = &sampler->flow;
    if (points->count < 1 || (points->known && !points->x) ||
        flow_count_unknown(flow, points).tokens)
        return ad_fail(error, "an estimate of the solver's error needs at least one row, the "
                              "values of its known entries, and no token that jumps");
    flow_workspace work;
    if (!flow_workspace_open(&work, 1, error))
        return false;
    int64_t evaluations = sampler->evaluations;
    ad_shape shape = AD_SHAPE(points->count, flow->d);
    double *x = flow_take_zeros(&work, 2 * ad_shape_size(shape), sizeof *x);
    bool solved = x && solve_twice(sampler, points, x, error);
    if (solved) {
        ad_tensor squares =
            flow_square_distance(flow, ad_from_doubles(work.tape, shape, x),
                                 ad_from_doubles(work.tape, shape, x + ad_shape_size(shape)));
        *estimate = sqrt(ad_value(ad_mean_all(squares), 0) / (double)flow->d);
    }
    sampler->evaluations = evaluations;
    return flow_workspace_close(&work, error) && solved;
}
