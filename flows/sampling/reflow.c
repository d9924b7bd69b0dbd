#include "flows/draws.h"
#include "flows/sampling/sampler.h"
#include "flows/scratch.h"
#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    flow_pairs pairs; /* first, so that its address is the whole's */
    ad_tape *storage;
    flow_ends ends;
    flow_draws draws;
} stored_pairs;

static void draw_slice(nn_scope *net, nn_slice rows, void *user)
{
    const stored_pairs *stored = user;
    flow_draws draws;
    if (!flow_draw_ends(&stored->ends, nn_tape(net), rows, &draws))
        return;
    draws.x1 = draws.x0; /* where the teacher starts */
    flow_draws_copy(stored->ends.flow, &stored->draws, rows.first, &draws, 0, rows.count);
}

static bool make_pairs(stored_pairs *stored, flow_sampler *teacher, const flow_pairs *feeds,
                       int64_t count, ad_error *error)
{
    const flow_draws *draws = &stored->draws;
    uint64_t seed = ad_stream_named(teacher->options.seed, "reflow", 0).key;
    if (!flow_ends_init(&stored->ends, &teacher->flow, &feeds->source, &feeds->target, seed, false,
                        error))
        return false;
    if (!flow_draws_alloc(&teacher->flow, stored->storage, count, &stored->draws))
        return ad_tape_ok(stored->storage, error);
    stored->pairs =
        (flow_pairs){{count, draws->x0}, {count, draws->x1, draws->conditions, draws->labels}};
    flow_points points = {0, count, draws->x1, draws->conditions, draws->labels};
    return nn_workers_run(teacher->workers, (nn_slice){0, 0, count}, draw_slice, stored, error) &&
           flow_sample_from(teacher, &points, error);
}

flow_pairs *flow_reflow(flow_sampler *teacher, const flow_pairs *feeds, int64_t count,
                        ad_error *error)
{
    if (count < 1 || count > INT32_MAX || teacher->options.to != 1) {
        ad_fail(error,
                "reflow needs 1 to %d pairs that end at t = 1, not %" PRId64 " that end at %g",
                INT32_MAX, count, teacher->options.to);
        return NULL;
    }
    stored_pairs *stored = calloc(1, sizeof *stored);
    if (!stored) {
        ad_fail(error, "out of memory for reflow");
        return NULL;
    }
    stored->storage = flow_workspace(1, error);
    if (stored->storage &&
        make_pairs(stored, teacher, feeds ? feeds : &(flow_pairs){0}, count, error))
        return &stored->pairs;
    flow_pairs_free(&stored->pairs);
    return NULL;
}

void flow_pairs_free(flow_pairs *pairs)
{
    if (pairs)
        ad_tape_free(((stored_pairs *)pairs)->storage);
    free(pairs);
}
