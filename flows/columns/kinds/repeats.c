/* Why a column's numbers repeat: some are rounded more coarsely, and some values are notable. */
#include "flows/columns/kinds/numbers.h"
#include "flows/table/number.h"

/* The share of cells whose value occurs once estimates how often a new value turns up. */
static bool is_list(const flow_number_sample *sample)
{
    int64_t singles = 0;
    for (int64_t i = 0; i < sample->run_count; i++)
        singles += sample->runs[i].count == 1;
    return 50 * singles <= sample->count;
}

/* ---- Roundings ---- */

/* How many cells are multiples of the step. No one value counts for much, since it may be notable.
 */
static double count_multiples(const flow_number_sample *sample, double step)
{
    double count = 0, most = fmax((double)sample->count / 50, 1);
    for (const flow_run *run = sample->runs; run < sample->runs + sample->run_count; run++)
        if (step == 0 || (run->value != 0 && flow_is_multiple(run->value, step)))
            count += fmin((double)run->count, most);
    return count;
}

/* The nats that are saved if `coarse` of `fine` cells are known to be multiples of a step that
 * chance would give them once in `ratio` times. */
static double saving(double coarse, double fine, double ratio)
{
    double share = coarse / fine;
    if (!(share * ratio > 1.5) || coarse < 4 * FLOW_CROWD)
        return 0;
    return coarse * log(share * ratio) +
           (share < 1 ? (fine - coarse) * log((1 - share) / (1 - 1 / ratio)) : 0);
}

enum { LADDER = 32 };

typedef struct {
    double steps[LADDER], counts[LADDER]; /* the first is the grid's own */
    int count;
} ladder;

static void climb(ladder *rungs, const flow_modelled *column, const flow_number_sample *sample)
{
    static const double of_time[] = {1, 10, 60, 300, 900, 1800, 3600, 86400};
    bool is_time = column->kind->type.notation != &flow_number_notation;
    double finest = flow_grid_step(&column->grid);
    double spread = sample->sorted[sample->count * 9 / 10] - sample->sorted[sample->count / 10];
    /* Significant digits round the large numbers by themselves. */
    double large =
        fmax(-sample->sorted[sample->count / 100], sample->sorted[sample->count * 99 / 100]);
    if (column->grid.digits && large > 0)
        finest =
            fmax(finest, flow_shift_decimal(1, (int)floor(log10(large)) + 1 - column->grid.digits));
    *rungs = (ladder){{finest}, {count_multiples(sample, 0)}, 1};
    int top = (int)floor(log10(spread));
    for (int i = 0; i < (is_time ? 8 : 16); i++) {
        double step = is_time ? of_time[i] : flow_shift_decimal(i % 2 ? 5 : 1, top - 7 + i / 2);
        if (step > 1.5 * finest && 3 * step < spread &&
            (finest < 1e-6 * step || flow_is_multiple(step, finest))) {
            rungs->steps[rungs->count] = step;
            rungs->counts[rungs->count++] = count_multiples(sample, step);
        }
    }
}

/* The best chain of at most `room` steps above rung `from`, and what it saves. */
static double best_chain(const ladder *rungs, int from, int room, double price, int *chain)
{
    double best = 0;
    chain[0] = 0;
    for (int next = from + 1; room > 0 && next < rungs->count; next++) {
        int rest[FLOW_MOST_STEPS + 1];
        double ratio = fmin(rungs->steps[next] / rungs->steps[from], 1e12);
        double saved = saving(rungs->counts[next], rungs->counts[from], ratio) - price;
        if (saved <= 0 || (saved += best_chain(rungs, next, room - 1, price, rest)) <= best)
            continue;
        best = saved;
        chain[0] = next;
        memcpy(chain + 1, rest, (size_t)room * sizeof *rest);
    }
    return best;
}

