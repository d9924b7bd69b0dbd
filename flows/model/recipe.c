/* What follows from the table of options: a recipe's checks, its JSON, and where its values go. */
#include "flows/model/model.h"
#include <string.h>

static const nn_field ready_made[] = {
    [FLOW_MLP] = nn_mlp, [FLOW_RESMLP] = nn_resmlp, [FLOW_UNET] = nn_unet, [FLOW_DIT] = nn_dit};

/* ---- By name ---- */

const flow_option *flow_recipe_option(int index)
{
    for (const flow_option_row *row = flow_option_rows; row->about.name; row++)
        if (row - flow_option_rows == index)
            return &row->about;
    return NULL;
}

static const flow_option_row *find(const flow_recipe *recipe, const char *name, ad_error *error)
{
    if (!ad_given(recipe, "recipe", error) || !ad_given(name, "name", error))
        return NULL;
    for (const flow_option_row *row = flow_option_rows; row->about.name; row++)
        if (strcmp(row->about.name, name) == 0)
            return row;
    ad_fail(error, "a recipe has no option \"%s\"", name);
    return NULL;
}

bool flow_recipe_set(flow_recipe *recipe, const char *name, const char *text, ad_error *error)
{
    const flow_option_row *row = find(recipe, name, error);
    return row && flow_option_set(&row->about, recipe, text, error);
}

flow_option_text flow_recipe_get(const flow_recipe *recipe, const char *name)
{
    const flow_option_row *row = find(recipe, name, NULL);
    return row ? flow_option_format(&row->about, recipe) : (flow_option_text){""};
}

static bool has_value(const flow_recipe *recipe, const char *name, const char *values)
{
    flow_option_text value = flow_recipe_get(recipe, name);
    if (!values)
        return strcmp(value.text, "0") != 0;
    char word[sizeof value.text + 2], words[128];
    snprintf(word, sizeof word, " %s ", value.text);
    snprintf(words, sizeof words, " %s own ", values); /* a user's field may read any setting */
    return !*value.text || strstr(words, word);
}

bool flow_recipe_uses(const flow_recipe *recipe, const char *name, ad_error *error)
{
    const flow_option_row *row = find(recipe, name, error);
    for (int i = 0; row && i < FLOW_MOST_NEEDS && row->needs[i].option; i++) {
        const char *other = row->needs[i].option, *values = row->needs[i].values;
        if (!has_value(recipe, other, values))
            return ad_fail(error, "the option \"%s\" needs the option \"%s\" %s%s", name, other,
                           values ? "set to " : "above 0", values ? values : "");
    }
    return row != NULL;
}

/* ---- Choosing and checking ---- */

flow_recipe flow_recipe_defaults(void)
{
    flow_recipe recipe = {0};
    for (const flow_option_row *row = flow_option_rows; row->about.name; row++)
        if (row->about.type != FLOW_OPTION_SEED)
            flow_option_store(&row->about, &recipe, FLOW_AUTO);
    return recipe;
}

static bool is_open(const flow_recipe *recipe, const flow_option_row *row)
{
    return flow_option_number(&row->about, recipe) == FLOW_AUTO;
}

void flow_recipe_fill(flow_recipe *recipe, const flow_recipe *from, flow_heirs heirs)
{
    for (const flow_option_row *row = flow_option_rows; row->about.name; row++)
        if (is_open(recipe, row) &&
            (row->heirs >= heirs || (heirs == FLOW_FINE_TUNED && row->spec.size)))
            flow_option_store(&row->about, recipe,
                              from ? flow_option_number(&row->about, from) : row->about.usual);
}

bool flow_recipe_shapes_flow(const flow_recipe *recipe)
{
    for (const flow_option_row *row = flow_option_rows; row->about.name; row++)
        if (row->shapes_flow && !is_open(recipe, row) &&
            flow_option_number(&row->about, recipe) != row->about.usual)
            return true;
    return false;
}

bool flow_recipe_is_complete(const flow_recipe *recipe)
{
    for (const flow_option_row *row = flow_option_rows; row->about.name; row++)
        if (is_open(recipe, row))
            return false;
    return true;
}

/* A spec may leave any member 0, as a user's own field does the width. */
static bool allows(const flow_option_row *row, double value, bool in_file, ad_error *error)
{
    return (value == 0 && row->spec.size) || flow_option_allows(&row->about, value, in_file, error);
}

bool flow_recipe_in_range(const flow_recipe *recipe, ad_error *error)
{
    for (const flow_option_row *row = flow_option_rows; row->about.name; row++)
        if (!is_open(recipe, row) &&
            !allows(row, flow_option_number(&row->about, recipe), false, error))
            return false;
    return (recipe->time_features % 2 != 1 && recipe->fourier_features % 2 != 1) ||
           ad_fail(error, "the option \"%s-features\" must be even",
                   recipe->time_features % 2 == 1 ? "time" : "fourier");
}

bool flow_recipe_plan(flow_recipe *recipe, const flow_layout *layout, int64_t rows, nn_field field,
                      flow_spec *spec, ad_error *error)
{
    if (!ad_given(recipe, "recipe", error) || !ad_given(layout, "layout", error) ||
        !flow_recipe_in_range(recipe, error))
        return false;
    flow_recipe_complete(recipe, layout, rows, 0);
    *spec = flow_recipe_spec(recipe, layout, field);
    return flow_check(spec, FLOW_FOR_TRAINING, error);
}

