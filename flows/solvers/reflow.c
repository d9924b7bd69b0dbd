/* The coupling that a trained flow makes: each draw of the source, with where that flow takes it.
 */
#include "ad/error.h"
#include "flows/couplings/draws.h"
#include "flows/solvers/sampler.h"
#include <inttypes.h>

typedef struct {
    flow_ends ends;
    flow_pairs *pairs;
} starts;

static void draw_starts(nn_scope *net, nn_slice rows, void *user)
{
    const starts *job = user;
    flow_draws draws = flow_draw_ends(&job->ends, nn_tape(net), rows);
    draws.x1 = draws.x0; /* for the teacher to move */
    flow_pairs_store(job->ends.flow, job->pairs, rows.first, draws);
}

flow_pairs *flow_reflow(flow_sampler *teacher, const flow_pairs *feeds, int64_t count,
                        ad_error *error)
{
    if (!ad_given(teacher, "teacher", error))
        return NULL;
    if (count < 1 || count > INT32_MAX || teacher->options.to != 1) {
        ad_fail(error,
                "reflow needs 1 to %d pairs that end at t = 1, not %" PRId64 " that end at %g",
                INT32_MAX, count, teacher->options.to);
        return NULL;
    }
    /* A teacher that learnt from pairs of its own starts from the source's law all the same. */
    flow_definition flow = teacher->flow;
    if (flow.spec.source != FLOW_SOURCE_DATA && !(feeds && flow_feed_present(&feeds->source)))
        flow.spec.coupling = FLOW_INDEPENDENT;
    starts job = {{&flow, feeds ? *feeds : (flow_pairs){.source = {0}},
                   ad_stream_named(teacher->options.seed, "reflow", 0).key}};
    job.pairs = flow_ends_check(&job.ends, error) ? flow_pairs_create(&flow, count, error) : NULL;
    if (!job.pairs)
        return NULL;
    const flow_feed *target = &job.pairs->target;
    flow_points points = {0, count, (double *)target->x, target->conditions, target->labels};
    if (nn_workers_run(teacher->workers, (nn_slice){0, 0, count}, draw_starts, &job, error) &&
        flow_sample_from(teacher, &points, error))
        return job.pairs;
    flow_pairs_free(job.pairs);
    return NULL;
}
