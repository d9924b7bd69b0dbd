/* Tables from typed columns, and the kinds of the errors that tables give. */
#include "tests/flows/files.h"

enum { ROWS = 4 };

static const double masses[ROWS] = {9, NAN, 18, 17}, codes[ROWS] = {7, 30, 7, NAN};
static const double days[ROWS] = {0, 86400, NAN, 1706659200};
static const char *const species[ROWS] = {"NA", "1,5", NULL, "NA"};

static const flow_typed_column birds[] = {{"mass", "real", masses},
                                          {"count", "integer", masses},
                                          {"seen", "date", days},
                                          {"ring", "category", codes},
                                          {"species", "category", .texts = species}};

static fitted fit_columns(const flow_typed_column *columns, int count, int64_t rows,
                          const flow_read_options *options)
{
    ad_error error;
    flow_table *table = flow_table_from_columns(columns, count, rows, options, &error);
    expect_ok(table, error);
    return fit_table(table, NULL, FLOW_SCALE_AUTO);
}

TEST(typed_columns_are_taken_as_they_are)
{
    ad_error error;
    fitted data = fit_columns(birds, COUNT(birds), ROWS, OPTIONS(.keep_rare = true));
    static const char *const lines[] = {"mass     real", "count    integer", "seen     date",
                                        "ring     category of 2: 7 | 30",
                                        "species  category of 2: 1,5 | NA; 25% empty"};
    for (int i = 0; i < COUNT(lines); i++)
        expect_words(flow_codec_describe(data.codec), lines[i]);
    double values[ROWS * COUNT(birds)];
    expect_ok(flow_codec_values(data.codec, data.table, NULL, ROWS, values, &error), error);
    write_rows("out.csv", (flow_writer_options){ROWS, data.codec}, values);
    assert_string_equal(contents("out.csv"),
                        "mass,count,seen,ring,species\n9,9,1970-01-01,7,NA\n"
                        ",,1970-01-02,30,\"1,5\"\n18,18,,7,\n17,17,2024-01-31,,NA\n");
    expect_error(flow_codec_values(data.codec, data.table, (int64_t[]){ROWS}, 1, values, &error),
                 error, "no row of index 4");
    release(data);
}

TEST(columns_without_a_type_are_recognised_and_described)
{
    ad_error error;
    const flow_typed_column columns[] = {
        {"count", NULL, masses},
        {"id", NULL, codes},
        {"share", .floats = (float[ROWS]){0.1F, 0.7F, 0.3F, 0.2F}},
        {"zip", .texts = (const char *[ROWS]){"94110", "10001", "94110", "10001"}},
        {"born", .texts = (const char *[ROWS]){"31.1.2024", NULL, "2.2.2024", "3.2.2024"}},
        {"price", "real", .texts = (const char *[ROWS]){"$1,200.5", "3", "NA", "4"}},
        {"seen", "date", days, .has_zone = true, .utc_offset = 9 * 3600}};
    const flow_typed_column labels = {.texts = (const char *[ROWS]){"b", "a", "a", "b"}};
    fitted data = fit_columns(columns, COUNT(columns), ROWS,
                              OPTIONS(.keep_rare = true, .label_column = &labels));
    static const char *const types[] = {"integer", "real", "category", "date",
                                        "real",    "date", "category"};
    static const char *const cells[] = {
        "9", NULL, "94110", "2024-01-31", "1200.5", "1970-01-01 09:00:00+09:00", "b"};
    double row[COUNT(types)];
    int found[COUNT(types)];
    expect_ok(flow_codec_values(data.codec, data.table, NULL, 1, row, &error), error);
    expect_ok(flow_codec_find_columns(data.codec, data.table, found, &error), error);
    for (int i = 0; i < COUNT(types); i++) {
        flow_column_info info = flow_codec_column_info(data.codec, i);
        assert_string_equal(info.type, types[i]);
        assert_true(info.index == i + (i > 0) && found[i] == info.index);
        if (cells[i])
            assert_string_equal(flow_codec_cell(data.codec, i, row[i], &(flow_cell_buffer){0}),
                                cells[i]);
    }
    expect_words(flow_codec_describe(data.codec), "share  real, in steps of 0.1");
    assert_true(flow_codec_category_value(data.codec, 2, 1) == 94110);
    release(data);
}

TEST(a_second_table_is_matched_by_name_and_text)
{
    ad_error error;
    fitted data = fit_columns(birds + 3, 2, ROWS, OPTIONS(.keep_rare = true));
    const flow_typed_column others[] = {{"Species", "category", .texts = (const char *[]){"NA"}},
                                        birds[0],
                                        {"ring", "category", .texts = (const char *[]){"30"}}};
    flow_table *table = flow_table_from_columns(others, 3, 1, OPTIONS(.like = data.codec), &error);
    double values[2];
    expect_ok(flow_codec_values(data.codec, table, NULL, 1, values, &error), error);
    assert_true(values[0] == 30 && values[1] == 1);
    flow_table_free(table);
    release(data);
}

