/* What a trained flow can do beside plain solves: follow another schedule, and be differentiated.
 */
#include "tests/flows/fields.h"

static ad_error error;

enum { ROWS = 6 };

static flow_sample_options along(const flow_path *path, double tolerance)
{
    flow_sample_options options = sample_options(FLOW_DOPRI5, 0);
    options.rtol = options.atol = tolerance;
    options.changes_path = path != NULL;
    options.path = path ? *path : options.path;
    return options;
}

static ad_tensor smooth_step(ad_tensor t, void *user)
{
    (void)user;
    return ad_mul(ad_square(t), ad_shift(ad_scale(t, -2), 3));
}

static const flow_path schedules[] = {
    {FLOW_LINEAR}, {FLOW_TRIG},      {FLOW_POLYNOMIAL},   {FLOW_POLYNOMIAL, .power = 3},
    {FLOW_VP},     {FLOW_LINEAR_VP}, {.sigma_min = 0.05}, {.own.schedule = smooth_step}};

/* Random weights make a field that is no flow's, so only the change of variables can agree. Such
 * a field also moves where its path is at rest, and there the margin at a pole shows. */
TEST(every_schedule_gives_the_same_samples_and_densities)
{
    for (int i = 0; i <= COUNT(schedules); i++) {
        flow_spec spec = mlp_spec(2, 8, 1);
        spec.path = i < COUNT(schedules) ? schedules[i]
                                         : (flow_path){.gamma = FLOW_GAMMA_CONSTANT, .noise = 0.2};
        nn_params *params = random_params(&spec, AD_F64, i);
        double x[2][2 * ROWS], density[2][ROWS];
        for (int k = -1; k < COUNT(schedules); k++) {
            flow_sample_options options = along(k < 0 ? NULL : &schedules[k], 1e-6);
            flow_sampler *sampler = flow_sampler_create(&spec, params, &options, &error);
            expect_ok(flow_sample(sampler, &(flow_points){0, ROWS, x[k >= 0]}, &error) &&
                          flow_log_density(sampler, &(flow_points){0, ROWS, x[0]}, density[k >= 0],
                                           NULL, &error),
                      error);
            flow_sampler_free(sampler);
            double gap = k < 0 ? 0
                               : relative_gap(AD_F64, x[1], AD_F64, x[0], 2 * ROWS) +
                                     relative_gap(AD_F64, density[1], AD_F64, density[0], ROWS);
            bool is_smooth = k >= 0 && schedules[k].kind < FLOW_VP;
            bool rests = spec.path.kind == FLOW_POLYNOMIAL || spec.path.own.schedule;
            expect_near(gap, 0, rests ? 1e-2 : is_smooth ? 3e-5 : 1e-3);
        }
        nn_params_free(params);
    }
}

TEST(points_on_the_way_have_the_new_schedule_s_law)
{
    for (flow_prediction prediction = 0; prediction <= FLOW_PREDICT_NOISE; prediction++)
        for (int k = 1; k < 4; k++) {
            flow_spec spec = {{best_normal_field, AD_SHAPE(1), .user = &spec},
                              .prediction = prediction};
            nn_params *params = new_params(&spec, AD_F64);
            flow_sample_options options = along(&schedules[k], 1e-6);
            options.to = 0.7;
            double x = 1.5;
            run(flow_move, &spec, params, options, (flow_points){.count = 1, .x = &x});
            moments law = normal_marginal(&schedules[k], options.to);
            expect_near(x, law.mean + 1.5 * law.deviation,
                        prediction == FLOW_PREDICT_NOISE ? 5e-3 : 1e-5);
            nn_params_free(params);
        }
}

TEST(what_has_no_other_schedule_is_refused)
{
    flow_spec spec = mlp_spec(2, 8, 1);
    nn_params *params = new_params(&spec, AD_F64);
    flow_sample_options options = along(&(flow_path){.gamma = FLOW_GAMMA_BRIDGE, .noise = 1}, 1e-4);
    expect_error(flow_sampler_create(&spec, params, &options, &error), error, "no gamma");
    options.path = schedules[1];
    spec.path = (flow_path){FLOW_ENCODE_DECODE, .gamma = FLOW_GAMMA_BRIDGE, .noise = 1};
    expect_error(flow_sampler_create(&spec, params, &options, &error), error, "does not rise");
    options.diffusion = 1;
    expect_error(flow_sampler_create(&spec, params, &options, &error), error, "SDE follows only");
    nn_params_free(params);
}

typedef struct {
    flow_sampler *sampler;
    nn_params *params;
    int conditions;
} solve;

static const bool known[2 * 4] = {true, [6] = true};

