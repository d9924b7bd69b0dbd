#include "flows/couplings/draws.h"
#include "ad/support.h"
#include "flows/couplings/coupling.h"
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool check_feed(const flow_feed *feed, const char *role, ad_error *error)
{
    if (feed->x && feed->fill)
        return ad_fail(error, "the %s's feed has both an array and a callback", role);
    if (feed->rows < (feed->x ? 1 : 0))
        return ad_fail(error, "the %s's feed cannot have %" PRId64 " rows", role, feed->rows);
    return true;
}

bool flow_ends_check(const flow_ends *ends, ad_error *error)
{
    const flow_spec *spec = &ends->flow->spec;
    const flow_feed *source = &ends->feeds.source, *target = &ends->feeds.target;
    if (target->known && !spec->takes_known)
        return ad_fail(error, "the target's feed marks known entries, but the flow takes none");
    if (spec->network.conditions && !target->fill && !(target->x && target->conditions))
        return ad_fail(error, "the network takes conditions, but the target's feed has none");
    if (spec->network.classes && !target->fill && !(target->x && target->labels))
        return ad_fail(error, "the network takes labels, but the target's feed has none");
    if (spec->source == FLOW_SOURCE_DATA && !flow_feed_present(source))
        return ad_fail(error, "the source is a data set, so it needs a feed");
    if (flow_coupling_of(ends->flow)->shares_rows && flow_feed_present(target)) {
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

/* One end's feed, and the names of its streams: of the rows that are picked, and for a callback. */
typedef struct {
    const flow_feed *feed;
    const char *picks, *own;
    int64_t visits;
    bool is_target;
} end;

static const int64_t *pick_rows(const flow_ends *ends, end from, ad_tape *tape, nn_slice rows)
{
    int64_t total = from.feed->rows, *picked = ad_tape_alloc(tape, rows.count * sizeof *picked);
    ad_stream stream = ad_stream_named(ends->seed, from.picks, rows.step);
    if (picked)
        ad_draw_indices(stream, rows.first, rows.count, total, picked);
    /* Each visit has an equal stretch of the rows, so their order does not matter. */
    for (int64_t i = 0; picked && from.visits && i < rows.count; i++)
        picked[i] = (int64_t)(((__int128)(rows.first + i) * total + picked[i]) / from.visits);
    return picked;
}

/* Asks a callback for its rows, and returns them as a feed of arrays. */
static flow_feed ask_callback(const flow_ends *ends, end from, ad_tape *tape, nn_slice rows,
                              const int64_t *picked)
{
    const flow_spec *spec = &ends->flow->spec;
    size_t count = rows.count, entries = count * ends->flow->d;
    flow_request request = {rows.first, rows.count, picked,
                            ad_stream_named(ends->seed, from.own, rows.step),
                            ad_tape_alloc(tape, entries * sizeof(double))};
    if (from.is_target && spec->network.conditions)
        request.conditions = ad_tape_alloc(tape, count * spec->network.conditions * sizeof(double));
    if (from.is_target && spec->network.classes)
        request.labels = ad_tape_alloc(tape, count * sizeof(int));
    if (from.is_target && spec->takes_known)
        request.known = ad_tape_alloc(tape, entries);
    if (request.known)
        memset(request.known, 0, entries);
    if (ad_tape_ok(tape, NULL))
        from.feed->fill(&request, from.feed->user);
    return (flow_feed){rows.count, request.x, request.conditions, request.labels,
                       .known = request.known};
}

static void check_rows(const flow_definition *flow, end from, const flow_feed *arrays,
                       flow_picks rows, const int64_t *numbers, ad_tape *tape)
{
    int classes = from.is_target ? flow->spec.network.classes : 0;
    ad_error error;
    bool ok = true;
    for (int64_t i = 0; ok && (classes || !flow->is_plain) && i < rows.count; i++) {
        int64_t row = rows.picked ? rows.picked[i] : i, number = numbers ? numbers[i] : i;
        ok = flow_check_row(flow, arrays->x + row * flow->d,
                            arrays->known ? arrays->known + row * flow->d : NULL,
                            from.is_target ? FLOW_AT_DATA : FLOW_AT_SOURCE, number, &error);
        if (classes && (arrays->labels[row] < 0 || arrays->labels[row] >= classes))
            ok = ad_fail(&error, "row %" PRId64 " has the label %d, not one of 0 to %d", number,
                         arrays->labels[row], classes - 1);
    }
    if (!ok)
        ad_tape_fail_as(tape, AD_ERROR_DATA, "in the %s's feed, %s",
                        from.is_target ? "target" : "source", error.message);
}

static flow_conditioning conditioning_of(const flow_definition *flow, const flow_feed *arrays,
                                         ad_tape *tape, flow_picks rows)
{
    return flow_gather_conditioning(flow, tape, rows, arrays->conditions,
                                    flow->spec.network.classes ? arrays->labels : NULL,
                                    arrays->known);
}

static ad_tensor draw_feed(const flow_ends *ends, end from, ad_tape *tape, nn_slice rows,
                           flow_conditioning *given)
{
    const flow_definition *flow = ends->flow;
    const int64_t *picked = from.feed->rows ? pick_rows(ends, from, tape, rows) : NULL;
    flow_feed arrays = from.feed->fill ? ask_callback(ends, from, tape, rows, picked) : *from.feed;
    flow_picks picks = {rows.count, from.feed->fill ? NULL : picked};
    if (ad_tape_ok(tape, NULL))
        check_rows(flow, from, &arrays, picks, picked, tape);
    if (from.is_target)
        *given = conditioning_of(flow, &arrays, tape, picks);
    return flow_project(flow, flow_gather(tape, picks, FLOW_DOUBLES, arrays.x, flow->d, flow->d));
}

flow_draws flow_draw_ends(const flow_ends *ends, ad_tape *tape, nn_slice rows)
{
    const flow_definition *flow = ends->flow;
    end target = {&ends->feeds.target, "target rows", "target", ends->visits, true};
    end source = flow_coupling_of(flow)->shares_rows
                     ? (end){&ends->feeds.source, target.picks, target.own, target.visits}
                     : (end){&ends->feeds.source, "source rows", "source"};
    flow_draws draws = {0};
    draws.x0 = flow_feed_present(source.feed)
                   ? draw_feed(ends, source, tape, rows, NULL)
                   : flow_draw_source(flow, tape,
                                      ad_stream_named(ends->seed, source.own, rows.step), rows);
    if (flow_feed_present(target.feed))
        draws.x1 = draw_feed(ends, target, tape, rows, &draws.given);
    return draws;
}

flow_pairs *flow_pairs_create(const flow_definition *flow, int64_t count, ad_error *error)
{
    int64_t conditions = flow->network.conditions, numbers = 2 * flow->d + conditions;
    flow_pairs *pairs = calloc(1, sizeof *pairs + count * (numbers * sizeof(double) + sizeof(int)));
    if (!pairs) {
        ad_no_memory(error);
        return NULL;
    }
    double *x0 = (double *)(pairs + 1), *x1 = x0 + count * flow->d;
    *pairs = (flow_pairs){{count, x0},
                          {count, x1, conditions ? x1 + count * flow->d : NULL,
                           flow->spec.network.classes ? (int *)(x0 + count * numbers) : NULL}};
    return pairs;
}

void flow_pairs_free(flow_pairs *pairs)
{
    free(pairs);
}

void flow_pairs_store(const flow_definition *flow, flow_pairs *pairs, int64_t first,
                      flow_draws draws)
{
    const flow_feed *target = &pairs->target;
    ad_to_doubles(draws.x0, (double *)pairs->source.x + first * flow->d);
    ad_to_doubles(draws.x1, (double *)target->x + first * flow->d);
    if (target->conditions)
        ad_to_doubles(draws.given.condition,
                      (double *)target->conditions + first * flow->network.conditions);
    const void *labels = target->labels ? ad_data(draws.given.label) : NULL;
    ad_dtype dtype = ad_tape_settings(draws.x0.tape).dtype;
    for (int64_t i = 0, count = ad_dim(draws.x0, 0); labels && i < count; i++)
        ((int *)target->labels)[first + i] = (int)ad_load(dtype, labels, i);
}

flow_draws flow_pairs_read(const flow_definition *flow, const flow_pairs *pairs, ad_tape *tape,
                           flow_picks rows)
{
    flow_draws draws = {flow_gather(tape, rows, FLOW_DOUBLES, pairs->source.x, flow->d, flow->d)};
    draws.x1 = flow_gather(tape, rows, FLOW_DOUBLES, pairs->target.x, flow->d, flow->d);
    draws.given = conditioning_of(flow, &pairs->target, tape, rows);
    return draws;
}
