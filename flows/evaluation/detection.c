/* How well a classifier tells the samples from the reference, on rows that it did not learn from.
 */
#include "flows/evaluation/report.h"
#include "flows/evaluation/trees.h"

enum { FOLDS = 3, JOBS = 2 * FOLDS, MOST_BINS = 255 };

/* Of each class. With fewer rows the trees could hardly split, and would pass anything. */
enum { LEAST_ROWS = 50, MOST_ROWS = 20000, MOST_CELLS = 500000 };

/* The first `rows` of the reference against as many from `data.first_positive`, in one fold. */
typedef struct {
    flow_tree_data data;
    int64_t rows;
    int fold;
    flow_booster *booster;
    int32_t *listed;
    double *scores, auc;
} trial;

/* The chance that a positive scores above a negative, where a tie counts half. */
static double area_under_curve(double *negatives, double *positives, int64_t count)
{
    qsort(negatives, count, sizeof *negatives, flow_by_first_double);
    qsort(positives, count, sizeof *positives, flow_by_first_double);
    int64_t below = 0, not_above = 0, total = 0;
    for (int64_t i = 0; i < count; i++) {
        while (below < count && negatives[below] < positives[i])
            below++;
        while (not_above < count && negatives[not_above] <= positives[i])
            not_above++;
        total += below + not_above;
    }
    return (double)total / (double)(2 * count * count);
}

static void run_trials(int64_t first, int64_t end, int thread, void *context)
{
    (void)thread;
    for (trial *t = (trial *)context + first; t < (trial *)context + end; t++) {
        if (t->rows < LEAST_ROWS)
            continue;
        int64_t taught = 0, scored = 2 * t->rows, positive = t->data.first_positive, count = 0;
        for (int64_t row = 0; row < t->rows; row++)
            for (int64_t start = 0; start <= positive; start += positive)
                t->listed[row % FOLDS == t->fold ? --scored : taught++] = (int32_t)(start + row);
        const float *log_odds = flow_booster_fit(t->booster, t->listed, taught, 2 * t->rows);
        for (int64_t row = t->fold; row < t->rows; row += FOLDS, count++) {
            t->scores[count] = log_odds[row];
            t->scores[t->rows + count] = log_odds[positive + row];
        }
        t->auc = area_under_curve(t->scores, t->scores + t->rows, count);
    }
}

json_t *flow_report_detection(const flow_comparison *sets)
{
    flow_tree_bins *columns = ad_arena_array(sets->arena, sets->examined, sizeof *columns);
    uint8_t *bins = ad_arena_array(sets->arena, flow_compared_rows(sets), sets->examined);
    for (int i = 0; columns && bins && i < sets->examined; i++)
        columns[i] = (flow_tree_bins){
            flow_comparison_bin(sets, &sets->columns[i], MOST_BINS, bins + i, sets->examined),
            !sets->columns[i].is_category};
    if (sets->arena->failed)
        return NULL;
    /* The floor is about 1/2 on any number of rows, so the samples meet the whole reference. */
    double most = fmin(MOST_ROWS, MOST_CELLS / (double)sets->examined);
    int64_t rows[] = {
        (int64_t)fmin(most, fmin((double)sets->sample_rows, (double)sets->reference_rows)),
        (int64_t)fmin(most / 2, (double)sets->half_rows)};
    trial trials[JOBS];
    for (int job = 0; job < JOBS; job++) {
        trial *t = &trials[job];
        *t = (trial){
            {flow_compared_rows(sets), sets->examined, columns, bins, sets->starts[job % 2]},
            rows[job % 2],
            job / 2,
            .auc = NAN};
        t->booster = flow_booster_create(&t->data, sets->arena);
        t->listed = ad_arena_array(sets->arena, 2 * t->rows, sizeof *t->listed);
        t->scores = ad_arena_array(sets->arena, 2 * t->rows, sizeof *t->scores);
    }
    if (sets->arena->failed)
        return NULL;
    ad_parallel(ad_default_threads(), JOBS, run_trials, trials);
    double auc[2] = {0, 0};
    for (int job = 0; job < JOBS; job++)
        auc[job % 2] += trials[job].auc / FOLDS;
    return json_pack("{sI so}", "rows", (json_int_t)rows[0], "auc", flow_beside_floor(auc));
}
