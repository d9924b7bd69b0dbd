/* The network estimates x1. With x = alpha x1 + sigma n, the velocity is alpha' x1 + sigma' n. */
#include "flows/objectives/objective.h"

bool flow_has_single_noise(const flow_definition *flow, const char *prediction, ad_error *error)
{
    const flow_path *path = &flow->spec.path;
    bool has_gamma = flow_path_has_gamma(path);
    return (flow_path_is_affine(path) && (!has_gamma || flow->source_is_noise)) ||
           ad_fail(error, "%s prediction does not determine the velocity here, since %s%s",
                   prediction, has_gamma ? "the path has a gamma and " : "",
                   has_gamma ? flow->why_not_noise : "the path has parts of its own");
}

static bool prepare(flow_definition *flow, ad_tape *tape, ad_error *error)
{
    (void)tape;
    return flow_has_single_noise(flow, "data", error);
}

static ad_tensor target(const flow_example *example)
{
    return example->x1;
}

static flow_conversion conversion(const flow_definition *flow, ad_tensor t)
{
    flow_noise_level level = flow_path_level(&flow->spec.path, t);
    ad_tensor shrinking = ad_div(level.sigma_rate, level.sigma);
    return (flow_conversion){t, .point = shrinking,
                             .prediction =
                                 ad_sub(level.alpha_rate, ad_mul(shrinking, level.alpha))};
}

const flow_objective flow_predict_data = {target, flow_square_error, prepare, conversion};
