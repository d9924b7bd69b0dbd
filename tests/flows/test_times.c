/* Dates, times of day and durations: their values, and the one form that a column is written in. */
#include "tests/flows/files.h"
#include <time.h>

/* A file of one column. */
static const char *column_of(const char *name, const char *cells)
{
    static char text[4096];
    snprintf(text, sizeof text, "%s\n%s", name, cells);
    return save(text);
}

static void expect_cells(const flow_table *table, const double *expected, int count)
{
    assert_int_equal(table->rows, count);
    for (int row = 0; row < count; row++)
        expect_near(flow_cell(table, table->columns, row), expected[row], 1e-6);
}

TEST(times_and_durations_are_seconds)
{
    static const struct {
        const char *cells, *kind, *written;
        double seconds[3];
    } cases[] = {
        {"14:40:13\n9:05\n23:59:59\n",
         "time",
         "14:40:13\n9:05:00\n23:59:59\n",
         {52813, 32700, 86399}},
        {"09:05\n17:30\n00:00\n", "time", NULL, {32700, 63000, 0}},
        {"2:30 PM\n12:05 AM\n12:00 PM\n", "time", NULL, {52200, 300, 43200}},
        {"2:30pm\n9:05\u202fAM\n1:00 p.m.\n",
         "time",
         "2:30 PM\n9:05 AM\n1:00 PM\n",
         {52200, 32700, 46800}},
        {"10:00:00.5\n11:00:00\n12:00:01.25\n",
         "time",
         "10:00:00.50\n11:00:00.00\n12:00:01.25\n",
         {36000.5, 39600, 43201.25}},
        {"00:02:55\n00:08:09\n01:00:00\n", "duration", NULL, {175, 489, 3600}},
        {"27:10:00\n-0:05:00\n100:00:01\n", "duration", NULL, {97800, -300, 360001}},
        {"0 days 00:02:55\n-1 days +23:55:00\n3 days 01:00:00\n",
         "duration",
         NULL,
         {175, -300, 262800}},
        {"\"1 day, 2:00:00\"\n0:00:10\n0:01:00\n",
         "duration",
         "26:00:00\n0:00:10\n0:01:00\n",
         {93600, 10, 60}},
        {"1:23.456\n0:59.100\n61:00.000\n", "duration", NULL, {83.456, 59.1, 3660}},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        fitted data = fit_file(column_of("t", cases[i].cells), OPTIONS(.keep_rare = true));
        expect_cells(data.table, cases[i].seconds, 3);
        assert_string_equal(data.codec->columns->kind->type.name, cases[i].kind);
        release(data);
        assert_string_equal(as_csv("data.csv", NULL) + strlen("t\n"),
                            cases[i].written ? cases[i].written : cases[i].cells);
    }
}

TEST(times_may_name_columns_or_start_a_file)
{
    assert_string_equal(as_csv(save("08:00,09:00\n1.5,2\n2.5,4\n"), NULL),
                        "08:00,09:00\n1.5,2\n2.5,4\n");
    assert_string_equal(as_csv(save("08:00,09:00\n10:15,11:00\n"), NULL),
                        "x1,x2\n08:00,09:00\n10:15,11:00\n");
}

TEST(doubtful_times_are_refused)
{
    expect_refusal(column_of("t", "10:00:00\n27:10:00\n"), OPTIONS(.types = STRINGS("t=time")),
                   "row 2, column t: 27:10:00 is no time of day");
    expect_refusal(column_of("t", "59:30\n1:02:03\n"), NULL, "could be hours or minutes");
    expect_refusal(column_of("t", "10:00\n11:00\n10:75\n"), NULL, "\"10:75\" is not a time");
}

TEST(a_column_of_dates_has_one_form)
{
    static const char *const cases[][2] = {
        {"20231128\n20240229\n19991231\n"},
        {"20231128.0\n20240229.0\n", "20231128\n20240229\n"},
        {"20231128\n2024-02-29\n20240301\n", "20231128\n20240229\n20240301\n"},
        {"2022-08-16T00:31:19+09:00\n2023-06-19T15:35:20+09:00\n"},
        {"2022-08-16 23:31-03:30\n2023-06-19 15:35-03:30\n"},
        {"2022-08-16T12:31:19Z\n2023-06-19T00:00:00Z\n"},
        {"2023-01-01 12:00:00+01:00\n2023-07-01 12:00:00.5+02:00\n2023-08-01 12:00:00+02:00\n",
         "2023-01-01 13:00:00.0+02:00\n2023-07-01 12:00:00.5+02:00\n2023-08-01 12:00:00.0+02:00\n"},
        {"2023-05-06 21:58:15.110\n2023-06-13 03:32:07\n2023-05-31\n",
         "2023-05-06 21:58:15.110\n2023-06-13 03:32:07.000\n2023-05-31 00:00:00.000\n"},
        {"1/31/2024 1:05 PM\n2/1/2024 9:00 AM\n", "2024-01-31 13:05\n2024-02-01 09:00\n"},
    };
    for (int i = 0; i < COUNT(cases); i++)
        assert_string_equal(as_csv(column_of("t", cases[i][0]), NULL) + strlen("t\n"),
                            cases[i][cases[i][1] != NULL]);
}

