/* A file comes back with its empty cells taken from decoded rows, and the others as they were. */
#include "flows/io/formats.h"
#include "tests/flows/files.h"

enum { WIDTH = 3, MOST_ROWS = 8 };

/* The kinds are (other), a and b. */
static fitted fit_sales(void)
{
    return fit_file(save("id,kind,price,day\n1,a,1.5,2024-01-20\n2,a,2.25,2024-01-21\n"
                         "3,b,3.5,2024-02-22\n4,b,1.75,2024-03-23\n5,z,4.5,2024-01-24\n"),
                    NULL);
}

/* What is drawn for every row: b, -1234.5 and 3 February 2024. */
static const double drawn[WIDTH] = {2, -1234.5, 1706918400};

static void write_filled(const char *path, const flow_codec *codec, const flow_table *table,
                         int64_t each)
{
    double values[MOST_ROWS * WIDTH];
    for (int i = 0; i < COUNT(values); i++)
        values[i] = drawn[i % WIDTH];
    write_rows(path,
               (flow_writer_options){table->rows * (each ? each : 1), codec, .rows_per_given = each,
                                     .filled = table},
               values);
}

/* Also checks that the file reads back as the table's cells, or else the drawn ones. */
static const char *fill(const char *path, const char *out, int64_t each)
{
    rename(path, "to-fill");
    fitted model = fit_sales();
    flow_table *table = read_file("to-fill", OPTIONS(.like = model.codec, .keep_all = true));
    write_filled(out, model.codec, table, each);
    flow_table *back = read_file(out, OPTIONS(.like = model.codec));
    flow_dataset *own = flow_dataset_create(model.codec, table, FLOW_USE_POINTS, NULL);
    double before[MOST_ROWS * WIDTH], after[MOST_ROWS * WIDTH];
    assert_true(flow_codec_values(model.codec, back, NULL, back->rows, after, NULL));
    assert_int_equal(back->rows, table->rows * (each ? each : 1));
    if (own && !each) {
        flow_dataset_values(own, NULL, table->rows, before);
        for (int i = 0; i < table->rows * WIDTH; i++)
            expect_near(after[i], isnan(before[i]) ? drawn[i % WIDTH] : before[i], 0);
    }
    flow_dataset_free(own);
    flow_table_free(back);
    flow_table_free(table);
    release(model);
    return contents(out);
}

TEST(cells_stay_as_they_were_and_new_ones_follow_them)
{
    static const char *const cases[][2] = {
        {"day,id,price,note,kind\n,007,1.50,\"a, b\",zebra\n2024-01-05,008,NA,NA,\n",
         "day,id,price,note,kind\n2024-02-03,007,1.50,\"a, "
         "b\",zebra\n2024-01-05,008,-1234.5,NA,b\n"},
        {"kind;price;day\na;-1.000,50;31.01.2024\n?;?;-\n",
         "kind;price;day\na;-1.000,50;31.01.2024\nb;-1234,5;03.02.2024\n"},
        {"kind;price;day;tax\na;;31/1/2024;0,19\n;;;\n",
         "kind;price;day;tax\na;-1234,5;31/1/2024;0,19\nb;-1234,5;03/02/2024;\n"},
        {"kind\tprice\tday\na\t$1,000.50\t1/31/2024 1:05 PM\n\t\t\n",
         "kind\tprice\tday\na\t$1,000.50\t1/31/2024 1:05 PM\nb\t-$1234.5\t02/03/2024 12:00 AM\n"},
        {"kind,price,day\n,,\na,\"2,5 \u20ac\",\"Jan 5, 2024\"\n",
         "kind,price,day\nb,\"-1234,5 \u20ac\",\"Feb 3, 2024\"\na,\"2,5 \u20ac\",\"Jan 5, "
         "2024\"\n"},
        {"kind,price,day\n,,20240105\n,2,\n", "kind,price,day\nb,-1234.5,20240105\nb,2,20240203\n"},
        {"kind,price,day\na,1,2024-01-05T10:00-05:00\na,2,\n",
         "kind,price,day\na,1,2024-01-05T10:00-05:00\na,2,2024-02-02T19:00-05:00\n"},
        {"kind,price,day\n,,\n\n,,\n",
         "kind,price,day\nb,-1234.5,2024-02-03\nb,-1234.5,2024-02-03\n"},
        {",Price\n0,2.0\n1,\n", ",Price,kind,day\n0,2.0,b,2024-02-03\n1,-1234.5,b,2024-02-03\n"},
        {"price\n1.0\n\n\"\"\n\n",
         "price,kind,day\n1.0,b,2024-02-03\n-1234.5,b,2024-02-03\n-1234.5,b,2024-02-03\n"},
        {",,\na,1.0,2024-01-05\na,2.0,\n",
         "kind,price,day\nb,-1234.5,2024-02-03\na,1.0,2024-01-05\na,2.0,2024-02-03\n"},
    };
    for (int i = 0; i < COUNT(cases); i++)
        assert_string_equal(fill(save(cases[i][0]), "out.csv", 0), cases[i][1]);
}

TEST(several_completions_are_numbered)
{
    assert_string_equal(fill(save("price;kind\n1,50;\n;a\n"), "out.csv", 2),
                        "given_row;price;kind;day\n1;1,50;b;2024-02-03\n1;1,50;b;2024-02-03\n"
                        "2;-1234,5;a;2024-02-03\n2;-1234,5;a;2024-02-03\n");
}

TEST(an_array_keeps_every_digit)
{
    const double cells[] = {1, 0.1 + 0.2, NAN, NAN, NAN, 1704412800.5};
    char bytes[FLOW_NPY_HEADER_SIZE + sizeof cells];
    flow_npy_header(FLOW_FLOAT64, AD_SHAPE(2, WIDTH), bytes);
    memcpy(bytes + FLOW_NPY_HEADER_SIZE, cells, sizeof cells);
    assert_string_equal(fill(save_bytes("data.npy", bytes, sizeof bytes), "out.csv", 0),
                        "kind,price,day\na,0.30000000000000004,2024-02-03 00:00:00.000\n"
                        "b,-1234.5,2024-01-05 00:00:00.500\n");
    const double expected[] = {cells[0], cells[1], drawn[2], drawn[0], drawn[1], cells[5]};
    assert_memory_equal(fill(save_bytes("data.npy", bytes, sizeof bytes), "out.npy", 0) +
                            FLOW_NPY_HEADER_SIZE,
                        expected, sizeof expected);
}

TEST(a_fill_that_would_lose_cells_is_refused)
{
    fitted model = fit_sales();
    flow_table *table = read_file("data.csv", OPTIONS(.like = model.codec, .keep_all = true));
    const struct {
        const char *path;
        flow_writer_options options;
        const char *words;
    } cases[] = {{"out.npy", {5, model.codec, .filled = table}, "only CSV can hold"},
                 {"out.csv", {6, model.codec, .filled = table}, "for each of the table's"},
                 {"out.csv", {5, model.codec, .filled = model.table}, "keep_all"}};
    for (int i = 0; i < COUNT(cases); i++) {
        ad_error error;
        expect_error(flow_writer_open(cases[i].path, &cases[i].options, &error) != NULL, error,
                     cases[i].words);
    }
    flow_table_free(table);
    release(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cells_stay_as_they_were_and_new_ones_follow_them),
        cmocka_unit_test(several_completions_are_numbered),
        cmocka_unit_test(an_array_keeps_every_digit),
        cmocka_unit_test(a_fill_that_would_lose_cells_is_refused),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
