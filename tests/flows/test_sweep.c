/* Every valid path, gamma, prediction and sampler, on a shifted normal: first with the best field
 * in closed form, which tests sampling by itself, and then with a trained one. */
#include "tests/flows/fields.h"

enum { FEW = 4, MANY = 1000, VALID_FLOWS = 83 };
static double x[MANY], start[MANY];
static ad_error error;

/* Draws whose mean is exactly 0 and deviation exactly 1. */
static int make_start(void **state)
{
    (void)state;
    fill_normal(start, MANY, 0);
    moments drawn = moments_of(start, MANY, 1);
    for (int i = 0; i < MANY; i++)
        start[i] = (start[i] - drawn.mean) / drawn.deviation;
    return 0;
}

static void place(const flow_spec *spec, double t, int count)
{
    moments law = normal_marginal(&spec->path, t);
    for (int i = 0; i < count; i++)
        x[i] = law.mean + law.deviation * start[i];
}

/* One and two steps of each solver, with and without diffusion, from either end. */
static void check_finite(const flow_spec *spec, const nn_params *params)
{
    for (int k = 0; k < 2 * 2 * 2 * 4; k++) {
        flow_sample_options options = sample_options(FLOW_EULER + k / 8, 1 + k % 2);
        options.diffusion = k / 2 % 2;
        options.from = k / 4 % 2;
        options.to = 1 - options.from;
        place(spec, options.from, FEW);
        run(flow_move, spec, params, options, (flow_points){.count = FEW, .x = x});
        assert_true(isfinite(moments_of(x, FEW, 1).deviation));
    }
}

static void check_exact_ode(flow_spec *spec)
{
    nn_params *params = new_params(spec, AD_F64);
    check_finite(spec, params);
    moments end = normal_marginal(&spec->path, 1);
    for (flow_solver solver = FLOW_EULER; solver <= FLOW_DOPRI5; solver++) {
        place(spec, 0, FEW);
        run(flow_move, spec, params, sample_options(solver, 100),
            (flow_points){.count = FEW, .x = x});
        for (int i = 0; i < FEW; i++)
            expect_of_flow(spec, flow_solver_names[solver], x[i],
                           end.mean + end.deviation * start[i], solver == FLOW_EULER ? 0.16 : 0.01);
    }
    flow_sample_options options = sample_options(FLOW_SOLVER_AUTO, 0);
    options.rtol = options.atol = 1e-6;
    flow_sampler *sampler = flow_sampler_create(spec, params, &options, &error);
    double log_density[FEW];
    place(spec, 1, FEW);
    expect_ok(
        flow_log_density(sampler, &(flow_points){.count = FEW, .x = x}, log_density, NULL, &error),
        error);
    for (int i = 0; i < FEW; i++) /* vp does not quite start from its declared law */
        expect_of_flow(spec, "the log-density", log_density[i],
                       -start[i] * start[i] / 2 - log(end.deviation * sqrt(2 * M_PI)),
                       spec->path.kind == FLOW_VP ? 0.04 : 0.003);
    flow_sampler_free(sampler);
    nn_params_free(params);
}

TEST(every_solver_follows_the_exact_flow)
{
    flow_spec spec = {.network = {best_normal_field, AD_SHAPE(1)}};
    assert_int_equal(for_each_valid_flow(spec, check_exact_ode), VALID_FLOWS);
}

/* All the draws are the coordinates of one row, which costs the exact field least. */
static void check_exact_sde(flow_spec *spec)
{
    nn_params *params = new_params(spec, AD_F32);
    for (int backwards = 0; backwards < 2; backwards++) {
        flow_sample_options options =
            backwards ? sample_options(FLOW_EULER, 200) : sample_options(FLOW_HEUN, 100);
        options.diffusion = 1;
        options.from = backwards;
        options.to = backwards ? 0.3 : 1;
        place(spec, options.from, MANY);
        run(flow_move, spec, params, options, (flow_points){.count = 1, .x = x});
        moments end = normal_marginal(&spec->path, options.to), got = moments_of(x, MANY, 1);
        expect_of_flow(spec, "the SDE's mean", got.mean, end.mean, 0.13 * end.deviation);
        expect_of_flow(spec, "the SDE's deviation", got.deviation, end.deviation,
                       0.1 * end.deviation);
    }
    nn_params_free(params);
}

TEST(every_sde_keeps_the_exact_laws)
{
    flow_spec spec = {.network = {best_normal_field, AD_SHAPE(MANY)}};
    assert_int_equal(for_each_valid_flow(spec, check_exact_sde), VALID_FLOWS);
    spec.denoiser = true;
    assert_int_equal(for_each_valid_flow(spec, check_exact_sde), VALID_FLOWS);
    spec.source = FLOW_SOURCE_DATA;
    assert_int_equal(for_each_valid_flow(spec, check_exact_sde), 6 * 4);
}

