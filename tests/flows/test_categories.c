/* States: categories, conditions and empty cells. And second files. */
#include "tests/flows/files.h"
#include "tests/support/allocations.h"

enum { ROWS = 600, DRAWS = 10000, WIDTH = 4 };

/* Half the rows are ants, all at home; bees are heavier, and a third of them are away. */
static const char *save_insects(void)
{
    FILE *file = fopen("insects.csv", "w");
    fputs("kind,place,mass,wing,tag,Insect ID,remark\n", file);
    for (int i = 0; i < ROWS; i++) {
        fprintf(file, "%s,%s,%.2f,", i % 2 ? "bee" : "ant", i % 6 == 1 ? "away" : "home",
                10 + 10 * (i % 2) + sin(i));
        if (i % 2)
            fprintf(file, "%.4f", 5 + cos(i));
        fprintf(file, ",secret%d,%d,secret of the %s one\n", i, i / 3,
                i == 5   ? "odd"
                : i == 9 ? "sick"
                         : "usual");
    }
    fclose(file);
    return "insects.csv";
}

static flow_model *train_insects(const flow_read_options *options, int numbers)
{
    ad_error error;
    flow_table *table = read_file(save_insects(), options);
    flow_recipe recipe = flow_recipe_defaults();
    recipe.numbers = numbers;
    recipe.width = recipe.masked_width = 32;
    recipe.depth = recipe.masked_depth = 1;
    recipe.steps = 600;
    recipe.val_fraction = 0;
    flow_model *model = flow_fit(table, &recipe, &error);
    expect_ok(model, error);
    flow_table_free(table);
    return model;
}

static bool draw(const flow_model *model, flow_strings settings, double *drawn, ad_error *error)
{
    flow_generate_options options = flow_generate_defaults();
    options.given = settings;
    options.solve.steps = flow_model_recipe(model)->numbers == FLOW_NUMBERS_CONTINUOUS;
    flow_generator *generator = flow_generator_create(model, &options, error);
    bool ok = generator && flow_generate(generator, 0, DRAWS, drawn, NULL, error);
    flow_generator_free(generator);
    return ok;
}

/* Of the wings, it is the share that is empty. */
static double mean_of(const flow_model *model, flow_strings settings, int column)
{
    ad_error error;
    double *drawn = doubles(DRAWS * WIDTH), sum = 0;
    expect_ok(draw(model, settings, drawn, &error), error);
    for (int i = 0; i < DRAWS; i++)
        sum += column == 3 ? isnan(drawn[i * WIDTH + column]) != 0 : drawn[i * WIDTH + column];
    free(drawn);
    return sum / DRAWS;
}

TEST(identifiers_and_free_text_never_reach_the_model)
{
    fitted data = fit_file(save_insects(), NULL);
    assert_int_equal(data.layout.value_count, WIDTH);
    char *json = flow_codec_to_json(data.codec, NULL);
    assert_null(strstr(json, "secret"));
    expect_words(flow_codec_describe(data.codec), "remark     left out: free text");
    free(json);
    release(data);
    data = fit_file("insects.csv", OPTIONS(.types = STRINGS("Insect ID=integer")));
    assert_int_equal(data.layout.value_count, WIDTH + 1);
    release(data);
}

TEST(what_is_not_given_is_drawn_at_its_frequency_given_the_rest)
{
    for (int numbers = 0; numbers < 2; numbers++) {
        flow_model *model = train_insects(NULL, numbers);
        expect_near(mean_of(model, (flow_strings){0}, 0), 0.5, 0.02);
        expect_near(mean_of(model, STRINGS("kind=bee"), 1), 2.0 / 3, 0.02);
        expect_near(mean_of(model, STRINGS("place=home"), 0), 0.4, 0.02);
        expect_near(mean_of(model, STRINGS("place=away"), 0), 1, 0.01);
        expect_near(mean_of(model, STRINGS("kind=ant"), 3), 1, 0); /* ants' wings are empty */
        expect_near(mean_of(model, STRINGS("kind=ant", "place=away"), 0), 0, 0);
        ad_error error;
        expect_error(draw(model, STRINGS("kind=fly"), NULL, &error), error, "are: ant, bee");
        expect_error(draw(model, STRINGS("kind="), NULL, &error), error, "never empty");
        if (numbers == FLOW_NUMBERS_MASKED)
            expect_near(mean_of(model, STRINGS("mass=10.3"), 0), 0, 0.01);
        else
            expect_error(draw(model, STRINGS("mass=3"), NULL, &error), error, "cannot be given");
        flow_model_free(model);
    }
}

