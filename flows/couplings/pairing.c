#include "flows/couplings/pairing.h"
#include "ad/support.h"
#include "flows/couplings/coupling.h"
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tapeflow/flows/transport.h>

/* Groups differ in how long they take, which evens out over several for each thread. Large ones
 * are not worth the memory or the wait. */
enum { GROUPS_AHEAD_PER_THREAD = 8, NUMBERS_AHEAD_PER_THREAD = 1 << 13 };
enum { CACHED_NUMBERS = 1 << 14 };

struct flow_pairing {
    const flow_ends *ends;
    const flow_train_options *options;
    int64_t group_size, most_draws, slots; /* group k is kept in slot k % slots of the ring */
    int64_t first_ready, end_ready;        /* groups */
    flow_pairs *ring;
    int threads;
    flow_workspace workspaces[];
};

flow_pairing *flow_pairing_create(const flow_ends *ends, const flow_train_options *options,
                                  int64_t most_draws, bool work_ahead, ad_error *error)
{
    int64_t size = options->ot_batch ? options->ot_batch : options->train.batch;
    if (size < 1 || size > FLOW_MAX_TRANSPORT_ROWS) {
        ad_fail(error, "transport pairs 1 to %d rows at a time, not %" PRId64 ": set its own batch",
                FLOW_MAX_TRANSPORT_ROWS, size);
        return NULL;
    }
    int threads =
        options->train.compute.threads > 0 ? options->train.compute.threads : ad_default_threads();
    flow_pairing *pairing = calloc(1, sizeof *pairing + threads * sizeof(flow_workspace));
    if (!pairing) {
        ad_no_memory(error);
        return NULL;
    }
    *pairing = (flow_pairing){ends, options, size, most_draws, .threads = threads};
    pairing->slots = (most_draws + size - 1) / size + (most_draws % size != 0);
    int64_t each = 1 + NUMBERS_AHEAD_PER_THREAD / (size * ends->flow->d);
    int64_t ahead = threads * (each < GROUPS_AHEAD_PER_THREAD ? each : GROUPS_AHEAD_PER_THREAD);
    if (work_ahead && threads > 1)
        pairing->slots += ahead - 1;
    pairing->ring = flow_pairs_create(ends->flow, pairing->slots * size, error);
    bool ok = pairing->ring != NULL;
    for (int i = 0; ok && i < threads; i++)
        ok = flow_workspace_open(&pairing->workspaces[i], 1, error);
    if (ok)
        return pairing;
    flow_pairing_free(pairing);
    return NULL;
}

void flow_pairing_free(flow_pairing *pairing)
{
    if (!pairing)
        return;
    for (int i = 0; i < pairing->threads; i++)
        flow_workspace_close(&pairing->workspaces[i], NULL);
    flow_pairs_free(pairing->ring);
    free(pairing);
}

/* The members' points, each followed by its target's conditions, weighted. A source point thereby
 * belongs to the conditions that it was drawn beside, and stays with ones like them. */
static ad_tensor with_conditions(const flow_group *group, const double *x, const double *conditions)
{
    int64_t d = group->flow->d, width = group->flow->network.conditions;
    flow_picks members = {group->sets.count, group->rows};
    ad_tensor points = flow_gather(group->work->tape, members, FLOW_DOUBLES, x, d, d);
    if (!width)
        return points;
    ad_tensor given =
        flow_gather(group->work->tape, members, FLOW_DOUBLES, conditions, width, width);
    return ad_concat(points, ad_scale(given, sqrt(group->options->condition_weight * (double)d)),
                     1);
}

/* The cost of every pair by the spaces' own distances, a few rows at a time. */
static const double *cost_table(const flow_group *group, ad_tensor x0, ad_tensor x1)
{
    int64_t count = group->sets.count, most = 1 + CACHED_NUMBERS / ad_size(x0);
    double *table = flow_take(group->work, count * count, sizeof *table);
    ad_tensor columns = ad_reshape(x0, AD_SHAPE(1, count, -1));
    ad_mark mark = ad_tape_mark(x0.tape);
    for (int64_t j = 0; table && j < count; j += most) {
        int64_t rows = count - j < most ? count - j : most;
        ad_tensor some = ad_reshape(ad_slice(x1, 0, j, rows), AD_SHAPE(rows, 1, -1));
        ad_tensor costs = flow_square_distance(group->flow, columns, some);
        ad_to_doubles(ad_broadcast(costs, AD_SHAPE(rows, count, 1)), table + j * count);
        ad_tape_rewind(x0.tape, mark);
    }
    return table;
}

/* `partner` has the row of x0 for each pair, and then that of x1 for each. */
static void pair_class(flow_group group, const double *x0, const flow_request *target,
                       int64_t *partner)
{
    ad_tensor from = with_conditions(&group, x0, target->conditions);
    ad_tensor to = with_conditions(&group, target->x, target->conditions);
    group.sets = (flow_point_sets){group.sets.count, ad_dim(from, 1), ad_data(from), ad_data(to),
                                   group.flow->is_plain ? NULL : cost_table(&group, from, to)};
    int64_t count = group.sets.count, *chosen = flow_take(group.work, 2 * count, sizeof *chosen);
    for (int64_t j = 0; chosen && j < count; j++)
        chosen[count + j] = j;
    if (chosen && flow_coupling_of(group.flow)->match(&group, chosen, chosen + count))
        for (int64_t j = 0; j < count; j++) {
            partner[group.rows[j]] = group.rows[chosen[j]];
            partner[target->count + group.rows[j]] = group.rows[chosen[count + j]];
        }
}