static void check_trained(flow_spec *spec)
{
    enum { ROWS = 400 };
    const flow_mixture data = {1, 1, NULL, &(double){DATA_MEAN}, &(double){DATA_DEVIATION}};
    spec->denoiser = spec->path.gamma % 2;
    nn_params *params = trained_params(spec, train_options(flow_mixture_feed(&data), 128), 2000);
    check_finite(spec, params);
    moments end = normal_marginal(&spec->path, 1);
    double tolerance = 0.12;
    for (int diffusion = 0; diffusion < 2; diffusion++) {
        flow_sample_options options = sample_options(FLOW_SOLVER_AUTO, 100);
        options.diffusion = diffusion;
        run(flow_sample, spec, params, options, (flow_points){.count = ROWS, .x = x});
        moments got = moments_of(x, ROWS, 1);
        expect_of_flow(spec, diffusion ? "the SDE's mean" : "the mean", got.mean, end.mean,
                       tolerance);
        expect_of_flow(spec, diffusion ? "the SDE's deviation" : "the deviation", got.deviation,
                       end.deviation, tolerance);
    }
    nn_params_free(params);
}

TEST(every_trained_flow_recovers_a_shifted_normal)
{
    flow_spec spec = mlp_spec(1, 32, 2);
    spec.network.settings.time_features = 8;
    assert_int_equal(for_each_valid_flow(spec, check_trained), VALID_FLOWS);
}

static ad_tensor flat_at_both_ends(ad_tensor t, void *user)
{
    (void)user;
    return ad_mul(ad_square(t), ad_shift(ad_scale(t, -2), 3));
}

static ad_tensor straight_for_long(ad_tensor t, void *user)
{
    (void)user;
    return ad_maximum(ad_scale(t, 0.5), ad_shift(ad_scale(t, 2.5), -1.5));
}

TEST(own_schedules_serve_every_prediction)
{
    for (int k = 0; k < 2 * 3; k++) {
        flow_spec exact = {{best_normal_field, AD_SHAPE(1), .user = &exact}, .prediction = k / 2};
        exact.path.own.schedule = k % 2 ? straight_for_long : flat_at_both_ends;
        flow_spec learnt = exact;
        learnt.network = mlp_spec(1, 32, 2).network;
        learnt.network.settings.time_features = 8;
        if (k % 2 == 0)
            check_exact_ode(&exact);
        check_trained(&learnt);
    }
}

/* The exact noise. `user` has the data's deviation, and whether x1 is simply that times x0. */
static ad_tensor exact_noise(nn_scope *net, const nn_field_input *in)
{
    const double *law = in->user;
    ad_tensor left = ad_shift(ad_neg(in->t), 1), data = ad_scale(in->t, law[0]);
    ad_tensor slope = law[1] ? ad_pow(ad_add(left, data), -1)
                             : ad_div(left, ad_mul_add(data, data, ad_square(left)));
    return with_parameter(net, ad_mul(slope, in->x));
}

TEST(noise_prediction_holds_for_wide_data_and_for_matched_rows)
{
    const double deviations[] = {0.2, 2, 10, 30};
    for (int k = 0; k < 2 * COUNT(deviations); k++) {
        double law[] = {deviations[k / 2], k % 2}, point = 1;
        flow_spec spec = {{exact_noise, AD_SHAPE(1), .user = law},
                          .coupling = k % 2 ? FLOW_OT : FLOW_INDEPENDENT,
                          .prediction = FLOW_PREDICT_NOISE};
        nn_params *params = new_params(&spec, AD_F64);
        run(flow_move, &spec, params, flow_sample_defaults(), (flow_points){0, 1, &point});
        expect_near(point, law[0], 0.025 * law[0]);
        nn_params_free(params);
    }
}

TEST(an_sde_in_stages_has_the_law_of_one_run)
{
    enum { STAGES = 4 };
    flow_spec spec = {{best_normal_field, AD_SHAPE(MANY), .user = &spec}};
    nn_params *params = new_params(&spec, AD_F64);
    flow_sample_options options = sample_options(FLOW_HEUN, 25);
    options.diffusion = 1;
    place(&spec, 0, MANY);
    for (int stage = 0; stage < STAGES; stage++) {
        options.from = (double)stage / STAGES;
        options.to = (stage + 1.0) / STAGES;
        run(flow_move, &spec, params, options, (flow_points){.count = 1, .x = x});
    }
    expect_near(moments_of(x, MANY, 1).deviation, DATA_DEVIATION, 0.1 * DATA_DEVIATION);
    nn_params_free(params);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_sde_in_stages_has_the_law_of_one_run),
        cmocka_unit_test(noise_prediction_holds_for_wide_data_and_for_matched_rows),
        cmocka_unit_test(own_schedules_serve_every_prediction),
        cmocka_unit_test(every_solver_follows_the_exact_flow),
        cmocka_unit_test(every_sde_keeps_the_exact_laws),
        cmocka_unit_test(every_trained_flow_recovers_a_shifted_normal),
    };
    return cmocka_run_group_tests(tests, make_start, NULL);
}
