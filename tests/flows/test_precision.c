/* Training and solving in mixed precision, beside float32. */
#include "tests/support/expect.h"
#include <math.h>
#include <tapeflow/flows.h>

enum { D = 40, FACTORS = 3, ROWS = 1500, HELD_OUT = 300, POINTS = 37 };

static const flow_spec spec = {{nn_resmlp, {1, {D}}, .settings = {64, 1}}};

typedef enum { PLAIN, UNEQUAL_FEATURES, OUTLIERS, ZERO_ROWS, DATA_COUNT } data_kind;

/* A few factors and some noise. */
static double *make_rows(data_kind kind)
{
    static double x[ROWS * D];
    ad_stream loadings = ad_stream_named(0, "loadings", 0), draws = ad_stream_named(0, "rows", 0);
    for (int row = 0; row < ROWS; row++)
        for (int col = 0; col < D; col++) {
            double value = 0.3 * ad_draw_uniform(draws, (ROWS + row) * D + col);
            for (int k = 0; k < FACTORS; k++)
                value += 3 * (ad_draw_uniform(loadings, k * D + col) - 0.5) *
                         (ad_draw_uniform(draws, row * D + k) - 0.5);
            value *= kind == UNEQUAL_FEATURES ? pow(10, col % 6 - 4) : 1;
            value *= kind == OUTLIERS && row % 100 == 0 && col == row / 100 ? 300 : 1;
            x[row * D + col] = kind == ZERO_ROWS && row % 3 == 0 ? 0 : value;
        }
    return x;
}

static flow_train_options training_on(const double *x, bool mixed)
{
    flow_train_options options = flow_train_defaults();
    options.target = (flow_feed){ROWS - HELD_OUT, x};
    options.train.batch = 128;
    options.train.steps = 150;
    options.train.learning_rate = 5e-3;
    options.train.schedule = NN_COSINE;
    options.train.compute = (nn_compute){1, .mixed = mixed};
    return options;
}

static double held_out_loss(const double *x, bool mixed)
{
    ad_error error;
    flow_train_options options = training_on(x, mixed), judging = training_on(x, false);
    judging.target = (flow_feed){HELD_OUT, x + (ROWS - HELD_OUT) * D};
    nn_params *params = flow_init(&spec, AD_F32, 0, &error);
    expect_ok(flow_train(&spec, params, &options, &error), error);
    flow_validator *validator =
        flow_validator_create(&spec, params, &judging, 3 * HELD_OUT, &error);
    double loss = NAN;
    expect_ok(flow_validator_loss(validator, &loss, &error), error);
    flow_validator_free(validator);
    nn_params_free(params);
    return loss;
}

static bool can_round(void)
{
    ad_tape *tape = ad_tape_create(NULL, NULL);
    bool can = ad_tape_settings(tape).tier >= AD_TIER_AVX2;
    ad_tape_free(tape);
    return can;
}

TEST(held_out_loss_is_that_of_float32_on_awkward_data)
{
    for (int kind = 0; kind < DATA_COUNT; kind++) {
        const double *x = make_rows(kind);
        double ratio = held_out_loss(x, true) / held_out_loss(x, false);
        expect_near(ratio, 1, 3e-3);
        assert_int_equal(ratio != 1, can_round());
    }
}

TEST(a_weight_that_is_not_finite_stops_a_run)
{
    const float poisons[] = {NAN, INFINITY};
    for (int i = 0; i < COUNT(poisons); i++) {
        ad_error error;
        flow_train_options options = training_on(make_rows(PLAIN), true);
        nn_params *params = flow_init(&spec, AD_F32, 0, &error);
        ((float *)nn_params_values(
            params))[nn_params_find(params, "block0.up.weight")->offset + 99] = poisons[i];
        expect_error(flow_train(&spec, params, &options, &error), error, "diverged at step 1:");
        nn_params_free(params);
    }
}

typedef struct {
    double x[POINTS * D], log_density[POINTS];
} solution;

static solution solve(const nn_params *params, flow_solver solver, nn_compute compute)
{
    ad_error error;
    flow_sample_options options = flow_sample_defaults();
    options.solver = solver;
    options.steps = solver == FLOW_DOPRI5 ? 0 : 3;
    options.probes = 1;
    options.compute = compute;
    flow_sampler *sampler = flow_sampler_create(&spec, params, &options, &error);
    expect_ok(sampler, error);
    solution out;
    expect_ok(flow_log_density(sampler, &(flow_points){0, POINTS, make_rows(PLAIN)},
                               out.log_density, NULL, &error) &&
                  flow_sample(sampler, &(flow_points){0, POINTS, out.x}, &error),
              error);
    flow_sampler_free(sampler);
    return out;
}

static double largest_gap(const solution *a, const solution *b)
{
    double gap = 0;
    for (int i = 0; i < POINTS * D; i++)
        gap = fmax(gap, fabs(a->x[i] - b->x[i]));
    return gap;
}

TEST(only_fixed_steps_are_rounded_and_no_row_depends_on_its_slice)
{
    ad_error error;
    nn_params *params = flow_init(&spec, AD_F32, 0, &error);
    nn_params_randomise(params, 0);
    const flow_solver solvers[] = {FLOW_DOPRI5, FLOW_MIDPOINT};
    for (int i = 0; i < COUNT(solvers); i++) {
        solution exact = solve(params, solvers[i], (nn_compute){1});
        solution mixed = solve(params, solvers[i], (nn_compute){1, .mixed = true});
        solution sliced = solve(params, solvers[i], (nn_compute){2, 1, .mixed = true});
        assert_memory_equal(mixed.log_density, exact.log_density, sizeof exact.log_density);
        assert_int_equal(largest_gap(&mixed, &exact) > 0, solvers[i] != FLOW_DOPRI5 && can_round());
        expect_near(largest_gap(&mixed, &exact), 0, 2e-3);
        expect_near(largest_gap(&mixed, &sliced), 0, 1e-6);
    }
    nn_params_free(params);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(held_out_loss_is_that_of_float32_on_awkward_data),
        cmocka_unit_test(a_weight_that_is_not_finite_stops_a_run),
        cmocka_unit_test(only_fixed_steps_are_rounded_and_no_row_depends_on_its_slice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
