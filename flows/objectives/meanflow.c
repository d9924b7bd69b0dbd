/* The network learns the velocity averaged from t to an end time, so that one step is enough. */
#include "flows/objectives/objective.h"

/* A third of the long rows end at t = 1, where a single jump does. */
#define END_TIME_OVERSHOOT 1.5

static bool prepare(flow_definition *flow, ad_tape *tape, ad_error *error)
{
    (void)tape;
    return (!flow_learnt_noise(flow) && flow->spec.prediction == FLOW_PREDICT_VELOCITY) ||
           ad_fail(error, "MeanFlow predicts an average velocity, so it cannot also predict %s",
                   flow_learnt_noise(flow) ? "a score"
                                           : flow_prediction_names[flow->spec.prediction]);
}

static ad_tensor draw_end_times(const flow_training_call *call)
{
    ad_tensor t = call->in.t;
    double share = call->options->meanflow_share;
    ad_stream stream = ad_stream_named(call->options->train.seed, "end times", call->rows.step);
    int64_t copies = 1 + call->antithetic, first = call->rows.first / copies,
            count = call->rows.count;
    ad_tensor uniform = ad_uniform(t.tape, stream, first, AD_SHAPE(count, 1));
    uniform =
        ad_reshape(ad_broadcast(uniform, AD_SHAPE(count, copies)), AD_SHAPE(count * copies, 1));
    uniform = ad_slice(uniform, 0, call->rows.first % copies, count);
    ad_tensor reach = ad_scale(ad_shift(uniform, share - 1), END_TIME_OVERSHOOT / share);
    return ad_mul_add(ad_clamp(reach, 0, 1), ad_shift(ad_neg(t), 1), t);
}

/* The average a from t to r obeys a = v + (r - t) da/dt along the flow. That derivative follows the
 * network's own velocity, which is far less noisy than one example's. */
static ad_tensor predict(const flow_training_call *call, flow_example *example)
{
    const nn_network *network = &example->flow->network;
    nn_field_input in = call->in;
    in.end_time = in.t;
    ad_tensor velocity = ad_flatten(ad_stop_gradient(nn_network_apply(network, call->net, in)));
    velocity = ad_reshape(flow_unknown_part(example->known, velocity), ad_shape_of(in.x));
    in.end_time = ad_stop_gradient(draw_end_times(call));
    ad_tensor average = nn_network_apply(network, call->net, in);
    ad_tensor change =
        ad_jvp_constant(average, 2, (ad_tensor[]){in.x, in.t},
                        (ad_tensor[]){velocity, ad_full(in.t.tape, ad_shape_of(in.t), 1)});
    ad_tensor correction = ad_mul(ad_flatten(change), ad_sub(in.end_time, in.t));
    example->target = ad_add(example->target, ad_stop_gradient(correction));
    return average;
}

const flow_objective flow_meanflow = {flow_path_velocity, flow_square_error, prepare,
                                      .predict = predict, .has_path_poles = true};
