#include "flows/model/batch.h"
#include "ad/support.h"
#include <math.h>
#include <stdlib.h>

bool flow_batch_open(flow_batch *batch, const flow_model *model, const flow_sample_options *options,
                     bool trajectories, ad_error *error)
{
    batch->sampler = flow_sampler_create(&model->spec, flow_model_params(model), options, error);
    if (!batch->sampler)
        return false;
    if (model->masked
            ? !(batch->revealer = flow_revealer_create(
                    model->masked, model->learnt[FLOW_MASKED].weights, &options->compute, error))
            : !(batch->format1 = flow_format1_states_create(model->codec, error)))
        return false;
    const flow_layout *layout = flow_codec_layout(model->codec);
    size_t size = (size_t)ad_shape_size(layout->point);
    size_t frames = trajectories ? (size_t)flow_sampler_settings(batch->sampler).steps + 1 : 1;
    int threads = options->compute.threads ? options->compute.threads : ad_default_threads();
    /* Enough rows to keep every thread busy, in a few megabytes. */
    double per_thread =
        fmax(fmin(2048, 65536.0 / (double)size), flow_masked_draws_numbers(model) ? 256 : 4);
    double most = fmax(4e6 / (double)(frames * size + (size_t)model->codec->cell_count), 1);
    batch->capacity =
        options->warm_rows > 0 ? options->warm_rows : (int64_t)fmin(threads * per_thread, most);

    size_t rows = (size_t)batch->capacity;
    flow_encoded *out = &batch->encoded;
    batch->cells = calloc(rows, (model->codec->cell_count + 1) * sizeof(double));
    out->dtype = AD_F64;
    out->points = calloc(rows, size * sizeof(double));
    out->conditions = calloc(rows, (layout->condition_count + 1) * sizeof(double));
    out->classes = calloc(rows, sizeof *out->classes);
    batch->known = calloc(rows, size);
    batch->points = (flow_points){
        .x = out->points,
        .conditions = layout->condition_count ? out->conditions : NULL,
        .labels = layout->class_count ? out->classes : NULL,
        .trajectory = trajectories ? calloc(rows * frames, size * sizeof(double)) : NULL};
    return (batch->cells && out->points && out->conditions && out->classes && batch->known &&
            (!trajectories || batch->points.trajectory)) ||
           ad_no_memory(error);
}

double *flow_batch_array(const flow_batch *batch, size_t length, ad_error *error)
{
    double *array = calloc((size_t)batch->capacity, length * sizeof *array);
    if (!array)
        ad_no_memory(error);
    return array;
}

void flow_batch_close(flow_batch *batch)
{
    flow_sampler_free(batch->sampler);
    flow_revealer_free(batch->revealer);
    flow_format1_states_free(batch->format1);
    free(batch->cells);
    free(batch->known);
    free(batch->encoded.points);
    free(batch->encoded.conditions);
    free(batch->encoded.classes);
    free(batch->points.trajectory);
}