static ad_tensor solved(const ad_tensor *inputs, void *user)
{
    const solve *s = user;
    ad_tape *tape = inputs->tape;
    flow_tensors rows = {inputs[0]};
    if (s->conditions) {
        rows.known = ad_from_doubles(tape, AD_SHAPE(2, 4), (double[2 * 4]){1, [6] = 1});
        rows.condition = inputs[1];
    }
    return flow_move_on_tape(s->sampler, nn_bind(s->params, tape, NULL), rows);
}

/* Its values are flow_move()'s, and its derivatives those of finite differences. */
static void check_solve(flow_spec spec, flow_sample_options options)
{
    solve s = {.params = random_params(&spec, AD_F64, 3), .conditions = spec.network.conditions};
    s.sampler = flow_sampler_create(&spec, s.params, &options, &error);
    expect_ok(s.sampler, error);
    double x[2 * 4] = {0.6, 0, 0.8, 1, 0, -1, 0, 2}, conditions[2] = {0.3, -1}, ends[2 * 4];
    ad_check_input inputs[] = {{"x", AD_SHAPE(2, 4), x}, {"condition", AD_SHAPE(2, 1), conditions}};
    expect_ok(ad_check(solved, &s, 1 + s.conditions, inputs, NULL, &error) &&
                  flow_check_solve_gradient(&spec, s.params, NULL, &error),
              error);
    ad_tape *tape = ad_tape_create(&(ad_tape_options){AD_F64}, NULL);
    ad_tensor tensors[] = {ad_from_doubles(tape, inputs[0].shape, x),
                           ad_from_doubles(tape, inputs[1].shape, conditions)};
    assert_true(ad_to_doubles(solved(tensors, &s), ends));
    flow_points points = {0, 2, x, conditions, .known = s.conditions ? known : NULL};
    expect_ok(flow_move(s.sampler, &points, &error), error);
    expect_near(relative_gap(AD_F64, ends, AD_F64, x, COUNT(x)), 0, 1e-12);
    ad_tape_free(tape);
    flow_sampler_free(s.sampler);
    nn_params_free(s.params);
}

TEST(a_solve_has_the_derivatives_of_finite_differences)
{
    flow_spec spec = mlp_spec(4, 6, 1);
    for (flow_solver solver = FLOW_EULER; solver <= FLOW_RK4; solver++)
        check_solve(spec, sample_options(solver, 3));
    spec.meanflow = true;
    check_solve(spec, sample_options(FLOW_JUMP, 2));

    spec = mlp_spec(4, 6, 1);
    spec.prediction = FLOW_PREDICT_DATA;
    spec.network.conditions = 1;
    spec.condition_dropout = 0.1;
    spec.takes_known = true;
    flow_sample_options options = sample_options(FLOW_MIDPOINT, 3);
    options.guidance = 2;
    options.changes_path = true;
    options.path = schedules[1];
    options.from = 0.8;
    options.to = 0.1;
    check_solve(spec, options);

    spec = (flow_spec){{nn_mlp, .settings = {6, 1}},
                       .blocks = (flow_block[]){{&flow_sphere, 3}, {&flow_torus, 1}},
                       .block_count = 2};
    check_solve(spec, sample_options(FLOW_HEUN, 3));
}

TEST(a_solve_on_a_tape_says_what_it_needs)
{
    flow_spec spec = mlp_spec(2, 4, 1);
    spec.network.classes = 2;
    nn_params *params = new_params(&spec, AD_F32);
    ad_tape *tape = ad_tape_create(NULL, NULL);
    const char *const needs[] = {"set `steps`", "one point in each row", "and labels"};
    for (int i = 0; i < COUNT(needs); i++) {
        flow_sample_options options = sample_options(FLOW_SOLVER_AUTO, i);
        flow_sampler *sampler = flow_sampler_create(&spec, params, &options, &error);
        ad_tape_reset(tape);
        flow_move_on_tape(sampler, nn_bind(params, tape, NULL),
                          (flow_tensors){ad_full(tape, AD_SHAPE(3, 4 - i), 0)});
        expect_error(ad_tape_ok(tape, &error), error, needs[i]);
        flow_sampler_free(sampler);
    }
    ad_tape_free(tape);
    nn_params_free(params);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_schedule_gives_the_same_samples_and_densities),
        cmocka_unit_test(points_on_the_way_have_the_new_schedule_s_law),
        cmocka_unit_test(what_has_no_other_schedule_is_refused),
        cmocka_unit_test(a_solve_has_the_derivatives_of_finite_differences),
        cmocka_unit_test(a_solve_on_a_tape_says_what_it_needs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
