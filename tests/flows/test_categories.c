/* What is drawn first: categories, conditions and empty cells. And second files. */
#include "tests/flows/files.h"
#include "tests/support/allocations.h"

enum { ROWS = 600, DRAWS = 20000, WIDTH = 4 };

/* Half the rows are ants, all at home; bees are heavier, and a third of them are away. */
static const char *save_insects(void)
{
    FILE *file = fopen("insects.csv", "w");
    fputs("kind,place,mass,wing,tag,Insect ID,remark\n", file);
    for (int i = 0; i < ROWS; i++) {
        fprintf(file, "%s,%s,%.2f,", i % 2 ? "bee" : "ant", i % 6 == 1 ? "away" : "home",
                10 + 10 * (i % 2) + sin(i));
        if (i % 2)
            fprintf(file, "%.1f", 5 + cos(i));
        fprintf(file, ",secret%d,%d,secret of the %s one\n", i, i / 3,
                i == 5   ? "odd"
                : i == 9 ? "sick"
                         : "usual");
    }
    fclose(file);
    return "insects.csv";
}

static double *draw(fitted data, flow_strings settings)
{
    ad_error error;
    double *drawn = doubles(DRAWS * data.layout.value_count);
    flow_given *given = flow_given_create(data.codec, settings, &error);
    expect_ok(given && flow_given_draw(given, NULL, 0, (ad_stream){1}, 0, DRAWS, drawn, &error),
              error);
    flow_given_free(given);
    return drawn;
}

static double mean_of(fitted data, flow_strings settings, int column)
{
    double *drawn = draw(data, settings), sum = 0;
    for (int i = 0; i < DRAWS; i++) {
        double value = drawn[i * data.layout.value_count + column];
        sum += isfinite(value) ? value : isnan(value);
    }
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
    fitted data = fit_file(save_insects(), NULL);
    expect_near(mean_of(data, (flow_strings){0}, 0), 0.5, 0.015);
    expect_near(mean_of(data, STRINGS("kind=bee"), 1), 2.0 / 3, 0.015);
    expect_near(mean_of(data, STRINGS("place=home"), 0), 0.4, 0.015);
    expect_near(mean_of(data, STRINGS("place=away"), 0), 1, 0.001);
    expect_near(mean_of(data, STRINGS("kind=ant"), 3), 1, 0.001); /* ants' wings are empty */
    expect_near(mean_of(data, STRINGS("kind=ant", "place=away"), 0), 0, 0);
    ad_error error;
    expect_error(flow_given_create(data.codec, STRINGS("kind=fly"), &error), error,
                 "are: ant, bee");
    expect_error(flow_given_create(data.codec, STRINGS("mass=3"), &error), error,
                 "cannot be given");
    expect_error(flow_given_create(data.codec, STRINGS("kind="), &error), error, "never empty");
    release(data);
}

TEST(a_numeric_condition_and_the_categories_inform_each_other)
{
    fitted data = fit_file(save_insects(), OPTIONS(.condition = "mass"));
    assert_int_equal(data.layout.guided_count, 1);
    expect_near(mean_of(data, STRINGS("mass=20.123"), 2), 20.123, 1e-9);
    expect_near(mean_of(data, STRINGS("mass=20.123"), 0), 1, 0.001);
    expect_near(mean_of(data, STRINGS("kind=ant"), 2), 10, 0.05);
    double row[WIDTH] = {NAN, NAN, 9.5, NAN};
    flow_given *given = flow_given_create(data.codec, (flow_strings){0}, NULL);
    assert_true(flow_given_complete(given, (ad_stream){0}, 0, 1, row, NULL));
    assert_string_equal(flow_codec_category(data.codec, 0, row[0]), "ant");
    expect_near(row[2], 9.5, 0);
    flow_given_free(given);
    release(data);
}

TEST(rare_combinations_are_drawn_as_often_as_they_are_scored_and_are_not_copied)
{
    enum { LEVELS = 6, CELLS = LEVELS * LEVELS * LEVELS, TRAINED = 90 };
    double cells[CELLS][3], rows[TRAINED][3], points[CELLS], offsets[CELLS], counts[CELLS] = {0};
    for (int i = 0; i < 3 * CELLS; i++)
        cells[i / 3][i % 3] = (int[]){i / 3 / 36, i / 3 / 6, i / 3}[i % 3] % LEVELS;
    bool is_trained[CELLS] = {0};
    for (int i = 0; i < TRAINED; i++) {
        int cell = i < 10 ? 0 : (int)ad_draw_below((ad_stream){2}, i, CELLS);
        cell = i % 4 ? cell - cell % 6 + cell / 36 : cell; /* the last mostly repeats the first */
        memcpy(rows[i], cells[cell], sizeof rows[i]);
        is_trained[cell] = true;
    }
    flow_table *table = flow_table_from_array(AD_F64, rows, AD_SHAPE(TRAINED, 3), NULL,
                                              OPTIONS(.types = STRINGS("1:3=category")), NULL);
    fitted data = fit_table(table, NULL, FLOW_SCALE_AUTO);
    flow_table *all = flow_table_from_array(AD_F64, cells, AD_SHAPE(CELLS, 3), NULL, NULL, NULL);
    flow_dataset *dataset = flow_dataset_create(data.codec, all, FLOW_USE_ROWS, NULL);
    assert_true(flow_dataset_score(dataset, 0, CELLS, (ad_stream){0},
                                   (flow_encoded){AD_F64, points}, offsets, NULL));
    double *drawn = draw(data, STRINGS("x3=0")), total = 0, given = 0, novel = 0, linked = 0;
    for (int i = 0; i < DRAWS; i++)
        counts[(int)(36 * drawn[3 * i] + 6 * drawn[3 * i + 1] + drawn[3 * i + 2])]++;
    for (int i = 0; i < CELLS; i++) {
        offsets[i] = exp(offsets[i] - 0.5 * points[i] * points[i]) / sqrt(2 * M_PI);
        total += offsets[i];
        given += cells[i][2] == 0 ? offsets[i] : 0;
        novel += is_trained[i] ? 0 : offsets[i];
        linked += cells[i][0] == cells[i][2] ? offsets[i] : 0;
    }
    expect_near(total, 1, 1e-9);
    assert_true(novel > 0.15 && linked > 0.55);
    for (int i = 0; i < CELLS; i++) {
        double expected = cells[i][2] == 0 ? DRAWS * offsets[i] / given : 0;
        expect_near(counts[i], expected, 4.5 * sqrt(expected));
    }
    free(drawn);
    flow_dataset_free(dataset);
    flow_table_free(all);
    release(data);
}

