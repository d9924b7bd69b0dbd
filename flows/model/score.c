#include "flows/columns/dataset.h"
#include "flows/columns/kinds/numbers.h"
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
    int64_t point_size, condition_count;
    bool moves; /* the continuous flow gives the numbers their density */
    double *offsets, *densities, *errors, *states; /* each [capacity], in one block */
    double error_squares;
} scorer;

static bool has_remote(const double *values, int64_t count)
{
    for (int64_t k = 0; k < count; k++)
        if (fabs(values[k]) > FLOW_REMOTE)
            return true;
    return false;
}

/* The flow's densities of `count` of the batch's rows from `at` on. If the solver fails on remote
 * rows, halving finds them, and they get no density. */
static bool solve_rows(scorer *work, int64_t at, int64_t count, ad_error *error)
{
    flow_points points = work->batch.points;
    int64_t conditions = work->condition_count;
    points.first += at;
    points.count = count;
    points.x += at * work->point_size;
    points.conditions = points.conditions ? points.conditions + at * conditions : NULL;
    points.labels = points.labels ? points.labels + at : NULL;
    if (flow_log_density(work->batch.sampler, &points, work->densities + at, work->errors + at,
                         error))
        return true;
    if (!has_remote(points.x, count * work->point_size) &&
        !(points.conditions && has_remote(points.conditions, count * conditions)))
        return false;
    work->densities[at] = -INFINITY;
    return count == 1 || (solve_rows(work, at, count / 2, error) &&
                          solve_rows(work, at + count / 2, count - count / 2, error));
}

/* Readies a cell for the masked flow, and returns what its unit adds to the log-density. */
static double prepare_cell(const scorer *work, const flow_modelled *column, double *cell)
{
    int32_t state = flow_state_of(column, *cell);
    if (state == FLOW_IMPOSSIBLE) {
        *cell = flow_value_of_state(column, 0);
        return -INFINITY;
    }
    if (!column->map.count || column->is_condition || isnan(*cell) ||
        (work->moves && column->is_moved))
        return 0;
    const flow_grid *grid = &column->grid;
    double offset = flow_number_offset(work->dataset->codec, column, *cell);
    bool is_on_grid = isfinite(offset) && flow_grid_round(grid, *cell) == *cell;
    if (!flow_is_counted(column))
        return !state                              ? offset
               : flow_is_point_mass(column, state) ? 0
                                                   : flow_log_measure(column, *cell);
    if (state && !is_on_grid)
        return 0;
    /* A number between the grid's points shares the probability of the nearest. */
    *cell = grid->phase + grid->multiple * floor((*cell - grid->phase) / grid->multiple + 0.5);
    return offset - log(grid->multiple);
}

/* The log-density of all in each row that the continuous flow does not move. */
static bool score_states(scorer *work, int64_t first, int64_t count, ad_error *error)
{
    const flow_codec *codec = work->dataset->codec;
    const flow_batch *batch = &work->batch;
    for (int64_t i = 0; i < count; i++) {
        double *cells = batch->cells + i * codec->cell_count;
        flow_dataset_cells(work->dataset, first + i, cells);
        flow_dataset_letters(work->dataset, first + i, cells + codec->variable_count);
        work->states[i] = 0;
        for (int j = 0; j < codec->column_count; j++)
            if (codec->columns[j].value >= 0)
                work->states[i] += prepare_cell(work, &codec->columns[j], &cells[j]);
        if (batch->format1 && isfinite(work->states[i]))
            work->states[i] += flow_format1_score(batch->format1, cells);
    }
    return batch->format1 ||
           flow_reveal_score(batch->revealer, count, batch->cells, work->states, error);
}

