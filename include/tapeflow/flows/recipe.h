/* Every choice that makes a model, as plain numbers and as options by name. */
#ifndef TAPEFLOW_FLOWS_RECIPE_H
#define TAPEFLOW_FLOWS_RECIPE_H

#include <tapeflow/flows/codec.h>
#include <tapeflow/flows/spec.h>

TAPEFLOW_BEGIN_API

typedef enum { FLOW_MLP, FLOW_RESMLP, FLOW_UNET, FLOW_DIT, FLOW_OWN_FIELD } flow_arch;
/* FLOW_MIXED, the default, is float32 on mixed tapes: see ad_tape_options. */
typedef enum { FLOW_F32, FLOW_BF16, FLOW_F64, FLOW_MIXED } flow_precision;

/* Which flow draws a table's numbers. The masked one always draws its categories. */
typedef enum { FLOW_NUMBERS_CONTINUOUS, FLOW_NUMBERS_MASKED } flow_numbers_source;

/* Choices are ints, so that they can be FLOW_AUTO. */
typedef struct {
    int scale;           /* a flow_scale */
    double val_fraction; /* the share of rows held out; with 0, the last weights are kept */

    /* As in flow_spec, flow_path and flow_train_options. Switches are 0 or 1. */
    int source, coupling;
    int64_t ot_batch;
    int path, gamma;
    double sigma_min, power, noise;
    int times, antithetic;
    double time_power;
    int prediction, denoiser, meanflow;
    double condition_dropout;

    int arch; /* a flow_arch; the rest are as in nn_settings */
    int width, depth, activation, time_features, fourier_features, patch, attention_level, skip;
    double fourier_scale, dropout;

    /* As in nn_train_options. */
    int optimizer, schedule;
    double learning_rate, weight_decay, ema, clip;
    int64_t steps, warmup_steps, batch;
    /* Stop after this many steps without a better validation loss. 0, which is never, is the
     * default if `steps` is set. */
    int64_t patience;
    int precision; /* a flow_precision */
    uint64_t seed;

    int numbers; /* a flow_numbers_source */
    int masked_width, masked_depth, masked_orders, masked_octaves, masked_components;
    double masked_dropout, masked_decay;

    double mass_penalty, known_share; /* as in flow_train_options */
} flow_recipe;

/* FLOW_AUTO throughout, and seed 0. */
flow_recipe flow_recipe_defaults(void);

/* Whether each member is in range and together they make a valid flow, whatever the data. */
bool flow_recipe_check(const flow_recipe *recipe, ad_error *error);

/* Makes every choice that is still FLOW_AUTO, as for `rows` rows of this layout, and gives the flow
 * that follows, if it is valid. `field` serves for FLOW_OWN_FIELD. */
bool flow_recipe_plan(flow_recipe *recipe, const flow_layout *layout, int64_t rows, nn_field field,
                      flow_spec *spec, ad_error *error);

/* ---- Options by name, which are those of tapeflow-train and of a model's file ---- */

typedef enum {
    FLOW_OPTION_WHOLE, /* a bool, an int, an enum or an int64_t */
    FLOW_OPTION_REAL,
    FLOW_OPTION_SEED,
    FLOW_OPTION_MARK, /* a char: 0 for the first of its choices, or else the choice itself */
    FLOW_OPTION_TEXT, /* a const char * */
    FLOW_OPTION_LIST, /* a flow_strings, with an item for each time that the option is given */
} flow_option_type;

typedef struct {
    const char *name;  /* "lr" */
    const char *value; /* what its help calls the value; NULL for a switch that is off unless set */
    const char *help, *group;
    flow_option_type type;
    size_t offset, size; /* of the member that holds it */
    double usual;        /* a recipe's default, or FLOW_AUTO if the data and the rest decide it */
    double low, high;    /* the default may lie outside. `high` 0 is as high as the member allows */
    const char *const *choices; /* NULL, or the names of the values from 0 up, and then NULL */
} flow_option;

/* For a C program that describes options of its own: the type of a variable, and some `choices`. */
/* clang-format off */
#define FLOW_OPTION_TYPE(variable)                                                                 \
    _Generic((variable), double: FLOW_OPTION_REAL, uint64_t: FLOW_OPTION_SEED,                     \
             char: FLOW_OPTION_MARK, const char *: FLOW_OPTION_TEXT,                               \
             flow_strings: FLOW_OPTION_LIST, default: FLOW_OPTION_WHOLE)
/* clang-format on */
#define FLOW_CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})

/* The recipe's options from index 0 up, and then NULL. They last as long as the program. */
const flow_option *flow_recipe_option(int index);

/* Sets an option to a number, which has a decimal point in any locale, or to one of its choices.
 * Those of a switch are "off" and "on". A failure says what it takes, and changes nothing. */
bool flow_recipe_set(flow_recipe *recipe, const char *name, const char *text, ad_error *error);

/* The same for any option, in the struct that it describes. A text is not copied. Nor is a list's
 * new item, for which the caller has left room in `items`. */
bool flow_option_set(const flow_option *option, void *object, const char *text, ad_error *error);

typedef struct {
    char text[32];
} flow_option_text;

/* The text that sets the option to exactly its value; "" for FLOW_AUTO, or if there is no such
 * option. */
flow_option_text flow_recipe_get(const flow_recipe *recipe, const char *name);

/* Whether the option can have any effect, given the others. If not, says what it needs. */
bool flow_recipe_uses(const flow_recipe *recipe, const char *name, ad_error *error);

TAPEFLOW_END_API

#endif
