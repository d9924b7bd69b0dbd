/* A sampler's life, and the running of its jobs. */
#include "flows/solvers/sampler.h"
#include "ad/support.h"
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

static bool retime(flow_sampler *sampler, ad_error *error)
{
    flow_workspace *work = &sampler->lanes->work;
    flow_workspace_reset(work);
    sampler->retiming =
        flow_retiming_create(&sampler->flow, &sampler->asked.path, work->tape, error);
    return sampler->retiming != NULL;
}

static bool prepare(flow_sampler *sampler, const flow_spec *spec, ad_error *error)
{
    bool ok = flow_define(&sampler->flow, spec, error) &&
              flow_resolve_options(&sampler->flow, &sampler->options, error);
    for (int i = 0; ok && i < sampler->threads; i++)
        ok = flow_workspace_open(&sampler->lanes[i].work, 1, error);
    return ok && (!sampler->flow.trusted_from || flow_sampler_fit_trust(sampler, error)) &&
           (!sampler->asked.changes_path || retime(sampler, error)) &&
           (sampler->options.warm_rows < 1 || flow_sampler_warm(sampler, error));
}

flow_sampler *flow_sampler_create(const flow_spec *spec, const nn_params *params,
                                  const flow_sample_options *options, ad_error *error)
{
    flow_sample_options asked = options ? *options : flow_sample_defaults();
    nn_compute compute = asked.compute;
    compute.threads = compute.threads ? compute.threads : ad_default_threads();
    nn_workers *workers = nn_workers_create(params, &compute, error);
    flow_sampler *sampler =
        workers ? calloc(1, sizeof *sampler + compute.threads * sizeof *sampler->lanes) : NULL;
    if (!sampler) {
        if (workers)
            ad_no_memory(error);
        nn_workers_free(workers);
        return NULL;
    }
    *sampler = (flow_sampler){
        .asked = asked, .options = asked, .workers = workers, .threads = compute.threads};
    if (prepare(sampler, spec, error))
        return sampler;
    flow_sampler_free(sampler);
    return NULL;
}

void flow_sampler_free(flow_sampler *sampler)
{
    if (!sampler)
        return;
    for (int i = 0; i < sampler->threads; i++)
        flow_workspace_close(&sampler->lanes[i].work, NULL);
    nn_workers_free(sampler->workers);
    flow_release(&sampler->flow);
    free(sampler->retiming);
    free(sampler);
}

flow_sample_options flow_sampler_settings(const flow_sampler *sampler)
{
    return sampler ? sampler->options : (flow_sample_options){0};
}

int64_t flow_sampler_evaluations(const flow_sampler *sampler)
{
    return sampler ? sampler->evaluations : 0;
}

flow_unknown_counts flow_count_unknown(const flow_definition *flow, const flow_points *points)
{
    flow_unknown_counts unknown = {points->count * flow->tokens,
                                   points->count * (flow->d - flow->tokens)};
    for (int64_t i = 0; points->known && i < points->count; i++)
        FLOW_EACH_BLOCK (term, flow)
            for (int64_t k = term->first; k < term->first + term->block.size; k++)
                *(term->block.vocabulary ? &unknown.tokens : &unknown.others) -=
                    points->known[i * flow->d + k];
    return unknown;
}

ad_stream flow_row_stream(const flow_field *field, int64_t row, const char *name)
{
    const double *x = field->points.x + row * field->flow->d;
    return ad_stream_named(field->options->seed, name, XXH3_64bits(x, field->flow->d * sizeof *x));
}

void flow_job_report(const flow_job *job, int64_t row, const double *estimates, int count)
{
    double mean = 0, squares = 0;
    for (int k = 0; k < count; k++)
        mean += estimates[k] / count;
    for (int k = 0; k < count; k++)
        squares += (estimates[k] - mean) * (estimates[k] - mean);
    job->results[row] = mean;
    if (job->errors)
        job->errors[row] = !job->options.probes ? 0
                           : count > 1          ? sqrt(squares / (count - 1) / count)
                                                : NAN;
}

