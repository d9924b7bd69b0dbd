/* A researcher's own loop, with a data generator and a loss of its own. It learns y given c, where
 * y is normal around sin 2c with deviation 0.2, and prints c with the mean and deviation of y. */
#include <math.h>
#include <tapeflow/flows.h>

enum { STEPS = 2000, SAMPLES = 1000 };

/* Draws are indexed by the row, so they do not depend on how threads split the batch. */
static void generate(const flow_request *request, void *user)
{
    (void)user;
    for (int64_t i = 0; i < request->count; i++) {
        uint64_t index = 2 * (request->first + i);
        double c = ad_draw_normal(request->stream, index);
        request->conditions[i] = c;
        request->x[i] = sin(2 * c) + 0.2 * ad_draw_normal(request->stream, index + 1);
    }
}

/* Late times, which shape the fine detail, count for more. A weight that depends on t alone leaves
 * the best velocity as it is. */
static ad_tensor weighted_loss(ad_tensor prediction, const flow_examples *examples, void *user)
{
    (void)user;
    return ad_mul(ad_shift(examples->t, 0.5), ad_square(ad_sub(prediction, examples->u)));
}

static bool train(const flow_spec *spec, nn_params *params, ad_error *error)
{
    flow_train_options options = flow_train_defaults();
    options.target.fill = generate;
    options.hooks.loss = weighted_loss;
    options.train.steps = STEPS;
    options.train.learning_rate = 1e-2;
    options.train.schedule = NN_COSINE;
    flow_trainer *trainer = flow_trainer_create(spec, params, &options, error);
    bool ok = trainer != NULL;
    for (int step = 1; ok && step <= STEPS; step++) {
        nn_step_report report;
        ok = flow_trainer_step(trainer, &report, error);
        if (ok && step % 500 == 0)
            fprintf(stderr, "step %d: loss %.3f\n", step, report.loss);
    }
    flow_trainer_free(trainer);
    return ok;
}

static bool describe(flow_sampler *sampler, double c, ad_error *error)
{
    double y[SAMPLES], conditions[SAMPLES], mean = 0, square = 0;
    for (int i = 0; i < SAMPLES; i++)
        conditions[i] = c;
    if (!flow_sample(sampler, &(flow_points){.count = SAMPLES, .x = y, .conditions = conditions},
                     error))
        return false;
    for (int i = 0; i < SAMPLES; i++) {
        mean += y[i] / SAMPLES;
        square += y[i] * y[i] / SAMPLES;
    }
    printf("%g,%.3f,%.3f\n", c, mean, sqrt(square - mean * mean));
    return true;
}

int main(void)
{
    flow_spec spec = {.network = {.field = nn_mlp,
                                  .sample = AD_SHAPE(1),
                                  .conditions = 1,
                                  .settings = {.width = 48, .depth = 2}}};
    ad_error error;
    nn_params *params = flow_init(&spec, AD_F32, 0, &error);
    flow_sampler *sampler = params && train(&spec, params, &error)
                                ? flow_sampler_create(&spec, params, NULL, &error)
                                : NULL;
    bool ok = sampler != NULL;
    for (int k = -2; ok && k <= 2; k++)
        ok = describe(sampler, k / 2.0, &error);
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    flow_sampler_free(sampler);
    nn_params_free(params);
    return !ok;
}
