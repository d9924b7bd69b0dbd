/* A model of weights that a user's own loop has trained. */
#include "flows/model/learner.h"
#include <tapeflow/flows/generate.h>

typedef struct {
    const double *cells;
    int width;
} example_rows;

static void read_example(int64_t row, double *cells, const void *user)
{
    const example_rows *examples = user;
    memcpy(cells, examples->cells + row * examples->width, (size_t)examples->width * sizeof *cells);
}

/* A model's codec has no examples, so the model draws some. */
static double *draw_examples(const flow_model *owner, int64_t count, ad_error *error)
{
    const flow_codec *codec = owner->codec;
    double *cells = flow_zeros(count * codec->variable_count, sizeof *cells);
    if (!cells) {
        ad_no_memory(error);
        return NULL;
    }
    for (int64_t i = 0; i < count * codec->variable_count; i++)
        cells[i] = FLOW_HIDDEN;
    flow_revealer *revealer =
        flow_revealer_create(owner->masked, owner->learnt[FLOW_MASKED].weights, NULL, error);
    bool ok =
        revealer && flow_reveal_cells(revealer, &(flow_reveal_request){0, count, cells}, error);
    flow_revealer_free(revealer);
    if (ok)
        return cells;
    free(cells);
    return NULL;
}

/* Every row is as good as another, so the last tenth validates. */
static bool train_masked(flow_model *model, const flow_recipe *recipe, example_rows all,
                         int64_t count, ad_error *error)
{
    flow_learnt *learnt = &model->learnt[FLOW_MASKED];
    int64_t held_out = count / 10;
    example_rows last = {all.cells + (held_out ? count - held_out : 0) * all.width, all.width};
    learnt->history.training_rows = count - held_out;
    learnt->history.validation_rows = held_out;
    flow_learner learner = {learnt, recipe};
    bool ok = flow_learner_open_masked(
        &learner, (flow_masked_feed){model->masked, count - held_out, read_example, &all},
        (flow_masked_feed){model->masked, held_out ? held_out : count, read_example, &last}, error);
    while (ok && !flow_learner_is_finished(&learner))
        ok = flow_learner_step(&learner, &(nn_step_report){0}, error);
    ok = ok && flow_learner_finish(&learner, error);
    flow_learner_close(&learner);
    learnt->history.status = FLOW_FINISHED;
    return ok;
}

/* The user's network is given each row's states, which the masked flow must learn to draw. */
static bool build_with_states(flow_model *model, const flow_codec *codec, nn_field field,
                              ad_error *error)
{
    enum { DRAWN_CELLS = 1 << 18, MOST_STEPS = 2000 };
    int64_t count =
        codec->owner ? DRAWN_CELLS / (codec->variable_count + 8) + 1 : codec->example_count;
    flow_recipe usual = flow_recipe_defaults(), *recipe = &model->recipe;
    usual.steps = MOST_STEPS;
    usual.patience = MOST_STEPS / 3;
    flow_recipe_complete(&usual, &(flow_layout){AD_SHAPE(1)}, count + 1, 0);
    recipe->numbers = FLOW_NUMBERS_CONTINUOUS;
    recipe->masked_width = usual.masked_width;
    recipe->masked_depth = usual.masked_depth;
    recipe->masked_orders = usual.masked_orders;
    recipe->masked_octaves = usual.masked_octaves;
    recipe->masked_components = usual.masked_components;
    recipe->masked_dropout = usual.masked_dropout;
    if (!flow_model_build(model, field, error))
        return false;
    if (!model->learnt[FLOW_MASKED].weights)
        return true;
    double *drawn = codec->owner ? draw_examples(codec->owner, count, error) : NULL;
    example_rows examples = codec->owner ? (example_rows){drawn, codec->variable_count}
                                         : (example_rows){codec->examples, codec->column_count};
    bool ok = examples.cells && train_masked(model, &usual, examples, count, error);
    free(drawn);
    return ok;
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
    if (spec->blocks)
        return ad_fail_as(error, AD_ERROR_UNSUPPORTED,
                          "a model cannot hold a state of blocks: save its parameters instead");
    if (flow_codec_layout(codec)->letter_count)
        return ad_fail_as(
            error, AD_ERROR_UNSUPPORTED,
            "a model of sequences cannot be made from weights: train it on its table");
    if (network->user)
        return ad_fail(error, "a model cannot hold a field's `user` pointer");
    model->recipe = flow_recipe_of_spec(spec);
    model->recipe.precision = nn_params_dtype(params) == AD_F64 ? FLOW_F64 : FLOW_F32;
    model->learnt[FLOW_CONTINUOUS].history.status = FLOW_FINISHED;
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
    if (!build_with_states(model, codec ? codec : model->codec, network->field, error))
        return false;
    if (!flow_same_entries(model->learnt[FLOW_CONTINUOUS].weights, params))
        return ad_fail(error, "the spec and the parameters do not belong together");
    nn_params_copy(model->learnt[FLOW_CONTINUOUS].weights, params);
    return true;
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
