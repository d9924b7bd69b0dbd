#include "flows/columns/given.h"
#include "flows/model/batch.h"
#include "flows/model/journey.h"
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <tapeflow/flows/generate.h>

enum {
    ROWS_FOR_ERROR = 32,
    STEPS_FOR_IMAGES = 16, /* where an adaptive solver is far more exact than the eye */
};

struct flow_generator {
    const flow_codec *codec;
    bool has_no_class; /* the flow has learnt rows without a label */
    flow_generate_options options;
    flow_batch batch;
    bool fills_items; /* it is given some entries of images or arrays */
    bool moves;       /* the continuous flow gives the numbers */
    flow_given given;
    flow_dataset *rows;   /* `from` or `given_table`, or NULL */
    flow_journey journey; /* all zeros without snapshots */
    int64_t most_rows;
    double *drawn; /* [capacity][value_count] */
};

flow_generate_options flow_generate_defaults(void)
{
    return (flow_generate_options){.solve = flow_sample_defaults(), .rows_per_given = 1};
}

static bool check_options(const flow_model *model, const flow_generate_options *options,
                          ad_error *error)
{
    if ((options->from != NULL) + (options->given_table != NULL) + options->given_in_values > 1)
        return ad_fail(error, "only one of from, given_table and given_in_values may be set");
    if (options->given_table && options->rows_per_given < 1)
        return ad_fail(error, "rows_per_given must be at least 1");
    if (options->fill && !options->given_table && !options->given_in_values)
        return ad_fail(error, "there is nothing to fill without given_table or given_in_values");
    if (options->solve.from != 0 && !(options->from && options->on_path))
        return ad_fail(error, "starting at a later time than 0 needs `from` rows that are on_path");
    return options->from || flow_check(&model->spec, FLOW_FOR_DRAWING, error);
}

static bool asks_to_move(const flow_generate_options *options)
{
    const flow_sample_options *solve = &options->solve;
    return options->from || options->trajectories || solve->solver != FLOW_SOLVER_AUTO ||
           solve->steps || solve->diffusion != 0 || solve->guidance != 1 || solve->to != 1;
}

static const char *why_moved(const flow_model *model)
{
    return !model->masked ? "the model is of format 1, and takes only categories and conditions; "
                            "train it again"
           : flow_masked_draws_numbers(model)
               ? "a solver, guidance or a trajectory has the continuous flow draw it"
               : "the model's continuous flow draws it; train with the option \"numbers\" set to "
                 "masked";
}

/* Draws the hidden cells of the batch's rows. */
static bool reveal(flow_generator *generator, int64_t first, int64_t count, ad_error *error)
{
    const flow_generate_options *options = &generator->options;
    const flow_batch *batch = &generator->batch;
    for (int64_t i = 0; batch->format1 && i < count; i++)
        flow_format1_draw(batch->format1, options->solve.seed, first + i,
                          batch->cells + i * generator->codec->cell_count);
    flow_reveal_request request = {
        first,         count,        batch->cells, options->solve.seed, generator->given.ranges,
        options->fill, options->best};
    return batch->format1 || flow_reveal_cells(batch->revealer, &request, error);
}

/* Takes all the memory that later rows will. */
static bool warm_up(flow_generator *generator, ad_error *error)
{
    int64_t rows = generator->batch.revealer ? generator->options.solve.warm_rows : 0;
    for (int64_t i = 0; i < rows * generator->codec->cell_count; i++)
        generator->batch.cells[i] = FLOW_HIDDEN;
    return !rows || reveal(generator, 0, rows, error);
}

static bool open_journey(flow_generator *generator, ad_error *error)
{
    const flow_given *given = &generator->given;
    int index = generator->codec->class_column;
    if (given->settings[index] != FLOW_HIDDEN || isfinite(given->ranges[index].low) ||
        isfinite(given->ranges[index].high))
        return ad_fail(error, "%.60s cannot be given: set the option \"start\" or \"until\"",
                       generator->codec->columns[index].name);
    generator->journey =
        (flow_journey){generator->rows, flow_batch_array(&generator->batch, 1, error)};
    return generator->journey.starts &&
           flow_journey_open(&generator->journey, &generator->options, error);
}

