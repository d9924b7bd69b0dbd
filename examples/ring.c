/* Defines a network, checks its gradients, trains it on a ring of radius 2, and prints samples. */
#include <math.h>
#include <tapeflow/flows.h>

enum { ROWS = 4000, SAMPLES = 500 };

static ad_tensor velocity(nn_scope *net, const nn_field_input *in)
{
    ad_tensor h = ad_concat(in->x, nn_time_features(in->t, 8), -1);
    h = ad_silu(nn_linear(net, "in", h, 64));
    ad_tensor gate = ad_sigmoid(nn_linear(net, "gate", h, 64));
    h = ad_add(h, ad_mul(gate, ad_silu(nn_linear(net, "mix", h, 64))));
    return nn_linear(net, "out", h, ad_dim(in->x, -1));
}

int main(void)
{
    static double ring[ROWS][2], samples[SAMPLES][2];
    for (int i = 0; i < ROWS; i++) {
        ring[i][0] = 2 * cos(i);
        ring[i][1] = 2 * sin(i);
    }
    flow_spec spec = {.network = {.field = velocity, .sample = AD_SHAPE(2)}};
    flow_train_options options = flow_train_defaults();
    options.target = (flow_feed){.rows = ROWS, .x = ring[0]};
    options.train.steps = 2000;
    options.train.learning_rate = 1e-2;
    options.train.schedule = NN_COSINE;

    ad_error error;
    nn_params *params = flow_init(&spec, AD_F32, 0, &error);
    bool ok = params && flow_check_gradient(&spec, params, &options, NULL, &error) &&
              flow_train(&spec, params, &options, &error);
    flow_sampler *sampler = ok ? flow_sampler_create(&spec, params, NULL, &error) : NULL;
    ok = sampler && flow_sample(sampler, &(flow_points){.count = SAMPLES, .x = samples[0]}, &error);
    for (int i = 0; ok && i < SAMPLES; i++)
        printf("%.4f,%.4f\n", samples[i][0], samples[i][1]);
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    flow_sampler_free(sampler);
    nn_params_free(params);
    return !ok;
}
