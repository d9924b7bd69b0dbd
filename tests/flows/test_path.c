/* Paths against their formulas, own paths against built-in ones, and what is refused. */
#include "tests/flows/fields.h"

static ad_error error;

TEST(coefficients_follow_the_formulas)
{
    for (int k = 0; k <= 10; k++) {
        double t = k / 10.0, total = 0.1 * (1 - t) + 9.95 * pow(1 - t, 2),
               fade = pow(cos(M_PI * t), 2);
        double affine[][2] = {{t, 1 - 0.99 * t},          {sin(M_PI * t / 2), cos(M_PI * t / 2)},
                              {pow(t, 3), 1 - pow(t, 3)}, {exp(-total / 2), sqrt(1 - exp(-total))},
                              {t, sqrt(1 - t * t)},       {t > 0.5 ? fade : 0, t > 0.5 ? 0 : fade}};
        double gammas[] = {0, 2, 2 * sqrt(t * (1 - t)), 2 * t * (1 - t), 2 * (1 - fade)};
        for (int kind = 0; flow_path_names[kind]; kind++)
            for (int gamma = 0; flow_gamma_names[gamma]; gamma++) {
                flow_coefficients c = flow_path_at(&(flow_path){kind, 0.01, 3, gamma, 2}, t);
                expect_near(c.alpha, affine[kind][0], 1e-14);
                expect_near(c.beta, affine[kind][1], 1e-14);
                expect_near(c.gamma, gammas[gamma], 1e-14);
            }
    }
}

static void check_rates(flow_spec *spec)
{
    for (int k = 0; k < 10; k++) {
        double t = 0.03 + k / 10.0, h = 1e-6;
        flow_coefficients c = flow_path_at(&spec->path, t);
        flow_coefficients up = flow_path_at(&spec->path, t + h),
                          down = flow_path_at(&spec->path, t - h);
        expect_of_flow(spec, "alpha'", c.alpha_rate, (up.alpha - down.alpha) / (2 * h), 1e-7);
        expect_of_flow(spec, "beta'", c.beta_rate, (up.beta - down.beta) / (2 * h), 1e-7);
        expect_of_flow(spec, "gamma'", c.gamma_rate, (up.gamma - down.gamma) / (2 * h), 1e-7);
    }
}

TEST(rates_match_finite_differences)
{
    assert_int_equal(for_each_valid_flow(mlp_spec(1, 4, 1), check_rates), 83);
}

static ad_tensor own_trig(ad_tensor t, ad_tensor x0, ad_tensor x1, void *user)
{
    (void)user;
    ad_tensor angle = ad_scale(t, M_PI_2);
    return ad_mul_add(ad_sin(angle), x1, ad_mul(ad_cos(angle), x0));
}

static ad_tensor own_bridge(ad_tensor t, void *user)
{
    (void)user;
    return ad_scale(ad_sqrt(ad_sub(t, ad_square(t))), 0.7);
}

static ad_tensor own_mean(ad_tensor t, ad_tensor x1, void *user)
{
    (void)user;
    return ad_mul(t, x1);
}

static ad_tensor own_deviation(ad_tensor t, ad_tensor x1, void *user)
{
    (void)x1, (void)user;
    return ad_shift(ad_scale(t, -0.9), 1);
}

TEST(own_paths_give_the_examples_of_the_same_built_in_ones)
{
    enum { ROWS = 50 };
    const flow_path same[][2] = {
        {{FLOW_TRIG, .gamma = FLOW_GAMMA_BRIDGE, .noise = 0.7},
         {.own = {own_trig, .gamma = own_bridge}}},
        {{FLOW_TRIG, .gamma = FLOW_GAMMA_SINE, .noise = 1},
         {.gamma = FLOW_GAMMA_SINE, .noise = 1, .own = {own_trig}}},
        {{FLOW_VP, .gamma = FLOW_GAMMA_BRIDGE, .noise = 0.7}, {FLOW_VP, .own.gamma = own_bridge}},
        {{.sigma_min = 0.1},
         {.sigma_min = 0.1, .own = {.mean = own_mean, .deviation = own_deviation}}},
    };
    flow_train_options options = train_options(flow_mixture_feed(&three_blobs), ROWS);
    flow_spec spec = mlp_spec(2, 4, 1);
    for (int k = 0; k < COUNT(same); k++) {
        static seen_examples built_in;
        spec.path = same[k][0];
        built_in = *examples_of(&spec, options, 0);
        spec.path = same[k][1];
        const seen_examples *own = examples_of(&spec, options, 0);
        expect_near(relative_gap(AD_F64, own->x, AD_F64, built_in.x, 2 * ROWS), 0, 1e-12);
        expect_near(relative_gap(AD_F64, own->u, AD_F64, built_in.u, 2 * ROWS), 0, 1e-12);
    }
}