TEST(dates_with_offsets_agree_with_the_c_library)
{
    for (uint64_t i = 0; i < 2000; i++) {
        time_t seconds = (time_t)ad_draw_below((ad_stream){1}, i, 4000000000) - 1000000000;
        int offset = 900 * ((int)ad_draw_below((ad_stream){2}, i, 105) - 48);
        time_t local = seconds + offset;
        struct tm parts;
        char text[FLOW_CELL_SIZE], written[FLOW_CELL_SIZE];
        size_t length = strftime(text, sizeof text, "%FT%T", gmtime_r(&local, &parts));
        sprintf(text + length, "%c%02d:%02d", offset < 0 ? '-' : '+', abs(offset) / 3600,
                abs(offset) / 60 % 60);
        double value;
        flow_style style;
        assert_true(flow_date_notation.parse_styled(flow_span_of(text), 0, &value, &style));
        expect_near(value, (double)seconds, 0);
        flow_date_notation.format(value, &style, written);
        assert_string_equal(written, text);
    }
}

TEST(eight_digits_are_dates_unless_they_are_plainly_not)
{
    static const char *const cases[][3] = {{"day", "20240131\n20240201\n99991231\n", "date"},
                                           {"people", "20240131\n20240199\n20251307\n", "integer"},
                                           {"people", "35010101\n41121212\n", "integer"},
                                           {"sales", "$20240131\n20 240 201\n", "integer"},
                                           {"order_id", "20240130\n20240131\n", NULL}};
    for (int i = 0; i < COUNT(cases); i++) {
        flow_table *table = read_file(column_of(cases[i][0], cases[i][1]), NULL);
        if (cases[i][2])
            assert_string_equal(flow_kind_for((flow_numbers){table, table->columns})->type.name,
                                cases[i][2]);
        else
            expect_words(table->columns->why_ignored, "identifier");
        if (i == 0)
            expect_near(flow_cell(table, table->columns, 0), 1706659200, 0);
        flow_table_free(table);
    }
    char cells[512] = "";
    for (int i = 0; i < 24; i++)
        sprintf(cells + strlen(cells), "2023%02d%02d\n", 1 + i % 12, i == 13 ? 30 : 1 + i);
    expect_refusal(column_of("day", cells), NULL, "row 14, column day: 20230230 is not a date");
    expect_words(as_csv("data.csv", OPTIONS(.types = STRINGS("day=integer"))), "20230230");
}

TEST(a_second_file_and_a_given_cell_are_read_as_the_first)
{
    static const struct {
        const char *first, *cell;
        double seconds;
    } cases[] = {
        {"20231128\n20240229\n", "20240131", 1706659200},
        {"20231128\n20240229\n", "2024-01-31", 1706659200},
        {"14:40:13\n09:05:00\n", "2:30 PM", 52200},
        {"27:40:13\n09:05:00\n", "-0:05:00", -300},
        {"2022-08-16T12:31+09:00\n2023-06-19T15:35+09:00\n", "2024-01-31T09:00+09:00", 1706659200},
        {"2022-08-16T12:31+09:00\n2023-06-19T15:35+09:00\n", "2024-01-31T00:00Z", 1706659200},
        {"2022-08-16T12:31+09:00\n2023-06-19T15:35+09:00\n", "2024-01-31 09:00", 1706659200},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        fitted data = fit_file(column_of("t", cases[i].first), OPTIONS(.keep_rare = true));
        flow_table *second = read_file(column_of("t", cases[i].cell), OPTIONS(.like = data.codec));
        expect_cells(second, &cases[i].seconds, 1);
        double value;
        assert_true(flow_parse_cell(data.codec->columns, flow_span_of(cases[i].cell), &value));
        expect_near(value, cases[i].seconds, 0);
        flow_table_free(second);
        release(data);
    }
}

TEST(values_off_the_grid_keep_the_form)
{
    fitted data = fit_file(save("t,at\n14:40,2023-01-01 10:00:00.5\n09:05,2023-01-02 10:00:01\n"),
                           OPTIONS(.keep_rare = true));
    const double values[] = {86399, 1706659199.96, -60, 1706659200.25001};
    write_rows("out.csv", (flow_writer_options){2, data.codec}, values);
    assert_string_equal(contents("out.csv"),
                        "t,at\n00:00,2024-01-31 00:00:00.0\n23:59,2024-01-31 00:00:00.3\n");
    write_rows("out.csv", (flow_writer_options){1, data.codec, .unrounded = true}, values);
    assert_string_equal(contents("out.csv"), "t,at\n23:59:59.000000,2024-01-30 23:59:59.960000\n");
    release(data);
}

TEST(typed_columns_have_one_form)
{
    const double dates[] = {1706659200, 1706659200.25}, times[] = {60, 3599};
    const flow_typed_column columns[] = {{"at", "date", dates}, {"t", "time", times}};
    fitted data =
        fit_table(flow_table_from_columns(columns, 2, 2, NULL, NULL), NULL, FLOW_SCALE_AUTO);
    write_rows("out.csv", (flow_writer_options){1, data.codec}, (const double[]){dates[0], 60});
    assert_string_equal(contents("out.csv"), "at,t\n2024-01-31 00:00:00.000,00:01:00\n");
    release(data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_and_durations_are_seconds),
        cmocka_unit_test(times_may_name_columns_or_start_a_file),
        cmocka_unit_test(doubtful_times_are_refused),
        cmocka_unit_test(a_column_of_dates_has_one_form),
        cmocka_unit_test(dates_with_offsets_agree_with_the_c_library),
        cmocka_unit_test(eight_digits_are_dates_unless_they_are_plainly_not),
        cmocka_unit_test(a_second_file_and_a_given_cell_are_read_as_the_first),
        cmocka_unit_test(values_off_the_grid_keep_the_form),
        cmocka_unit_test(typed_columns_have_one_form),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
