/* Flow matching itself: the network learns the velocity of the path. */
#include "flows/objectives/objective.h"

/* The most that an error in a prediction counts for. */
#define LARGEST_ERROR_WEIGHT 20

ad_tensor flow_path_velocity(const flow_example *example)
{
    const flow_path_facts *path = &example->flow->path;
    if (path->is_straight && path->joins_ends && flow_is_flat(&example->term->block))
        return ad_sub(example->x1, example->x0); /* what forward mode would find, in one op */
    return flow_rate(example->x, example->at.t);
}

/* Unweighted, the loss would care least at the times when sampling magnifies errors most. */
ad_tensor flow_square_error(const flow_example *example, ad_tensor prediction)
{
    const flow_objective *objective = example->term->objective;
    ad_tensor error = ad_sub(prediction, example->target);
    if (!objective->conversion)
        return ad_square(error);
    ad_tensor weight = ad_abs(objective->conversion(example->flow, example->at.t).prediction);
    return ad_square(ad_mul(error, ad_clamp(weight, 0, LARGEST_ERROR_WEIGHT)));
}

const flow_objective flow_predict_velocity = {flow_path_velocity, flow_square_error,
                                              .has_path_poles = true};