static bool prepare(flow_generator *generator, const flow_model *model, ad_error *error)
{
    flow_generate_options *options = &generator->options;
    flow_sample_options *solve = &options->solve;
    generator->moves = !flow_masked_draws_numbers(model) || asks_to_move(options);
    bool has_numbers = model->codec->coordinate_count || model->codec->pixel_count;
    generator->fills_items = options->fill && model->codec->pixel_count && !options->best;
    if (generator->fills_items && !model->spec.takes_known)
        return ad_fail_as(error, AD_ERROR_UNSUPPORTED,
                          "the model has not learnt to fill: train with the option "
                          "\"known-share\" above 0");
    if (options->best && model->codec->pixel_count)
        return ad_fail_as(error, AD_ERROR_UNSUPPORTED,
                          "an image or an array has no best guess: average several draws");
    if ((options->best || options->fill) && !generator->fills_items && generator->moves &&
        (has_numbers || !model->masked))
        return ad_fail_as(error, AD_ERROR_UNSUPPORTED,
                          "a number cannot be filled in, or guessed: %s", why_moved(model));
    if (solve->solver == FLOW_SOLVER_AUTO && !solve->steps && solve->diffusion == 0 &&
        !model->spec.meanflow && flow_holds_images(&model->codec->layout))
        solve->steps = STEPS_FOR_IMAGES;
    solve->compute.mixed |= model->recipe.precision == FLOW_MIXED && !options->exact;
    flow_sample_options each = *solve;
    if (model->codec->layout.snapshot_count) { /* the sampler knows only one interval's time */
        each.from = 0;
        each.to = 1;
    }
    if (!flow_batch_open(&generator->batch, model, &each, options->trajectories, error))
        return false;
    const flow_table *table = options->from ? options->from : options->given_table;
    if (!options->given_table)
        options->rows_per_given = 1;
    if (!table || __builtin_mul_overflow(flow_table_rows(table), options->rows_per_given,
                                         &generator->most_rows))
        generator->most_rows = INT64_MAX;
    if (table) {
        generator->rows = flow_dataset_create(
            model->codec, table,
            options->from || generator->fills_items ? FLOW_USE_POINTS : FLOW_USE_GIVEN, error);
        if (!generator->rows)
            return false;
    }
    generator->given = (flow_given){model->codec, generator->moves ? why_moved(model) : NULL,
                                    options->fill, options->refuse_nan};
    generator->drawn =
        flow_batch_array(&generator->batch, flow_codec_layout(model->codec)->value_count, error);
    return generator->drawn && flow_given_open(&generator->given, options->given, error) &&
           (!model->codec->layout.snapshot_count || open_journey(generator, error)) &&
           warm_up(generator, error);
}

flow_generator *flow_generator_create(const flow_model *model, const flow_generate_options *options,
                                      ad_error *error)
{
    if (!ad_given(model, "model", error))
        return NULL;
    flow_generator *generator = calloc(1, sizeof *generator);
    if (!generator) {
        ad_no_memory(error);
        return NULL;
    }
    generator->codec = model->codec;
    generator->has_no_class = model->spec.condition_dropout > 0;
    generator->options = options ? *options : flow_generate_defaults();
    if (check_options(model, &generator->options, error) && prepare(generator, model, error))
        return generator;
    flow_generator_free(generator);
    return NULL;
}

void flow_generator_free(flow_generator *generator)
{
    if (!generator)
        return;
    flow_batch_close(&generator->batch);
    flow_given_close(&generator->given);
    flow_dataset_free(generator->rows);
    free(generator->journey.starts);
    free(generator->drawn);
    free(generator);
}

const flow_sampler *flow_generator_sampler(const flow_generator *generator)
{
    return generator ? generator->batch.sampler : NULL;
}

const char *flow_generator_notes(const flow_generator *generator)
{
    return generator ? generator->given.notes : "";
}

int64_t flow_generator_batch(const flow_generator *generator)
{
    return generator ? generator->batch.capacity : 0;
}

