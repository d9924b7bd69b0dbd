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
enum { THREADS_PER_RANK = 4 }; /* assumed, since ranks must work equally far ahead */

struct flow_pairing {
    const flow_ends *ends;
    const flow_train_options *options;
    int64_t group_size, most_draws, slots; /* group k is kept in slot k % slots of the ring */
    int64_t first_ready, end_ready;        /* groups */
    flow_pairs *ring;
    nn_team team;     /* which shares out the groups */
    double *partners; /* of the groups being paired, as pair_class() has them, after a count of
                         failures */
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
    *pairing = (flow_pairing){ends, options, size, most_draws, .team = {0, 1}, .threads = threads};
    if (work_ahead && options->train.team.size > 1)
        pairing->team = options->train.team;
    int workers = pairing->team.size > 1 ? pairing->team.size * THREADS_PER_RANK : threads;
    pairing->slots = (most_draws + size - 1) / size + (most_draws % size != 0);
    int64_t each = 1 + NUMBERS_AHEAD_PER_THREAD / (size * ends->flow->d);
    int64_t ahead = workers * (each < GROUPS_AHEAD_PER_THREAD ? each : GROUPS_AHEAD_PER_THREAD);
    if (work_ahead && workers > 1)
        pairing->slots += ahead - 1;
    pairing->ring = flow_pairs_create(ends->flow, pairing->slots * size, error);
    pairing->partners = calloc(1 + 2 * pairing->slots * size, sizeof(double));
    bool ok = pairing->ring && (pairing->partners || ad_no_memory(error));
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
    free(pairing->partners);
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

/* Where a group's rows lie in the ring. */
typedef struct {
    double *x0;
    flow_request target;
} kept_group;

static kept_group find_group(const flow_pairing *pairing, int64_t group)
{
    const flow_definition *flow = pairing->ends->flow;
    const flow_feed *kept = &pairing->ring->target;
    int64_t first = group % pairing->slots * pairing->group_size;
    return (kept_group){(double *)pairing->ring->source.x + first * flow->d,
                        {.count = pairing->group_size,
                         .stream = ad_stream_named(pairing->ends->seed, "plan", group),
                         .x = (double *)kept->x + first * flow->d,
                         .conditions = kept->conditions ? (double *)kept->conditions +
                                                              first * flow->network.conditions
                                                        : NULL,
                         .labels = kept->labels ? (int *)kept->labels + first : NULL}};
}

/* Every rank draws the group. One finds its partners, and the others leave zeros for the sum. */
static void draw_and_pair(const flow_pairing *pairing, flow_workspace *work, int64_t group,
                          double *partners)
{
    const flow_hooks *hooks = &pairing->options->hooks;
    int64_t size = pairing->group_size;
    flow_pairs_store(pairing->ends->flow, pairing->ring, group % pairing->slots * size,
                     flow_draw_ends(pairing->ends, work->tape, (nn_slice){group, 0, size}));
    memset(partners, 0, 2 * size * sizeof *partners);
    int64_t *partner = flow_take(work, 2 * size, sizeof *partner);
    if (!partner || group % pairing->team.size != pairing->team.rank)
        return;
    for (int64_t j = 0; j < size; j++)
        partner[j] = partner[size + j] = j;
    kept_group kept = find_group(pairing, group);
    if (hooks->pair)
        hooks->pair(kept.x0, &kept.target, partner, hooks->user);
    else
        pair_classes(pairing, work, kept.x0, &kept.target, partner);
    for (int64_t j = 0; j < 2 * size; j++) {
        if (partner[j] < 0 || partner[j] >= size)
            ad_tape_fail(work->tape, "the pairing hook chose row %" PRId64 " of %" PRId64,
                         partner[j], size);
        partners[j] = (double)partner[j];
    }
}

static void reorder(flow_workspace *work, double *rows, int64_t width, flow_picks order)
{
    if (rows)
        flow_scatter(flow_gather(work->tape, order, FLOW_DOUBLES, rows, width, width), rows, width);
}

static void put_in_pairs(const flow_pairing *pairing, flow_workspace *work, int64_t group,
                         double *partners)
{
    const flow_definition *flow = pairing->ends->flow;
    int64_t size = pairing->group_size, *order = flow_take(work, 2 * size, sizeof *order);
    if (!order)
        return;
    for (int64_t j = 0; j < 2 * size; j++)
        order[j] = (int64_t)partners[j];
    kept_group kept = find_group(pairing, group);
    reorder(work, kept.x0, flow->d, (flow_picks){size, order});
    reorder(work, kept.target.x, flow->d, (flow_picks){size, order + size});
    reorder(work, kept.target.conditions, flow->network.conditions,
            (flow_picks){size, order + size});
}

typedef struct {
    flow_pairing *pairing;
    int64_t first_group, count;
    void (*stage)(const flow_pairing *pairing, flow_workspace *work, int64_t group,
                  double *partners);
} refill;

static void run_groups(int64_t first, int64_t end, int thread, void *context)
{
    const refill *job = context;
    flow_pairing *pairing = job->pairing;
    flow_workspace *work = &pairing->workspaces[thread];
    for (int64_t k = first; k < end && ad_tape_ok(work->tape, NULL); k++) {
        flow_workspace_reset(work);
        job->stage(pairing, work, job->first_group + k,
                   pairing->partners + 1 + 2 * k * pairing->group_size);
    }
}

static bool run_stage(refill job, ad_error *error)
{
    flow_pairing *pairing = job.pairing;
    for (int i = 0; i < pairing->threads; i++)
        flow_workspace_reset(&pairing->workspaces[i]);
    ad_parallel(pairing->threads, job.count, run_groups, &job);
    bool ok = true;
    for (int i = 0; ok && i < pairing->threads; i++)
        ok = ad_tape_ok(pairing->workspaces[i].tape, error);
    return ok;
}

/* A rank that failed still joins in, so that all stop. */
static bool share_partners(const flow_pairing *pairing, int64_t groups, bool paired,
                           ad_error *error)
{
    const nn_team *team = &pairing->team;
    pairing->partners[0] = !paired;
    if (team->size > 1 &&
        !team->sum(pairing->partners, 1 + 2 * groups * pairing->group_size, AD_F64, team->user))
        return ad_fail_as(error, AD_ERROR_TEAM, "the processes could not share their pairs");
    return paired && (pairing->partners[0] == 0 ||
                      ad_fail_as(error, AD_ERROR_TEAM, "another process failed to pair its rows"));
}

bool flow_pairing_prepare(flow_pairing *pairing, int64_t first, ad_error *error)
{
    int64_t first_group = first / pairing->group_size, end_group = first_group + pairing->slots;
    int64_t last_needed = (first + pairing->most_draws - 1) / pairing->group_size;
    bool overlaps = first_group >= pairing->first_ready && first_group < pairing->end_ready;
    if (overlaps && last_needed < pairing->end_ready)
        return true;
    int64_t first_missing = overlaps ? pairing->end_ready : first_group;
    int64_t count = end_group - first_missing;
    bool paired = run_stage((refill){pairing, first_missing, count, draw_and_pair}, error);
    bool ok = share_partners(pairing, count, paired, error) &&
              run_stage((refill){pairing, first_missing, count, put_in_pairs}, error);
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