TEST(a_second_file_is_matched_by_name_and_scored_row_by_row)
{
    fitted data = fit_file(save_insects(), NULL);
    flow_table *table =
        read_file(save("Wing,note,mass,place,kind\n5,1,20,home,bee\n5,oops,20,home,fly\n"
                       "5,2,-1,home,bee\n5,3,,home,bee\n,4,10,home,ant\n5,5,20,home,bee\n"),
                  OPTIONS(.like = data.codec));
    ad_error error;
    flow_dataset *dataset = flow_dataset_create(data.codec, table, FLOW_USE_ROWS, &error);
    double points[12], offsets[6];
    expect_ok(dataset && flow_dataset_score(dataset, 0, 6, (ad_stream){0},
                                            (flow_encoded){AD_F64, points}, offsets, &error),
              error);
    for (int i = 0; i < 6; i++)
        assert_true(i >= 1 && i <= 3 ? offsets[i] == -INFINITY : isfinite(offsets[i]));
    expect_near(offsets[5], offsets[0], 0);
    bool comparable;
    assert_int_equal(flow_dataset_density_kind(dataset, &comparable), FLOW_DENSITY_BOUND);
    assert_false(comparable);
    flow_dataset_free(dataset);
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
    flow_given *given = flow_given_create(data.codec, (flow_strings){0}, NULL);
    long before = allocations_count();
    flow_dataset_encode(data.dataset, (int64_t[]){7, 7, 1}, 10, 3, &(ad_stream){1},
                        (flow_encoded){AD_F32, whole, conditions});
    flow_dataset_encode(data.dataset, (int64_t[]){1}, 12, 1, &(ad_stream){1},
                        (flow_encoded){AD_F32, part});
    assert_true(flow_given_draw(given, data.dataset, 1, (ad_stream){0}, 0, 1, drawn, NULL));
    flow_codec_conditions(data.codec, drawn, 1, (flow_encoded){AD_F32, NULL, again});
    assert_int_equal(allocations_count(), before);
    assert_memory_equal(part, whole[2], sizeof part);
    assert_memory_not_equal(whole[0], whole[1], sizeof part);
    assert_memory_equal(conditions[2], ((float[]){0, 1, 1, 0, 0}), sizeof again);
    assert_memory_equal(conditions[2], again, sizeof again);
    flow_given_free(given);
    release(data);
}

TEST(the_identity_codec_changes_nothing_and_needs_its_conditions)
{
    ad_error error;
    flow_codec *made = flow_codec_identity(AD_SHAPE(2), 1, 3, &error);
    char *json = flow_codec_to_json(made, &error);
    flow_codec *codec = flow_codec_from_json(json, &error);
    expect_ok(codec, error);
    flow_given *given = flow_given_create(codec, STRINGS("label=2"), &error);
    double row[4] = {0, 0, -0.123, NAN}, condition;
    int32_t label;
    expect_ok(given && flow_given_complete(given, (ad_stream){0}, 0, 1, row, &error), error);
    flow_codec_conditions(codec, row, 1, (flow_encoded){AD_F64, NULL, &condition, &label});
    flow_codec_decode(codec, row, AD_F64, (double[]){M_PI, -1e9}, 1, true, row);
    assert_memory_equal(row, ((double[]){M_PI, -1e9, -0.123, 2}), sizeof row);
    assert_true(condition == -0.123 && label == 2);
    expect_error(flow_given_draw(given, NULL, 0, (ad_stream){0}, 0, 1, row, &error), error,
                 "c1 must be given");
    strstr(json, "\"parent\":-1")[9] = '1';
    expect_error(flow_codec_from_json(json, &error), error, "malformed");
    flow_given_free(given);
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
    flow_given *given = loaded ? flow_given_create(loaded, STRINGS("k=a"), error) : NULL;
    if (!given) {
        free(json);
        json = NULL;
    }
    flow_given_free(given);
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
        cmocka_unit_test(
            rare_combinations_are_drawn_as_often_as_they_are_scored_and_are_not_copied),
        cmocka_unit_test(a_second_file_is_matched_by_name_and_scored_row_by_row),
        cmocka_unit_test(encoding_is_the_same_in_any_slices_and_allocates_nothing),
        cmocka_unit_test(the_identity_codec_changes_nothing_and_needs_its_conditions),
        cmocka_unit_test(any_failed_allocation_is_an_error_or_changes_nothing),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
