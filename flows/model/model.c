#include "flows/model/model.h"

bool flow_model_plan(flow_model *model, ad_error *error)
{
    const flow_recipe *recipe = &model->recipe;
    model->codec->owner = model;
    if (model->codec->joint || model->masked)
        return !flow_masked_draws_numbers(model) || model->masked ||
               ad_fail(error, "a model of format 1 has no masked flow to draw its numbers");
    if (flow_masked_draws_numbers(model) &&
        (model->codec->pixel_count || recipe->source == FLOW_SOURCE_DATA))
        return ad_fail(
            error, "the masked flow draws neither images, nor numbers that start from a source");
    nn_settings settings = {recipe->masked_width, recipe->masked_depth,
                            (nn_activation)recipe->activation, .dropout = recipe->masked_dropout};
    if (settings.width < 1 || settings.depth < 1 || settings.dropout < 0 ||
        recipe->masked_orders < 1 || recipe->masked_octaves < 0 || recipe->masked_components < 2)
        return ad_fail(error, "the masked flow's network has no size");
    model->masked = flow_masked_create(
        model->codec,
        (flow_masked_settings){flow_masked_draws_numbers(model), recipe->masked_orders,
                               recipe->masked_octaves, recipe->masked_components, settings},
        error);
    return model->masked != NULL;
}

bool flow_model_build(flow_model *model, nn_field field, ad_error *error)
{
    const flow_recipe *recipe = &model->recipe;
    ad_dtype dtype = recipe->precision == FLOW_F64 ? AD_F64 : AD_F32;
    model->spec = flow_recipe_spec(recipe, flow_codec_layout(model->codec), field);
    if (model->spec.takes_known && !model->codec->pixel_count)
        return ad_fail_as(error, AD_ERROR_UNSUPPORTED,
                          "only a model of images or arrays learns from known entries; a table's "
                          "masked flow fills its cells");
    model->spec.path.own.missing = model->has_own_path;
    if (!flow_model_plan(model, error) || !(model->learnt[FLOW_CONTINUOUS].weights = flow_init(
                                                &model->spec, dtype, recipe->seed, error)))
        return false;
    return !model->masked || !flow_masked_needs_weights(model->masked) ||
           (model->learnt[FLOW_MASKED].weights =
                flow_masked_init(model->masked, dtype, recipe->seed, error));
}

flow_codec *flow_codec_clone(const flow_codec *codec, ad_error *error)
{
    char *json = flow_codec_to_json(codec, error);
    flow_codec *copy = json ? flow_codec_from_json(json, error) : NULL;
    free(json);
    return copy;
}

bool flow_has_entries(const nn_params *store, const nn_params *wanted)
{
    for (int i = 0; i < nn_params_count(wanted); i++) {
        const nn_entry *entry = nn_params_entry(wanted, i),
                       *twin = nn_params_find(store, entry->name);
        if (!twin || !ad_shape_equal(entry->shape, twin->shape))
            return false;
    }
    return true;
}

bool flow_same_entries(const nn_params *a, const nn_params *b)
{
    return nn_params_count(a) == nn_params_count(b) && flow_has_entries(a, b);
}

flow_model *flow_model_alloc(ad_error *error)
{
    flow_model *model = calloc(1, sizeof *model);
    if (!model)
        ad_no_memory(error);
    return model;
}

void flow_model_drop_resume(flow_model *model)
{
    for (flow_learnt *learnt = model->learnt; learnt < model->learnt + FLOW_NETWORKS; learnt++)
        for (int i = 0; i < RESUME_STORES; i++) {
            nn_params_free(learnt->resume[i]);
            learnt->resume[i] = NULL;
        }
}

void flow_model_free(flow_model *model)
{
    if (!model)
        return;
    flow_model_drop_resume(model);
    for (int i = 0; i < FLOW_NETWORKS; i++) {
        nn_params_free(model->learnt[i].weights);
        free(model->learnt[i].history.points);
    }
    json_decref(model->annotation);
    flow_masked_free(model->masked);
    flow_codec_free(model->codec);
    free(model);
}

const flow_codec *flow_model_codec(const flow_model *model)
{
    return model ? model->codec : NULL;
}

const flow_spec *flow_model_spec(const flow_model *model)
{
    return model ? &model->spec : NULL;
}

const nn_params *flow_model_params(const flow_model *model)
{
    return model ? model->learnt[FLOW_CONTINUOUS].weights : NULL;
}

const flow_recipe *flow_model_recipe(const flow_model *model)
{
    return model ? &model->recipe : NULL;
}

const flow_history *flow_model_history(const flow_model *model)
{
    return model ? &model->learnt[flow_model_leader(model)].history : NULL;
}

bool flow_model_annotate(flow_model *model, const char *text, ad_error *error)
{
    if (!ad_given(model, "model", error))
        return false;
    json_t *annotation = json_string(text);
    if (text && !annotation)
        return ad_fail(error, "the annotation is not UTF-8, or too long for the memory");
    json_decref(model->annotation);
    model->annotation = annotation;
    return true;
}

const char *flow_model_annotation(const flow_model *model)
{
    return model ? json_string_value(model->annotation) : NULL;
}