bool flow_fit_roundings(flow_modelled *column, const flow_number_sample *sample)
{
    column->step_count = 0;
    if (!column->is_detailed || column->grid.phase != 0 || column->grid.multiple <= 0 ||
        sample->sorted[sample->count * 9 / 10] == sample->sorted[sample->count / 10])
        return true;
    /* The last digits of a few codes are no rounding, however often the codes repeat. */
    double places = (sample->sorted[sample->count * 9 / 10] - sample->sorted[sample->count / 10]) /
                    flow_grid_step(&column->grid);
    if (is_list(sample) && places > 20 * (double)sample->run_count)
        return true;
    ladder rungs;
    climb(&rungs, column, sample);
    int chain[FLOW_MOST_STEPS + 1];
    best_chain(&rungs, 0, FLOW_MOST_STEPS, 15 + 0.01 * (double)sample->count, chain);
    if (!column->steps && !(column->steps = flow_zeros(FLOW_MOST_STEPS, sizeof *column->steps)))
        return false;
    for (; chain[column->step_count]; column->step_count++)
        column->steps[column->step_count] = rungs.steps[chain[column->step_count]];
    return true;
}

/* ---- Notable values ---- */

enum { NEIGHBOURS = 5, FEW_VALUES = 40 };

static int compare_counts(const void *left, const void *right)
{
    const flow_run *a = left, *b = right;
    return a->count != b->count ? (a->count < b->count) - (a->count > b->count)
                                : flow_compare_numbers(&a->value, &b->value);
}

/* How many cells a smooth law would give run `i`, to judge by those around it. `runs` are rounded
 * alike, to `step`. */
static double expected_count(const flow_run *runs, int64_t count, int64_t i, double step)
{
    int64_t first = i > NEIGHBOURS ? i - NEIGHBOURS : 0;
    int64_t length = (i + NEIGHBOURS < count ? i + NEIGHBOURS + 1 : count) - first;
    double counts[2 * NEIGHBOURS + 1];
    for (int64_t k = 0; k < length; k++)
        counts[k] = (double)runs[first + k].count;
    qsort(counts, (size_t)length, sizeof *counts, flow_compare_numbers);
    double places = 1 + (runs[first + length - 1].value - runs[first].value) / step;
    return counts[(length - 1) / 2] * fmin((double)length / places, 1);
}

/* Numbers that are finer than the grid are a class of their own, after the roundings. */
static int class_of(const flow_modelled *column, double x)
{
    double off_grid = fabs(flow_grid_round(&column->grid, x) - x);
    return off_grid > 1e-6 * fabs(x) ? column->step_count + 1 : flow_rounding_of(column, x);
}

bool flow_fit_notable(flow_modelled *column, const flow_number_sample *sample)
{
    flow_run *alike = flow_zeros(2 * sample->run_count, sizeof *alike);
    if (!alike)
        return false;
    flow_run *found = alike + sample->run_count;
    bool listed = is_list(sample), are_few = listed && sample->run_count <= FEW_VALUES &&
                                             (column->is_detailed || flow_is_counted(column));
    /* To the continuous flow a notable value is a hole in its density, so only a pile is worth it.
     */
    double least_share = are_few ? 0 : !column->is_detailed ? FLOW_PILE_SHARE : listed ? 0 : 0.001;
    int64_t count = 0;
    for (int rounding = 0; rounding <= column->step_count + 1; rounding++) {
        int64_t length = 0;
        for (int64_t i = 0; i < sample->run_count; i++)
            if (class_of(column, sample->runs[i].value) == rounding)
                alike[length++] = sample->runs[i];
        for (const flow_run *run = alike; run < alike + length; run++) {
            if (!run->is_shared || (double)run->count < least_share * (double)sample->count)
                continue;
            double step = rounding && rounding <= column->step_count
                              ? column->steps[rounding - 1]
                              : flow_grid_cell(&column->grid, run->value);
            double seen = (double)run->count,
                   expected = expected_count(alike, length, run - alike, step);
            /* Under a Poisson law, against the odds that one of so many values stands out. */
            double surprise = seen * log(seen / expected) - seen + expected;
            if (are_few || (seen >= 3 * expected && surprise > 3 + log((double)sample->run_count)))
                found[count++] = *run;
        }
    }
    qsort(found, (size_t)count, sizeof *found, compare_counts);
    count = count < FLOW_MOST_NOTABLE ? count : FLOW_MOST_NOTABLE;
    column->notable = flow_zeros(count, sizeof *column->notable);
    for (; column->notable && column->notable_count < count; column->notable_count++)
        column->notable[column->notable_count] = found[column->notable_count].value;
    if (column->notable)
        qsort(column->notable, (size_t)count, sizeof *column->notable, flow_compare_numbers);
    free(alike);
    return column->notable != NULL;
}
