#include "flows/training/pairing.h"
#include "ad/support.h"
#include "flows/transport/plans.h"
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tapeflow/flows/transport.h>

/* Groups differ in how long they take, which evens out over several for each thread. Large ones
 * are not worth the memory or the wait. */
enum { GROUPS_AHEAD_PER_THREAD = 8, NUMBERS_AHEAD_PER_THREAD = 1 << 13 };

struct flow_pairing {
    const flow_ends *ends;
    const flow_train_options *options;
    int64_t group_size, most_draws, slots; /* group k is kept in slot k % slots of the ring */
    int64_t first_ready, end_ready;        /* groups */
    flow_draws ring;
    ad_tape *storage;
    int threads;
    ad_tape *workspaces[];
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
    ad_tape *storage = flow_workspace(options->train.compute.threads, error);
    if (!storage)
        return NULL;
    int threads = ad_tape_settings(storage).threads;
    flow_pairing *pairing = calloc(1, sizeof *pairing + threads * sizeof(ad_tape *));
    if (!pairing) {
        ad_tape_free(storage);
        ad_fail(error, "out of memory for transport");
        return NULL;
    }
    *pairing =
        (flow_pairing){ends, options, size, most_draws, .storage = storage, .threads = threads};
    pairing->slots = (most_draws + size - 1) / size + (most_draws % size != 0);
    int64_t each = 1 + NUMBERS_AHEAD_PER_THREAD / (size * ends->flow->d);
    int64_t ahead = threads * (each < GROUPS_AHEAD_PER_THREAD ? each : GROUPS_AHEAD_PER_THREAD);
    if (work_ahead && threads > 1)
        pairing->slots += ahead - 1;
    bool ok = true;
    for (int i = 0; ok && i < threads; i++)
        ok = (pairing->workspaces[i] = flow_workspace(1, error)) != NULL;
    if (ok)
        flow_draws_alloc(ends->flow, pairing->storage, pairing->slots * size, &pairing->ring);
    if (ok && ad_tape_ok(pairing->storage, error))
        return pairing;
    flow_pairing_free(pairing);
    return NULL;
}

void flow_pairing_free(flow_pairing *pairing)
{
    if (!pairing)
        return;
    for (int i = 0; i < pairing->threads; i++)
        ad_tape_free(pairing->workspaces[i]);
    ad_tape_free(pairing->storage);
    free(pairing);
}

/* The draws of one class in one group. */
typedef struct {
    int64_t group, count;
    const int64_t *rows;
    const flow_draws *draws;
} class_members;

/* The members' points, each followed by its target's conditions, weighted. A source point thereby
 * belongs to the conditions that it was drawn beside, and stays with ones like them. */
static double *points_with_conditions(const flow_pairing *pairing, ad_tape *tape,
                                      const class_members *members, const double *x)
{
    int64_t d = pairing->ends->flow->d, conditions = pairing->ends->flow->network.conditions;
    double weight = sqrt(pairing->options->condition_weight * (double)d);
    double *points = ad_tape_alloc(tape, members->count * (d + conditions) * sizeof *points);
    for (int64_t i = 0; points && i < members->count; i++) {
        double *point = points + i * (d + conditions);
        memcpy(point, x + members->rows[i] * d, d * sizeof *point);
        for (int64_t k = 0; k < conditions; k++)
            point[d + k] = weight * members->draws->conditions[members->rows[i] * conditions + k];
    }
    return points;
}

static bool draw_from_plan(const flow_pairing *pairing, ad_tape *tape, const class_members *members,
                           flow_point_sets sets, int64_t *chosen)
{
    const flow_definition *flow = pairing->ends->flow;
    double epsilon = pairing->options->sinkhorn_epsilon, noise = flow->spec.path.noise;
    if (epsilon == 0)
        epsilon =
            flow->spec.path.gamma == FLOW_GAMMA_BRIDGE ? 2 * noise * noise : (double)flow->d / 10;
    double *plan = ad_tape_alloc(tape, sets.count * sets.count * sizeof *plan);
    if (!plan || !flow_sinkhorn(tape, sets, epsilon, plan))
        return false;
    ad_stream stream = ad_stream_named(pairing->options->train.seed, "plan", members->group);
    for (int64_t j = 0; j < sets.count; j++) {
        double left = ad_draw_uniform(stream, members->rows[j]);
        int64_t i = 0;
        for (; i < sets.count - 1 && left > plan[j * sets.count + i]; i++)
            left -= plan[j * sets.count + i];
        chosen[j] = i;
    }
    return true;
}

