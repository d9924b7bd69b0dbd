/* A space of your own: the hyperbolic plane. A point is (x, y), which stands for the point
 * (sqrt(1 + x^2 + y^2), x, y) of the hyperboloid. The program learns a ring of radius 1.5 around a
 * point other than the origin, and prints samples with their log-densities per unit of area. */
#include <math.h>
#include <tapeflow/flows.h>

enum { ROWS = 20000, SAMPLES = 2000 };

static ad_tensor height(ad_tensor x)
{
    return ad_sqrt(ad_shift(ad_sum(ad_square(x), -1), 1));
}

/* 2 asinh(chord / 2), which is accurate for near points too. It is never quite 0. */
static ad_tensor distance(ad_tensor a, ad_tensor b)
{
    ad_tensor chord_squared =
        ad_sub(ad_sum(ad_square(ad_sub(a, b)), -1), ad_square(ad_sub(height(a), height(b))));
    ad_tensor quarter = ad_clamp(ad_scale(chord_squared, 0.25), 1e-8, INFINITY);
    return ad_scale(ad_log(ad_add(ad_sqrt(quarter), ad_sqrt(ad_shift(quarter, 1)))), 2);
}

static ad_tensor square_distance(const flow_block *block, ad_tensor a, ad_tensor b)
{
    (void)block;
    return ad_square(distance(a, b));
}

static ad_tensor twice_sinh(ad_tensor x)
{
    return ad_sub(ad_exp(x), ad_exp(ad_neg(x)));
}

static ad_tensor geodesic(const flow_block *block, ad_tensor x0, ad_tensor x1,
                          const flow_moment *at)
{
    (void)block;
    ad_tensor whole = distance(x0, x1), behind = ad_mul(at->alpha, whole);
    ad_tensor sum =
        ad_mul_add(twice_sinh(behind), x1, ad_mul(twice_sinh(ad_sub(whole, behind)), x0));
    return ad_div(sum, twice_sinh(whole));
}

/* The source is standard normal in the coordinates, as in flat space. */
static ad_tensor source_log_density(const flow_block *block, ad_tensor x)
{
    return ad_sum(flow_flat.log_density(block, x), -1);
}

/* Distances from the centre are normal, with mean 1.5 and deviation 0.15. */
static void make_ring(double ring[ROWS][2], double centre)
{
    for (int i = 0; i < ROWS; i++) {
        double radius = 1.5 + 0.15 * ad_draw_normal(ad_stream_named(0, "radius", 0), i);
        ring[i][0] = cosh(centre) * sinh(radius) * cos(i) + sinh(centre) * cosh(radius);
        ring[i][1] = sinh(radius) * sin(i);
    }
}

int main(void)
{
    static double ring[ROWS][2], x[SAMPLES][2], log_density[SAMPLES];
    make_ring(ring, 0.5);
    const flow_space plane = {"hyperbolic plane", flow_flat.draw, source_log_density, geodesic,
                              square_distance};
    flow_spec spec = {.network = {nn_mlp, .settings = {.width = 64, .depth = 3}},
                      .coupling = FLOW_OT,
                      .blocks = &(flow_block){&plane, 2},
                      .block_count = 1};
    flow_train_options options = flow_train_defaults();
    options.target = (flow_feed){.rows = ROWS, .x = *ring};
    options.ot_batch = 32;
    options.train.steps = 4000;
    options.train.learning_rate = 1e-2;
    options.train.schedule = NN_COSINE;

    ad_error error;
    flow_points points = {.count = SAMPLES, .x = *x};
    nn_params *params = flow_init(&spec, AD_F32, 0, &error);
    bool ok = flow_check_gradient(&spec, params, &options, NULL, &error) &&
              flow_train(&spec, params, &options, &error);
    flow_sampler *sampler = ok ? flow_sampler_create(&spec, params, NULL, &error) : NULL;
    ok = flow_sample(sampler, &points, &error) &&
         flow_log_density(sampler, &points, log_density, NULL, &error);
    /* A unit square of the coordinates has the area 1 / height. */
    for (int i = 0; ok && i < SAMPLES; i++)
        printf("%.4f,%.4f,%.4f\n", x[i][0], x[i][1],
               log_density[i] + log(hypot(1, hypot(x[i][0], x[i][1]))));
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    flow_sampler_free(sampler);
    nn_params_free(params);
    return !ok;
}
