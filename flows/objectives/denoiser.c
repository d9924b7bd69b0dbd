/* A second output estimates the path's normal noise, from which the score follows. */
#include "flows/objectives/objective.h"

static bool prepare(flow_definition *flow, ad_tape *tape, ad_error *error)
{
    (void)tape;
    return flow->source_is_noise || flow_path_has_gamma(&flow->spec.path) ||
           ad_fail(error, "a denoiser needs normal noise on the path, but %s: add a gamma",
                   flow->why_not_noise);
}

static ad_tensor target(const flow_example *example)
{
    return example->flow->source_is_noise ? flow_path_noise(example) : example->z;
}

const flow_objective flow_denoiser = {target, flow_square_error, prepare};
