#include "flows/draws.h"
#include "ad/support.h"
#include "flows/scratch.h"
#include <inttypes.h>
#include <string.h>

double *flow_draw_law(flow_source_kind law, ad_tape *tape, ad_stream stream, nn_slice rows,
                      int64_t d)
{
    ad_shape shape = AD_SHAPE(rows.count, d);
    stream = flow_at_step(stream, rows.step);
    if (law == FLOW_SOURCE_NORMAL)
        return flow_doubles(ad_normal(tape, stream, rows.first, shape));
    double *x = flow_doubles(ad_uniform(tape, stream, rows.first, shape));
    for (int64_t i = 0; x && i < rows.count * d; i++)
        x[i] = (2 * x[i] - 1) * FLOW_UNIFORM_REACH;
    return x;
}

static bool check_feed(const flow_feed *feed, const char *role, ad_error *error)
{
    if (feed->x && feed->fill)
        return ad_fail(error, "the %s's feed has both an array and a callback", role);
    if (feed->rows < (feed->x ? 1 : 0))
        return ad_fail(error, "the %s's feed cannot have %" PRId64 " rows", role, feed->rows);
    return true;
}

static bool check_feeds(const flow_spec *spec, const flow_feed *source, const flow_feed *target,
                        ad_error *error)
{
    if (spec->network.conditions && !target->fill && !(target->x && target->conditions))
        return ad_fail(error, "the network takes conditions, but the target's feed has none");
    if (spec->network.classes && !target->fill && !(target->x && target->labels))
        return ad_fail(error, "the network takes labels, but the target's feed has none");
    if (spec->source == FLOW_SOURCE_DATA && !flow_feed_present(source))
        return ad_fail(error, "the source is a data set, so it needs a feed");
    if (spec->coupling == FLOW_PAIRED && flow_feed_present(target)) {
        if (!flow_feed_present(source))
            return ad_fail(error, "the paired coupling needs a feed of the source's rows");
        if (source->rows != target->rows)
            return ad_fail(error,
                           "the paired coupling joins row to row, but the source has %" PRId64
                           " rows and the target %" PRId64,
                           source->rows, target->rows);
    }
    return check_feed(source, "source", error) && check_feed(target, "target", error);
}

bool flow_ends_init(flow_ends *ends, const flow_definition *flow, const flow_feed *source,
                    const flow_feed *target, uint64_t seed, bool in_turn, ad_error *error)
{
    ends->flow = flow;
    ends->target = (flow_end){*target, ad_stream_named(seed, "target rows", 0),
                              ad_stream_named(seed, "target", 0), in_turn};
    ends->source = flow->spec.coupling == FLOW_PAIRED
                       ? ends->target
                       : (flow_end){.picks = ad_stream_named(seed, "source rows", 0),
                                    .own = ad_stream_named(seed, "source", 0)};
    ends->source.feed = *source;
    return check_feeds(&flow->spec, source, target, error);
}

static void gather(double *to, const double *from, const flow_request *request, int64_t width)
{
    for (int64_t i = 0; to && i < request->count; i++)
        memcpy(to + i * width, from + request->indices[i] * width, width * sizeof *to);
}

/* Fills in the arrays of the request. */
static void draw_feed(const flow_end *end, const flow_definition *flow, ad_tape *tape,
                      nn_slice rows, flow_request request)
{
    const flow_feed *feed = &end->feed;
    request.first = rows.first;
    request.count = rows.count;
    request.stream = flow_at_step(end->own, rows.step);
    if (feed->rows) {
        int64_t *indices = ad_tape_alloc(tape, rows.count * sizeof *indices);
        if (!indices)
            return;
        for (int64_t i = 0; end->in_turn && i < rows.count; i++)
            indices[i] = (rows.first + i) % feed->rows;
        if (!end->in_turn)
            ad_draw_indices(flow_at_step(end->picks, rows.step), rows.first, rows.count, feed->rows,
                            indices);
        request.indices = indices;
    }
    if (feed->fill) {
        feed->fill(&request, feed->user);
    } else if (request.indices) {
        gather(request.x, feed->x, &request, flow->d);
        gather(request.conditions, feed->conditions, &request, flow->network.conditions);
        for (int64_t i = 0; request.labels && i < rows.count; i++)
            request.labels[i] = feed->labels[request.indices[i]];
    }
    int classes = flow->spec.network.classes;
    for (int64_t i = 0; request.labels && i < rows.count; i++)
        if (request.labels[i] < 0 || request.labels[i] >= classes)
            ad_tape_fail(tape, "row %" PRId64 " of the target has the label %d, not one of 0 to %d",
                         request.indices ? request.indices[i] : rows.first + i, request.labels[i],
                         classes - 1);
}

flow_draws flow_givens_alloc(const flow_definition *flow, ad_tape *tape, int64_t count)
{
    int conditions = flow->network.conditions;
    return (flow_draws){
        .conditions = conditions ? ad_tape_alloc(tape, count * conditions * sizeof(double)) : NULL,
        .labels = flow->spec.network.classes ? ad_tape_alloc(tape, count * sizeof(int)) : NULL};
}

bool flow_draws_alloc(const flow_definition *flow, ad_tape *tape, int64_t count, flow_draws *draws)
{
    *draws = flow_givens_alloc(flow, tape, count);
    draws->x0 = ad_tape_alloc(tape, count * flow->d * sizeof(double));
    draws->x1 = ad_tape_alloc(tape, count * flow->d * sizeof(double));
    return ad_tape_ok(tape, NULL);
}

bool flow_draw_ends(const flow_ends *ends, ad_tape *tape, nn_slice rows, flow_draws *draws)
{
    const flow_definition *flow = ends->flow;
    if (!flow_draws_alloc(flow, tape, rows.count, draws))
        return false;
    if (flow_feed_present(&ends->source.feed))
        draw_feed(&ends->source, flow, tape, rows, (flow_request){.x = draws->x0});
    else
        draws->x0 = flow_draw_law(flow->spec.source, tape, ends->source.own, rows, flow->d);
    if (flow_feed_present(&ends->target.feed))
        draw_feed(&ends->target, flow, tape, rows,
                  (flow_request){
                      .x = draws->x1, .conditions = draws->conditions, .labels = draws->labels});
    return ad_tape_ok(tape, NULL);
}

void flow_draws_copy(const flow_definition *flow, const flow_draws *to, int64_t to_row,
                     const flow_draws *from, int64_t from_row, int64_t count)
{
    int64_t d = flow->d, width = flow->network.conditions;
    if (to->x0)
        memcpy(to->x0 + to_row * d, from->x0 + from_row * d, count * d * sizeof(double));
    if (to->x1)
        memcpy(to->x1 + to_row * d, from->x1 + from_row * d, count * d * sizeof(double));
    if (to->conditions)
        memcpy(to->conditions + to_row * width, from->conditions + from_row * width,
               count * width * sizeof(double));
    if (to->labels)
        memcpy(to->labels + to_row, from->labels + from_row, count * sizeof(int));
}
