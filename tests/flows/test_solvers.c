/* The solvers on fields whose flows are known, and the sampler's contracts. */
#include "tests/flows/fields.h"
#include <sys/wait.h>
#include <unistd.h>

static ad_error error;

/* x' = -2 t x^2, so that 1 / x grows by t^2. It is nonlinear, and depends on time. */
static ad_tensor riccati(nn_scope *net, const nn_field_input *in)
{
    return with_parameter(net, ad_mul(ad_scale(in->t, -2), ad_square(in->x)));
}

static double riccati_flow(double x, double from, double to)
{
    return 1 / (1 / x + to * to - from * from);
}

static const flow_spec spec = {{riccati, {1, {1}}}};
static nn_params *params;

static int make_params(void **state)
{
    (void)state;
    params = flow_init(&spec, AD_F64, 0, NULL);
    return !params;
}

static double miss(flow_sample_options options, int64_t *evaluations)
{
    double x = 0.7;
    *evaluations = run(flow_move, &spec, params, options, (flow_points){.count = 1, .x = &x});
    return fabs(x - riccati_flow(0.7, options.from, options.to));
}

TEST(fixed_steps_converge_at_their_order)
{
    const int orders[] = {[FLOW_EULER] = 1, [FLOW_MIDPOINT] = 2, [FLOW_HEUN] = 2, [FLOW_RK4] = 4};
    for (flow_solver solver = FLOW_EULER; solver <= FLOW_RK4; solver++)
        for (int backwards = 0; backwards < 2; backwards++) {
            flow_sample_options options = sample_options(solver, 64);
            options.from = backwards ? 0.9 : 0;
            options.to = backwards ? 0.2 : 1;
            int64_t evaluations;
            double coarse = miss(options, &evaluations);
            assert_int_equal(evaluations, 64 * orders[solver]);
            options.steps *= 2;
            double order = log2(coarse / miss(options, &evaluations));
            print_message("%s: order %.3f\n", flow_solver_names[solver], order);
            expect_near(order, orders[solver], 0.1);
        }
}

TEST(dopri5_meets_its_tolerance_at_the_fifth_order)
{
    double misses[2];
    int64_t evaluations[2];
    for (int k = 0; k < 2; k++) {
        flow_sample_options options = sample_options(FLOW_DOPRI5, 0);
        options.rtol = options.atol = k ? 1e-14 : 1e-11;
        misses[k] = miss(options, evaluations + k);
        assert_true(misses[k] < 10 * options.rtol);
    }
    double order =
        log(misses[0] / misses[1]) / log((double)evaluations[1] / (double)evaluations[0]);
    print_message("dopri5: order %.3f\n", order);
    expect_near(order, 5, 0.4);
}

TEST(trajectories_are_at_equal_intervals_and_change_nothing)
{
    enum { ROWS = 5, STEPS = 37 };
    for (flow_solver solver = FLOW_RK4; solver <= FLOW_DOPRI5; solver++)
        for (int k = 0; k < 3; k++) {
            flow_sample_options options = sample_options(solver, STEPS);
            options.from = (double[]){0.1, 0.6, 0.5}[k];
            options.to = (double[]){1, 0, 0.5}[k];
            options.rtol = options.atol = 1e-8;
            options.compute = (nn_compute){.threads = 2, .slice_rows = 2};
            double start[ROWS] = {0.1, 1.5, -0.5, 0.7, 1}, x[ROWS], alone[ROWS],
                   frames[STEPS + 1][ROWS];
            memcpy(x, start, sizeof x);
            memcpy(alone, start, sizeof x);
            run(flow_move, &spec, params, options,
                (flow_points){0, ROWS, x, .trajectory = frames[0]});
            run(flow_move, &spec, params, options, (flow_points){0, ROWS, alone});
            assert_memory_equal(x, alone, sizeof x);
            for (int step = 0; step <= STEPS; step++) {
                double t = options.from + (options.to - options.from) * step / STEPS;
                for (int i = 0; i < ROWS; i++)
                    expect_near(frames[step][i], riccati_flow(start[i], options.from, t), 3e-7);
            }
        }
}

