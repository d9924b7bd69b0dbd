/* From a task and a recipe to a model that is ready to train. */

#include "flows/model/model.h"

/* What the task itself decides, which the recipe must not contradict. */
static bool take_task(flow_recipe *recipe, const flow_task *task, ad_error *error)
{
    if (!ad_given(task, "task", error) || !ad_given(task->data, "data", error))
        return false;
    flow_recipe implied = flow_recipe_defaults();
    implied.seed = recipe->seed;
    if (task->source)
        implied.source = FLOW_SOURCE_DATA;
    if (task->field)
        implied.arch = FLOW_OWN_FIELD;
    if (task->teacher) {
        implied.source = task->teacher->recipe.source;
        implied.scale = task->teacher->recipe.scale;
        implied.coupling = FLOW_PAIRED;
    }
    flow_recipe_fill(recipe, &implied, FLOW_NO_PUPIL);
    if (!flow_recipe_agrees(recipe, &implied, error))
        return ad_fail_within(error, "the recipe does not suit the task");
    if ((recipe->source == FLOW_SOURCE_DATA) != (task->source != NULL))
        return ad_fail(
            error, task->source
                       ? "the teacher starts from noise, not from a source's rows"
                       : "the flow starts from data, so the option \"source\" must give its rows");
    if (recipe->arch == FLOW_OWN_FIELD && !task->field)
        return ad_fail(error,
                       "the network is a plug-in or a field of your own, which the task lacks");
    if (recipe->coupling == FLOW_PAIRED && !task->source && !task->teacher)
        return ad_fail(error, "a paired coupling needs rows from the option \"source\"");
    return flow_recipe_in_range(recipe, error);
}

static flow_codec *make_codec(const flow_task *task, int scale, ad_error *error)
{
    return task->teacher ? flow_codec_clone(task->teacher->codec, error)
                         : flow_codec_fit(task->data, task->source,
                                          scale == FLOW_AUTO ? FLOW_SCALE_AUTO : scale, error);
}

static bool prepare(flow_model *model, const flow_task *task, ad_error *error)
{
    flow_recipe *recipe = &model->recipe;
    if (!take_task(recipe, task, error))
        return false;
    model->codec = make_codec(task, recipe->scale, error);
    if (!model->codec)
        return false;
    const flow_model *teacher = task->teacher;
    if (teacher) { /* a pupil has its teacher's network, unless it is given another */
        int arch = teacher->recipe.arch;
        bool same = recipe->arch == arch || (recipe->arch == FLOW_AUTO && arch != FLOW_OWN_FIELD);
        flow_recipe_fill(recipe, &teacher->recipe,
                         same ? FLOW_PUPIL_OF_SAME_ARCH : FLOW_EVERY_PUPIL);
    }
    flow_recipe_complete(recipe, flow_codec_layout(model->codec), flow_table_rows(task->data));
    if (!flow_model_build(model, task->field, error))
        return false;
    if (teacher && teacher->recipe.prediction == recipe->prediction &&
        flow_same_entries(model->weights, teacher->weights))
        nn_params_copy(model->weights, teacher->weights);
    return true;
}

flow_model *flow_model_create(const flow_task *task, const flow_recipe *recipe, ad_error *error)
{
    flow_model *model = flow_model_alloc(error);
    if (!model)
        return NULL;
    model->recipe = recipe ? *recipe : flow_recipe_defaults();
    if (prepare(model, task, error))
        return model;
    flow_model_free(model);
    return NULL;
}

bool flow_model_resume(flow_model *model, const flow_task *task, const flow_recipe *recipe,
                       ad_error *error)
{
    if (!ad_given(model, "model", error))
        return false;
    flow_recipe asked = recipe ? *recipe : flow_recipe_defaults(), longer = model->recipe;
    if (!recipe)
        asked.seed = longer.seed;
    if (!take_task(&asked, task, error))
        return false;
    if (asked.steps >= longer.steps) {
        longer.steps = asked.steps;
        longer.patience = asked.patience == FLOW_AUTO ? 0 : asked.patience;
    }
    if (!flow_recipe_agrees(&longer, &asked, error))
        return ad_fail_within(error, "cannot resume");
    /* Training compares the rows, by their fingerprint. */
    if (!task->teacher && !flow_codec_suits(model->codec, task->data, error))
        return ad_fail_within(error, "cannot resume");
    model->recipe = longer;
    return true;
}