TEST(a_numeric_condition_and_the_categories_inform_each_other)
{
    flow_model *model = train_insects(OPTIONS(.condition = "mass"), FLOW_NUMBERS_CONTINUOUS);
    assert_int_equal(flow_codec_layout(flow_model_codec(model))->guided_count, 1);
    expect_near(mean_of(model, STRINGS("mass=20.123"), 2), 20.123, 1e-9);
    expect_near(mean_of(model, STRINGS("mass=20.123"), 0), 1, 0.01);
    expect_near(mean_of(model, STRINGS("kind=ant"), 2), 10, 0.2);
    flow_model_free(model);
}

TEST(weights_of_a_loop_of_ones_own_get_the_states_joint_law)
{
    ad_error error;
    flow_table *table = read_file(save_insects(), NULL);
    flow_codec *codec = flow_codec_fit(table, NULL, FLOW_SCALE_AUTO, &error);
    const flow_layout *layout = flow_codec_layout(codec);
    flow_spec spec = {{nn_mlp, layout->point, layout->condition_count, .settings = {4, 1}}};
    nn_params *params = flow_init(&spec, AD_F32, 0, &error);
    flow_model *model = flow_model_from_params(&spec, params, codec, &error);
    expect_ok(model, error);
    flow_model *again = flow_model_from_params(&spec, params, flow_model_codec(model), &error);
    expect_ok(again, error);
    expect_near(mean_of(model, STRINGS("place=away"), 0), 1, 0.01);
    expect_near(mean_of(again, STRINGS("place=away"), 0), 1, 0.01);
    flow_model_free(again);
    flow_model_free(model);
    nn_params_free(params);
    flow_codec_free(codec);
    flow_table_free(table);
}

TEST(a_second_file_is_matched_by_name_and_scored_row_by_row)
{
    fitted data = fit_file(save_insects(), NULL);
    flow_table *table =
        read_file(save("Wing,note,mass,place,kind\n5,1,20,home,bee\n5,oops,20,home,fly\n"
                       "5,2,-1,home,bee\n5,3,,home,bee\n,4,10,home,ant\n5,5,20,home,bee\n"),
                  OPTIONS(.like = data.codec));
    ad_error error;
    flow_model *model = flow_model_create(&(flow_task){data.table}, NULL, &error);
    double scores[6];
    flow_score_report report;
    expect_ok(model && flow_model_score(model, table, NULL, scores, &report, &error), error);
    for (int i = 0; i < 6; i++)
        assert_true(i >= 1 && i <= 3 ? scores[i] == -INFINITY : isfinite(scores[i]));
    expect_near(scores[5], scores[0], 0);
    assert_true(report.kind == FLOW_DENSITY_EXACT && !report.comparable);
    flow_model_free(model);
    flow_table_free(table);

    table = read_file(save("kind,mass\nbee,3\n"), OPTIONS(.like = data.codec));
    expect_error(flow_dataset_create(data.codec, table, FLOW_USE_ROWS, &error), error,
                 "has no column place");
    flow_table_free(table);
    table = read_file(save("1,2,3\n"), OPTIONS(.like = data.codec));
    expect_error(flow_dataset_create(data.codec, table, FLOW_USE_ROWS, &error), error,
                 "3 columns where the model has 4");
    flow_table_free(table);
    release(data);
}