bool flow_recipe_check(const flow_recipe *recipe, ad_error *error)
{
    if (!ad_given(recipe, "recipe", error))
        return false;
    flow_recipe whole = *recipe;
    flow_layout any_rows = {AD_SHAPE(2), .class_count = 2};
    return flow_recipe_plan(&whole, &any_rows, 1000, nn_mlp, &(flow_spec){0}, error);
}

bool flow_recipe_agrees(const flow_recipe *stored, const flow_recipe *asked, ad_error *error)
{
    for (const flow_option_row *row = flow_option_rows; row->about.name; row++) {
        flow_option_text was = flow_option_format(&row->about, stored);
        flow_option_text is = flow_option_format(&row->about, asked);
        if (*is.text && strcmp(is.text, was.text) != 0)
            return ad_fail(error, "its %s is %s, not %s", row->about.name,
                           *was.text ? was.text : "not recorded", is.text);
    }
    return true;
}

/* ---- Where the values go ---- */

/* The option as another struct holds it. */
static flow_option held_at(const flow_option_row *row, flow_slot slot)
{
    return (flow_option){.type = row->about.type, .offset = slot.offset, .size = slot.size};
}

static void copy(flow_option to, void *object, flow_option from, const void *source)
{
    if (to.size == from.size) /* which keeps every bit of a seed */
        memcpy((char *)object + to.offset, (const char *)source + from.offset, to.size);
    else if (to.size && from.size)
        flow_option_store(&to, object, flow_option_number(&from, source));
}

flow_spec flow_recipe_spec(const flow_recipe *recipe, const flow_layout *layout, nn_field field)
{
    flow_spec spec = {{recipe->arch == FLOW_OWN_FIELD ? field : ready_made[recipe->arch],
                       layout->point, layout->condition_count, layout->class_count},
                      .kept_conditions = layout->condition_count - layout->guided_count,
                      .takes_known = recipe->known_share > 0};
    for (const flow_option_row *row = flow_option_rows; row->about.name; row++)
        copy(held_at(row, row->spec), &spec, row->about, recipe);
    return spec;
}

flow_recipe flow_recipe_of_spec(const flow_spec *spec)
{
    flow_recipe recipe = flow_recipe_defaults();
    recipe.known_share = spec->takes_known ? flow_train_defaults().known_share : FLOW_AUTO;
    recipe.arch = 0;
    while (recipe.arch < FLOW_OWN_FIELD && ready_made[recipe.arch] != spec->network.field)
        recipe.arch++;
    for (const flow_option_row *row = flow_option_rows; row->about.name; row++)
        copy(row->about, &recipe, held_at(row, row->spec), spec);
    return recipe;
}

flow_train_options flow_recipe_training(const flow_recipe *recipe)
{
    flow_train_options options = flow_train_defaults();
    for (const flow_option_row *row = flow_option_rows; row->about.name; row++)
        copy(held_at(row, row->training), &options, row->about, recipe);
    options.train.steps += recipe->steps == 0; /* a schedule needs a length */
    return options;
}

/* ---- JSON ---- */

/* A seed is a string, which no reader rounds. */
static bool is_string(const flow_option *option)
{
    return option->choices || option->type == FLOW_OPTION_SEED;
}

static json_t *to_json(const flow_option *option, const void *object)
{
    double value = flow_option_number(option, object);
    return is_string(option)                  ? json_string(flow_option_format(option, object).text)
           : option->type == FLOW_OPTION_REAL ? nn_json_number(value)
                                              : json_integer((json_int_t)value);
}

static bool from_json(const flow_option_row *row, void *object, const json_t *json, ad_error *error)
{
    const flow_option *option = &row->about;
    const char *text = json_string_value(json);
    if (text && is_string(option) && flow_option_set(option, object, text, NULL))
        return true;
    if (text && option->choices)
        return flow_model_lacks(option->name, text, error);
    if (is_string(option) || !json_is_number(json))
        return ad_fail_as(error, AD_ERROR_DATA, "its %s is missing or malformed", option->name);
    if (!allows(row, json_number_value(json), true, error))
        return false;
    flow_option_store(option, object, json_number_value(json));
    return true;
}

json_t *flow_recipe_to_json(const flow_recipe *recipe)
{
    json_t *json = json_object();
    for (const flow_option_row *row = flow_option_rows; row->about.name; row++)
        if (!is_open(recipe, row))
            json = nn_json_set(json, row->about.name, to_json(&row->about, recipe));
    return json;
}

bool flow_recipe_from_json(flow_recipe *recipe, const json_t *json, ad_error *error)
{
    *recipe = flow_recipe_defaults();
    recipe->arch = FLOW_MLP;
    for (const flow_option_row *row = flow_option_rows; row->about.name; row++) {
        const json_t *entry = json_object_get(json, row->about.name);
        /* Weights from a loop of the user's own have no choices of training. */
        if (!entry && (row->spec.size || json_object_get(json, "steps")))
            flow_option_store(&row->about, recipe, row->absent);
        if ((entry || row->about.type == FLOW_OPTION_SEED) && !from_json(row, recipe, entry, error))
            return false;
    }
    return true;
}