/* Copies the entries that a row is given, with NaN for the rest. A label that is drawn would not
 * suit them, so one that is not given stays empty. */
static bool take_entries(flow_generator *generator, int64_t row, const double *values,
                         const double *cells, double *drawn, ad_error *error)
{
    const flow_codec *codec = generator->codec;
    bool from_values = generator->fills_items && !generator->rows && values;
    for (int64_t k = 0; k < codec->pixel_count; k++) {
        drawn[k] = from_values ? values[k] : NAN;
        if (isinf(drawn[k]))
            return ad_fail(error, "entry %" PRId64 " of row %" PRId64 " is infinite", k, row);
    }
    if (!generator->fills_items)
        return true;
    if (generator->rows)
        flow_dataset_values(generator->rows, &row, 1, drawn);
    if (codec->class_column < 0)
        return true;
    double label = cells[codec->class_column];
    drawn[codec->columns[codec->class_column].value] = label == FLOW_HIDDEN ? NAN : label;
    return label != FLOW_HIDDEN || generator->has_no_class ||
           ad_fail(error,
                   "filling needs labels, as the model was trained without condition dropout");
}

/* Settles all of each row that the continuous flow does not move. `values` may be NULL. */
static bool draw_given(flow_generator *generator, int64_t first, int64_t count,
                       const double *values, ad_error *error)
{
    const flow_codec *codec = generator->codec;
    int64_t length = codec->layout.value_count;
    for (int64_t i = 0; i < count; i++) {
        double *cells = generator->batch.cells + i * codec->cell_count;
        if (!(generator->options.given_in_values && values
                  ? flow_given_values(&generator->given, values + i * length, cells, error)
                  : flow_given_row(&generator->given, generator->rows,
                                   (first + i) / generator->options.rows_per_given, cells, error)))
            return false;
        if (!take_entries(generator, (first + i) / generator->options.rows_per_given,
                          values ? values + i * length : NULL, cells, generator->drawn + i * length,
                          error))
            return false;
        if (generator->journey.times)
            flow_journey_admit(&generator->journey, first + i, i, cells);
    }
    if (!reveal(generator, first, count, error))
        return false;
    int letters = codec->layout.letter_count;
    for (int64_t i = 0; letters && i < count; i++)
        memcpy(generator->drawn + (i + 1) * length - letters,
               generator->batch.cells + (i + 1) * codec->cell_count - letters,
               (size_t)letters * sizeof(double));
    for (int64_t i = 0; i < count; i++)
        for (int j = 0; j < codec->column_count; j++) {
            const flow_modelled *column = &codec->columns[j];
            double cell = generator->batch.cells[i * codec->cell_count + j];
            bool is_moved =
                generator->moves && column->is_moved && flow_state_of(column, cell) == 0;
            if (column->value >= 0 && !(generator->fills_items && j == codec->class_column))
                generator->drawn[i * length + column->value] = is_moved ? FLOW_PENDING : cell;
        }
    return true;
}

static void mark_known(flow_generator *generator, int64_t count)
{
    const flow_codec *codec = generator->codec;
    flow_batch *batch = &generator->batch;
    flow_codec_encode_known(codec, generator->drawn, count, batch->points.x, batch->known);
    batch->points.known = batch->known;
    for (int64_t i = 0; codec->class_column >= 0 && i < count; i++)
        if (isnan(generator->drawn[i * codec->layout.value_count +
                                   codec->columns[codec->class_column].value]))
            batch->encoded.classes[i] = codec->layout.class_count;
}

static bool begin_rows(flow_generator *generator, int64_t first, int64_t count,
                       const double *values, ad_error *error)
{
    flow_batch *batch = &generator->batch;
    if (first < 0 || count > generator->most_rows - first)
        return ad_fail(error, "there are no rows %" PRId64 " to %" PRId64, first,
                       first + count - 1);
    if (!draw_given(generator, first, count, values, error))
        return false;
    if (generator->moves)
        flow_codec_conditions(generator->codec, generator->drawn, count, batch->encoded);
    if (generator->options.from)
        flow_dataset_encode(generator->rows, NULL, first, count, NULL,
                            (flow_encoded){AD_F64, batch->encoded.points});
    if (generator->fills_items)
        mark_known(generator, count);
    batch->points.first = first;
    batch->points.count = count;
    return true;
}

