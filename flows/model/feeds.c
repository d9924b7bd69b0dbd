#include "flows/model/feeds.h"
#include "flows/table/doubles.h"
#include <inttypes.h>
#include <stdlib.h>
#include <zlib.h>

/* A feed draws its rows evenly, so weighted ones take their share of this many. */
enum { ROWS_AT_ONCE = 256, WEIGHTED_ROWS = INT32_MAX };

static int64_t row_of(const flow_part *part, int64_t index)
{
    if (!part->ends)
        return part->rows[index];
    double weight = ((double)index + 0.5) / WEIGHTED_ROWS * part->ends[part->count - 1];
    return part->rows[flow_count_up_to(part->ends, part->count - 1, weight)];
}

static void read_cells(int64_t index, double *cells, const void *user)
{
    const flow_part *part = user;
    int64_t row = row_of(part, index);
    flow_dataset_cells(part->dataset, row, cells);
    flow_dataset_letters(part->dataset, row, cells + part->dataset->codec->variable_count);
}

static void fill_from_part(const flow_request *request, void *user)
{
    const flow_part *part = user;
    int64_t size = ad_shape_size(part->layout->point), rows[ROWS_AT_ONCE];
    ad_stream noise = {request->stream.key ^ part->salt, request->stream.step};
    for (int64_t done = 0; done < request->count; done += ROWS_AT_ONCE) {
        int64_t count = request->count - done < ROWS_AT_ONCE ? request->count - done : ROWS_AT_ONCE;
        for (int64_t i = 0; i < count; i++)
            rows[i] = part->snapshots
                          ? flow_snapshots_draw(part->snapshots, (ad_stream){part->key, noise.step},
                                                request->first + done + i, part->salt)
                          : row_of(part, request->indices[done + i]);
        flow_encoded out = {
            AD_F64, request->x + done * size,
            request->conditions ? request->conditions + done * part->layout->condition_count : NULL,
            request->labels ? request->labels + done : NULL};
        flow_dataset_encode(part->dataset, rows, request->first + done, count, &noise, out);
    }
}

/* Of the part's `rows`, the first `training_rows` train. If that is all, they also validate. */
static void make_feeds(flow_side *side, flow_part part, int64_t training_rows, int64_t rows,
                       flow_feed *training, flow_feed *validation)
{
    int64_t first = training_rows < rows ? training_rows : 0;
    side->training = side->validation = part;
    side->validation.rows += first;
    side->training.count = training_rows;
    side->validation.count = rows - first;
    side->validation.ends = part.ends ? part.ends + first : NULL;
    *training = (flow_feed){part.ends ? WEIGHTED_ROWS : training_rows, .fill = fill_from_part,
                            .user = &side->training};
    *validation = (flow_feed){part.ends ? WEIGHTED_ROWS : rows - first, .fill = fill_from_part,
                              .user = &side->validation};
}

/* Sums the weights of the rows to train on, and anew those of the rest. */
static bool sum_weights(flow_feeds *feeds, const flow_table *data, ad_error *error)
{
    flow_side *side = &feeds->target;
    if (!(side->ends = flow_zeros(data->rows, sizeof *side->ends)))
        return ad_no_memory(error);
    for (int64_t i = 0; i < data->rows; i++)
        side->ends[i] = data->weights[side->order[i]] +
                        (i && i != feeds->training_rows ? side->ends[i - 1] : 0);
    feeds->fingerprint =
        flow_hash(data->weights, (size_t)data->rows * sizeof *data->weights, feeds->fingerprint);
    return true;
}

/* Returns the number of rows to train on, or -1. */
static int64_t split(flow_side *side, const flow_recipe *recipe, int64_t rows, ad_error *error)
{
    side->order = malloc((size_t)rows * sizeof *side->order);
    if (side->order)
        return flow_dataset_split(side->dataset, recipe->val_fraction, recipe->seed, side->order,
                                  error);
    ad_no_memory(error);
    return -1;
}

static bool open_target(flow_feeds *feeds, const flow_model *model, const flow_table *data,
                        ad_error *error)
{
    flow_side *side = &feeds->target;
    int64_t rows = flow_table_rows(data);
    side->dataset = flow_dataset_create(model->codec, data, FLOW_USE_ROWS, error);
    feeds->training_rows = side->dataset ? split(side, &model->recipe, rows, error) : -1;
    if (feeds->training_rows < 0)
        return false;
    feeds->validation_rows = rows - feeds->training_rows;
    feeds->fingerprint = flow_dataset_fingerprint(side->dataset);
    if (data->weights && !sum_weights(feeds, data, error))
        return false;
    make_feeds(side,
               (flow_part){flow_codec_layout(model->codec), side->dataset, side->order,
                           .ends = side->ends},
               feeds->training_rows, rows, &feeds->training.target, &feeds->validation.target);
    for (int i = 0; i < 2; i++) {
        const flow_feed *target = i ? &feeds->validation.target : &feeds->training.target;
        feeds->masked[i] = (flow_masked_feed){model->masked, target->rows, read_cells, target->user,
                                              model->recipe.seed};
    }
    return true;
}