static void pair_classes(const flow_pairing *pairing, flow_workspace *work, const double *x0,
                         const flow_request *target, int64_t *partner)
{
    int64_t size = target->count, *rows = flow_take(work, size, sizeof *rows);
    bool *done = flow_take_zeros(work, size, sizeof *done);
    for (int64_t leader = 0; rows && done && leader < size; leader++) {
        flow_group members = {pairing->ends->flow, pairing->options, work, .stream = target->stream,
                              .rows = rows};
        if (done[leader])
            continue;
        for (int64_t row = leader; row < size; row++)
            if (!target->labels || target->labels[row] == target->labels[leader]) {
                rows[members.sets.count++] = row;
                done[row] = true;
            }
        pair_class(members, x0, target, partner);
    }
}

static void pick_rows(double *to, ad_tensor from, const int64_t *rows)
{
    const double *values = ad_data(from);
    int64_t count = ad_dim(from, 0), width = ad_dim(from, 1);
    for (int64_t j = 0; values && j < count; j++)
        memcpy(to + j * width, values + rows[j] * width, width * sizeof *to);
}

static void pair_group(const flow_pairing *pairing, flow_workspace *work, int64_t group)
{
    const flow_definition *flow = pairing->ends->flow;
    const flow_hooks *hooks = &pairing->options->hooks;
    const flow_feed *kept = &pairing->ring->target;
    int64_t size = pairing->group_size, first = group % pairing->slots * size, d = flow->d;
    flow_draws draws = flow_draw_ends(pairing->ends, work->tape, (nn_slice){group, 0, size});
    flow_pairs_store(flow, pairing->ring, first, draws);
    const double *x0 = ad_data(draws.x0);
    int64_t *partner = flow_take(work, 2 * size, sizeof *partner);
    if (!partner)
        return;
    for (int64_t j = 0; j < size; j++)
        partner[j] = partner[size + j] = j;
    flow_request target = {.count = size,
                           .stream = ad_stream_named(pairing->ends->seed, "plan", group),
                           .x = (double *)kept->x + first * d,
                           .conditions = kept->conditions ? (double *)kept->conditions +
                                                                first * flow->network.conditions
                                                          : NULL,
                           .labels = kept->labels ? (int *)kept->labels + first : NULL};
    if (hooks->pair)
        hooks->pair(x0, &target, partner, hooks->user);
    else
        pair_classes(pairing, work, x0, &target, partner);
    for (int64_t j = 0; j < size; j++)
        if (partner[j] < 0 || partner[j] >= size) {
            ad_tape_fail(work->tape, "the pairing hook chose row %" PRId64 " of %" PRId64,
                         partner[j], size);
            return;
        }
    pick_rows((double *)pairing->ring->source.x + first * d, draws.x0, partner);
    pick_rows(target.x, draws.x1, partner + size);
    if (target.conditions)
        pick_rows(target.conditions, draws.given.condition, partner + size);
}

typedef struct {
    flow_pairing *pairing;
    int64_t first_group;
} refill;

static void pair_groups(int64_t first, int64_t end, int thread, void *context)
{
    const refill *job = context;
    flow_workspace *work = &job->pairing->workspaces[thread];
    for (int64_t k = first; k < end && ad_tape_ok(work->tape, NULL); k++) {
        flow_workspace_reset(work);
        pair_group(job->pairing, work, job->first_group + k);
    }
}

bool flow_pairing_prepare(flow_pairing *pairing, int64_t first, ad_error *error)
{
    int64_t first_group = first / pairing->group_size, end_group = first_group + pairing->slots;
    int64_t last_needed = (first + pairing->most_draws - 1) / pairing->group_size;
    bool overlaps = first_group >= pairing->first_ready && first_group < pairing->end_ready;
    if (overlaps && last_needed < pairing->end_ready)
        return true;
    int64_t first_missing = overlaps ? pairing->end_ready : first_group;
    for (int i = 0; i < pairing->threads; i++)
        flow_workspace_reset(&pairing->workspaces[i]);
    ad_parallel(pairing->threads, end_group - first_missing, pair_groups,
                &(refill){pairing, first_missing});
    bool ok = true;
    for (int i = 0; ok && i < pairing->threads; i++)
        ok = ad_tape_ok(pairing->workspaces[i].tape, error);
    pairing->first_ready = first_group;
    pairing->end_ready = ok ? end_group : first_group;
    return ok;
}

flow_draws flow_pairing_read(const flow_pairing *pairing, ad_tape *tape, int64_t first,
                             int64_t count)
{
    /* A check of the loss may ask for a few more rows than a tiny batch has; they wrap round. */
    int64_t size = pairing->ring->target.rows,
            *picked = ad_tape_alloc(tape, count * sizeof *picked);
    for (int64_t i = 0, at = first % size; picked && i < count;
         i++, at = at + 1 < size ? at + 1 : 0)
        picked[i] = at;
    return flow_pairs_read(pairing->ends->flow, pairing->ring, tape, (flow_picks){count, picked});
}
