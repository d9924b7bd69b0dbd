/* Which flows are valid for which use, and why the others are not. */
#include "flows/spec.h"

const char *const flow_source_names[] = {"normal", "uniform", "data", NULL};
const char *const flow_coupling_names[] = {"independent", "paired", "ot", "sinkhorn", NULL};
const char *const flow_prediction_names[] = {"velocity", "data", "noise", NULL};
const char *const flow_verdict_names[] = {"met", "not met", "unknown", NULL};

/* Why x0 cannot be treated as normal noise, or NULL if it can. */
static const char *why_source_is_not_noise(const flow_spec *spec)
{
    if (spec->source != FLOW_SOURCE_NORMAL)
        return "the source is not normal";
    if (spec->coupling != FLOW_INDEPENDENT)
        return "the coupling makes the source depend on the data";
    return flow_path_is_built_in(&spec->path) ? NULL : "the path has parts of its own";
}

static bool check_network(const flow_spec *spec, ad_error *error)
{
    const nn_network *network = &spec->network;
    if (!network->field)
        return ad_fail(error, "the flow's network has no field");
    bool shaped = network->sample.rank >= 1 && network->sample.rank < AD_MAX_RANK;
    for (int axis = 0; shaped && axis < network->sample.rank; axis++)
        shaped = network->sample.dims[axis] >= 1;
    if (!shaped)
        return ad_fail(error,
                       "a sample must have 1 to %d axes, none of them empty, not the shape %s",
                       AD_MAX_RANK - 1, ad_shape_format(network->sample).text);
    if (network->classes < 0 || spec->kept_conditions < 0 ||
        network->conditions < spec->kept_conditions)
        return ad_fail(error, "a flow cannot have %d classes and keep %d of %d conditions",
                       network->classes, spec->kept_conditions, network->conditions);
    if (!(spec->condition_dropout >= 0 && spec->condition_dropout < 1))
        return ad_fail(error, "condition dropout must be at least 0 and below 1, not %g",
                       spec->condition_dropout);
    if (spec->condition_dropout && !flow_network(spec).classes)
        return ad_fail(error, "condition dropout needs labels or conditions to drop");
    return true;
}

static bool check_objective(const flow_spec *spec, ad_error *error)
{
    if ((unsigned)spec->source > FLOW_SOURCE_DATA || (unsigned)spec->coupling > FLOW_SINKHORN ||
        (unsigned)spec->prediction > FLOW_PREDICT_NOISE)
        return ad_fail(error, "there is no flow with source %d, coupling %d and prediction %d",
                       spec->source, spec->coupling, spec->prediction);
    const char *not_noise = why_source_is_not_noise(spec);
    const char *prediction = flow_prediction_names[spec->prediction];
    bool has_gamma = flow_path_has_gamma(&spec->path);
    if (spec->meanflow && (spec->denoiser || spec->prediction != FLOW_PREDICT_VELOCITY))
        return ad_fail(error, "MeanFlow predicts an average velocity, so it cannot also predict %s",
                       spec->denoiser ? "a score" : prediction);
    if (spec->denoiser && not_noise && !has_gamma)
        return ad_fail(error, "a denoiser needs normal noise on the path, but %s: add a gamma",
                       not_noise);
    if (spec->prediction == FLOW_PREDICT_VELOCITY)
        return true;
    if (!flow_path_is_built_in(&spec->path) || (has_gamma && not_noise))
        return ad_fail(error, "%s prediction does not determine the velocity here, since %s%s",
                       prediction, has_gamma ? "the path has a gamma and " : "",
                       has_gamma ? not_noise : "the path has parts of its own");
    if (spec->prediction == FLOW_PREDICT_NOISE && spec->path.kind == FLOW_ENCODE_DECODE)
        return ad_fail(error, "noise prediction divides by the data's weight, which on the "
                              "encode-decode path is 0 until t = 1/2");
    return true;
}

static bool check_use(const flow_spec *spec, flow_purpose use, ad_error *error)
{
    if (use == FLOW_FOR_DRAWING && spec->source == FLOW_SOURCE_DATA)
        return ad_fail(error, "the flow's source is a data set, so it needs points to start from");
    if (use == FLOW_FOR_DENSITY && spec->source == FLOW_SOURCE_DATA)
        return ad_fail(error, "the flow has no density: its source is a data set, which has none");
    if (use == FLOW_FOR_GUIDANCE && !spec->condition_dropout)
        return ad_fail(error, "guidance needs the unconditional velocity, which only training with "
                              "condition dropout learns");
    if (use == FLOW_FOR_SDE && !spec->denoiser && why_source_is_not_noise(spec))
        return ad_fail(error,
                       "the SDE needs the score, which does not follow from the velocity since %s: "
                       "train with a gamma and a denoiser",
                       why_source_is_not_noise(spec));
    return true;
}

bool flow_check(const flow_spec *spec, flow_purpose use, ad_error *error)
{
    return check_network(spec, error) &&
           flow_path_check(&spec->path, ad_shape_size(spec->network.sample), error) &&
           check_objective(spec, error) && check_use(spec, use, error);
}

bool flow_define(flow_definition *flow, const flow_spec *spec, ad_error *error)
{
    if (!flow_check(spec, FLOW_FOR_TRAINING, error))
        return false;
    *flow = (flow_definition){*spec, flow_network(spec), ad_shape_size(spec->network.sample),
                              !why_source_is_not_noise(spec)};
    return true;
}

flow_verdict flow_regularity(const flow_spec *spec, const char **reason)
{
    nn_activation activation = spec->network.settings.activation;
    if (spec->prediction != FLOW_PREDICT_VELOCITY) {
        *reason = "the velocity divides the prediction by a weight that vanishes at an end";
        return FLOW_NOT_MET;
    }
    if (spec->network.field != nn_mlp && spec->network.field != nn_resmlp) {
        *reason = "it is known only for mlp and resmlp";
        return FLOW_UNKNOWN;
    }
    if (activation == NN_ELU || activation == NN_SELU || activation == NN_RELU) {
        *reason = "the network is globally Lipschitz, but its activation is not smooth at 0";
        return FLOW_NOT_MET;
    }
    *reason = "every layer is smooth and has a bounded derivative";
    return FLOW_MET;
}
