/* Every option of a recipe. A new one is a member of flow_recipe and a row here. If its default
 * depends on the data or on other options, that is FLOW_AUTO, and defaults.c chooses it. */
#include "flows/model/options.h"
#include <tapeflow/flows/trainer.h>

#define SLOT(type, member) offsetof(type, member), sizeof(((type *)0)->member)
#define AT(member) FLOW_OPTION_TYPE(((flow_recipe *)0)->member), SLOT(flow_recipe, member)
#define SPEC(member) .spec = {SLOT(flow_spec, member)}
#define SETTING(member) SPEC(network.settings.member), .heirs = FLOW_PUPIL_OF_SAME_ARCH
#define TRAINING(member) .training = {SLOT(flow_train_options, member)}
#define SWITCH FLOW_CHOICES("off", "on")

static const char data[] = "Data", flow[] = "Path and objective", network[] = "Network",
                  optimiser[] = "Optimiser", run[] = "Run";

/* clang-format off */
const flow_option_row flow_option_rows[] = {
    {{"scale", "NAME", "how columns are mapped for the network",
      data, AT(scale), FLOW_SCALE_AUTO, FLOW_CHOICES("auto", "standard", "none")}},
    {{"val-fraction", "F", "the share of rows held out (0.1); 0 keeps the last weights",
      data, AT(val_fraction), FLOW_AUTO, .high = 0.9}},

    {{"source", "NAME", "where the flow starts",
      flow, AT(source), FLOW_SOURCE_NORMAL, .choices = flow_source_names}, SPEC(source)},
    {{"coupling", "NAME", "how source and data are paired",
      flow, AT(coupling), FLOW_INDEPENDENT, .choices = flow_coupling_names}, SPEC(coupling)},
    {{"path", "NAME", "the way from source to data",
      flow, AT(path), FLOW_LINEAR, .choices = flow_path_names}, SPEC(path.kind)},
    {{"sigma-min", "S", "the noise left at the end of a linear path",
      flow, AT(sigma_min), 0, .high = 1}, SPEC(path.sigma_min)},
    {{"power", "N", "of a polynomial path; 0 stands for 2",
      flow, AT(power), 0, .low = 1, .high = FLOW_MOST_POWER}, SPEC(path.power)},
    {{"gamma", "NAME", "noise along the way (none, or bridge where some is needed)",
      flow, AT(gamma), FLOW_AUTO, .choices = flow_gamma_names}, SPEC(path.gamma)},
    {{"noise", "A", "the amplitude of gamma (1, or 0.1 if constant)",
      flow, AT(noise), FLOW_AUTO, .high = 1e6}, SPEC(path.noise)},
    {{"predict", "NAME", "what the network estimates",
      flow, AT(prediction), FLOW_PREDICT_VELOCITY, .choices = flow_prediction_names},
     SPEC(prediction)},
    {{"score", NULL, "also learn the denoiser, which sampling with diffusion can use",
      flow, AT(denoiser), false, SWITCH}, SPEC(denoiser)},
    {{"meanflow", NULL, "learn average velocities, to sample in one step",
      flow, AT(meanflow), false, SWITCH}, SPEC(meanflow)},
    {{"condition-dropout", "P", "how often conditions are hidden, for guidance (0.1 with labels)",
      flow, AT(condition_dropout), FLOW_AUTO, .high = 0.99},
     SPEC(condition_dropout), .heirs = FLOW_EVERY_PUPIL},

    {{"arch", "NAME", "the network (resmlp for tables, and unet for images)",
      network, AT(arch), FLOW_AUTO, FLOW_CHOICES("mlp", "resmlp", "unet", "dit", "own")},
     .heirs = FLOW_PUPIL_OF_SAME_ARCH},
    {{"width", "N", "features or channels",
      network, AT(width), FLOW_AUTO, .low = 1, .high = 16384}, SETTING(width)},
    {{"depth", "N", "layers or blocks",
      network, AT(depth), FLOW_AUTO, .low = 1, .high = 256}, SETTING(depth)},
    {{"activation", "NAME", "the nonlinearity",
      network, AT(activation), NN_SILU, .choices = nn_activation_names}, SETTING(activation)},
    {{"time-features", "N", "sines and cosines of t",
      network, AT(time_features), FLOW_AUTO, .high = 4096}, SETTING(time_features)},
    {{"fourier-features", "N", "sines and cosines of x and t, for fine detail",
      network, AT(fourier_features), FLOW_AUTO, .high = 4096},
     SETTING(fourier_features), .needs = {{"arch", "mlp or resmlp"}}},
    {{"fourier-scale", "S", "the typical frequency of the Fourier features",
      network, AT(fourier_scale), FLOW_AUTO, .high = 1e6},
     SETTING(fourier_scale), .needs = {{"fourier-features"}}},
    {{"dropout", "P", "the share of features that training zeroes",
      network, AT(dropout), FLOW_AUTO, .high = 0.99}, SPEC(network.settings.dropout)},
    {{"skip", "NAME", "add x times a learnt gain (on if the default width is narrower than a row)",
      network, AT(skip), FLOW_AUTO, SWITCH}, SETTING(skip), .needs = {{"arch", "mlp or resmlp"}}},
    {{"patch", "N", "the side of a dit's patches; 0 suits it to the image",
      network, AT(patch), 0, .high = 64}, SETTING(patch), .needs = {{"arch", "dit"}}},
    {{"attention-level", "N", "a unet's level with attention, from 1; 0 is none",
      network, AT(attention_level), 0, .high = 16},
     SETTING(attention_level), .needs = {{"arch", "unet"}}},

    {{"steps", "N", "take exactly N steps",
      optimiser, AT(steps), FLOW_AUTO, .high = 1e12}, TRAINING(train.steps)},
    {{"patience", "N", "stop after N steps without a better validation loss",
      optimiser, AT(patience), FLOW_AUTO, .high = 1e12},
     .needs = {{"val-fraction"}, {"meanflow", "off"}}},
    {{"batch", "N", "rows per step",
      optimiser, AT(batch), FLOW_AUTO, .low = 1, .high = 1 << 24}, TRAINING(train.batch)},
    {{"ot-batch", "N", "rows that ot and sinkhorn pair at once; 0 is the batch",
      optimiser, AT(ot_batch), 0, .high = 1 << 16},
     TRAINING(ot_batch), .needs = {{"coupling", "ot or sinkhorn"}}},
    {{"time-sampler", "NAME", "how t is drawn",
      optimiser, AT(times), FLOW_AUTO, .choices = flow_times_names}, TRAINING(times)},
    {{"time-power", "P", "power draws t = U^P, which below 1 lies nearer the data",
      optimiser, AT(time_power), 0.6, .low = 0.01, .high = 100},
     TRAINING(time_power), .needs = {{"time-sampler", "power"}}},
    {{"antithetic", NULL, "draw the noise in mirrored pairs",
      optimiser, AT(antithetic), false, SWITCH}, TRAINING(antithetic)},
    {{"optimizer", "NAME", "the update rule",
      optimiser, AT(optimizer), NN_ADAMW, FLOW_CHOICES("adamw", "sgd")}, TRAINING(train.optimizer)},
    {{"lr", "R", "the peak learning rate",
      optimiser, AT(learning_rate), FLOW_AUTO, .high = 1e6}, TRAINING(train.learning_rate)},
    {{"schedule", "NAME", "how the learning rate falls",
      optimiser, AT(schedule), NN_COSINE, FLOW_CHOICES("constant", "cosine", "linear")},
     TRAINING(train.schedule)},
    {{"warmup", "N", "steps in which the learning rate first rises",
      optimiser, AT(warmup_steps), FLOW_AUTO, .high = 1e12}, TRAINING(train.warmup_steps)},
    {{"weight-decay", "W", "AdamW's",
      optimiser, AT(weight_decay), 0, .high = 1e3},
     TRAINING(train.weight_decay), .needs = {{"optimizer", "adamw"}}},
    {{"ema", "D", "the decay of the weights' moving average; 0 is off",
      optimiser, AT(ema), 0.999, .high = 0.9999999}, TRAINING(train.ema)},
    {{"clip", "C", "the largest norm of a gradient; 0 is off",
      optimiser, AT(clip), FLOW_AUTO, .high = 1e30}, TRAINING(train.clip)},
    {{"precision", "NAME", "of the arithmetic",
      optimiser, AT(precision), FLOW_F32, FLOW_CHOICES("f32", "bf16", "f64")}},

    {{"seed", "N", "of the first weights and of every draw",
      run, AT(seed), 0}, TRAINING(train.seed)},
    {{0}}};
/* clang-format on */
