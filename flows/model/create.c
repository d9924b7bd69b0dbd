/* From a task and a recipe to a model that is ready to train. */

#include "ad/support.h"
#include "flows/model/model.h"

/* What the task itself decides, which the recipe must not contradict. */
static bool take_task(flow_recipe *recipe, const flow_task *task, ad_error *error)
{
    if (!ad_given(task, "task", error) || !ad_given(task->data, "data", error))
        return false;
    flow_recipe implied = flow_recipe_defaults();
    implied.seed = recipe->seed;
    bool has_times = flow_table_has_times(task->data);
    if (has_times && (task->source || task->teacher))
        return ad_fail(error, "a flow through snapshots can have neither a source nor a teacher");
    if (task->source || has_times)
        implied.source = FLOW_SOURCE_DATA;
    if (task->field)
        implied.arch = FLOW_OWN_FIELD;
    if (task->teacher) {
        implied.source = task->teacher->recipe.source;
        implied.scale = task->teacher->recipe.scale;
        implied.coupling = FLOW_PAIRED;
    }
    if (task->init && task->teacher)
        return ad_fail(error, "a model cannot both be fine-tuned and learn from a teacher");
    if (task->init)
        flow_recipe_fill(&implied, &task->init->recipe, FLOW_FINE_TUNED);
    implied.dropout = recipe->dropout == FLOW_AUTO ? implied.dropout : recipe->dropout;
    flow_recipe_fill(recipe, &implied, FLOW_NO_PUPIL);
    if (!flow_recipe_agrees(recipe, &implied, error))
        return ad_fail_within(error, "the recipe does not suit the task");
    if ((recipe->source == FLOW_SOURCE_DATA) != (task->source || has_times))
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

static bool make_codec(flow_model *model, const flow_task *task, ad_error *error)
{
    const flow_model *earlier = task->init ? task->init : task->teacher;
    int scale = model->recipe.scale;
    model->codec = earlier ? flow_codec_clone(earlier->codec, error)
                           : flow_codec_learn(task->data, task->source,
                                              scale == FLOW_AUTO ? FLOW_SCALE_AUTO : scale,
                                              model->recipe.numbers == FLOW_NUMBERS_MASKED, error);
    if (!model->codec || !earlier)
        return model->codec != NULL;
    if (model->codec->joint)
        return !task->init ||
               ad_fail_as(error, AD_ERROR_UNSUPPORTED,
                          "a model of format 1 cannot be fine-tuned: train it again first");
    return !task->init || flow_codec_count(model->codec, task->data, true, error);
}

/* Past a few hundred numbers, one at a time is too slow. */
static bool suits_masked(const flow_recipe *recipe, const flow_table *data)
{
    enum { MOST_NUMBERS = 256 };
    int numbers = 0;
    for (const flow_column *column = data->columns; column < data->columns + data->column_count;
         column++)
        numbers += !column->why_ignored && !column->holds_words && !column->is_condition;
    return !flow_recipe_shapes_flow(recipe) && !data->images.item.rank && !data->is_builtin &&
           numbers <= MOST_NUMBERS;
}

/* Of a masked flow that draws the numbers, or -1. */
static int64_t find_breadth(const flow_codec *codec, ad_error *error)
{
    flow_masked *masked = flow_masked_create(codec, (flow_masked_settings){true, 1, 4, 10}, error);
    int64_t breadth = masked ? flow_masked_burden(masked) : -1;
    flow_masked_free(masked);
    return breadth;
}

/* A teacher may have more weights than its pupil, such as those that read known entries. */
static void inherit(nn_params *own, const nn_params *theirs)
{
    ad_dtype to = nn_params_dtype(own), from = nn_params_dtype(theirs);
    for (int i = 0; flow_has_entries(theirs, own) && i < nn_params_count(own); i++) {
        const nn_entry *entry = nn_params_entry(own, i),
                       *twin = nn_params_find(theirs, entry->name);
        ad_convert(to, (char *)nn_params_values(own) + entry->offset * ad_dtype_size(to), from,
                   (const char *)nn_params_values(theirs) + twin->offset * ad_dtype_size(from),
                   ad_shape_size(entry->shape));
    }
}

/* A step's work grows with its letters. Other columns still need enough rows to learn from. */
static void shrink_batch(flow_recipe *recipe, const flow_codec *codec)
{
    enum { LETTERS_IN_BATCH = 4096, USUAL_ROWS = 256, FEWEST_FOR_OTHERS = 64 };
    double letters = flow_usual_letters(codec);
    if (recipe->batch != FLOW_AUTO || letters * USUAL_ROWS <= LETTERS_IN_BATCH)
        return;
    bool has_others = ad_shape_size(codec->layout.item) > 1;
    recipe->batch =
        (int64_t)fmax(16 * ceil(LETTERS_IN_BATCH / letters / 16), has_others * FEWEST_FOR_OTHERS);
}

static bool take_weights(flow_model *model, const flow_model *init, ad_error *error)
{
    for (int i = 0; i < FLOW_NETWORKS; i++) {
        nn_params *own = model->learnt[i].weights, *theirs = init->learnt[i].weights;
        if (own && !(theirs && flow_same_entries(own, theirs)))
            return ad_fail(error, "the network is not that of the model to fine-tune");
        nn_params_copy(own, theirs);
    }
    return true;
}

/* Each interval must end just where the next begins, and the network always be told which it is. */
static bool suits_snapshots(const flow_spec *spec, ad_error *error)
{
    flow_coefficients start = flow_path_at(&spec->path, 0), end = flow_path_at(&spec->path, 1);
    if (!(start.alpha + start.gamma + end.beta + end.gamma < 1e-6))
        return ad_fail(error, "a path through snapshots cannot have noise left at its ends");
    return spec->condition_dropout == 0 ||
           ad_fail(error, "a flow through snapshots cannot have condition dropout");
}

static bool prepare(flow_model *model, const flow_task *task, ad_error *error)
{
    flow_recipe *recipe = &model->recipe;
    if (!take_task(recipe, task, error))
        return false;
    if (recipe->numbers == FLOW_AUTO && suits_masked(recipe, task->data))
        recipe->numbers = FLOW_NUMBERS_MASKED;
    if (!make_codec(model, task, error))
        return false;
    model->has_own_path = task->init && task->init->has_own_path;
    bool is_gentle = task->init && recipe->learning_rate == FLOW_AUTO;
    const flow_model *teacher = task->teacher;
    if (teacher) { /* a pupil has its teacher's network, unless it is given another */
        int arch = teacher->recipe.arch;
        bool same = recipe->arch == arch || (recipe->arch == FLOW_AUTO && arch != FLOW_OWN_FIELD);
        flow_recipe_fill(recipe, &teacher->recipe,
                         same ? FLOW_PUPIL_OF_SAME_ARCH : FLOW_EVERY_PUPIL);
    }
    shrink_batch(recipe, model->codec);
    int64_t breadth =
        recipe->numbers == FLOW_NUMBERS_MASKED ? find_breadth(model->codec, error) : 0;
    if (breadth < 0)
        return false;
    flow_recipe_complete(recipe, flow_codec_layout(model->codec), flow_table_rows(task->data),
                         breadth);
    recipe->learning_rate /= is_gentle ? 4 : 1;
    if (!flow_model_build(model, task->field, error) ||
        (model->codec->layout.snapshot_count && !suits_snapshots(&model->spec, error)))
        return false;
    if (teacher && teacher->recipe.prediction == recipe->prediction)
        inherit(model->learnt[FLOW_CONTINUOUS].weights, flow_model_params(teacher));
    return !task->init || take_weights(model, task->init, error);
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
    if (!task->teacher && !task->init && !flow_codec_suits(model->codec, task->data, error))
        return ad_fail_within(error, "cannot resume");
    model->recipe = longer;
    return true;
}
