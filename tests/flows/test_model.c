#include "tests/support/expect.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tapeflow/flows.h>
#include <unistd.h>

enum { ROWS = 500, SAMPLES = 200, THREADS = 4 };

static char path[] = "/tmp/tapeflow-model-XXXXXX";
static flow_table *table;
static flow_model *model;
static ad_error error;

/* y is 3 c, plus noise of deviation 0.1. */
static int train_once(void **state)
{
    (void)state;
    static double rows[ROWS][2];
    for (int i = 0; i < ROWS; i++) {
        rows[i][0] = ad_draw_uniform(ad_stream_named(0, "c", 0), i);
        rows[i][1] = 3 * rows[i][0] + 0.1 * ad_draw_normal(ad_stream_named(0, "y", 0), i);
    }
    table = flow_table_from_array(AD_F64, rows, AD_SHAPE(ROWS, 2), (const char *[]){"c", "y"},
                                  &(flow_read_options){.condition = "c"}, &error);
    flow_recipe recipe = flow_recipe_defaults();
    recipe.width = 24;
    recipe.depth = 1;
    recipe.fourier_features = 0;
    recipe.steps = 600;
    recipe.batch = 64;
    recipe.learning_rate = 0.01;
    model = table ? flow_fit(table, &recipe, &error) : NULL;
    return model == NULL;
}

TEST(a_loaded_model_gives_the_same_samples_and_densities)
{
    expect_ok(flow_model_save(model, path, &error), error);
    flow_model *loaded = flow_model_load(path, NULL, &error);
    expect_ok(loaded, error);
    static double values[2][2 * ROWS + ROWS];
    for (int i = 0; i < 2; i++) {
        expect_ok(flow_model_sample(i ? loaded : model, ROWS, 1, values[i], &error), error);
        expect_ok(
            flow_model_score(i ? loaded : model, table, NULL, values[i] + 2 * ROWS, NULL, &error),
            error);
    }
    assert_memory_equal(values[0], values[1], sizeof values[0]);
    double mean = 0;
    for (int i = 0; i < ROWS; i++)
        mean += values[1][2 * ROWS + i] / ROWS;
    expect_near(mean, -0.5 * log(2 * M_PI * M_E * 0.01), 0.2);
    flow_model_free(loaded);
}

TEST(threads_of_the_callers_own_share_a_model)
{
    static double alone[SAMPLES][2], together[THREADS][SAMPLES][2];
    expect_ok(flow_model_sample(model, SAMPLES, 5, *alone, &error), error);
    int failures = 0;
#pragma omp parallel for num_threads(THREADS) reduction(+ : failures)
    for (int thread = 0; thread < THREADS; thread++)
        failures += !flow_model_sample(model, SAMPLES, 5, *together[thread], NULL);
    assert_int_equal(failures, 0);
    for (int thread = 0; thread < THREADS; thread++)
        for (int i = 0; i < SAMPLES; i++)
            expect_near(together[thread][i][1], alone[i][1], 1e-3);
}

TEST(conditions_come_from_plain_arrays)
{
    flow_generate_options options = flow_generate_defaults();
    options.given_in_values = true;
    options.solve.warm_rows = 7; /* so that the rows take several batches */
    flow_generator *generator = flow_generator_create(model, &options, &error);
    expect_ok(generator, error);
    double rows[SAMPLES][2], squares = 0;
    for (int i = 0; i < SAMPLES; i++) {
        rows[i][0] = (i + 0.5) / SAMPLES;
        rows[i][1] = NAN;
    }
    expect_ok(flow_generate(generator, 0, SAMPLES, *rows, NULL, &error), error);
    for (int i = 0; i < SAMPLES; i++) {
        expect_near(rows[i][0], (i + 0.5) / SAMPLES, 1e-6);
        squares += pow(rows[i][1] - 3 * rows[i][0], 2);
    }
    expect_near(sqrt(squares / SAMPLES), 0.1, 0.03);
    flow_generator_free(generator);
}

static bool stop_at_37(const flow_model *training, const nn_step_report *report, void *user)
{
    (void)report, (void)user;
    return flow_model_history(training)->step != 37;
}