TEST(dopri5_gives_each_row_its_own_steps)
{
    double together[] = {0.01, 500, 1, -0.9}, alone[COUNT(together)];
    memcpy(alone, together, sizeof alone);
    flow_sample_options options = sample_options(FLOW_DOPRI5, 0);
    int64_t evaluations = run(flow_move, &spec, params, options, (flow_points){0, 4, together});
    for (int i = 0; i < 4; i++)
        evaluations -= run(flow_move, &spec, params, options, (flow_points){0, 1, alone + i});
    assert_int_equal(evaluations, 0);
    assert_memory_equal(alone, together, sizeof alone);
}

static ad_tensor undefined_late(nn_scope *net, const nn_field_input *in)
{
    return with_parameter(net,
                          ad_mul(in->x, ad_sqrt(ad_clamp(ad_shift(ad_neg(in->t), 0.5), -1, 1))));
}

static bool moves(const flow_spec *flow, flow_sample_options options, double second_row)
{
    flow_points points = {10, 2, (double[]){1, second_row}};
    return try_call(flow_move, flow, params, options, points, &error) >= 0;
}

TEST(each_way_of_failing_has_its_message)
{
    flow_sample_options options = sample_options(FLOW_DOPRI5, 0);
    expect_error(moves(&spec, options, NAN), error,
                 "row 11 starts from a point that is not finite");
    expect_error(moves(&spec, options, -4), error, "row 11 is stuck at t = 0.5");
    expect_error(moves(&(flow_spec){{undefined_late, AD_SHAPE(1)}}, options, 1), error,
                 "not finite");
    expect_error(moves(&spec, sample_options(FLOW_EULER, 100), -4), error,
                 "row 11 did not stay finite");
    expect_error(moves(&spec, sample_options(FLOW_JUMP, 1), 1), error, "not trained as a MeanFlow");
    options.max_steps = 2;
    expect_error(moves(&spec, options, 100), error, "after 2 steps");
    options.diffusion = 1;
    expect_error(moves(&spec, options, 1), error, "use fixed steps");
    options.to = 1.5;
    expect_error(moves(&spec, options, 1), error, "times lie in [0, 1]");
}

TEST(the_error_estimate_is_the_true_error)
{
    for (flow_solver solver = FLOW_EULER; solver <= FLOW_DOPRI5; solver++) {
        flow_sample_options options = sample_options(solver, 2);
        flow_sampler *sampler = flow_sampler_create(&spec, params, &options, &error);
        double x = 0.7, estimate;
        int64_t evaluations;
        expect_ok(flow_solver_error(sampler, &(flow_points){0, 1, &x}, &estimate, &error), error);
        expect_near(estimate / miss(options, &evaluations), 1, solver == FLOW_DOPRI5 ? 0.3 : 0.01);
        assert_true(x == 0.7 && flow_sampler_evaluations(sampler) == 0);
        flow_sampler_free(sampler);
    }
}

TEST(chunks_and_threads_give_the_same_samples)
{
    enum { ROWS = 23, HEAD = 9 };
    flow_spec flow = mlp_spec(3, 8, 1);
    flow.path = (flow_path){.gamma = FLOW_GAMMA_CONSTANT, .noise = 0.2};
    nn_params *weights = random_params(&flow, AD_F64, 1);
    for (int diffusion = 0; diffusion < 2; diffusion++) {
        flow_sample_options options = sample_options(FLOW_SOLVER_AUTO, 0);
        options.diffusion = diffusion;
        double whole[ROWS][3], parts[ROWS][3];
        run(flow_sample, &flow, weights, options, (flow_points){0, ROWS, whole[0]});
        options.compute = (nn_compute){.threads = 3, .slice_rows = 2};
        run(flow_sample, &flow, weights, options, (flow_points){0, HEAD, parts[0]});
        run(flow_sample, &flow, weights, options, (flow_points){HEAD, ROWS - HEAD, parts[HEAD]});
        expect_near(relative_gap(AD_F64, parts, AD_F64, whole, 3 * ROWS), 0, 1e-12);
        options.seed++;
        run(flow_sample, &flow, weights, options, (flow_points){0, ROWS, parts[0]});
        assert_true(relative_gap(AD_F64, parts, AD_F64, whole, 3 * ROWS) > 0.1);
    }
    nn_params_free(weights);
}

