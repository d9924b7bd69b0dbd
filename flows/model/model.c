#include "flows/model/model.h"

bool flow_model_build(flow_model *model, nn_field field, ad_error *error)
{
    const flow_recipe *recipe = &model->recipe;
    model->spec = flow_recipe_spec(recipe, flow_codec_layout(model->codec), field);
    model->spec.path.own.missing = model->has_own_path;
    model->weights = flow_init(&model->spec, recipe->precision == FLOW_F64 ? AD_F64 : AD_F32,
                               recipe->seed, error);
    return model->weights != NULL;
}

flow_codec *flow_codec_clone(const flow_codec *codec, ad_error *error)
{
    char *json = flow_codec_to_json(codec, error);
    flow_codec *copy = json ? flow_codec_from_json(json, error) : NULL;
    free(json);
    return copy;
}

bool flow_same_entries(const nn_params *a, const nn_params *b)
{
    bool same = nn_params_count(a) == nn_params_count(b);
    for (int i = 0; same && i < nn_params_count(a); i++) {
        const nn_entry *entry = nn_params_entry(a, i), *twin = nn_params_find(b, entry->name);
        same = twin && ad_shape_equal(entry->shape, twin->shape);
    }
    return same;
}

static bool adopt(flow_model *model, const flow_spec *spec, const nn_params *params,
                  const flow_codec *codec, ad_error *error)
{
    const nn_network *network = &spec->network;
    const flow_own_path *own = &spec->path.own;
    model->has_own_path = own->interpolant || own->mean || own->deviation || own->gamma ||
                          own->missing || own->schedule;
    if (model->has_own_path && (spec->denoiser || spec->prediction != FLOW_PREDICT_VELOCITY ||
                                spec->path.gamma == FLOW_GAMMA_CONSTANT))
        return ad_fail(error, "a model cannot hold a path of your own that sampling would need");
    if (spec->blocks || spec->takes_known)
        return ad_fail_as(error, AD_ERROR_UNSUPPORTED,
                          "a model cannot hold a state of blocks, or one with known entries: save "
                          "its parameters instead");
    if (network->user)
        return ad_fail(error, "a model cannot hold a field's `user` pointer");
    model->recipe = flow_recipe_of_spec(spec);
    model->recipe.precision = nn_params_dtype(params) == AD_F64 ? FLOW_F64 : FLOW_F32;
    model->history.status = FLOW_FINISHED;
    model->codec =
        codec ? flow_codec_clone(codec, error)
              : flow_codec_identity(network->sample, network->conditions, network->classes, error);
    if (!model->codec || !flow_recipe_in_range(&model->recipe, error))
        return false;
    const flow_layout *layout = flow_codec_layout(model->codec);
    if (!ad_shape_equal(layout->point, network->sample) ||
        layout->class_count != network->classes || layout->condition_count != network->conditions ||
        (spec->condition_dropout > 0 &&
         layout->guided_count + spec->kept_conditions != network->conditions))
        return ad_fail(error, "the spec and the codec do not belong together");
    if (!flow_model_build(model, network->field, error))
        return false;
    if (!flow_same_entries(model->weights, params))
        return ad_fail(error, "the spec and the parameters do not belong together");
    nn_params_copy(model->weights, params);
    return true;
}

flow_model *flow_model_alloc(ad_error *error)
{
    flow_model *model = calloc(1, sizeof *model);
    if (!model)
        ad_no_memory(error);
    return model;
}

flow_model *flow_model_from_params(const flow_spec *spec, const nn_params *params,
                                   const flow_codec *codec, ad_error *error)
{
    flow_model *model =
        ad_given(params, "params", error) && flow_check(spec, FLOW_FOR_TRAINING, error)
            ? flow_model_alloc(error)
            : NULL;
    if (model && adopt(model, spec, params, codec, error))
        return model;
    flow_model_free(model);
    return NULL;
}

void flow_model_drop_resume(flow_model *model)
{
    for (int i = 0; i < RESUME_STORES; i++) {
        nn_params_free(model->resume[i]);
        model->resume[i] = NULL;
    }
}

void flow_model_free(flow_model *model)
{
    if (!model)
        return;
    flow_model_drop_resume(model);
    nn_params_free(model->weights);
    flow_codec_free(model->codec);
    free(model->history.points);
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
    return model ? model->weights : NULL;
}

const flow_recipe *flow_model_recipe(const flow_model *model)
{
    return model ? &model->recipe : NULL;
}

const flow_history *flow_model_history(const flow_model *model)
{
    return model ? &model->history : NULL;
}
