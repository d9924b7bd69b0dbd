/* The exact assignment, by shortest augmenting paths (Jonker and Volgenant) from an auction's
 * prices. Throughout, a matched row's column is its cheapest at the present prices. */
#include "flows/transport/plans.h"
#include <float.h>
#include <string.h>
#include <tapeflow/flows/transport.h>
#include <xxhash.h>

/* A column's tag replaces the last bits of its distance, so that one minimum finds the nearest
 * column, and among equally near ones a free one, which ends the search. Distances are not
 * negative beyond rounding, so they sort as their bits do. */
enum { TAKEN = FLOW_MAX_TRANSPORT_ROWS, TAG_BITS = 2 * TAKEN - 1 };

typedef struct {
    int64_t column;
    double distance, price;
} visit;

typedef struct {
    const flow_costs *costs;
    double *prices, *distances; /* a visited or padding column has FAR for both */
    int64_t *tags, *came_from, *owners, *partner;
    const int64_t *next_twin; /* links equal rows into rings */
    visit *visits;
} search;

#define FAR (DBL_MAX / 4)

/* Offers every column a way through `row`, whose costs count from `base`. Returns the nearest. */
FLOW_VECTORISED static int64_t relax(const search *s, const double *restrict costs, int64_t row,
                                     double base)
{
    const double *restrict prices = s->prices;
    const int64_t *restrict tags = s->tags;
    double *restrict distances = s->distances;
    int64_t *restrict came_from = s->came_from;
    int64_t padded = s->costs->padded;
    int64_t nearest = INT64_MAX;
#pragma omp simd reduction(min : nearest)
    for (int64_t i = 0; i < padded; i++) {
        double through = costs[i] + prices[i] + base, before = distances[i];
        int64_t shorter = -(int64_t)(through < before);
        came_from[i] = (row & shorter) | (came_from[i] & ~shorter);
        distances[i] = through < before ? through : before;
        int64_t key;
        memcpy(&key, distances + i, sizeof key);
        key = (key & ~(int64_t)TAG_BITS) | tags[i];
        nearest = key < nearest ? key : nearest;
    }
    return nearest & (TAKEN - 1);
}

/* Matches one more row, moving others along the shortest path to a free column. */
static void augment(const search *s, int64_t start)
{
    for (int64_t i = 0; i < s->costs->padded; i++)
        s->distances[i] = FAR;
    int64_t visited = 0, column = relax(s, flow_costs_row(s->costs, start), start, 0);
    while (s->tags[column] & TAKEN) {
        int64_t row = s->owners[column], twin = row;
        double distance = s->distances[column], price = s->prices[column];
        do { /* equal rows are at one distance, and one scan serves them all */
            int64_t held = s->partner[twin];
            if (held >= 0) {
                s->visits[visited++] = (visit){held, distance, s->prices[held]};
                s->distances[held] = s->prices[held] = FAR;
            }
            twin = s->next_twin[twin];
        } while (twin != row);
        const double *costs = flow_costs_row(s->costs, row);
        column = relax(s, costs, row, distance - costs[column] - price);
    }
    for (const visit *v = s->visits; v < s->visits + visited; v++)
        s->prices[v->column] = v->price + (s->distances[column] - v->distance);
    s->tags[column] |= TAKEN;
    for (int64_t row = -1; row != start;) {
        row = s->owners[column] = s->came_from[column];
        int64_t given_up = s->partner[row];
        s->partner[row] = column;
        column = given_up;
    }
}

static const int64_t *find_twins(flow_workspace *work, const double *x, int64_t count, int64_t d)
{
    int64_t slots = 4 * count, *next = flow_take_zeros(work, count, sizeof *next);
    int64_t *firsts =
        flow_take_zeros(work, slots, sizeof *firsts); /* a hash table of rows, from 1 */
    for (int64_t row = 0; next && firsts && row < count; row++) {
        int64_t slot = (int64_t)(XXH3_64bits(x + row * d, d * sizeof *x) % slots);
        while (firsts[slot] && memcmp(x + (firsts[slot] - 1) * d, x + row * d, d * sizeof *x) != 0)
            slot = (slot + 1) % slots;
        firsts[slot] = firsts[slot] ? firsts[slot] : row + 1;
        next[row] = next[firsts[slot] - 1];
        next[firsts[slot] - 1] = row;
    }
    return firsts ? next : NULL;
}

bool flow_assign(flow_workspace *work, flow_point_sets sets, int64_t *partner)
{
    flow_costs costs;
    if (!flow_costs_make(&costs, work, sets, true))
        return false;
    search s = {&costs, flow_auction_prices(work, &costs), .partner = partner};
    s.distances = flow_take_zeros(work, costs.padded, sizeof *s.distances);
    s.tags = flow_take_zeros(work, costs.padded, sizeof *s.tags);
    s.came_from = flow_take_zeros(work, costs.padded, sizeof *s.came_from);
    s.owners = flow_take_zeros(work, costs.count, sizeof *s.owners);
    s.next_twin = find_twins(work, sets.x1, sets.count, sets.d);
    s.visits = flow_take_zeros(work, costs.count, sizeof *s.visits);
    if (!s.prices || !s.distances || !s.tags || !s.came_from || !s.owners || !s.next_twin ||
        !s.visits)
        return false;
    for (int64_t i = 0; i < costs.count; i++) {
        s.tags[i] = i;
        partner[i] = -1;
    }
    for (int64_t i = costs.count; i < costs.padded; i++)
        s.prices[i] = FAR;
    for (int64_t row = 0; row < costs.count; row++)
        augment(&s, row);
    return true;
}

bool flow_ot_pair(int64_t rows, int64_t d, const double *x0, const double *x1, int64_t *partner,
                  ad_error *error)
{
    flow_workspace work;
    if (!flow_workspace_open(&work, 0, error))
        return false;
    flow_assign(&work, (flow_point_sets){rows, d, x0, x1}, partner);
    return flow_workspace_close(&work, error);
}