/* Whether something that dropout removes has been left out. */
static bool lacks_conditions(const flow_spec *spec, const flow_points *points)
{
    return (spec->network.classes && !points->labels) ||
           (spec->network.conditions > spec->kept_conditions && !points->conditions);
}

static bool check_points(const flow_job *job, ad_error *error)
{
    const flow_definition *flow = &job->sampler->flow;
    const flow_points *points = job->points;
    const flow_spec *spec = &flow->spec;
    if (points->first < 0 || points->count < 0 || !points->x)
        return ad_fail(error, "points need an x, and neither `first` nor `count` can be negative");
    if (spec->kept_conditions && !points->conditions)
        return ad_fail(error, "the flow needs conditions");
    if (!spec->condition_dropout && lacks_conditions(spec, points))
        return ad_fail(error, "the flow needs %s, since it was trained without condition dropout",
                       spec->network.classes && !points->labels ? "labels" : "conditions");
    if (points->known && !spec->takes_known && !flow->is_timeless)
        return ad_fail(error,
                       "the flow cannot be given known entries, since it was trained without");
    if (job->options.to < job->options.from && flow_count_unknown(flow, points).tokens)
        return ad_fail(error, "tokens cannot go backwards in time, so all of them must be known");
    for (int64_t i = 0; !flow->is_plain && i < points->count; i++)
        if (!flow_check_row(flow, points->x + i * flow->d,
                            points->known ? points->known + i * flow->d : NULL, job->role,
                            points->first + i, error))
            return false;
    int classes = flow->network.classes, last = spec->condition_dropout ? classes : classes - 1;
    for (int64_t i = 0; classes && points->labels && i < points->count; i++)
        if (points->labels[i] < 0 || points->labels[i] > last)
            return ad_fail(error, "row %" PRId64 " has the label %d, not one of 0 to %d",
                           points->first + i, points->labels[i], last);
    return true;
}

flow_points flow_points_part(const flow_definition *flow, const flow_points *all, nn_slice rows)
{
    int64_t offset = rows.first - all->first, entries = offset * flow->d;
    return (flow_points){rows.first,
                         rows.count,
                         all->x + entries,
                         all->conditions ? all->conditions + offset * flow->network.conditions
                                         : NULL,
                         all->labels ? all->labels + offset : NULL,
                         all->trajectory ? all->trajectory + entries : NULL,
                         all->known ? all->known + entries : NULL};
}

static void run_slice(nn_scope *net, nn_slice rows, void *user)
{
    const flow_job *job = user;
    flow_sampler *sampler = job->sampler;
    int lane = 0;
    while (atomic_exchange(&sampler->lanes[lane].is_taken, true))
        lane = (lane + 1) % sampler->threads;
    flow_field field = {&sampler->flow,
                        &job->options,
                        net,
                        &sampler->lanes[lane].work,
                        flow_points_part(&sampler->flow, job->points, rows),
                        lacks_conditions(&sampler->flow.spec, job->points),
                        sampler->retiming};
    flow_workspace_reset(field.work);
    /* An adaptive solver would take the rounding for its own error. */
    ad_allow_rounding(nn_tape(net), !job->results && !flow_solver_of(&job->options)->is_adaptive);
    ad_expect_reuse(nn_tape(net), true);
    job->work(job, &field, rows.first - job->points->first);
    ad_error error;
    if (!ad_tape_ok(field.work->tape, &error))
        ad_tape_fail_as(nn_tape(net), error.kind, "%s", error.message);
    sampler->evaluations += field.evaluations;
    sampler->lanes[lane].is_taken = false;
}

bool flow_job_run(flow_job job, ad_error *error)
{
    nn_slice rows = {0, job.points->first, job.points->count};
    return rows.count == 0 || (check_points(&job, error) &&
                               nn_workers_run(job.sampler->workers, rows, run_slice, &job, error));
}
