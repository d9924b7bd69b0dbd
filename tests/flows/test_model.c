#include "tests/support/expect.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tapeflow/flows.h>
#include <unistd.h>
#include <zlib.h>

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

TEST(every_option_is_set_and_got_by_name_and_has_a_member_of_its_own)
{
    flow_recipe recipe = flow_recipe_defaults();
    char texts[100][32];
    int count = 0;
    for (const flow_option *option; (option = flow_recipe_option(count)); count++) {
        assert_true(count < COUNT(texts) && *option->help && *option->group);
        assert_string_equal(flow_recipe_get(&recipe, option->name).text,
                            option->type == FLOW_OPTION_SEED ? "0" : "");
        if (option->choices)
            snprintf(texts[count], sizeof *texts, "%s", option->choices[1]);
        else
            snprintf(texts[count], sizeof *texts, "%.15g", option->high ? option->high : 7);
        expect_ok(flow_recipe_set(&recipe, option->name, texts[count], &error), error);
        expect_error(flow_recipe_set(&recipe, option->name, "-1", &error), error, option->name);
        expect_error(flow_recipe_set(&recipe, option->name, "1e31", &error), error, option->name);
        expect_error(flow_recipe_set(&recipe, option->name, "", &error), error, option->name);
        assert_int_equal(error.kind, AD_ERROR_ARGUMENT);
    }
    for (int i = 0; i < count; i++)
        assert_string_equal(flow_recipe_get(&recipe, flow_recipe_option(i)->name).text, texts[i]);
    assert_true(recipe.steps == 1000000000000 && recipe.power == FLOW_MOST_POWER &&
                recipe.path == FLOW_TRIG && recipe.denoiser == 1 && recipe.seed == 7);
    expect_error(flow_recipe_set(&recipe, "speed", "1", &error), error, "no option \"speed\"");
}

TEST(values_by_name_are_exact)
{
    flow_recipe recipe = flow_recipe_defaults(), copy = recipe;
    recipe.learning_rate = 0.1 + 0.2;
    recipe.seed = UINT64_MAX - 1;
    expect_ok(flow_recipe_set(&copy, "lr", flow_recipe_get(&recipe, "lr").text, &error) &&
                  flow_recipe_set(&copy, "seed", flow_recipe_get(&recipe, "seed").text, &error),
              error);
    assert_true(copy.learning_rate == recipe.learning_rate && copy.seed == recipe.seed);
    assert_string_equal(flow_recipe_get(flow_model_recipe(model), "lr").text, "0.01");
}

TEST(an_option_says_what_it_needs)
{
    flow_recipe recipe = *flow_model_recipe(model);
    expect_error(flow_recipe_uses(&recipe, "patch", &error), error, "\"arch\" set to unet or dit");
    expect_error(flow_recipe_uses(&recipe, "fourier-scale", &error), error, "fourier-features");
    expect_ok(flow_recipe_uses(&recipe, "patience", &error), error);
    recipe.meanflow = true;
    expect_error(flow_recipe_uses(&recipe, "patience", &error), error, "meanflow");
    recipe.arch = FLOW_OWN_FIELD;
    expect_ok(flow_recipe_uses(&recipe, "patch", &error), error);
}

TEST(a_model_loaded_to_use_has_the_weights_and_no_state_to_resume)
{
    size_t whole, light;
    expect_ok(flow_model_save(model, path, &error), error);
    flow_model *used = flow_model_load_to_use(path, NULL, &error);
    expect_ok(used, error);
    assert_memory_equal(nn_params_values(flow_model_params(used)),
                        nn_params_values(flow_model_params(model)),
                        nn_params_size(flow_model_params(model)) * sizeof(float));
    free(flow_model_to_bytes(model, &whole, &error));
    free(flow_model_to_bytes(used, &light, &error));
    assert_true(light + 4 * nn_params_size(flow_model_params(model)) * sizeof(float) < whole);
    expect_error(flow_model_train(used, &(flow_task){table}, NULL, &error), error, "cannot resume");
    flow_model_free(used);
}

