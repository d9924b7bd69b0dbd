#include "flows/scratch.h"
#include "flows/training/batches.h"
#include <math.h>

/* The most that an error in a prediction counts for. */
#define LARGEST_ERROR_WEIGHT 20

/* A third of MeanFlow's long rows end at t = 1, where a single jump does. */
#define END_TIME_OVERSHOOT 1.5

static ad_tensor draw_end_times(const flow_batches *batches, nn_slice rows, ad_tensor t)
{
    double share = batches->options.meanflow_share;
    ad_tensor uniform = ad_uniform(t.tape, flow_at_step(batches->end_times, rows.step), rows.first,
                                   AD_SHAPE(rows.count, 1));
    ad_tensor reach = ad_scale(ad_shift(uniform, share - 1), END_TIME_OVERSHOOT / share);
    return ad_mul_add(ad_clamp(reach, 0, 1), ad_shift(ad_neg(t), 1), t);
}

/* The average a from t to r obeys a = v + (r - t) da/dt along the flow. That derivative follows the
 * network's own velocity, which is far less noisy than one example's. Replaces the target. */
static ad_tensor predict_average(const flow_batches *batches, nn_scope *net, nn_slice rows,
                                 nn_field_input in, ad_tensor *target)
{
    const nn_network *network = &batches->flow.network;
    ad_tape *tape = nn_tape(net);
    in.end_time = in.t;
    ad_tensor velocity = ad_stop_gradient(nn_network_apply(network, net, in));
    in.end_time = ad_stop_gradient(draw_end_times(batches, rows, in.t));
    ad_tensor average = nn_network_apply(network, net, in);
    ad_tensor change =
        ad_jvp_constant(average, 2, (ad_tensor[]){in.x, in.t},
                        (ad_tensor[]){velocity, ad_full(tape, ad_shape_of(in.t), 1)});
    ad_tensor correction = ad_mul(ad_flatten(change), ad_sub(in.end_time, in.t));
    *target = ad_add(*target, ad_reshape(ad_stop_gradient(correction), ad_shape_of(average)));
    return average;
}

static flow_examples hooked_examples(const flow_batches *batches, ad_tape *tape, nn_slice rows)
{
    const flow_hooks *hooks = &batches->options.hooks;
    flow_examples examples = hooks->examples(tape, rows, hooks->user);
    ad_shape shape = ad_shape_batch(rows.count, batches->flow.network.sample);
    if (!ad_present(examples.t) || !ad_present(examples.x) || !ad_present(examples.u) ||
        !ad_shape_equal(ad_shape_of(examples.t), AD_SHAPE(rows.count, 1)) ||
        !ad_shape_equal(ad_shape_of(examples.x), shape) ||
        !ad_shape_equal(ad_shape_of(examples.u), shape))
        ad_tape_fail(tape, "the examples hook must give a t of shape %s, and x and u of shape %s",
                     ad_shape_format(AD_SHAPE(rows.count, 1)).text, ad_shape_format(shape).text);
    return examples;
}

/* What an error in the prediction makes of the velocity. Unweighted, the loss would care least at
 * the times when sampling magnifies errors most. */
static ad_tensor velocity_error(const flow_spec *spec, ad_tensor error, ad_tensor t)
{
    double *weights = spec->prediction == FLOW_PREDICT_VELOCITY ? NULL : flow_doubles(t);
    if (!weights)
        return error;
    int64_t rows = ad_dim(t, 0);
    for (int64_t i = 0; i < rows; i++)
        weights[i] =
            fmin(fabs(flow_conversion_at(spec, weights[i]).prediction), LARGEST_ERROR_WEIGHT);
    return ad_mul(ad_flatten(error), ad_from_doubles(t.tape, AD_SHAPE(rows, 1), weights));
}

ad_tensor flow_batches_loss(nn_scope *net, nn_slice rows, void *user)
{
    const flow_batches *batches = user;
    const flow_definition *flow = &batches->flow;
    const flow_hooks *hooks = &batches->options.hooks;
    ad_tape *tape = nn_tape(net);
    ad_tensor noise = AD_NONE;
    flow_examples examples = hooks->examples ? hooked_examples(batches, tape, rows)
                                             : flow_batches_draw(batches, tape, rows, &noise);
    if (!ad_tape_ok(tape, NULL))
        return ad_tape_fail(tape, "no examples");
    nn_field_input in = {examples.t, examples.x, examples.condition, examples.label};
    ad_tensor outputs = flow->spec.meanflow ? predict_average(batches, net, rows, in, &examples.u)
                                            : nn_network_apply(&flow->network, net, in);
    ad_tensor prediction = flow_output(flow, outputs, 0);
    ad_tensor loss =
        hooks->loss
            ? hooks->loss(prediction, &examples, hooks->user)
            : ad_square(velocity_error(&flow->spec, ad_sub(prediction, examples.u), examples.t));
    if (!flow->spec.denoiser)
        return loss;
    ad_tensor denoising = ad_square(ad_sub(flow_output(flow, outputs, 1), noise));
    return ad_concat(ad_flatten(loss), ad_flatten(denoising), 1);
}
