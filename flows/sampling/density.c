/* log p1(x1) = log p0(x0) - the integral of div v, found by solving backwards from x1. */
#include "flows/draws.h"
#include "flows/sampling/sampler.h"
#include "flows/scratch.h"
#include <math.h>
#include <string.h>
#include <xxhash.h>

#define LOG_ROOT_TWO_PI 0.9189385332046727

/* log P(z > x) for a standard normal z, also where erfc() would underflow. */
static double log_tail(double x)
{
    return x < 30 ? log(erfc(x * M_SQRT1_2) / 2)
                  : -x * x / 2 - LOG_ROOT_TWO_PI - log(x) + log1p(-1 / (x * x));
}

/* Of one coordinate of beta x0 + blur z. */
static double log_start_density(flow_source_kind source, double beta, double blur, double x)
{
    if (source == FLOW_SOURCE_NORMAL) {
        double variance = beta * beta + blur * blur;
        return -(x * x / variance + log(variance)) / 2 - LOG_ROOT_TWO_PI;
    }
    double reach = beta * FLOW_UNIFORM_REACH;
    if (blur == 0)
        return fabs(x) <= reach ? -log(2 * reach) : -INFINITY;
    double near = log_tail((fabs(x) - reach) / blur), far = log_tail((fabs(x) + reach) / blur);
    return near + log1p(-exp(far - near)) - log(2 * reach);
}

/* Signs that depend on the row's values alone: the same wherever the row stands, and independent
 * between rows, so that their errors average out. */
static const int8_t *draw_probes(const flow_field *field, const double *x)
{
    int64_t d = field->flow->d, size = field->divergences * d;
    ad_tape *tape = nn_tape(field->net);
    int8_t *probes = ad_tape_alloc(tape, field->rows.count * size);
    ad_mark mark = ad_tape_mark(tape);
    for (int64_t i = 0; probes && i < field->rows.count; i++) {
        ad_stream stream =
            ad_stream_named(field->options->seed, "probes", XXH3_64bits(x + i * d, d * sizeof *x));
        const double *uniform = flow_doubles(ad_uniform(tape, stream, 0, AD_SHAPE(size)));
        for (int64_t k = 0; uniform && k < size; k++)
            probes[i * size + k] = uniform[k] < 0.5 ? -1 : 1;
        ad_tape_rewind(tape, mark);
    }
    return probes;
}

static void write_density(const flow_task *task, const flow_field *field, const double *state,
                          int64_t row)
{
    const flow_spec *spec = &field->flow->spec;
    double beta = flow_path_at(&spec->path, 0).beta, blur = flow_start_blur(&spec->path);
    const double *integrals = state + field->flow->d;
    double log_start = 0, mean = 0, squares = 0, count = field->divergences;
    for (int64_t k = 0; k < field->flow->d; k++)
        log_start += log_start_density(spec->source, beta, blur, state[k]);
    for (int k = 0; k < field->divergences; k++)
        mean += integrals[k] / count;
    for (int k = 0; k < field->divergences; k++)
        squares += (integrals[k] - mean) * (integrals[k] - mean);
    task->results[row] = log_start + mean;
    if (task->errors)
        task->errors[row] = !field->probes ? 0
                            : count > 1    ? sqrt(squares / (count - 1) / count)
                                           : NAN;
}

static void score(const flow_task *task, flow_field *field, int64_t offset)
{
    int64_t d = field->flow->d, count = field->rows.count;
    const double *x = task->points->x + offset * d;
    field->divergences = task->options.probes ? task->options.probes : 1;
    field->probes = task->options.probes ? draw_probes(field, x) : NULL;
    int64_t width = flow_field_width(field);
    double *states = flow_zeros(nn_tape(field->net), count * width, sizeof *states);
    if (!states)
        return;
    for (int64_t i = 0; i < count; i++)
        memcpy(states + i * width, x + i * d, d * sizeof *x);
    if (flow_solve(field, states, (flow_frames){0}))
        for (int64_t i = 0; i < count; i++)
            write_density(task, field, states + i * width, offset + i);
}

bool flow_log_density(flow_sampler *sampler, const flow_points *points, double *log_density,
                      double *standard_error, ad_error *error)
{
    flow_task task = {sampler, sampler->asked, points, score, log_density, standard_error};
    task.options.from = task.options.guidance = 1;
    task.options.to = task.options.diffusion = 0;
    return flow_check(&sampler->flow.spec, FLOW_FOR_DENSITY, error) &&
           flow_resolve_options(&sampler->flow.spec, &task.options, error) &&
           flow_task_run(&task, error);
}
