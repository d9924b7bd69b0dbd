/* Whether the samples lie nearer to the training rows than fresh rows do. */
#include "flows/evaluation/report.h"
#include <string.h>
#include <xxhash.h>

/* Only so many rows search for their neighbours, which keeps the time in proportion. */
enum { MOST_SEEKERS = 1000, AT_ONCE = 64 };

/* Rows in groups of AT_ONCE, each group column by column. */
typedef struct {
    const flow_comparison *sets;
    int64_t rows;
    const float *training, *reference;
    int64_t start;
    float *outcomes; /* of each seeker: 1 if a training row is nearest, and 1/2 at a tie */
} search;

static float coordinate(const flow_compared_column *column, double cell)
{
    if (column->is_category)
        return isnan(cell) ? INFINITY : (float)cell;
    return isnan(cell) ? 0 : (float)((cell - column->mean) / column->deviation);
}

static float *arrange(const flow_comparison *sets, const double *values, int64_t rows)
{
    int d = sets->column_count;
    float *groups = ad_arena_array(sets->arena, ad_round_up(rows, AT_ONCE), d * sizeof *groups);
    for (int64_t row = 0; groups && row < rows; row++)
        for (int k = 0; k < d; k++)
            groups[(row / AT_ONCE * d + k) * AT_ONCE + row % AT_ONCE] =
                coordinate(&sets->columns[k], values[row * sets->row_length + k]);
    return groups;
}

/* The least sum of differences, where two categories differ by 1, to any row but `skipped`. */
static float nearest(const search *job, const float *groups, const double *cells, int64_t skipped)
{
    float least = INFINITY;
    for (int64_t first = 0; first < job->rows; first += AT_ONCE) {
        float distances[AT_ONCE] = {0};
        for (int k = 0; k < job->sets->column_count; k++, groups += AT_ONCE) {
            float own = coordinate(&job->sets->columns[k], cells[k]);
            if (job->sets->columns[k].is_category)
                for (int i = 0; i < AT_ONCE; i++)
                    distances[i] += groups[i] != own ? 1.0F : 0.0F;
            else
                for (int i = 0; i < AT_ONCE; i++)
                    distances[i] += fabsf(groups[i] - own);
        }
        for (int i = 0; i < AT_ONCE; i++)
            if (distances[i] < least && first + i < job->rows && first + i != skipped)
                least = distances[i];
    }
    return least;
}

static void seek(int64_t first, int64_t end, int thread, void *context)
{
    (void)thread;
    const search *job = context;
    for (int64_t i = first; i < end; i++) {
        /* A row of the reference skips itself, and so one training row as well. */
        int64_t row = job->start + i;
        const double *cells = flow_compared_row(job->sets, row);
        float training = nearest(job, job->training, cells, row);
        float reference = nearest(job, job->reference, cells, row);
        job->outcomes[i] = training == reference ? 0.5F : (float)(training < reference);
    }
}

static double nearer_share(search job, int64_t start, int64_t available)
{
    float outcomes[MOST_SEEKERS];
    int64_t seekers = available < MOST_SEEKERS ? available : MOST_SEEKERS;
    job.start = start;
    job.outcomes = outcomes;
    ad_parallel(ad_default_threads(), seekers, seek, &job);
    double total = 0;
    for (int64_t i = 0; i < seekers; i++)
        total += outcomes[i];
    return total / (double)seekers;
}

/* 53 bits, which a double holds. All empty cells are alike, and so are both zeros. */
static double hash_of(const flow_comparison *sets, const double *cells)
{
    uint64_t hash = 0;
    for (int k = 0; k < sets->column_count; k++) {
        double cell = isnan(cells[k]) ? INFINITY : cells[k] + 0.0;
        hash = XXH3_64bits_withSeed(&cell, sizeof cell, hash);
    }
    return (double)(hash >> 11);
}

/* The shares of the samples and of the reference that equal any training row. */
static bool find_copies(const flow_comparison *sets, double shares[2], ad_error *error)
{
    int64_t total = flow_table_rows(sets->options.train);
    int64_t at_once =
        (int64_t)fmin((double)total, ceil(FLOW_COMPARED_CELLS / (double)sets->row_length));
    double *hashes = ad_arena_array(sets->arena, total, sizeof *hashes);
    double *values = ad_arena_array(sets->arena, at_once, sets->row_length * sizeof *values);
    int64_t *rows = ad_arena_array(sets->arena, at_once, sizeof *rows);
    if (!ad_arena_ok(sets->arena, error))
        return false;
    for (int64_t first = 0; first < total; first += at_once) {
        int64_t count = total - first < at_once ? total - first : at_once;
        for (int64_t i = 0; i < count; i++)
            rows[i] = first + i;
        if (!flow_codec_values(sets->options.codec, sets->options.train, rows, count, values,
                               error))
            return false;
        for (int64_t i = 0; i < count; i++)
            hashes[first + i] = hash_of(sets, values + i * sets->row_length);
    }
    qsort(hashes, total, sizeof *hashes, flow_by_first_double);
    double copies[2] = {0, 0};
    for (int64_t row = 0; row < flow_compared_rows(sets); row++) {
        double hash = hash_of(sets, flow_compared_row(sets, row));
        copies[row < sets->reference_rows] +=
            bsearch(&hash, hashes, total, sizeof *hashes, flow_by_first_double) != NULL;
    }
    shares[0] = copies[0] / (double)sets->sample_rows;
    shares[1] = copies[1] / (double)sets->reference_rows;
    return true;
}

json_t *flow_report_nearness(const flow_comparison *sets, ad_error *error)
{
    double available =
        fmin((double)flow_table_rows(sets->options.train), (double)sets->reference_rows);
    search job = {sets, (int64_t)fmin(available, fmax(MOST_SEEKERS, FLOW_COMPARED_CELLS / 2.0 /
                                                                        sets->row_length))};
    const double *training =
        flow_comparison_draw_more(sets, sets->options.train, "training rows", job.rows, error);
    double copies[2];
    if (!training || !find_copies(sets, copies, error))
        return NULL;
    job.training = arrange(sets, training, job.rows);
    job.reference = arrange(sets, sets->values, job.rows);
    if (!ad_arena_ok(sets->arena, error))
        return NULL;
    double nearer[] = {nearer_share(job, sets->starts[0], sets->sample_rows),
                       nearer_share(job, 0, sets->reference_rows)};
    json_t *figures = json_pack("{sI so so}", "rows", (json_int_t)job.rows, "nearer",
                                flow_beside_floor(nearer), "copies", flow_beside_floor(copies));
    if (!figures)
        ad_no_memory(error);
    return figures;
}