TEST(strong_diffusion_keeps_the_law_and_samples_start_from_the_declared_one)
{
    enum { D = 4000 };
    static double x[D];
    flow_spec flow = {{best_normal_field, AD_SHAPE(D), .user = &flow},
                      {.gamma = FLOW_GAMMA_CONSTANT, .noise = 0.8}};
    nn_params *weights = new_params(&flow, AD_F32);
    for (int k = 0; k < 3; k++) {
        flow_sample_options options = sample_options(FLOW_SOLVER_AUTO, 0);
        options.to = k > 0;
        options.diffusion = k == 2 ? 30 : 0;
        run(flow_sample, &flow, weights, options, (flow_points){0, 1, x});
        moments law = normal_marginal(&flow.path, options.to), got = moments_of(x, D, 1);
        expect_near(got.mean, law.mean, 0.06);
        expect_near(got.deviation, law.deviation, 0.05);
    }
    nn_params_free(weights);
}

/* The velocity is the label, plus 10 and 100 times the two conditions. */
static ad_tensor shows_its_givens(nn_scope *net, const nn_field_input *in)
{
    ad_tensor weights = ad_from_doubles(nn_tape(net), AD_SHAPE(1, 2), (double[]){10, 100});
    ad_tensor label = ad_reshape(in->label, AD_SHAPE(-1, 1));
    return with_parameter(net, ad_add(ad_linear(in->condition, weights, AD_NONE), label));
}

TEST(guidance_extrapolates_from_the_unconditional_velocity)
{
    flow_spec flow = {
        {shows_its_givens, AD_SHAPE(1), 2, 3}, .condition_dropout = 0.1, .kept_conditions = 1};
    const double conditions[] = {1, 2, 3, 4}, conditional[] = {211, 403},
                 unconditional[] = {203, 403};
    for (int guidance = 0; guidance <= 2; guidance++) {
        flow_sample_options options = sample_options(FLOW_EULER, 1);
        options.guidance = guidance;
        double x[2] = {0};
        flow_points points = {0, 2, x, conditions, (int[]){1, 3}};
        assert_int_equal(run(flow_move, &flow, params, options, points), guidance == 2 ? 4 : 2);
        for (int i = 0; i < 2; i++)
            expect_near(x[i], unconditional[i] + guidance * (conditional[i] - unconditional[i]), 0);
    }
    flow_sample_options options = sample_options(FLOW_EULER, 1);
    double x = 0;
    run(flow_move, &flow, params, options, (flow_points){0, 1, &x, conditions});
    expect_near(x, unconditional[0], 0);
    flow.condition_dropout = 0;
    expect_error(try_call(flow_move, &flow, params, options, (flow_points){0, 1, &x, conditions},
                          &error) >= 0,
                 error, "needs labels");
    expect_error(try_call(flow_move, &flow, params, options,
                          (flow_points){0, 1, &x, conditions, &(int){3}}, &error) >= 0,
                 error, "not one of 0 to 2");
}

TEST(a_child_of_fork_samples_as_its_parent_does)
{
    enum { ROWS = 64 };
    static double x[2][ROWS * 2];
    flow_spec mlp = mlp_spec(2, 8, 1);
    nn_params *weights = random_params(&mlp, AD_F32, 1);
    flow_sample_options options = sample_options(FLOW_MIDPOINT, 4);
    options.compute.threads = 2;
    run(flow_sample, &mlp, weights, options, (flow_points){0, ROWS, x[0]});
    pid_t child = fork();
    if (child == 0) {
        alarm(60); /* it would otherwise wait for ever for threads that it does not have */
        bool same =
            try_call(flow_sample, &mlp, weights, options, (flow_points){0, ROWS, x[1]}, NULL) > 0;
        for (int i = 0; i < ROWS * 2; i++)
            same &= x[0][i] == x[1][i];
        _exit(!same);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    nn_params_free(weights);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_of_fork_samples_as_its_parent_does),
        cmocka_unit_test(fixed_steps_converge_at_their_order),
        cmocka_unit_test(dopri5_meets_its_tolerance_at_the_fifth_order),
        cmocka_unit_test(trajectories_are_at_equal_intervals_and_change_nothing),
        cmocka_unit_test(dopri5_gives_each_row_its_own_steps),
        cmocka_unit_test(each_way_of_failing_has_its_message),
        cmocka_unit_test(the_error_estimate_is_the_true_error),
        cmocka_unit_test(chunks_and_threads_give_the_same_samples),
        cmocka_unit_test(strong_diffusion_keeps_the_law_and_samples_start_from_the_declared_one),
        cmocka_unit_test(guidance_extrapolates_from_the_unconditional_velocity),
    };
    return cmocka_run_group_tests(tests, make_params, NULL);
}
