/* Every choice that makes a model, as plain numbers. Each is an option of tapeflow-train. */
#ifndef TAPEFLOW_FLOWS_RECIPE_H
#define TAPEFLOW_FLOWS_RECIPE_H

#include <tapeflow/flows/codec.h>
#include <tapeflow/flows/spec.h>

TAPEFLOW_BEGIN_API

typedef enum { FLOW_MLP, FLOW_RESMLP, FLOW_UNET, FLOW_DIT, FLOW_OWN_FIELD } flow_arch;
typedef enum { FLOW_F32, FLOW_BF16, FLOW_F64 } flow_precision;

/* Each list of names is in its enum's order and ends with NULL. */
extern const char *const flow_arch_names[], *const flow_precision_names[];
extern const char *const flow_scale_names[], *const flow_activation_names[];
extern const char *const flow_optimizer_names[], *const flow_schedule_names[];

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
    int width, depth, activation, time_features, fourier_features, patch, attention_level;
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
} flow_recipe;

/* FLOW_AUTO throughout, and seed 0. */
flow_recipe flow_recipe_defaults(void);

/* Whether each member is in range and together they make a valid flow, whatever the data. */
bool flow_recipe_check(const flow_recipe *recipe, ad_error *error);

/* Makes every choice that is still FLOW_AUTO, for `rows` rows of this layout. */
void flow_recipe_complete(flow_recipe *recipe, const flow_layout *layout, int64_t rows);

/* The flow that a complete recipe makes of such rows. `field` serves for FLOW_OWN_FIELD. */
flow_spec flow_recipe_spec(const flow_recipe *recipe, const flow_layout *layout, nn_field field);

TAPEFLOW_END_API

#endif
