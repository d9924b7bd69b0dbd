#include "ad/support.h"
#include "nn/lanes.h"
#include "nn/store.h"
#include <stdlib.h>
#include <string.h>

enum { MOST_THREADS = 1024 };

static int64_t clamp(int64_t value, int64_t low, int64_t high)
{
    return value < low ? low : (value > high ? high : value);
}

/* A slice's values should stay in cache, but each slice also reads every parameter and adds to its
 * gradient, and records each op anew. */
static int64_t default_slice_rows(const nn_params *params)
{
    enum { CACHED_ELEMENTS = 384 * 1024, MOST_ROWS = 256 };
    int64_t budget = 8 * params->size > CACHED_ELEMENTS ? 8 * params->size : CACHED_ELEMENTS;
    int64_t per_row = params->row_elements > 1 ? params->row_elements : 1;
    return clamp(budget / per_row, 1, MOST_ROWS);
}

nn_workers *nn_workers_create(const nn_params *params, const nn_compute *compute, ad_error *error)
{
    if (!ad_given(params, "params", error))
        return NULL;
    nn_compute how = compute ? *compute : (nn_compute){0};
    if (how.threads < 0 || how.threads > MOST_THREADS || how.slice_rows < 0) {
        ad_fail(error, "threads must be from 0 to %d, and a slice's rows at least 0", MOST_THREADS);
        return NULL;
    }
    ad_tape_options options = {params->dtype, how.tier, how.threads, how.bfloat16,
                               .mixed = how.mixed};
    ad_tape *shared_tape = ad_tape_create(&options, error);
    if (!shared_tape)
        return NULL;
    int threads = ad_tape_settings(shared_tape).threads;
    nn_workers *workers = malloc(sizeof *workers);
    nn_lane *lanes = ad_allocate(threads * sizeof *lanes);
    if (!workers || !lanes) {
        free(workers);
        free(lanes);
        ad_tape_free(shared_tape);
        ad_fail_as(error, AD_ERROR_MEMORY, "out of memory for %d workers", threads);
        return NULL;
    }
    memset(lanes, 0, threads * sizeof *lanes);
    *workers =
        (nn_workers){params, threads, how.slice_rows ? how.slice_rows : default_slice_rows(params),
                     lanes, shared_tape};
    options.threads = 1;
    for (int i = 0; i < threads; i++) {
        lanes[i].tape = ad_tape_create(&options, error);
        if (!lanes[i].tape) {
            nn_workers_free(workers);
            return NULL;
        }
    }
    return workers;
}

void nn_workers_free(nn_workers *workers)
{
    if (!workers)
        return;
    for (int i = 0; i < workers->threads; i++)
        ad_tape_free(workers->lanes[i].tape);
    ad_tape_free(workers->shared_tape);
    free(workers->lanes);
    free(workers);
}

int nn_lanes_for(const nn_workers *workers, int64_t rows)
{
    enum { LARGE_STORE = 256 * 1024 };
    const nn_params *params = workers->params;
    /* Where the parameters dwarf a lane's own values, it is better to split each op. */
    int64_t own_values = rows / workers->threads * params->row_elements;
    if (params->size > LARGE_STORE && params->size > 2 * own_values)
        return 1;
    return (int)clamp(rows, 1, workers->threads);
}

typedef struct {
    nn_workers *workers;
    int lanes;
    nn_slice rows;
    nn_lane_job job;
    void *user;
} run;

static ad_tape *tape_of(const run *r, int lane)
{
    return r->lanes == 1 ? r->workers->shared_tape : r->workers->lanes[lane].tape;
}

static void run_lane(int64_t first, int64_t end, int index, void *context)
{
    const run *r = context;
    nn_lane *lane = &r->workers->lanes[index];
    ad_tape *tape = tape_of(r, index);
    lane->total = 0;
    ad_tape_reset(tape);
    nn_scope *net = nn_bind(r->workers->params, tape, lane->gradient);
    ad_mark bound = ad_tape_mark(tape);
    int64_t rows = end - first, slices = (rows - 1) / r->workers->slice_rows + 1;
    ad_expect_reuse(tape, slices > 1);
    for (int64_t i = 0; i < slices && ad_tape_ok(tape, NULL); i++) {
        int64_t from = first + rows * i / slices, to = first + rows * (i + 1) / slices;
        r->job(net, (nn_slice){r->rows.step, r->rows.first + from, to - from}, lane, r->user);
        ad_tape_rewind(tape, bound);
    }
}

bool nn_run_lanes(nn_workers *workers, nn_slice rows, nn_lane_job job, void *user, ad_error *error)
{
    if (rows.count < 1)
        return rows.count == 0 || ad_fail(error, "cannot run on a negative number of rows");
    run r = {workers, nn_lanes_for(workers, rows.count), rows, job, user};
    ad_parallel(r.lanes, rows.count, run_lane, &r);
    for (int lane = 0; lane < r.lanes; lane++)
        if (!ad_tape_ok(tape_of(&r, lane), error))
            return false;
    return true;
}

typedef struct {
    nn_job job;
    void *user;
} plain_job;

static void run_plain(nn_scope *net, nn_slice rows, nn_lane *lane, void *user)
{
    (void)lane;
    const plain_job *plain = user;
    plain->job(net, rows, plain->user);
}

bool nn_workers_run(nn_workers *workers, nn_slice rows, nn_job job, void *user, ad_error *error)
{
    return ad_given(workers, "workers", error) &&
           nn_run_lanes(workers, rows, run_plain, &(plain_job){job, user}, error);
}