TEST(a_model_in_memory_is_its_file)
{
    size_t size;
    char *bytes = flow_model_to_bytes(model, &size, &error);
    expect_ok(bytes && flow_model_save(model, path, &error), error);
    char *file = malloc(size + 1);
    FILE *stream = fopen(path, "rb");
    assert_int_equal(fread(file, 1, size + 1, stream), size);
    fclose(stream);
    assert_memory_equal(bytes, file, size);

    flow_model *copy = flow_model_from_bytes(file, size, NULL, &error);
    free(file);
    double values[2][SAMPLES][2];
    expect_ok(flow_model_sample(model, SAMPLES, 1, *values[0], &error) &&
                  flow_model_sample(copy, SAMPLES, 1, *values[1], &error),
              error);
    assert_memory_equal(values[0], values[1], sizeof values[0]);
    flow_recipe longer = flow_recipe_defaults();
    longer.steps = 601;
    flow_task task = {table};
    expect_ok(flow_model_resume(copy, &task, NULL, &error) &&
                  flow_model_resume(copy, &task, &longer, &error) &&
                  flow_model_train(copy, &task, NULL, &error),
              error);
    assert_int_equal(flow_model_history(copy)->step, 601);
    flow_model_free(copy);
    free(bytes);
}

/* Each try has a block of exactly its size, so that a sanitizer sees any read past the end. */
TEST(damaged_bytes_are_refused)
{
    size_t size;
    char *bytes = flow_model_to_bytes(model, &size, &error);
    expect_ok(bytes, error);
    for (size_t at = 0; at < size; at += at < 64 ? 1 : 97) {
        char *cut = malloc(at + !at);
        memcpy(cut, bytes, at);
        expect_error(flow_model_from_bytes(cut, at, NULL, &error), error, "truncated");
        assert_int_equal(error.kind, AD_ERROR_DATA);
        free(cut);
        bytes[at] ^= 4;
        expect_error(flow_model_from_bytes(bytes, size, NULL, &error), error, "in memory");
        assert_int_equal(error.kind, AD_ERROR_DATA);
        bytes[at] ^= 4;
    }
    free(bytes);
}

/* The first distance of this name in a part of a report. */
static double figure(const char *json, const char *part, const char *name)
{
    const char *at = strstr(strstr(strstr(json, part), name), "\"distance\":");
    return strtod(strchr(at, ':') + 1, NULL);
}

TEST(evaluation_measures_a_shift_between_arrays)
{
    double still[ROWS][2], moved[ROWS][2];
    for (int i = 0; i < ROWS; i++) {
        still[i][0] = moved[i][1] = (i + 0.5) / ROWS;
        still[i][1] = 1.5;
        moved[i][0] = 4.5;
    }
    flow_table *reference = flow_table_from_array(AD_F64, still, AD_SHAPE(ROWS, 2),
                                                  (const char *[]){"a", "b"}, NULL, &error);
    flow_table *samples = flow_table_from_array(AD_F64, moved, AD_SHAPE(ROWS, 2),
                                                (const char *[]){"b", "a"}, NULL, &error);
    char *json = flow_evaluate(samples, reference, NULL, &error);
    expect_ok(json, error);
    expect_near(figure(json, "\"joint\"", "wasserstein_2"), 3, 0.01);
    expect_near(figure(json, "\"b\"", "wasserstein_1"), 3, 1e-9);
    expect_near(figure(json, "\"a\"", "wasserstein_1"), 0, 0.06);
    expect_error(flow_evaluate(samples, reference, &(flow_evaluate_options){1}, &error), error,
                 "\"rows\"");
    free(json);
    flow_table_free(samples);
    flow_table_free(reference);
}

#define expect_absent(call)                                                                        \
    (expect_error(call, error, "/absent"), assert_int_equal(error.kind, AD_ERROR_FILE))

