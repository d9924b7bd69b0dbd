/* Many categories, long integers and the weights of rows. */
#include "flows/io/formats.h"
#include "tests/flows/files.h"

/* `texts` different codes, in turn, on `rows` rows; and then 6,000 that stand once. */
static const char *save_codes(const char *name, int texts, int rows)
{
    FILE *file = fopen("codes.csv", "w");
    assert_non_null(file);
    fprintf(file, "%s,size\n", name);
    for (int row = 0; row < rows + 6000; row++)
        fprintf(file, "k%x,%d\n", row < rows ? row % texts : texts + row, row % 7);
    assert_int_equal(fclose(file), 0);
    return "codes.csv";
}

TEST(fifty_thousand_categories_are_kept_and_found)
{
    fitted data = fit_file(save_codes("kind", 50000, 250000), NULL);
    const flow_modelled *column = data.codec->columns;
    assert_int_equal(column->levels.count, 50001);
    expect_words(flow_codec_describe(data.codec), "category of 50001");
    static const char *const cases[][2] = {
        {"kc34f", "kc34f"}, {"KC34F", "kc34f"}, {"kc350", "(other)"}};
    for (int i = 0; i < COUNT(cases); i++)
        assert_string_equal(
            flow_codec_category(data.codec, 0, flow_level_value(column, flow_span_of(cases[i][0]))),
            cases[i][1]);
    release(data);
}

TEST(many_texts_that_seldom_repeat_are_identifiers)
{
    static const struct {
        const char *name;
        int texts, rows;
    } cases[] = {{"kind", 1, 1}, {"kind", 5000, 15000}, {"order_id", 5000, 50000}};
    for (int i = 0; i < COUNT(cases); i++) {
        flow_table *table =
            read_file(save_codes(cases[i].name, cases[i].texts, cases[i].rows), NULL);
        expect_words(table->columns->why_ignored, "identifier");
        assert_true(table->columns->words.count <= FLOW_MANY_TEXTS);
        assert_int_equal(table->entities.count, cases[i].texts + 6000);
        flow_table_free(table);
    }
}

TEST(numbers_that_are_called_categories_are_rare_as_texts_are)
{
    static const char *const files[] = {"c\n1\n1\n1\n1\n1\n2\n2\n3\n",
                                        "c\na\na\na\na\na\nb\nb\nd\n"};
    for (int i = 0; i < COUNT(files); i++) {
        fitted data = fit_file(save(files[i]), OPTIONS(.types = STRINGS("c=category")));
        expect_words(flow_codec_describe(data.codec), i ? "(other) | a | b;" : "1 | 2 | (other);");
        release(data);
    }
}

static const char long_ones[] = "n\n9007199254740993\n9007199254740992\n9007199254740993\n";

TEST(long_integers_in_text_are_not_rounded)
{
    assert_string_equal(as_csv(save(long_ones), NULL), long_ones);
    expect_refusal("data.csv", OPTIONS(.types = STRINGS("n=integer")),
                   "line 2, column 1 (n): 9007199254740993 is past 2^53");
    assert_string_equal(as_csv("data.csv", OPTIONS(.types = STRINGS("n=real"))),
                        "n\n9007199254740992\n9007199254740992\n9007199254740992\n");
    assert_string_equal(as_csv(save("n,x\n9007199254740993,1\n9007199254740992,2\n"),
                               OPTIONS(.where = STRINGS("n=9007199254740993"))),
                        "x\n1\n");
    char late[1024] = "n\n";
    for (int i = 0; i <= 100; i++)
        sprintf(late + strlen(late), i < 100 ? "%d\n" : "-9007199254740993\n", 7 * i);
    expect_refusal(save(late), NULL, "line 102, column 1 (n): -9007199254740993 is past 2^53");
    /* These lose nothing, or are among fractions. */
    static const char *const numbers[] = {"n\n18014398509481988\n3\n",
                                          "n\n12300000000000000000000\n3\n",
                                          "n\n9007199254740993\n0.5\n"};
    for (int i = 0; i < COUNT(numbers); i++) {
        flow_table *table = read_file(save(numbers[i]), NULL);
        assert_false(table->columns->holds_words);
        flow_table_free(table);
    }
}

static const char *save_integers(ad_shape shape, const int64_t *values)
{
    _Alignas(int64_t) char bytes[FLOW_NPY_HEADER_SIZE + 64];
    size_t size = (size_t)ad_shape_size(shape) * sizeof *values;
    flow_npy_header(FLOW_INT64, shape, bytes);
    memcpy(bytes + FLOW_NPY_HEADER_SIZE, values, size);
    return save_bytes("data.npy", bytes, FLOW_NPY_HEADER_SIZE + size);
}

