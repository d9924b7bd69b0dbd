#include "tools/recipe_options.h"
#include <string.h>

recipe_choices chosen;
static bool denoiser, meanflow, antithetic;

/* The library knows each upper limit, and flow_recipe_check() reports it. */
const option_entry network_options[] = {
    {.help = "Network"},
    {"arch", "NAME",
     "mlp, resmlp (for tables), unet (for images), dit, or a plug-in such as ./mine.so",
     .text = &chosen.plugin},
    {"width", "N", "features or channels", .integer = &chosen.recipe.width, .low = 1},
    {"depth", "N", "layers or blocks", .integer = &chosen.recipe.depth, .low = 1},
    {"activation", "NAME", "the nonlinearity (silu)", .choice = &chosen.recipe.activation,
     .names = flow_activation_names},
    {"time-features", "N", "sines and cosines of t", .integer = &chosen.recipe.time_features},
    {"fourier-features", "N", "sines and cosines of x and t, for fine detail",
     .integer = &chosen.recipe.fourier_features},
    {"fourier-scale", "S", "their typical frequency", .real = &chosen.recipe.fourier_scale},
    {"dropout", "P", "the share of features that training zeroes", .real = &chosen.recipe.dropout},
    {"patch", "N", "the side of a dit's patches", .integer = &chosen.recipe.patch, .low = 1},
    {"attention-level", "N", "a unet's level with attention, from 1 (none)",
     .integer = &chosen.recipe.attention_level},
    {0}};

const option_entry flow_options[] = {
    {.help = "Path and objective"},
    {"source", "SOURCE", "where the flow starts: normal (the default), uniform, or DATA",
     .text = &chosen.source},
    {"coupling", "NAME", "how source and data are paired (independent)",
     .choice = &chosen.recipe.coupling, .names = flow_coupling_names},
    {"path", "NAME", "the way from source to data (linear)", .choice = &chosen.recipe.path,
     .names = flow_path_names},
    {"sigma-min", "S", "the noise left at the end of a linear path (0)",
     .real = &chosen.recipe.sigma_min},
    {"power", "N", "of a polynomial path (2)", .real = &chosen.recipe.power, .low = 1},
    {"gamma", "NAME", "noise along the way (none, or bridge where some is needed)",
     .choice = &chosen.recipe.gamma, .names = flow_gamma_names},
    {"noise", "A", "its amplitude (1, or 0.1 if constant)", .real = &chosen.recipe.noise},
    {"predict", "NAME", "what the network estimates (velocity)",
     .choice = &chosen.recipe.prediction, .names = flow_prediction_names},
    {"score", NULL, "also learn the denoiser, which --sde can use", .flag = &denoiser},
    {"meanflow", NULL, "learn average velocities, to sample in one step", .flag = &meanflow},
    {"condition-dropout", "P", "how often conditions are hidden, for guidance (0.1 with labels)",
     .real = &chosen.recipe.condition_dropout},
    {0}};

const option_entry optimiser_options[] = {
    {.help = "Optimiser"},
    {"steps", "N", "take exactly N steps", .count = &chosen.recipe.steps},
    {"patience", "N", "stop after N steps without a better validation loss",
     .count = &chosen.recipe.patience},
    {"batch", "N", "rows per step", .count = &chosen.recipe.batch, .low = 1},
    {"ot-batch", "N", "rows that ot and sinkhorn pair at once (the batch)",
     .count = &chosen.recipe.ot_batch, .low = 1},
    {"time-sampler", "NAME", "how t is drawn", .choice = &chosen.recipe.times,
     .names = flow_times_names},
    {"time-power", "P", "power draws t = U^P, which below 1 lies nearer the data",
     .real = &chosen.recipe.time_power},
    {"antithetic", NULL, "draw the noise in mirrored pairs", .flag = &antithetic},
    {"optimizer", "NAME", "the update rule (adamw)", .choice = &chosen.recipe.optimizer,
     .names = flow_optimizer_names},
    {"lr", "R", "the peak learning rate", .real = &chosen.recipe.learning_rate},
    {"schedule", "NAME", "how it falls (cosine)", .choice = &chosen.recipe.schedule,
     .names = flow_schedule_names},
    {"warmup", "N", "steps in which it first rises", .count = &chosen.recipe.warmup_steps},
    {"weight-decay", "W", "AdamW's", .real = &chosen.recipe.weight_decay},
    {"ema", "D", "the decay of the weights' moving average; 0 is off", .real = &chosen.recipe.ema},
    {"clip", "C", "the largest norm of a gradient; 0 is off", .real = &chosen.recipe.clip},
    {"precision", "NAME", "of the arithmetic (f32)", .choice = &chosen.recipe.precision,
     .names = flow_precision_names},
    {0}};

/* Turns text that is one of the first `others` names into a choice. Other text stays, as a file. */
static void choose_or_keep(const char **text, const char *const *names, int others, int *choice)
{
    if (!*text)
        return;
    *choice = 0;
    while (*choice < others && strcmp(names[*choice], *text) != 0)
        ++*choice;
    if (*choice < others)
        *text = NULL;
}

void recipe_options_finish(void)
{
    flow_recipe *recipe = &chosen.recipe;
    choose_or_keep(&chosen.source, flow_source_names, FLOW_SOURCE_DATA, &recipe->source);
    choose_or_keep(&chosen.plugin, flow_arch_names, FLOW_OWN_FIELD, &recipe->arch);
    if (chosen.plugin && !strpbrk(chosen.plugin, "./"))
        command_misuse("--arch takes mlp, resmlp, unet, dit or a plug-in's file, not '%s'",
                       chosen.plugin);
    recipe->denoiser = denoiser ? 1 : FLOW_AUTO;
    recipe->meanflow = meanflow ? 1 : FLOW_AUTO;
    recipe->antithetic = antithetic ? 1 : FLOW_AUTO;
    ad_error error;
    if (!flow_recipe_check(recipe, &error))
        command_misuse("%s", error.message);
}

void recipe_options_check_used(const flow_recipe *recipe)
{
    bool own = recipe->arch == FLOW_OWN_FIELD;
    command_only_if(own || recipe->arch == FLOW_DIT, "patch", "needs --arch dit");
    command_only_if(own || recipe->arch == FLOW_UNET, "attention-level", "needs --arch unet");
    command_only_if(recipe->arch != FLOW_UNET && recipe->arch != FLOW_DIT, "fourier-features",
                    "needs --arch mlp or resmlp");
    command_only_if(recipe->fourier_features > 0, "fourier-scale", "needs --fourier-features");
    command_only_if(recipe->coupling == FLOW_OT || recipe->coupling == FLOW_SINKHORN, "ot-batch",
                    "needs --coupling ot or sinkhorn");
    command_only_if(recipe->times == FLOW_TIMES_POWER, "time-power", "needs --time-sampler power");
    command_only_if(recipe->optimizer == NN_ADAMW, "weight-decay", "needs --optimizer adamw");
    command_only_if(recipe->val_fraction > 0 && !recipe->meanflow, "patience",
                    "needs held-out rows, and cannot go with --meanflow");
}