TEST(the_null_of_a_failed_call_can_be_passed_on)
{
    flow_model *none = flow_model_load("/absent", NULL, &error);
    const flow_recipe *recipe = flow_model_recipe(none);
    flow_task task = {table}, empty = {0};
    size_t size;
    expect_absent(none);
    expect_absent(flow_model_save(none, path, &error));
    expect_absent(flow_model_to_bytes(none, &size, &error));
    expect_absent(flow_model_from_bytes(NULL, size, NULL, &error));
    expect_absent(flow_model_load(NULL, NULL, &error));
    expect_absent(flow_model_describe(NULL, &error));
    expect_absent(
        flow_model_from_params(flow_model_spec(none), flow_model_params(model), NULL, &error));
    expect_absent(
        flow_model_from_params(flow_model_spec(model), flow_model_params(none), NULL, &error));
    expect_absent(flow_model_resume(none, &task, NULL, &error));
    expect_absent(flow_model_train(none, &task, NULL, &error));
    expect_absent(flow_model_create(&empty, NULL, &error));
    expect_absent(flow_fit(NULL, NULL, &error));
    expect_absent(flow_evaluate(NULL, table, NULL, &error));
    expect_absent(flow_evaluate(table, NULL, NULL, &error));
    expect_absent(flow_recipe_check(recipe, &error));
    expect_absent(flow_recipe_uses(recipe, "lr", &error));
    expect_absent(flow_recipe_set(NULL, "lr", "1", &error));
    expect_absent(flow_option_set(flow_recipe_option(-1), &size, "1", &error));
    assert_string_equal(flow_recipe_get(recipe, "lr").text, "");
    assert_false(flow_model_learnt_nothing(none) || flow_model_history(none) ||
                 flow_model_codec(none));
}

static void expect_load_error(const char *old, const char *new, const char *words,
                              ad_error_kind kind)
{
    size_t size;
    char *bytes = flow_model_to_bytes(model, &size, &error);
    expect_ok(bytes, error);
    memcpy(memmem(bytes, size, old, strlen(old)), new, strlen(old));
    char sum[24];
    snprintf(sum, sizeof sum, "%08lx", crc32_z(0, (Bytef *)bytes + 42, size - 42));
    memcpy(bytes + 34, sum, 8);
    expect_error(flow_model_from_bytes(bytes, size, NULL, &error), error, words);
    assert_int_equal(error.kind, kind);
    free(bytes);
}

TEST(a_model_from_a_later_version_is_told_from_a_wrong_one)
{
    expect_load_error("\"tapeflow\":\"2", "\"tapeflow\":\"9", "later", AD_ERROR_UNSUPPORTED);
    expect_load_error("antithetic", "synthetics", "synthetics", AD_ERROR_UNSUPPORTED);
    expect_load_error("silu", "mish", "mish", AD_ERROR_UNSUPPORTED);
    expect_load_error("ema\\\":0", "ema\\\":5", "ema must be", AD_ERROR_DATA);
    expect_load_error("noise\\\":0", "noise\\\":5", "noise", AD_ERROR_DATA);
    expect_load_error("width\\\":24", "width\\\":23", "shape", AD_ERROR_DATA);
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
        cmocka_unit_test(every_option_is_set_and_got_by_name_and_has_a_member_of_its_own),
        cmocka_unit_test(values_by_name_are_exact),
        cmocka_unit_test(an_option_says_what_it_needs),
        cmocka_unit_test(a_model_loaded_to_use_has_the_weights_and_no_state_to_resume),
        cmocka_unit_test(a_model_in_memory_is_its_file),
        cmocka_unit_test(damaged_bytes_are_refused),
        cmocka_unit_test(evaluation_measures_a_shift_between_arrays),
        cmocka_unit_test(the_null_of_a_failed_call_can_be_passed_on),
        cmocka_unit_test(a_model_from_a_later_version_is_told_from_a_wrong_one),
    };
    close(mkstemp(path));
    int failures = cmocka_run_group_tests(tests, train_once, NULL);
    unlink(path);
    flow_model_free(model);
    flow_table_free(table);
    return failures;
}
