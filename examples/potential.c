/* A velocity that is the gradient in x of a learned potential. Training differentiates that
 * gradient again, in the weights. The target is a ring of radius 2. */
#include <math.h>
#include <tapeflow/flows.h>

enum { POINTS = 2000 };

static ad_tensor velocity(nn_scope *net, const nn_field_input *in)
{
    ad_tensor h = ad_concat(in->x, in->t, -1);
    h = ad_silu(nn_linear(net, "first", h, 64));
    h = ad_silu(nn_linear(net, "second", h, 64));
    ad_tensor potential = nn_linear(net, "potential", h, 1);
    return ad_grad(potential, in->x); /* of the sum over rows, so each row gets its own */
}

static void describe(const char *what, double points[][2])
{
    double mean = 0, square = 0;
    for (int i = 0; i < POINTS; i++) {
        double radius = hypot(points[i][0], points[i][1]);
        mean += radius / POINTS;
        square += radius * radius / POINTS;
    }
    printf("%s: radius %.3f, deviation %.3f\n", what, mean, sqrt(square - mean * mean));
}

int main(void)
{
    static double ring[POINTS][2], samples[POINTS][2];
    for (int i = 0; i < POINTS; i++) {
        double radius = 2 + 0.2 * ad_draw_normal(ad_stream_named(0, "ring", 0), i);
        ring[i][0] = radius * cos(i);
        ring[i][1] = radius * sin(i);
    }
    flow_spec spec = {.network = {velocity, AD_SHAPE(2)}};
    flow_train_options options = flow_train_defaults();
    options.target = (flow_feed){POINTS, *ring};
    options.train.steps = 2000;
    options.train.learning_rate = 0.02;
    options.train.schedule = NN_COSINE;

    ad_error error;
    nn_params *params = flow_init(&spec, AD_F32, 0, &error);
    bool done = params && flow_check_gradient(&spec, params, &options, NULL, &error) &&
                flow_train(&spec, params, &options, &error);
    flow_sampler *sampler = done ? flow_sampler_create(&spec, params, NULL, &error) : NULL;
    done = sampler && flow_sample(sampler, &(flow_points){.count = POINTS, .x = *samples}, &error);
    flow_sampler_free(sampler);
    nn_params_free(params);
    if (!done) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    describe("data", ring);
    describe("samples", samples);
    return 0;
}
