/* How a flow calls its network, and reads the result. */
#include "flows/spec.h"

nn_network flow_network(const flow_spec *spec)
{
    nn_network network = spec->network;
    network.outputs = spec->denoiser ? 2 : 1;
    network.has_end_time = spec->meanflow;
    if (spec->condition_dropout && !network.classes && network.conditions > spec->kept_conditions)
        network.classes = 1;
    return network;
}

nn_params *flow_init(const flow_spec *spec, ad_dtype dtype, uint64_t seed, ad_error *error)
{
    flow_definition flow;
    return flow_define(&flow, spec, error) ? nn_network_init(&flow.network, dtype, seed, error)
                                           : NULL;
}

nn_field_input flow_given_input(const flow_definition *flow, ad_tape *tape, flow_givens givens,
                                int64_t count, const int64_t *rows)
{
    nn_field_input in = {0};
    int width = flow->network.conditions, classes = flow->network.classes;
    void *conditions = NULL, *labels = NULL;
    if (width)
        in.condition = ad_empty(tape, AD_SHAPE(count, width), &conditions);
    if (classes)
        in.label = ad_empty(tape, AD_SHAPE(count), &labels);
    if (!conditions && !labels)
        return in;
    ad_dtype dtype = ad_tape_settings(tape).dtype;
    for (int64_t i = 0; i < count; i++) {
        int64_t row = rows ? rows[i] : i;
        int label = givens.dropped ? classes : givens.labels ? givens.labels[row] : 0;
        if (labels)
            ad_store(dtype, labels, i, label);
        int zeros = classes && label == classes ? width - flow->spec.kept_conditions : 0;
        for (int k = 0; conditions && k < width; k++)
            ad_store(dtype, conditions, i * width + k,
                     k >= zeros && givens.conditions ? givens.conditions[row * width + k] : 0);
    }
    return in;
}

/* With x = alpha x1 + sigma n, the velocity is alpha' E[x1] + sigma' E[n], and either expectation
 * gives the other. */
flow_conversion flow_conversion_at(const flow_spec *spec, double t)
{
    if (spec->prediction == FLOW_PREDICT_VELOCITY)
        return (flow_conversion){0, 1};
    flow_noise_level level = flow_noise_level_at(&spec->path, t);
    if (spec->prediction == FLOW_PREDICT_DATA) {
        double shrinking = level.sigma_rate / level.sigma;
        return (flow_conversion){shrinking, level.alpha_rate - shrinking * level.alpha};
    }
    double growing = level.alpha_rate / level.alpha;
    return (flow_conversion){growing, level.sigma_rate - growing * level.sigma};
}

ad_tensor flow_output(const flow_definition *flow, ad_tensor outputs, int index)
{
    int64_t width = flow->network.sample.dims[flow->network.sample.rank - 1];
    return flow->network.outputs == 1 ? outputs : ad_slice(outputs, -1, index * width, width);
}