/* The points have gone this share of their way. */
static bool decode(const flow_generator *generator, const double *points, double share,
                   bool rounded, double *values, ad_error *error)
{
    int64_t count = generator->batch.points.count;
    if (generator->journey.times)
        flow_journey_stamp(&generator->journey, share, count, generator->drawn);
    return flow_codec_decode(generator->codec, generator->drawn, AD_F64, points, count, rounded,
                             values) ||
           ad_fail_as(error, AD_ERROR_NOT_FINITE,
                      "a sample is not finite: the solver needs more steps");
}

/* Frames lie `frame_stride` numbers apart in `trajectory`. */
static bool finish_rows(flow_generator *generator, double *values, double *trajectory,
                        int64_t frame_stride, ad_error *error)
{
    const flow_generate_options *options = &generator->options;
    flow_sampler *sampler = generator->batch.sampler;
    flow_points points = generator->batch.points;
    if (!generator->moves) {
        memcpy(values, generator->drawn,
               (size_t)(points.count * generator->codec->layout.value_count) * sizeof *values);
        return true;
    }
    if (!trajectory)
        points.trajectory = NULL;
    bool ok = generator->journey.times
                  ? flow_journey_move(&generator->journey, sampler, points, error)
                  : (!options->from     ? flow_sample
                     : options->on_path ? flow_move
                                        : flow_sample_from)(sampler, &points, error);
    if (!options->from && options->solve.to == 1)
        flow_codec_rein_in(generator->codec, points.x, points.count);
    ok = ok && decode(generator, points.x, 1, options->solve.to == 1, values, error);
    int64_t frame = points.count * ad_shape_size(flow_codec_layout(generator->codec)->point);
    for (int i = 0, steps = flow_sampler_settings(sampler).steps; ok && trajectory && i <= steps;
         i++)
        ok = decode(generator, points.trajectory + i * frame, (double)i / steps, false,
                    trajectory + i * frame_stride, error);
    return ok;
}

bool flow_generate(flow_generator *generator, int64_t first, int64_t count, double *values,
                   double *trajectory, ad_error *error)
{
    if (!ad_given(generator, "generator", error))
        return false;
    if (trajectory && !generator->options.trajectories)
        return ad_fail(error, "the generator was created without `trajectories`");
    int64_t length = flow_codec_layout(generator->codec)->value_count;
    int64_t capacity = generator->batch.capacity;
    for (int64_t done = 0; done < count; done += capacity) {
        int64_t rows = count - done < capacity ? count - done : capacity, at = done * length;
        if (!begin_rows(generator, first + done, rows, values + at, error) ||
            !finish_rows(generator, values + at, trajectory ? trajectory + at : NULL,
                         count * length, error))
            return false;
    }
    return true;
}

bool flow_generator_error(flow_generator *generator, int64_t count, double *estimate,
                          ad_error *error)
{
    if (!ad_given(generator, "generator", error))
        return false;
    *estimate = 0;
    if (!generator->moves)
        return true;
    count = count < ROWS_FOR_ERROR ? count : ROWS_FOR_ERROR;
    count = count < generator->batch.capacity ? count : generator->batch.capacity;
    if (!begin_rows(generator, 0, count, NULL, error))
        return false;
    flow_points points = generator->batch.points;
    points.trajectory = NULL;
    points.x = generator->options.from ? points.x : NULL;
    points.known = NULL;
    return flow_solver_error(generator->batch.sampler, &points, estimate, error);
}

bool flow_model_sample(const flow_model *model, int64_t count, uint64_t seed, double *values,
                       ad_error *error)
{
    flow_generate_options options = flow_generate_defaults();
    options.solve.seed = seed;
    flow_generator *generator = flow_generator_create(model, &options, error);
    bool ok = generator && flow_generate(generator, 0, count, values, NULL, error);
    flow_generator_free(generator);
    return ok;
}
