/* One table of a recipe's members, from which come its checks, its comparison and its JSON. */
#include "flows/model/model.h"
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tapeflow/flows/trainer.h>

const char *const flow_arch_names[] = {"mlp", "resmlp", "unet", "dit", "own", NULL};
const char *const flow_precision_names[] = {"f32", "bf16", "f64", NULL};
const char *const flow_scale_names[] = {"auto", "standard", "none", NULL};
const char *const flow_activation_names[] = {"silu", "gelu", "tanh", "softplus",
                                             "elu",  "selu", "relu", NULL};
const char *const flow_optimizer_names[] = {"adamw", "sgd", NULL};
const char *const flow_schedule_names[] = {"constant", "cosine", "linear", NULL};
static const char *const switch_names[] = {"off", "on", NULL};

typedef enum { INT, INT64, REAL } member_type;

typedef struct {
    const char *name; /* in a model file, and as an option of the tools */
    size_t offset;
    member_type type;
    bool makes_spec;
    const char *const *names;
    double low, high;
    double absent; /* its value in a file from before it existed */
} member;

#define AT(name)                                                                                   \
    offsetof(flow_recipe, name), _Generic((flow_recipe){0}.name, int                               \
                                          : INT, int64_t                                           \
                                          : INT64, double                                          \
                                          : REAL)

static const member members[] = {{"arch", AT(arch), true, flow_arch_names},
                                 {"width", AT(width), true, .high = 16384},
                                 {"depth", AT(depth), true, .high = 256},
                                 {"activation", AT(activation), true, flow_activation_names},
                                 {"time-features", AT(time_features), true, .high = 4096},
                                 {"fourier-features", AT(fourier_features), true, .high = 4096},
                                 {"fourier-scale", AT(fourier_scale), true, .high = 1e6},
                                 {"dropout", AT(dropout), true, .high = 0.99},
                                 {"patch", AT(patch), true, .high = 64},
                                 {"attention-level", AT(attention_level), true, .high = 16},
                                 {"source", AT(source), true, flow_source_names},
                                 {"coupling", AT(coupling), true, flow_coupling_names},
                                 {"path", AT(path), true, flow_path_names},
                                 {"sigma-min", AT(sigma_min), true, .high = 1},
                                 {"power", AT(power), true, .high = 100},
                                 {"gamma", AT(gamma), true, flow_gamma_names},
                                 {"noise", AT(noise), true, .high = 1e6},
                                 {"predict", AT(prediction), true, flow_prediction_names},
                                 {"score", AT(denoiser), true, switch_names},
                                 {"meanflow", AT(meanflow), true, switch_names},
                                 {"condition-dropout", AT(condition_dropout), true, .high = 0.99},
                                 {"precision", AT(precision), true, flow_precision_names},
                                 {"scale", AT(scale), false, flow_scale_names},
                                 {"val-fraction", AT(val_fraction), .high = 0.9},
                                 {"ot-batch", AT(ot_batch), .high = 1 << 16},
                                 {"time-sampler", AT(times), false, flow_times_names},
                                 {"time-power", AT(time_power), .low = 0.01, .high = 100},
                                 {"antithetic", AT(antithetic), false, switch_names},
                                 {"optimizer", AT(optimizer), false, flow_optimizer_names},
                                 {"lr", AT(learning_rate), .high = 1e6},
                                 {"schedule", AT(schedule), false, flow_schedule_names},
                                 {"warmup", AT(warmup_steps), .high = 1e12},
                                 {"steps", AT(steps), .high = 1e12},
                                 {"patience", AT(patience), .high = 1e12},
                                 {"batch", AT(batch), .low = 1, .high = 1 << 24},
                                 {"weight-decay", AT(weight_decay), .high = 1e3},
                                 {"ema", AT(ema), .high = 0.9999999},
                                 {"clip", AT(clip), .high = 1e30},
                                 {0}};

static double get(const flow_recipe *recipe, const member *which)
{
    const void *at = (const char *)recipe + which->offset;
    return which->type == INT     ? *(const int *)at
           : which->type == INT64 ? (double)*(const int64_t *)at
                                  : *(const double *)at;
}

static void set(flow_recipe *recipe, const member *which, double value)
{
    void *at = (char *)recipe + which->offset;
    if (which->type == INT)
        *(int *)at = (int)value;
    else if (which->type == INT64)
        *(int64_t *)at = (int64_t)value;
    else
        *(double *)at = value;
}

static bool in_range(const member *which, double value, ad_error *error)
{
    double high = which->high;
    for (int i = 0; which->names && which->names[i]; i++)
        high = i;
    return (value >= which->low && value <= high) ||
           ad_fail(error, "%s must be from %.10g to %.10g, not %.10g", which->name, which->low,
                   high, value);
}

