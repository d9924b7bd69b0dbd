/* Log-densities against closed forms and quadrature. */
#include "tests/flows/fields.h"

static ad_error error;

static void score(const flow_spec *spec, const nn_params *params, flow_sample_options options,
                  flow_points points, double *log_density, double *standard_error)
{
    flow_sampler *sampler = flow_sampler_create(spec, params, &options, &error);
    expect_ok(sampler && flow_log_density(sampler, &points, log_density, standard_error, &error),
              error);
    flow_sampler_free(sampler);
}

/* v = A x with A = [a b; 0 a], whose flow is e^a [1 b; 0 1]. */
#define GROWTH 0.4
#define SHEAR 1.5

static ad_tensor shear(nn_scope *net, const nn_field_input *in)
{
    ad_tensor a =
        ad_from_doubles(nn_tape(net), AD_SHAPE(2, 2), (double[]){GROWTH, SHEAR, 0, GROWTH});
    return with_parameter(net, ad_linear(in->x, a, AD_NONE));
}

static double sheared_normal(const double *x)
{
    double x0[2] = {exp(-GROWTH) * (x[0] - SHEAR * x[1]), exp(-GROWTH) * x[1]};
    return -(x0[0] * x0[0] + x0[1] * x0[1]) / 2 - log(2 * M_PI) - 2 * GROWTH;
}

TEST(the_exact_divergence_gives_the_density_of_a_linear_flow)
{
    enum { ROWS = 9 };
    flow_spec spec = {{shear, AD_SHAPE(2)}};
    nn_params *params = new_params(&spec, AD_F64);
    double x[2 * ROWS], log_density[ROWS], standard_error[ROWS];
    fill_normal(x, 2 * ROWS, 0);
    for (flow_solver solver = FLOW_MIDPOINT; solver <= FLOW_DOPRI5; solver++) {
        flow_sample_options options = sample_options(solver, 20000);
        options.rtol = options.atol = 1e-10;
        options.to = 0.5; /* which a density ignores */
        score(&spec, params, options, (flow_points){0, ROWS, x}, log_density, standard_error);
        for (int i = 0; i < ROWS; i++) {
            expect_near(log_density[i], sheared_normal(x + 2 * i), 1e-7);
            expect_near(standard_error[i], 0, 0);
        }
    }
    nn_params_free(params);
}

/* Each probe is off by SHEAR, one way or the other. */
TEST(hutchinson_is_unbiased_with_a_true_standard_error_wherever_a_row_stands)
{
    enum { ROWS = 1000, PROBES = 8 };
    static double x[2 * ROWS], estimate[ROWS], misses[ROWS], standard_error[ROWS];
    flow_spec spec = {{shear, AD_SHAPE(2)}};
    nn_params *params = new_params(&spec, AD_F64);
    flow_sample_options options = sample_options(FLOW_DOPRI5, 0);
    options.probes = PROBES;
    fill_normal(x, 2 * ROWS, 0);
    score(&spec, params, options, (flow_points){0, ROWS, x}, estimate, standard_error);
    for (int i = 0; i < ROWS; i++)
        misses[i] = estimate[i] - sheared_normal(x + 2 * i);
    double expected = SHEAR / sqrt(PROBES);
    expect_near(moments_of(misses, ROWS, 1).mean, 0, 4 * expected / sqrt(ROWS));
    expect_near(moments_of(misses, ROWS, 1).deviation, expected, 0.1 * expected);
    expect_near(moments_of(standard_error, ROWS, 1).mean, expected, 0.03 * expected);
    score(&spec, params, options, (flow_points){77, 20, x + 2 * 500}, misses, NULL);
    expect_near(relative_gap(AD_F64, misses, AD_F64, estimate + 500, 20), 0, 1e-12);
    nn_params_free(params);
}

TEST(any_network_has_a_density_that_integrates_to_one)
{
    enum { POINTS = 2000 };
    static double x[POINTS], log_density[POINTS];
    const flow_path blurred = {.gamma = FLOW_GAMMA_CONSTANT, .noise = 0.05};
    const flow_spec specs[] = {
        {.denoiser = true},
        {.meanflow = true, .path.kind = FLOW_VP},
        {.path = {.sigma_min = 0.5}, .prediction = FLOW_PREDICT_DATA},
        {.source = FLOW_SOURCE_UNIFORM},
        {.source = FLOW_SOURCE_UNIFORM, .path = blurred},
    };
    for (int i = 0; i < POINTS; i++)
        x[i] = 24.0 * i / POINTS - 12;
    for (int k = 0; k < COUNT(specs); k++) {
        flow_spec spec = specs[k];
        spec.network = mlp_spec(1, 8, 2).network;
        nn_params *params = random_params(&spec, AD_F32, k);
        score(&spec, params, sample_options(FLOW_SOLVER_AUTO, 0), (flow_points){0, POINTS, x},
              log_density, NULL);
        double mass = 0;
        for (int i = 0; i < POINTS; i++)
            mass += exp(log_density[i]) * 24 / POINTS;
        bool has_edges = spec.source == FLOW_SOURCE_UNIFORM && !spec.path.noise;
        expect_near(mass, 1, has_edges ? 0.005 : 0.0005);
        assert_true(has_edges ? log_density[0] == -INFINITY : isfinite(log_density[0]));
        nn_params_free(params);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_exact_divergence_gives_the_density_of_a_linear_flow),
        cmocka_unit_test(hutchinson_is_unbiased_with_a_true_standard_error_wherever_a_row_stands),
        cmocka_unit_test(any_network_has_a_density_that_integrates_to_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