TEST(long_integers_in_arrays_are_not_rounded)
{
    const int64_t values[] = {9007199254740993, 9007199254740992, 9007199254740993, INT64_MIN};
    assert_string_equal(as_csv(save_integers(AD_SHAPE(3), values), NULL) + 2, long_ones + 1);
    assert_string_equal(as_csv("data.npy", OPTIONS(.types = STRINGS("1=category"))) + 2,
                        long_ones + 1);
    expect_refusal("data.npy", OPTIONS(.types = STRINGS("1=integer")),
                   "row 1, column x1: 9007199254740993 is past 2^53");
    expect_words(as_csv(save("x\n1.5\n2\n3\n"), OPTIONS(.labels = "data.npy")),
                 "1.5,9007199254740993\n2,9007199254740992\n");
    fitted data = fit_file("data.npy", OPTIONS(.keep_rare = true));
    flow_table *second = read_file("data.npy", OPTIONS(.like = data.codec));
    assert_int_equal(second->columns->words.count, 2);
    flow_table_free(second);
    release(data);
    expect_refusal(save_integers(AD_SHAPE(1, 2, 2), values), NULL, "past 2^53");
}

static void expect_weights(flow_table *table)
{
    assert_non_null(table);
    assert_int_equal(table->rows, 2);
    expect_words(flow_table_notes(table), "dropped 1 of 3 rows for their weight of 0");
    expect_words(table->columns[1].why_ignored, "weights");
    for (int row = 0; row < 2; row++) {
        expect_near(table->weights[row], row ? 3 : 0.5, 0);
        expect_near(flow_cell(table, table->columns, row), row ? 30 : 10, 0);
    }
    flow_table_free(table);
}

TEST(weights_follow_the_rows_that_are_chosen)
{
    const flow_read_options weighed = {.weights = "w"};
    expect_weights(read_file(save("x;w\n10;0,5\n20;0\n30;3\n"), &weighed));
    expect_weights(read_file(
        save("x,w,k\n5,-1,b\n10,0.5,a\n,9,a\n20,0,a\n30,3,a\n"),
        OPTIONS(.columns = "x,k", .where = STRINGS("k=a"), .drop_missing = true, .weights = "w")));
    const double array[] = {10, 0.5, 20, 0, 30, 3}, x[] = {10, 20, 30}, w[] = {0.5, 0, 3};
    expect_weights(
        flow_table_from_array(AD_F64, array, AD_SHAPE(3, 2), NULL, OPTIONS(.weights = "2"), NULL));
    expect_weights(flow_table_from_columns(
        (const flow_typed_column[]){{"x", "real", x}, {"w", "real", w}}, 2, 3, &weighed, NULL));
}

TEST(bad_weights_are_refused_with_their_place)
{
    static const char *const cases[][2] = {
        {"x,w\n1,1\n2,-2\n", "row 2, column w: the weight is -2"},
        {"x,w\n1,1\n2,\n", "row 2, column w: the weight is empty"},
        {"x,w\n1,1\n2,inf\n3,1\n", "line 3, column 2 (w)"},
        {"x,w\n1,1\n2,heavy\n3,1\n",
         "line 3, column 2 (w): the weight \"heavy\" is not a finite number"},
        {"x,w\n1,0\n2,0\n", "every weight in column w is 0"},
        {"x,y\n1,0\n2,0\n", "no column is called \"w\""}};
    for (int i = 0; i < COUNT(cases); i++)
        expect_refusal(save(cases[i][0]), OPTIONS(.weights = "w"), cases[i][1]);
    expect_refusal("data.csv", OPTIONS(.condition = "y", .weights = "y"), "no other role");
}

TEST(a_second_file_passes_over_the_weights)
{
    fitted data = fit_file(save("x,w\n1,1\n2,3\n4,1\n"), OPTIONS(.weights = "w"));
    assert_int_equal(data.layout.value_count, 1);
    static const char *const files[] = {"x,w\n7,0\n8,heavy\n", "x\n7\n8\n", "7,0\n8,-1\n"};
    for (int i = 0; i < COUNT(files); i++) {
        flow_table *second = read_file(save(files[i]), OPTIONS(.like = data.codec));
        double values[2];
        assert_null(second->weights);
        assert_true(flow_codec_values(data.codec, second, NULL, 2, values, NULL));
        expect_near(values[0] + 10 * values[1], 87, 0);
        flow_table_free(second);
    }
    release(data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fifty_thousand_categories_are_kept_and_found),
        cmocka_unit_test(many_texts_that_seldom_repeat_are_identifiers),
        cmocka_unit_test(numbers_that_are_called_categories_are_rare_as_texts_are),
        cmocka_unit_test(long_integers_in_text_are_not_rounded),
        cmocka_unit_test(long_integers_in_arrays_are_not_rounded),
        cmocka_unit_test(weights_follow_the_rows_that_are_chosen),
        cmocka_unit_test(bad_weights_are_refused_with_their_place),
        cmocka_unit_test(a_second_file_passes_over_the_weights),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