static bool open_source(flow_feeds *feeds, const flow_model *model, const flow_task *task,
                        ad_error *error)
{
    flow_side *side = &feeds->source;
    int64_t rows = flow_table_rows(task->source);
    bool paired = model->recipe.coupling == FLOW_PAIRED && !task->teacher;
    if (paired && rows != flow_table_rows(task->data))
        return ad_fail_as(error, AD_ERROR_DATA,
                          "paired rows need a source as long as the data, not %" PRId64
                          " rows for %" PRId64,
                          rows, flow_table_rows(task->data));
    side->dataset = flow_dataset_create(model->codec, task->source, FLOW_USE_POINTS, error);
    if (!side->dataset)
        return false;
    int64_t training_rows =
        paired ? feeds->training_rows : split(side, &model->recipe, rows, error);
    if (training_rows < 0)
        return false;
    feeds->fingerprint = 3 * feeds->fingerprint + flow_dataset_fingerprint(side->dataset);
    flow_part part = {flow_codec_layout(model->codec), side->dataset,
                      paired ? feeds->target.order : side->order,
                      .ends = paired ? feeds->target.ends : NULL, .salt = 1};
    make_feeds(side, part, training_rows, rows, &feeds->training.source, &feeds->validation.source);
    return true;
}

/* Both ends come from the target's rows. */
static bool open_snapshots(flow_feeds *feeds, const flow_model *model, ad_error *error)
{
    flow_side *side = &feeds->target;
    for (int i = 0; i < 2; i++) {
        flow_part *target = i ? &side->validation : &side->training;
        flow_part *source = i ? &feeds->source.validation : &feeds->source.training;
        int64_t first = target->rows - side->order;
        target->key = ad_stream_named(model->recipe.seed, "snapshots", 0).key;
        target->snapshots =
            flow_snapshots_create(side->dataset, side->order, first, first + target->count, error);
        if (!target->snapshots)
            return false;
        *source = *target;
        source->salt = 1;
        *(i ? &feeds->validation : &feeds->training) = (flow_pairs){
            {.fill = fill_from_part, .user = source}, {.fill = fill_from_part, .user = target}};
    }
    return true;
}

/* Replaces `from` with `count` pairs that the teacher makes from them. */
static flow_pairs *reflow(flow_pairs *from, const flow_model *teacher, int64_t count,
                          flow_sample_options options, ad_error *error)
{
    flow_sampler *sampler =
        flow_sampler_create(&teacher->spec, flow_model_params(teacher), &options, error);
    flow_pairs *pairs = sampler ? flow_reflow(sampler, from, count, error) : NULL;
    flow_sampler_free(sampler);
    if (pairs)
        *from = *pairs;
    return pairs;
}

static bool open_reflow(flow_feeds *feeds, const flow_model *model, const flow_model *teacher,
                        const nn_compute *compute, ad_error *error)
{
    const nn_params *weights = flow_model_params(teacher);
    feeds->fingerprint =
        3 * feeds->fingerprint +
        crc32_z(0, nn_params_values(weights),
                (size_t)nn_params_size(weights) * ad_dtype_size(nn_params_dtype(weights)));
    flow_sample_options options = flow_sample_defaults();
    options.compute = *compute;
    options.rtol = options.atol = 1e-3;
    options.seed = ad_stream_named(model->recipe.seed, "reflow", 0).key;
    feeds->reflowed[0] = reflow(&feeds->training, teacher,
                                model->learnt[FLOW_CONTINUOUS].run.reflow_pairs, options, error);
    if (!feeds->reflowed[0])
        return false;
    if (!feeds->validation_rows) {
        feeds->validation = feeds->training;
        return true;
    }
    options.seed++;
    feeds->reflowed[1] =
        reflow(&feeds->validation, teacher,
               model->learnt[FLOW_CONTINUOUS].run.reflow_pairs / 10 + 1, options, error);
    return feeds->reflowed[1] != NULL;
}

bool flow_feeds_open(flow_feeds *feeds, const flow_model *model, const flow_task *task,
                     const nn_compute *compute, ad_error *error)
{
    *feeds = (flow_feeds){0};
    return open_target(feeds, model, task->data, error) &&
           (!model->codec->layout.snapshot_count || open_snapshots(feeds, model, error)) &&
           (!task->source || open_source(feeds, model, task, error)) &&
           (!task->teacher || open_reflow(feeds, model, task->teacher, compute, error));
}

void flow_feeds_close(flow_feeds *feeds)
{
    flow_pairs_free(feeds->reflowed[0]);
    flow_pairs_free(feeds->reflowed[1]);
    flow_dataset_free(feeds->target.dataset);
    flow_dataset_free(feeds->source.dataset);
    free(feeds->target.training.snapshots);
    free(feeds->target.validation.snapshots);
    free(feeds->target.order);
    free(feeds->target.ends);
    free(feeds->source.order);
}