static void pair_class(const flow_pairing *pairing, ad_tape *tape, const class_members *members,
                       int64_t *partner)
{
    const flow_definition *flow = pairing->ends->flow;
    ad_mark mark = ad_tape_mark(tape);
    flow_point_sets sets = {members->count, flow->d + flow->network.conditions,
                            points_with_conditions(pairing, tape, members, members->draws->x0),
                            points_with_conditions(pairing, tape, members, members->draws->x1)};
    int64_t *chosen = flow_zeros(tape, members->count, sizeof *chosen);
    if (sets.x0 && sets.x1 && chosen &&
        (flow->spec.coupling == FLOW_OT ? flow_assign(tape, sets, chosen)
                                        : draw_from_plan(pairing, tape, members, sets, chosen)))
        for (int64_t j = 0; j < members->count; j++)
            partner[members->rows[j]] = members->rows[chosen[j]];
    ad_tape_rewind(tape, mark);
}

static void pair_classes(const flow_pairing *pairing, ad_tape *tape, int64_t group,
                         const flow_draws *draws, int64_t *partner)
{
    int64_t size = pairing->group_size, *rows = flow_zeros(tape, size, sizeof *rows);
    bool *done = flow_zeros(tape, size, sizeof *done);
    for (int64_t leader = 0; rows && done && leader < size; leader++) {
        if (done[leader])
            continue;
        class_members members = {group, 0, rows, draws};
        for (int64_t row = leader; row < size; row++)
            if (!draws->labels || draws->labels[row] == draws->labels[leader]) {
                rows[members.count++] = row;
                done[row] = true;
            }
        pair_class(pairing, tape, &members, partner);
    }
}

static void pair_group(const flow_pairing *pairing, ad_tape *tape, int64_t group)
{
    const flow_definition *flow = pairing->ends->flow;
    const flow_hooks *hooks = &pairing->options->hooks;
    int64_t size = pairing->group_size, d = flow->d;
    int64_t *partner = ad_tape_alloc(tape, size * sizeof *partner);
    flow_draws draws;
    if (!partner || !flow_draw_ends(pairing->ends, tape, (nn_slice){group, 0, size}, &draws))
        return;
    for (int64_t j = 0; j < size; j++)
        partner[j] = j;
    if (hooks->pair) {
        flow_request target = {
            0,           size,
            NULL,        ad_stream_named(pairing->options->train.seed, "plan", group),
            draws.x1,    draws.conditions,
            draws.labels};
        hooks->pair(draws.x0, &target, partner, hooks->user);
    } else {
        pair_classes(pairing, tape, group, &draws, partner);
    }
    int64_t first = group % pairing->slots * size;
    flow_draws_copy(flow, &pairing->ring, first, &draws, 0, size);
    for (int64_t j = 0; j < size; j++)
        if (partner[j] >= 0 && partner[j] < size)
            memcpy(pairing->ring.x0 + (first + j) * d, draws.x0 + partner[j] * d,
                   d * sizeof(double));
        else
            ad_tape_fail(tape, "the pairing hook chose row %" PRId64 " of %" PRId64, partner[j],
                         size);
}

typedef struct {
    const flow_pairing *pairing;
    int64_t first_group;
} refill;

static void pair_groups(int64_t first, int64_t end, int thread, void *context)
{
    const refill *job = context;
    ad_tape *tape = job->pairing->workspaces[thread];
    ad_mark mark = ad_tape_mark(tape);
    for (int64_t k = first; k < end; k++) {
        pair_group(job->pairing, tape, job->first_group + k);
        ad_tape_rewind(tape, mark);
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
        ad_tape_reset(pairing->workspaces[i]);
    ad_parallel(pairing->threads, end_group - first_missing, pair_groups,
                &(refill){pairing, first_missing});
    bool ok = true;
    for (int i = 0; ok && i < pairing->threads; i++)
        ok = ad_tape_ok(pairing->workspaces[i], error);
    pairing->first_ready = first_group;
    pairing->end_ready = ok ? end_group : first_group;
    return ok;
}

bool flow_pairing_read(const flow_pairing *pairing, ad_tape *tape, int64_t first, int64_t count,
                       flow_draws *draws)
{
    const flow_definition *flow = pairing->ends->flow;
    if (!flow_draws_alloc(flow, tape, count, draws))
        return false;
    /* A check of the loss may ask for a few more rows than a tiny batch has; they wrap round. */
    int64_t ring_size = pairing->slots * pairing->group_size;
    for (int64_t done = 0; done < count;) {
        int64_t at = (first + done) % ring_size;
        int64_t run = count - done < ring_size - at ? count - done : ring_size - at;
        flow_draws_copy(flow, draws, done, &pairing->ring, at, run);
        done += run;
    }
    return true;
}
