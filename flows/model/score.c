#include "flows/model/batch.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tapeflow/flows/generate.h>

enum { DEFAULT_DRAWS = 4 };

typedef struct {
    flow_score_options options;
    flow_batch batch;
    flow_dataset *dataset;
    int64_t point_size;
    double *offsets, *densities, *errors; /* each [capacity], in one block */
    double error_squares;
} scorer;

/* log(e^a + e^b) */
static double log_add(double a, double b)
{
    double larger = fmax(a, b);
    return isinf(larger) ? larger : larger + log(exp(a - larger) + exp(b - larger));
}

/* Adds each row's density at one more point of its cell to the logarithms in `sums`. */
static bool add_draw(scorer *work, int64_t first, int64_t count, int draw, double *sums,
                     ad_error *error)
{
    flow_batch *batch = &work->batch;
    ad_stream noise = ad_stream_named(work->options.solve.seed, "cells", (uint64_t)draw);
    if (!flow_dataset_score(work->dataset, first, count, noise, batch->encoded, work->offsets,
                            error))
        return false;
    for (int64_t i = 0; i < count; i++)
        if (isinf(work->offsets[i])) /* its point means nothing, and must not upset the solver */
            memset(batch->points.x + i * work->point_size, 0, work->point_size * sizeof(double));
    batch->points.first = first;
    batch->points.count = count;
    if (!flow_log_density(batch->sampler, &batch->points, work->densities, work->errors, error))
        return false;
    for (int64_t i = 0; i < count; i++) {
        double density = work->densities[i] + work->offsets[i];
        sums[i] = draw ? log_add(sums[i], density) : density;
        if (isfinite(density))
            work->error_squares += work->errors[i] * work->errors[i];
    }
    return true;
}

static bool score_rows(scorer *work, int64_t rows, double *log_density, flow_score_report *report,
                       ad_error *error)
{
    const flow_score_options *options = &work->options;
    report->kind = flow_dataset_density_kind(work->dataset, &report->comparable);
    int draws = report->kind == FLOW_DENSITY_EXACT ? 1
                : options->draws > 0               ? options->draws
                : options->solve.probes            ? 1
                                                   : DEFAULT_DRAWS;
    int64_t capacity = work->batch.capacity;
    for (int64_t first = 0; first < rows; first += capacity) {
        int64_t count = rows - first < capacity ? rows - first : capacity;
        for (int draw = 0; draw < draws; draw++)
            if (!add_draw(work, first, count, draw, log_density + first, error))
                return false;
        for (int64_t i = first; i < first + count; i++)
            log_density[i] -= log(draws);
        if (options->progress)
            options->progress(first + count, options->user);
    }
    report->probe_error = sqrt(work->error_squares / (double)rows) / draws;
    return true;
}

bool flow_model_score(const flow_model *model, const flow_table *table,
                      const flow_score_options *options, double *log_density,
                      flow_score_report *report, ad_error *error)
{
    scorer work = {options ? *options : (flow_score_options){flow_sample_defaults()},
                   .point_size = ad_shape_size(model->spec.network.sample)};
    bool ok = flow_check(&model->spec, FLOW_FOR_DENSITY, error) &&
              flow_batch_open(&work.batch, model, &work.options.solve, false, error);
    work.dataset = ok ? flow_dataset_create(model->codec, table, FLOW_USE_ROWS, error) : NULL;
    work.offsets = work.dataset ? flow_batch_array(&work.batch, 3, error) : NULL;
    ok = work.offsets != NULL;
    if (ok) {
        work.densities = work.offsets + work.batch.capacity;
        work.errors = work.densities + work.batch.capacity;
        flow_score_report unwanted;
        ok = score_rows(&work, flow_table_rows(table), log_density, report ? report : &unwanted,
                        error);
    }
    free(work.offsets);
    flow_dataset_free(work.dataset);
    flow_batch_close(&work.batch);
    return ok;
}
