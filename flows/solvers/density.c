/* log p1(x1) = log p0(x0) - the integral of div v, found by solving backwards from x1. */
#include "ad/error.h"
#include "flows/solvers/sampler.h"

/* Each row has signs of its own, so that the errors of different rows average out. */
static const int8_t *draw_probes(const flow_field *field)
{
    int64_t size = field->divergences * field->flow->d;
    ad_tape *tape = field->work->tape;
    int8_t *probes = flow_take(field->work, field->points.count, size);
    ad_mark mark = ad_tape_mark(tape);
    for (int64_t i = 0; probes && i < field->points.count; i++) {
        const double *uniform =
            ad_data(ad_uniform(tape, flow_row_stream(field, i, "probes"), 0, AD_SHAPE(size)));
        for (int64_t k = 0; uniform && k < size; k++)
            probes[i * size + k] = uniform[k] < 0.5 ? -1 : 1;
        ad_tape_rewind(tape, mark);
    }
    return probes;
}

static void score(const flow_job *job, flow_field *field, int64_t offset)
{
    flow_picks all = {field->points.count};
    field->divergences = job->options.probes ? job->options.probes : 1;
    field->probes = job->options.probes ? draw_probes(field) : NULL;
    int64_t d = field->flow->d, width = flow_field_width(field);
    double *states = flow_take_zeros(field->work, all.count * width, sizeof *states);
    if (!states)
        return;
    flow_convert_rows(AD_F64, states, width, AD_F64, field->points.x, d, all.count, d);
    if (!flow_solve(field, states, (flow_frames){0}))
        return;
    ad_tensor x0 = flow_gather(field->work->tape, all, FLOW_DOUBLES, states, d, width);
    const double *start =
        ad_data(flow_start_log_density(field->flow, x0, flow_field_known(field, all)));
    for (int64_t i = 0; start && i < all.count; i++) {
        flow_job_report(job, offset + i, states + i * width + d, field->divergences);
        job->results[offset + i] += start[i];
    }
}

bool flow_log_density(flow_sampler *sampler, const flow_points *points, double *log_density,
                      double *standard_error, ad_error *error)
{
    enum { DEFAULT_TIMES = 256 };
    if (!ad_given(sampler, "sampler", error) ||
        !flow_allows(&sampler->flow, FLOW_FOR_DENSITY, error))
        return false;
    const flow_definition *flow = &sampler->flow;
    flow_job job = {sampler, sampler->asked, points,        FLOW_AT_DATA,
                    score,   log_density,    standard_error};
    flow_unknown_counts unknown = flow_count_unknown(flow, points);
    if (unknown.tokens && unknown.others)
        return ad_fail(error,
                       "a density is of tokens, or of other entries: mark one kind as known");
    if (unknown.tokens || flow->tokens == flow->d) {
        job.work = flow_bound_tokens;
        job.options.probes = job.options.probes > 0 ? job.options.probes : DEFAULT_TIMES;
        job.options.from = job.options.to;
        return flow_job_run(job, error);
    }
    job.options.from = job.options.guidance = 1;
    job.options.to = job.options.diffusion = job.options.corrector = 0;
    return flow_resolve_options(flow, &job.options, error) && flow_job_run(job, error);
}
