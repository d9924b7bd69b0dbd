/* Bertsekas's auction with epsilon scaling, on rounded costs. It only has to come close: the exact
 * search that follows is right for any prices, and quick for good ones. */
#include "flows/transport/plans.h"
#include <math.h>

/* An amount of money is in the high bits of a word. A cost also has its column's number in the low
 * bits, so one minimum finds both. Prices stay below twice the largest cost plus two bids, which
 * leaves room for their sum. */
#define LARGEST_COST 0x1p30

/* Raises are in units of the sets' variance, and the last is shared among the rows. */
#define FIRST_RAISE 0.5
#define LAST_RAISE 0.02

enum { RAISE_RATIO = 5, AT_ONCE = 8 };

typedef struct {
    int64_t count, padded;
    uint32_t unit; /* the least amount */
    uint32_t *costs, *prices;
    int32_t *owners, *queue;
} auction;

FLOW_VECTORISED static void round_row(const auction *sale, const double *restrict row, double scale,
                                      uint32_t *restrict out)
{
    uint32_t amount = ~(sale->unit - 1);
    int32_t padded = (int32_t)sale->padded;
#pragma omp simd
    for (int32_t i = 0; i < padded; i++)
        out[i] = ((uint32_t)(int32_t)(row[i] * scale + 0.5) & amount) | (uint32_t)i;
    for (int64_t i = sale->count; i < padded; i++)
        out[i] = UINT32_MAX;
}

static inline uint32_t lesser(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

typedef struct {
    uint32_t best, second;
} offers;

static inline __attribute__((always_inline)) offers
two_cheapest(const uint32_t *costs, const uint32_t *prices, int64_t padded)
{
    uint32_t best = UINT32_MAX, gap = UINT32_MAX;
#pragma omp simd reduction(min : best) simdlen(FLOW_LANES)
    for (int64_t i = 0; i < padded; i++)
        best = lesser(best, costs[i] + prices[i]);
#pragma omp simd reduction(min : gap) simdlen(FLOW_LANES)
    for (int64_t i = 0; i < padded; i++) /* the best offer wraps round to the largest */
        gap = lesser(gap, costs[i] + prices[i] - (best + 1));
    return (offers){best, best + 1 + gap};
}

/* Up to AT_ONCE rows bid before any price changes, so that their scans overlap in the processor.
 * Rows that are left without a column go to `unserved`. Returns how many. */
FLOW_VECTORISED static int64_t take_bids(const auction *sale, uint32_t raise, const int32_t *rows,
                                         int64_t count, int32_t *unserved)
{
    uint32_t column_bits = sale->unit - 1, columns[AT_ONCE], bids[AT_ONCE];
    for (int64_t k = 0; k < count; k++) {
        const uint32_t *costs = sale->costs + rows[k] * sale->padded;
        offers found = two_cheapest(costs, sale->prices, sale->padded);
        columns[k] = found.best & column_bits;
        bids[k] = (found.second | column_bits) - (costs[columns[k]] | column_bits) + raise;
    }
    int64_t losers = 0;
    for (int64_t k = 0; k < count; k++) {
        int32_t loser = rows[k];
        if (bids[k] >= sale->prices[columns[k]] + raise) {
            sale->prices[columns[k]] = bids[k];
            loser = sale->owners[columns[k]];
            sale->owners[columns[k]] = rows[k];
        }
        unserved[losers] = loser;
        losers += loser >= 0;
    }
    return losers;
}

/* Rows outbid each other by at least `raise`, until each holds a column. */
static void hold_round(const auction *sale, uint32_t raise)
{
    uint32_t lowest = UINT32_MAX;
    for (int32_t i = 0; i < sale->count; i++) {
        sale->owners[i] = -1;
        sale->queue[i] = i;
        lowest = lesser(lowest, sale->prices[i]);
    }
    for (int64_t i = 0; i < sale->count; i++)
        sale->prices[i] -= lowest;
    for (int64_t waiting = sale->count; waiting > 0;) {
        int64_t unserved = 0;
        for (int64_t k = 0; k < waiting; k += AT_ONCE)
            unserved += take_bids(sale, raise, sale->queue + k, lesser(AT_ONCE, waiting - k),
                                  sale->queue + unserved);
        waiting = unserved;
    }
}

double *flow_auction_prices(flow_workspace *work, const flow_costs *costs)
{
    int64_t count = costs->count, padded = costs->padded;
    auction sale = {count, padded, .unit = FLOW_LANES};
    while (sale.unit < padded)
        sale.unit *= 2;
    sale.costs = flow_take(work, count * padded, sizeof *sale.costs);
    sale.prices = flow_take_zeros(work, padded, sizeof *sale.prices);
    sale.owners = flow_take_zeros(work, count, sizeof *sale.owners);
    sale.queue = flow_take_zeros(work, count, sizeof *sale.queue);
    double *prices = flow_take_zeros(work, padded, sizeof *prices);
    if (!ad_tape_ok(work->tape, NULL) || !prices)
        return NULL;
    if (costs->bound == 0)
        return prices;
    double scale = LARGEST_COST / costs->bound;
    for (int64_t j = 0; j < count; j++)
        round_row(&sale, flow_costs_row(costs, j), scale, sale.costs + j * padded);
    uint32_t units = (uint32_t)(fmin(FIRST_RAISE * scale, LARGEST_COST / 8) / sale.unit);
    uint32_t last = (uint32_t)(LAST_RAISE / (double)count * scale / sale.unit);
    for (; units > last; units /= RAISE_RATIO)
        hold_round(&sale, units * sale.unit);
    for (int64_t i = 0; i < count; i++)
        prices[i] = sale.prices[i] / scale;
    return prices;
}