TEST(encoding_is_the_same_in_any_slices_and_allocates_nothing)
{
    fitted data = fit_file(save_insects(), NULL);
    assert_int_equal(data.layout.condition_count, 5);
    float whole[3][2], part[2], conditions[3][5], again[5];
    double drawn[WIDTH];
    long before = allocations_count();
    flow_dataset_encode(data.dataset, (int64_t[]){7, 7, 1}, 10, 3, &(ad_stream){1},
                        (flow_encoded){AD_F32, whole, conditions});
    flow_dataset_encode(data.dataset, (int64_t[]){1}, 12, 1, &(ad_stream){1},
                        (flow_encoded){AD_F32, part});
    flow_dataset_values(data.dataset, (int64_t[]){1}, 1, drawn);
    flow_codec_conditions(data.codec, drawn, 1, (flow_encoded){AD_F32, NULL, again});
    assert_int_equal(allocations_count(), before);
    assert_memory_equal(part, whole[2], sizeof part);
    assert_memory_not_equal(whole[0], whole[1], sizeof part);
    assert_memory_equal(conditions[2], ((float[]){0, 1, 1, 0, 0}), sizeof again);
    assert_memory_equal(conditions[2], again, sizeof again);
    release(data);
}

TEST(the_identity_codec_changes_nothing_and_needs_its_conditions)
{
    ad_error error;
    flow_codec *made = flow_codec_identity(AD_SHAPE(2), 1, 3, &error);
    char *json = flow_codec_to_json(made, &error);
    flow_codec *codec = flow_codec_from_json(json, &error);
    expect_ok(codec, error);
    double row[4], condition;
    int32_t label;
    expect_ok(draw_states(codec, STRINGS("label=2", "c1=-0.123"), NULL, 1, row, &error), error);
    flow_codec_conditions(codec, row, 1, (flow_encoded){AD_F64, NULL, &condition, &label});
    flow_codec_decode(codec, row, AD_F64, (double[]){M_PI, -1e9}, 1, true, row);
    assert_memory_equal(row, ((double[]){M_PI, -1e9, -0.123, 2}), sizeof row);
    assert_true(condition == -0.123 && label == 2);
    expect_error(draw_states(codec, STRINGS("label=2"), NULL, 1, row, &error), error,
                 "c1 must be given");
    strstr(json, "\"levels\":[\"0")[11] = '1';
    expect_error(flow_codec_from_json(json, &error), error, "malformed");
    flow_codec_free(codec);
    flow_codec_free(made);
    free(json);
}

/* From a file to its JSON and back. Returns the JSON, or NULL. */
static char *read_fit_and_save(ad_error *error)
{
    flow_table *table = flow_table_read(
        "data.csv",
        OPTIONS(.condition = "x", .keep = "k", .labels = "labels.csv", .drop_missing = true),
        error);
    flow_codec *codec = table ? flow_codec_fit(table, NULL, FLOW_SCALE_AUTO, error) : NULL;
    char *json = codec ? flow_codec_to_json(codec, error) : NULL;
    flow_codec *loaded = json ? flow_codec_from_json(json, error) : NULL;
    double row[8];
    if (!loaded || !draw_states(loaded, STRINGS("k=a"), NULL, 1, row, error)) {
        free(json);
        json = NULL;
    }
    flow_codec_free(loaded);
    flow_codec_free(codec);
    flow_table_free(table);
    return json;
}

TEST(any_failed_allocation_is_an_error_or_changes_nothing)
{
    save("k,x,y\n\"a\",1.5,2\nb,2.5,\na,3,4\nb,4,9\n");
    save_bytes("labels.csv", "1\n2\n1\n2\n", 8);
    ad_error error;
    long before = allocations_count();
    char *truth = read_fit_and_save(&error);
    expect_ok(truth, error);
    for (long failing = allocations_count() - before; failing > 0; failing--) {
        allocations_fail(failing);
        char *json = read_fit_and_save(&error);
        allocations_fail(0);
        if (json)
            assert_string_equal(json, truth);
        else
            expect_words(error.message, "memory");
        free(json);
    }
    free(truth);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(identifiers_and_free_text_never_reach_the_model),
        cmocka_unit_test(what_is_not_given_is_drawn_at_its_frequency_given_the_rest),
        cmocka_unit_test(a_numeric_condition_and_the_categories_inform_each_other),
        cmocka_unit_test(weights_of_a_loop_of_ones_own_get_the_states_joint_law),
        cmocka_unit_test(a_second_file_is_matched_by_name_and_scored_row_by_row),
        cmocka_unit_test(encoding_is_the_same_in_any_slices_and_allocates_nothing),
        cmocka_unit_test(the_identity_codec_changes_nothing_and_needs_its_conditions),
        cmocka_unit_test(any_failed_allocation_is_an_error_or_changes_nothing),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