/* Adds each row's density at one more point of its cell to the logarithms in `sums`. */
static bool add_draw(scorer *work, int64_t first, int64_t count, int draw, double *sums,
                     ad_error *error)
{
    flow_batch *batch = &work->batch;
    ad_stream noise = ad_stream_named(work->options.solve.seed, "cells", (uint64_t)draw);
    flow_dataset_score(work->dataset, first, count, noise, batch->encoded, work->offsets);
    for (int64_t i = 0; i < count; i++) {
        work->offsets[i] += work->states[i];
        if (isinf(work->offsets[i])) /* its point means nothing, and must not upset the solver */
            memset(batch->points.x + i * work->point_size, 0, work->point_size * sizeof(double));
    }
    batch->points.first = first;
    if (!solve_rows(work, 0, count, error))
        return false;
    for (int64_t i = 0; i < count; i++) {
        double density = work->densities[i] + work->offsets[i];
        density = isnan(density) ? -INFINITY : density;
        sums[i] = draw ? flow_log_add(sums[i], density) : density;
        if (isfinite(density))
            work->error_squares += work->errors[i] * work->errors[i];
    }
    return true;
}

static bool score_rows(scorer *work, int64_t rows, double *log_density, flow_score_report *report,
                       ad_error *error)
{
    const flow_score_options *options = &work->options;
    *report = (flow_score_report){.probes = flow_sampler_settings(work->batch.sampler).probes};
    report->kind = flow_dataset_density_kind(work->dataset, !work->moves, &report->comparable);
    if (!work->moves)
        *report = (flow_score_report){FLOW_DENSITY_EXACT, report->comparable};
    int draws = report->kind == FLOW_DENSITY_EXACT ? 1
                : options->draws > 0               ? options->draws
                : report->probes                   ? 1
                                                   : DEFAULT_DRAWS;
    int64_t capacity = work->batch.capacity;
    for (int64_t first = 0; first < rows; first += capacity) {
        int64_t count = rows - first < capacity ? rows - first : capacity;
        if (!score_states(work, first, count, error))
            return false;
        memcpy(log_density + first, work->states, (size_t)count * sizeof *log_density);
        for (int draw = 0; work->moves && draw < draws; draw++)
            if (!add_draw(work, first, count, draw, log_density + first, error))
                return false;
        for (int64_t i = first; i < first + count; i++)
            log_density[i] -= log(draws);
        if (options->progress)
            options->progress(first + count, options->user);
        if (options->stop && *options->stop)
            return ad_fail(error, "scoring was stopped");
    }
    report->probe_error = sqrt(work->error_squares / (double)rows) / draws;
    report->pooled_rows = flow_dataset_pooled_rows(work->dataset);
    flow_dataset_explain(work->dataset, log_density, report->notes, sizeof report->notes);
    return true;
}

bool flow_model_score(const flow_model *model, const flow_table *table,
                      const flow_score_options *options, double *log_density,
                      flow_score_report *report, ad_error *error)
{
    if (!ad_given(model, "model", error))
        return false;
    scorer work = {options ? *options : (flow_score_options){flow_sample_defaults()},
                   .condition_count = flow_codec_layout(model->codec)->condition_count,
                   .point_size = ad_shape_size(model->spec.network.sample),
                   .moves = !flow_masked_draws_numbers(model)};
    bool ok = (!work.moves || flow_check(&model->spec, FLOW_FOR_DENSITY, error)) &&
              flow_batch_open(&work.batch, model, &work.options.solve, false, error);
    work.dataset = ok ? flow_dataset_create(model->codec, table, FLOW_USE_ROWS, error) : NULL;
    work.offsets = work.dataset ? flow_batch_array(&work.batch, 4, error) : NULL;
    ok = work.offsets != NULL;
    if (ok) {
        work.densities = work.offsets + work.batch.capacity;
        work.errors = work.densities + work.batch.capacity;
        work.states = work.errors + work.batch.capacity;
        flow_score_report unwanted;
        ok = score_rows(&work, flow_table_rows(table), log_density, report ? report : &unwanted,
                        error);
    }
    free(work.offsets);
    flow_dataset_free(work.dataset);
    flow_batch_close(&work.batch);
    return ok;
}