TEST(training_stops_on_request_and_goes_on_in_memory)
{
    flow_task task = {table};
    flow_model *stopped = flow_model_create(&task, flow_model_recipe(model), &error);
    expect_ok(stopped, error);
    flow_fit_options options = {.progress = stop_at_37};
    expect_ok(flow_model_train(stopped, &task, &options, &error), error);
    assert_int_equal(flow_model_history(stopped)->status, FLOW_UNFINISHED);
    assert_int_equal(flow_model_history(stopped)->step, 37);
    expect_ok(flow_model_train(stopped, &task, &options, &error), error);
    assert_int_equal(flow_model_history(stopped)->status, FLOW_FINISHED);
    assert_memory_equal(nn_params_values(flow_model_params(stopped)),
                        nn_params_values(flow_model_params(model)),
                        nn_params_size(flow_model_params(model)) * sizeof(float));
    flow_model_free(stopped);
}

static ad_tensor affine_field(nn_scope *net, const nn_field_input *in)
{
    return nn_linear(net, "out", ad_concat(in->x, in->t, -1), 3);
}

static ad_tensor curved(ad_tensor t, ad_tensor x0, ad_tensor x1, void *user)
{
    (void)user;
    return ad_mul_add(ad_square(t), ad_sub(x1, x0), x0);
}

TEST(the_weights_of_a_loop_of_ones_own_save_as_a_model)
{
    flow_spec spec = {.network = {affine_field, AD_SHAPE(3)}, .path.own.interpolant = curved};
    nn_params *params = flow_init(&spec, AD_F64, 4, &error);
    expect_ok(params, error);
    double expected[SAMPLES][3], actual[SAMPLES][3];
    flow_sampler *sampler = flow_sampler_create(&spec, params, NULL, &error);
    expect_ok(sampler && flow_sample(sampler, &(flow_points){0, SAMPLES, *expected}, &error),
              error);
    flow_model *made = flow_model_from_params(&spec, params, NULL, &error);
    expect_ok(made && flow_model_save(made, path, &error), error);

    expect_error(flow_model_load(path, NULL, &error), error, "plug-in");
    flow_model *loaded = flow_model_load(path, affine_field, &error);
    expect_ok(loaded && flow_model_sample(loaded, SAMPLES, 0, *actual, &error), error);
    assert_memory_equal(actual, expected, sizeof expected);
    expect_error(flow_check(flow_model_spec(loaded), FLOW_FOR_SDE, &error), error, "of its own");
    flow_spec again = *flow_model_spec(loaded);
    expect_error(flow_check_gradient(&again, params, NULL, NULL, &error), error, "does not hold");
    again.path.own = spec.path.own;
    expect_ok(flow_check_gradient(&again, params, NULL, NULL, &error), error);
    expect_error(flow_model_train(loaded, &(flow_task){table}, NULL, &error), error,
                 "cannot resume");
    expect_error(flow_model_from_params(&spec, params, flow_model_codec(model), &error), error,
                 "do not belong together");
    flow_model_free(loaded);
    flow_model_free(made);
    flow_sampler_free(sampler);
    nn_params_free(params);
}

TEST(a_models_weights_load_as_plain_parameters)
{
    expect_ok(flow_model_save(model, path, &error), error);
    nn_params *params = flow_init(flow_model_spec(model), AD_F32, 9, &error);
    expect_ok(params && nn_params_load(params, path, &error), error);
    assert_memory_equal(nn_params_values(params), nn_params_values(flow_model_params(model)),
                        nn_params_size(params) * sizeof(float));
    nn_params_free(params);
}

TEST(the_files_names_of_activations_are_the_layers)
{
    flow_recipe recipe = flow_recipe_defaults();
    for (recipe.activation = 0; recipe.activation < NN_ACTIVATION_COUNT; recipe.activation++)
        assert_string_equal(flow_recipe_get(&recipe, "activation").text,
                            nn_activation_name(recipe.activation));
    expect_error(flow_recipe_check(&recipe, &error), error, "activation");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loaded_model_gives_the_same_samples_and_densities),
        cmocka_unit_test(threads_of_the_callers_own_share_a_model),
        cmocka_unit_test(conditions_come_from_plain_arrays),
        cmocka_unit_test(training_stops_on_request_and_goes_on_in_memory),
        cmocka_unit_test(the_weights_of_a_loop_of_ones_own_save_as_a_model),
        cmocka_unit_test(a_models_weights_load_as_plain_parameters),
        cmocka_unit_test(the_files_names_of_activations_are_the_layers),
    };
    close(mkstemp(path));
    int failures = cmocka_run_group_tests(tests, train_once, NULL);
    unlink(path);
    flow_model_free(model);
    flow_table_free(table);
    return failures;
}
