/* What codecs, generators and scoring refuse, and what they say about it. */
#include "tests/flows/files.h"

static flow_table *read_ages(void)
{
    FILE *file = fopen("data.csv", "w");
    fputs("age,y,kind\n", file);
    for (int i = 0; i < 200; i++)
        fprintf(file, "%d,%.4f,%s\n", 20 + i % 40, sin(i), i % 3 ? "ant" : "bee");
    fclose(file);
    return read_file("data.csv", OPTIONS(.condition = "age"));
}

static flow_model *untrained(const flow_table *table)
{
    ad_error error;
    flow_recipe recipe = flow_recipe_defaults();
    recipe.width = 8;
    recipe.seed = 7;
    flow_model *model = flow_model_create(&(flow_task){table}, &recipe, &error);
    expect_ok(model, error);
    return model;
}

TEST(the_null_of_a_failed_call_passes_its_cause_on)
{
    ad_error error;
    double x[4];
    int64_t order[1];
    bool comparable;
    flow_encoded out = {AD_F64, x};
    flow_table *table = flow_table_read("absent.csv", NULL, &error);
    flow_codec *codec = flow_codec_fit(table, NULL, FLOW_SCALE_AUTO, &error);
    flow_dataset *dataset = flow_dataset_create(codec, table, FLOW_USE_ROWS, &error);
    flow_model *model = flow_model_create(&(flow_task){table}, NULL, &error);
    flow_generator *generator = flow_generator_create(model, NULL, &error);
    assert_false(table || codec || dataset || model || generator);
    assert_null(flow_codec_from_json(flow_codec_to_json(codec, &error), &error));
    assert_int_equal(flow_dataset_split(dataset, 0.1, 0, order, &error), -1);
    assert_false(flow_model_resume(model, &(flow_task){table}, NULL, &error));
    assert_false(flow_model_sample(model, 1, 0, x, &error));
    assert_false(flow_model_score(model, table, NULL, x, NULL, &error));
    assert_false(flow_generator_error(generator, 1, x, &error));
    expect_error(flow_generate(generator, 0, 1, x, NULL, &error), error, "absent.csv");

    flow_codec_conditions(codec, x, 1, out);
    flow_dataset_encode(dataset, NULL, 0, 1, NULL, out);
    flow_dataset_values(dataset, NULL, 1, x);
    flow_dataset_density_kind(dataset, false, &comparable);
    assert_false(flow_codec_decode(codec, x, AD_F64, x, 1, true, x));
    assert_false(flow_table_rows(table) || *flow_table_notes(table) ||
                 *flow_codec_describe(codec) || flow_codec_layout(codec)->value_count ||
                 flow_codec_name(codec, 0) || flow_codec_category(codec, 0, 0) ||
                 flow_dataset_fingerprint(dataset) || flow_generator_sampler(generator) ||
                 flow_generator_batch(generator) || *flow_generator_notes(generator));
}

TEST(resuming_without_a_recipe_keeps_the_models_own)
{
    ad_error error;
    flow_table *table = read_ages(), *other = read_file("data.csv", NULL);
    flow_model *model = untrained(table);
    expect_ok(flow_model_resume(model, &(flow_task){table}, NULL, &error), error);
    assert_int_equal(flow_model_recipe(model)->seed, 7);
    expect_error(flow_model_resume(model, &(flow_task){other}, NULL, &error), error, "columns");
    flow_model_free(model);
    flow_table_free(table);
    flow_table_free(other);
}

TEST(a_generator_notes_a_far_condition_and_can_refuse_nan)
{
    ad_error error;
    flow_table *table = read_ages();
    flow_model *model = untrained(table);
    flow_generate_options options = flow_generate_defaults();
    options.given_in_values = options.refuse_nan = true;
    flow_generator *generator = flow_generator_create(model, &options, &error);
    expect_ok(flow_generate(generator, 0, 1, (double[]){62, NAN, NAN}, NULL, &error), error);
    assert_string_equal(flow_generator_notes(generator), "");
    expect_ok(flow_generate(generator, 0, 1, (double[]){620, NAN, NAN}, NULL, &error), error);
    expect_words(flow_generator_notes(generator), "age=620 is far outside");
    expect_words(flow_generator_notes(generator), "20 to 59");
    expect_error(flow_generate(generator, 0, 1, (double[]){NAN, 0, 0}, NULL, &error), error,
                 "age is NaN");
    flow_generator_free(generator);
    flow_model_free(model);
    flow_table_free(table);
}

TEST(an_unknown_member_of_any_object_is_refused_by_name)
{
    ad_error error;
    fitted data = fit_table(read_ages(), NULL, FLOW_SCALE_AUTO);
    char *json = flow_codec_to_json(data.codec, NULL), *later;
    int objects = 0;
    for (const char *at = json; (at = strchr(at, '{')); objects++) {
        at++;
        assert_true(asprintf(&later, "%.*s\"novelty\":1,%s", (int)(at - json), json, at) > 0);
        expect_error(flow_codec_from_json(later, &error), error, "\"novelty\"");
        assert_int_equal(error.kind, AD_ERROR_UNSUPPORTED);
        free(later);
    }
    assert_int_equal(objects, 4); /* the root, and three columns */
    expect_error(
        flow_codec_from_json("{\"columns\":[{\"name\":\"x\",\"type\":\"colour\"}]}", &error), error,
        "\"colour\"");
    assert_false(strstr(json, "entity") || strstr(json, "pooled"));
    free(json);
    release(data);
}

TEST(a_missing_member_is_neutral)
{
    ad_error error;
    flow_codec *codec =
        flow_codec_from_json("{\"columns\":[{\"name\":\"x\",\"type\":\"real\"}]}", &error);
    expect_ok(codec, error);
    double value = INFINITY;
    assert_true(flow_codec_decode(codec, &value, AD_F64, (double[]){M_PI}, 1, true, &value));
    expect_near(value, M_PI, 0);
    flow_codec_free(codec);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_null_of_a_failed_call_passes_its_cause_on),
        cmocka_unit_test(resuming_without_a_recipe_keeps_the_models_own),
        cmocka_unit_test(a_generator_notes_a_far_condition_and_can_refuse_nan),
        cmocka_unit_test(an_unknown_member_of_any_object_is_refused_by_name),
        cmocka_unit_test(a_missing_member_is_neutral),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