TEST(typed_numbers_are_a_categorys_texts_and_not_its_places)
{
    ad_error error;
    const flow_typed_column doors = {"doors", "category",
                                     .texts = (const char *[]){"1", "2", "3+", "1"}};
    fitted data = fit_columns(&doors, 1, ROWS, OPTIONS(.keep_rare = true));
    double value = 2;
    flow_table *table = flow_table_from_columns(&(flow_typed_column){"doors", "integer", &value}, 1,
                                                1, OPTIONS(.like = data.codec), &error);
    expect_ok(flow_codec_values(data.codec, table, NULL, 1, &value, &error), error);
    assert_string_equal(flow_codec_category(data.codec, 0, value), "2");
    flow_table_free(table);
    release(data);
}

TEST(a_type_does_not_bring_in_a_column_about_people)
{
    const char *const addresses[ROWS] = {"a@example.org", "b@example.org", "a@example.org", ""};
    const flow_typed_column columns[] = {birds[0], {"x", "category", .texts = addresses}};
    fitted data = fit_columns(columns, 2, ROWS, NULL);
    assert_int_equal(data.layout.value_count, 1);
    expect_words(flow_table_notes(data.table), "x is left out");
    release(data);
    data = fit_columns(columns, 2, ROWS, OPTIONS(.types = STRINGS("x=category")));
    assert_string_equal(flow_codec_category(data.codec, 1, 1), "b@example.org");
    release(data);
}

TEST(encoded_rows_are_standardised)
{
    ad_error error;
    double x[] = {1.5, 2.25, -4, 8.125, 0.5, 3}, points[COUNT(x)], mean = 0, square = 0;
    flow_table *table =
        flow_table_from_columns(&(flow_typed_column){"x", "real", x}, 1, COUNT(x), NULL, &error);
    flow_codec *codec = flow_codec_fit(table, NULL, FLOW_SCALE_STANDARD, &error);
    expect_ok(flow_codec_encode(codec, table, NULL, (flow_encoded){AD_F64, points}, &error), error);
    for (int i = 0; i < COUNT(x); i++) {
        mean += points[i] / COUNT(x);
        square += points[i] * points[i] / COUNT(x);
    }
    expect_near(mean, 0, 1e-12);
    expect_near(square, 1, 1e-6);
    flow_codec_free(codec);
    flow_table_free(table);
}

TEST(a_wrong_column_is_refused_with_its_place_and_kind)
{
    const char *const latin[ROWS] = {"a", "a", "caf\xe9", "a"};
    const struct {
        flow_typed_column column;
        const char *words;
        ad_error_kind kind;
    } cases[] = {
        {{"v", "float", masses}, "column v: its type float is not one of real", AD_ERROR_ARGUMENT},
        {{"v", "date", days, .has_zone = true, 86400}, "under a day", AD_ERROR_ARGUMENT},
        {{"v", "real"}, "either numbers or texts", AD_ERROR_ARGUMENT},
        {{"v", "real", .texts = (const char *[ROWS]){"1", "x"}},
         "(v): \"x\" is not a number",
         AD_ERROR_DATA},
        {{"v", "integer", (double[ROWS]){1, 2.5}},
         "row 2, column v: 2.5 is no integer",
         AD_ERROR_DATA},
        {{"v", "real", (double[ROWS]){1, 2, INFINITY}}, "row 3, column 1: inf", AD_ERROR_DATA},
        {{"v", "category", .texts = latin},
         "column v: row 3: the text is not UTF-8",
         AD_ERROR_DATA},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        ad_error error;
        expect_error(flow_table_from_columns(&cases[i].column, 1, ROWS, NULL, &error), error,
                     cases[i].words);
        assert_int_equal(error.kind, cases[i].kind);
    }
}

TEST(a_file_is_refused_with_the_kind_of_its_fault)
{
    const struct {
        const char *text;
        flow_read_options options;
        ad_error_kind kind;
    } cases[] = {{NULL, {0}, AD_ERROR_FILE},
                 {"a,b\n1,2\n3\n4,5\n", {0}, AD_ERROR_DATA},
                 {"a,b\n1,caf\xe9\n", {0}, AD_ERROR_DATA},
                 {"a;b\n1,234;2\n", {0}, AD_ERROR_DATA},
                 {"a,b\n1,2\n", {.columns = "c"}, AD_ERROR_ARGUMENT},
                 {"a,b\n1,2\n", {.encoding = "none"}, AD_ERROR_ARGUMENT}};
    for (int i = 0; i < COUNT(cases); i++) {
        ad_error error;
        assert_null(flow_table_read(cases[i].text ? save(cases[i].text) : "absent",
                                    &cases[i].options, &error));
        assert_int_equal(error.kind, cases[i].kind);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(typed_columns_are_taken_as_they_are),
        cmocka_unit_test(columns_without_a_type_are_recognised_and_described),
        cmocka_unit_test(a_second_table_is_matched_by_name_and_text),
        cmocka_unit_test(typed_numbers_are_a_categorys_texts_and_not_its_places),
        cmocka_unit_test(a_type_does_not_bring_in_a_column_about_people),
        cmocka_unit_test(encoded_rows_are_standardised),
        cmocka_unit_test(a_wrong_column_is_refused_with_its_place_and_kind),
        cmocka_unit_test(a_file_is_refused_with_the_kind_of_its_fault),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