static ad_tensor swapped_ends(ad_tensor t, ad_tensor x0, ad_tensor x1, void *user)
{
    return own_trig(t, x1, x0, user); // NOLINT(readability-suspicious-call-argument)
}

static ad_tensor open_gamma(ad_tensor t, void *user)
{
    (void)user;
    return t;
}

static ad_tensor dipping_gamma(ad_tensor t, void *user)
{
    (void)user;
    return ad_sin(ad_scale(t, 2 * M_PI));
}

TEST(invalid_flows_are_refused_with_the_reason)
{
    const flow_path noisy = {.gamma = FLOW_GAMMA_SINE, .noise = 1};
    const struct {
        const char *words;
        flow_purpose use;
        flow_spec spec;
    } cases[] = {
        {"at t = 0 the path's own interpolant must be x0",
         .spec.path.own.interpolant = swapped_ends},
        {"must be x1 and sigma_min",
         .spec.path.own = {.mean = own_mean, .deviation = own_deviation}},
        {"a mean and a deviation", .spec.path.own.mean = own_mean},
        {"at t = 1 the path's own gamma must be 0", .spec.path.own.gamma = open_gamma},
        {"must be positive", .spec.path.own.gamma = dipping_gamma},
        {"both built in and its own", .spec.path = {FLOW_VP, .own.interpolant = own_trig}},
        {"needs a gamma", .spec.path.kind = FLOW_ENCODE_DECODE},
        {"positive noise", .spec.path.gamma = FLOW_GAMMA_BRIDGE},
        {"has none built in", .spec.path.noise = 1},
        {"only the linear path", .spec.path = {FLOW_TRIG, 0.1}},
        {"power must be", .spec.path = {FLOW_POLYNOMIAL, .power = 0.5}},
        {"labels or conditions to drop", .spec.condition_dropout = 0.1},
        {"add a gamma", .spec = {.coupling = FLOW_OT, .denoiser = true}},
        {"MeanFlow", .spec = {.meanflow = true, .prediction = FLOW_PREDICT_DATA}},
        {"does not determine",
         .spec = {.path = noisy, .coupling = FLOW_OT, .prediction = FLOW_PREDICT_DATA}},
        {"depend on the data", FLOW_FOR_SDE, {.coupling = FLOW_OT}},
        {"not normal", FLOW_FOR_SDE, {.path = noisy, .source = FLOW_SOURCE_UNIFORM}},
        {"no density", FLOW_FOR_DENSITY, {.source = FLOW_SOURCE_DATA}},
        {"points to start from", FLOW_FOR_DRAWING, {.source = FLOW_SOURCE_DATA}},
        {"condition dropout", FLOW_FOR_GUIDANCE},
    };
    for (int k = 0; k < COUNT(cases); k++) {
        flow_spec spec = cases[k].spec;
        spec.network = mlp_spec(2, 4, 1).network;
        expect_error(flow_check(&spec, cases[k].use, &error), error, cases[k].words);
    }
    flow_spec learned_score = {mlp_spec(2, 4, 1).network, noisy, .coupling = FLOW_OT,
                               .denoiser = true};
    expect_ok(flow_check(&learned_score, FLOW_FOR_SDE, &error), error);
}

TEST(regularity_depends_on_the_network_and_the_prediction)
{
    const char *reason;
    flow_spec spec = mlp_spec(2, 4, 1);
    assert_int_equal(flow_regularity(&spec, &reason), FLOW_MET);
    spec.network.settings.activation = NN_SELU;
    assert_int_equal(flow_regularity(&spec, &reason), FLOW_NOT_MET);
    spec.network.field = best_normal_field;
    assert_int_equal(flow_regularity(&spec, &reason), FLOW_UNKNOWN);
    spec.prediction = FLOW_PREDICT_NOISE;
    assert_int_equal(flow_regularity(&spec, &reason), FLOW_NOT_MET);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(coefficients_follow_the_formulas),
        cmocka_unit_test(rates_match_finite_differences),
        cmocka_unit_test(own_paths_give_the_examples_of_the_same_built_in_ones),
        cmocka_unit_test(invalid_flows_are_refused_with_the_reason),
        cmocka_unit_test(regularity_depends_on_the_network_and_the_prediction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