flow_recipe flow_recipe_defaults(void)
{
    flow_recipe recipe = {0};
    for (const member *which = members; which->name; which++)
        set(&recipe, which, FLOW_AUTO);
    return recipe;
}

void flow_recipe_fill(flow_recipe *recipe, const flow_recipe *fallback)
{
    for (const member *which = members; which->name; which++)
        if (get(recipe, which) == FLOW_AUTO)
            set(recipe, which, get(fallback, which));
}

bool flow_recipe_is_complete(const flow_recipe *recipe)
{
    const member *which = members;
    while (which->name && get(recipe, which) != FLOW_AUTO)
        which++;
    return !which->name;
}

bool flow_recipe_in_range(const flow_recipe *recipe, ad_error *error)
{
    for (const member *which = members; which->name; which++)
        if (get(recipe, which) != FLOW_AUTO && !in_range(which, get(recipe, which), error))
            return false;
    return (recipe->time_features % 2 != 1 && recipe->fourier_features % 2 != 1) ||
           ad_fail(error, "time-features and fourier-features must be even");
}

bool flow_recipe_check(const flow_recipe *recipe, ad_error *error)
{
    if (!flow_recipe_in_range(recipe, error))
        return false;
    flow_recipe whole = *recipe;
    flow_layout any_rows = {AD_SHAPE(2), .class_count = 2};
    flow_recipe_complete(&whole, &any_rows, 1000);
    flow_spec spec = flow_recipe_spec(&whole, &any_rows, nn_mlp);
    return flow_check(&spec, FLOW_FOR_TRAINING, error);
}

bool flow_recipe_agrees(const flow_recipe *stored, const flow_recipe *asked, ad_error *error)
{
    for (const member *which = members; which->name; which++) {
        double was = get(stored, which), is = get(asked, which);
        if (is == FLOW_AUTO || is == was)
            continue;
        if (which->names && was != FLOW_AUTO)
            return ad_fail(error, "its %s is %s, not %s", which->name, which->names[(int)was],
                           which->names[(int)is]);
        return ad_fail(error, "its %s is %.10g, not %.10g", which->name, was, is);
    }
    return asked->seed == stored->seed ||
           ad_fail(error, "its seed is %" PRIu64 ", not %" PRIu64, stored->seed, asked->seed);
}

json_t *flow_u64_to_json(uint64_t value)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, value);
    return json_string(digits);
}

bool flow_u64_from_json(uint64_t *value, const json_t *json)
{
    const char *digits = json_string_value(json);
    char *end = NULL;
    *value = digits ? strtoull(digits, &end, 10) : 0;
    return end != digits && !*end;
}

int flow_name_index(const char *const *names, const json_t *name)
{
    for (int i = 0; json_is_string(name) && names[i]; i++)
        if (strcmp(names[i], json_string_value(name)) == 0)
            return i;
    return -1;
}

json_t *flow_recipe_to_json(const flow_recipe *recipe)
{
    json_t *json = json_object();
    for (const member *which = members; which->name; which++) {
        double value = get(recipe, which);
        if (value != FLOW_AUTO)
            json = nn_json_set(json, which->name,
                               which->names          ? json_string(which->names[(int)value])
                               : which->type == REAL ? json_real(value)
                                                     : json_integer((json_int_t)value));
    }
    return nn_json_set(json, "seed", flow_u64_to_json(recipe->seed));
}

bool flow_recipe_from_json(flow_recipe *recipe, const json_t *json, ad_error *error)
{
    *recipe = flow_recipe_defaults();
    for (const member *which = members; which->name; which++) {
        const json_t *entry = json_object_get(json, which->name);
        /* Weights from a loop of the user's own have no choices of training. */
        if (!entry && (which->makes_spec || json_object_get(json, "steps")))
            set(recipe, which, which->absent);
        if (!entry)
            continue;
        double value =
            which->names ? flow_name_index(which->names, entry) : json_number_value(entry);
        if (which->names && value < 0 && json_is_string(entry))
            return ad_fail(error, "it needs the %s \"%.40s\", which tapeflow %s lacks", which->name,
                           json_string_value(entry), TAPEFLOW_VERSION);
        if (which->names ? value < 0 : !json_is_number(entry))
            return ad_fail(error, "its recipe's %s is malformed", which->name);
        if (!in_range(which, value, error))
            return false;
        set(recipe, which, value);
    }
    return flow_u64_from_json(&recipe->seed, json_object_get(json, "seed")) ||
           ad_fail(error, "its recipe has no seed");
}
