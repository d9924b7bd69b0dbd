/* How columns of numbers are modelled. A standard normal stands in for the trained flow. */
#include "tests/flows/files.h"

enum { ROWS = 2000 };

typedef double (*law)(double normal, double uniform);

static const char *save_column(const char *format, law draw)
{
    FILE *file = fopen("data.csv", "w");
    fputs("v\n", file);
    for (int i = 0; i < ROWS; i++)
        fprintf(file, format,
                draw(ad_draw_normal((ad_stream){1}, i), ad_draw_uniform((ad_stream){2}, i)));
    fclose(file);
    return "data.csv";
}

#define LAW(name, value)                                                                           \
    static double name(double z, double u)                                                         \
    {                                                                                              \
        (void)z, (void)u;                                                                          \
        return value;                                                                              \
    }

LAW(gaussian, 50 + 3 * z)
LAW(spread, exp(5 * z))
LAW(skewed, -log(u))
LAW(share, u)
LAW(negative, -exp(z))
LAW(heavy, tan(M_PI *(u - 0.5)))
LAW(rating, 1 + floor(5 * u))
LAW(quarters, 25 * round(160 + 20 * z))
LAW(offset, 1e6 + 0.01 * z)
LAW(stamps, 1.7e12 + round(1e3 * z))
LAW(rain, u < 0.7 ? 0 : exp(z))

/* ROWS samples of the one column, with the flow's points `width` times too wide. */
static double *sample(fitted data, double width)
{
    double *values = doubles(ROWS), *points = doubles(ROWS);
    for (int i = 0; i < ROWS; i++)
        points[i] = width * ad_draw_normal((ad_stream){3}, i);
    assert_true(draw_states(data.codec, (flow_strings){0}, NULL, ROWS, values, NULL));
    assert_true(flow_codec_decode(data.codec, values, AD_F64, points, ROWS, true, values));
    free(points);
    return values;
}

static const struct {
    const char *format;
    law draw;
    double lowest, highest;
} columns[] = {{"%.2f\n", gaussian, 0.01, INFINITY},
               {"%.3g\n", spread, 1e-300, INFINITY},
               {"%.1f\n", skewed, 0, INFINITY},
               {"%.3f\n", share, 0, 1},
               {"%.15g\n", share, 0, 1},
               {"%.6g\n", negative, -INFINITY, -1e-300},
               {"%.2f\n", heavy, -INFINITY, INFINITY},
               {"%.0f\n", rating, 1, 5},
               {"%.0f\n", quarters, 25, INFINITY},
               {"%.3f\n", offset, 9e5, 2e6},
               {"%.0f\n", stamps, 1.6e12, 1.8e12},
               {"%.2f\n", rain, 0, INFINITY}};

TEST(rows_come_back_exactly_through_noise_and_are_near_standard_normal)
{
    double *cells = doubles(ROWS), *values = doubles(ROWS), *points = doubles(ROWS);
    for (int c = 0; c < COUNT(columns); c++) {
        fitted data = fit_file(save_column(columns[c].format, columns[c].draw), NULL);
        flow_dataset_values(data.dataset, NULL, ROWS, cells);
        flow_dataset_encode(data.dataset, NULL, 0, ROWS, &(ad_stream){5},
                            (flow_encoded){AD_F64, points});
        flow_dataset *from = flow_dataset_create(data.codec, data.table, FLOW_USE_POINTS, NULL);
        assert_true(draw_states(data.codec, (flow_strings){0}, from, ROWS, values, NULL));
        flow_dataset_free(from);
        double moments[3] = {0};
        for (int i = 0; i < 3 * ROWS; i++)
            moments[i % 3] += pow(points[i / 3], i % 3 + 1) / ROWS;
        flow_codec_decode(data.codec, values, AD_F64, points, ROWS, true, values);
        for (int i = 0; i < ROWS; i++)
            expect_near(values[i], cells[i], strstr(columns[c].format, "15") ? 1e-13 : 0);
        expect_near(moments[0], 0, 0.07);
        expect_near(moments[1], 1, 0.12);
        expect_near(moments[2], 0, 0.6);
        release(data);
    }
    free(cells);
    free(values);
    free(points);
}

TEST(samples_keep_the_precision_and_the_bounds_however_far_the_flow_strays)
{
    for (int c = 0; c < COUNT(columns); c++) {
        fitted data = fit_file(save_column(columns[c].format, columns[c].draw), NULL);
        double *values = sample(data, 6);
        for (int i = 0; i < ROWS; i++) {
            char text[400];
            snprintf(text, sizeof text, columns[c].format, values[i]);
            expect_near(strtod(text, NULL), values[i], 1e-15 * fabs(values[i]));
            if (values[i] < columns[c].lowest || values[i] > columns[c].highest)
                fail_msg("%s: %g", flow_codec_describe(data.codec), values[i]);
            assert_true(columns[c].draw != quarters || fmod(values[i], 25) == 0);
        }
        free(values);
        release(data);
    }
}

TEST(a_gaussian_column_has_no_notable_value_and_a_frequent_one_keeps_its_share)
{
    fitted data = fit_file(save_column("%.2f\n", gaussian), NULL);
    assert_string_equal(flow_codec_describe(data.codec), "v  real, in steps of 0.01, positive\n");
    release(data);
    data = fit_file(save_column("%.6f\n", rain), NULL);
    double *values = sample(data, 1), zeros = 0;
    for (int i = 0; i < ROWS; i++)
        zeros += values[i] == 0;
    expect_near(zeros / ROWS, 0.7, 0.04);
    free(values);
    release(data);
}

TEST(dates_and_constants_come_back_as_such)
{
    fitted data = fit_file(save("day,k\n2024-01-01,2.5\n2024-03-05,2.5\n2024-02-11,2.5\n"),
                           OPTIONS(.keep_rare = true));
    assert_true(ad_shape_equal(data.layout.point, AD_SHAPE(1)));
    double values[2], point = 0;
    assert_true(draw_states(data.codec, (flow_strings){0}, NULL, 1, values, NULL));
    flow_codec_decode(data.codec, values, AD_F64, &point, 1, true, values);
    write_rows("out.csv", (flow_writer_options){1, data.codec}, values);
    const char *row = contents("out.csv") + strlen("day,k\n");
    assert_true(strcmp(row, "2024-01-01") > 0 && strcmp(row, "2024-03-05") < 0);
    assert_string_equal(row + strlen("2024-01-01"), ",2.5\n");
    release(data);
}

TEST(a_source_shares_one_affine_scale_with_the_data)
{
    flow_table *source = read_file(save("b,a\n7,-3\n7,-1\n"), NULL);
    fitted data = fit_table(read_file(save("a,b\n1.5,5\n2.5,5\n"), OPTIONS(.keep_rare = true)),
                            source, FLOW_SCALE_AUTO);
    flow_dataset *from = flow_dataset_create(data.codec, source, FLOW_USE_POINTS, NULL);
    double points[8], mean = 0, square = 0;
    flow_dataset_encode(data.dataset, NULL, 0, 2, NULL, (flow_encoded){AD_F64, points});
    flow_dataset_encode(from, NULL, 0, 2, NULL, (flow_encoded){AD_F64, points + 4});
    for (int i = 0; i < 8; i += 2) {
        mean += points[i] / 4;
        square += points[i] * points[i] / 4;
        expect_near(points[i + 1], i < 4 ? -1 : 1, 1e-12);
    }
    expect_near(mean, 0, 1e-12);
    expect_near(square, 1, 1e-3);
    flow_dataset_free(from);
    flow_table_free(source);
    release(data);
}

TEST(repeated_rows_stay_on_one_side_of_the_split_unless_all_rows_repeat)
{
    int64_t order[ROWS];
    double *cells = doubles(ROWS);
    for (int i = 0; i < ROWS; i++)
        cells[i] = sin(i % 700);
    fitted data = fit_table(flow_table_from_array(AD_F64, cells, AD_SHAPE(ROWS), NULL, NULL, NULL),
                            NULL, FLOW_SCALE_AUTO);
    int64_t kept = flow_dataset_split(data.dataset, 0.2, 0, order, NULL);
    assert_in_range(kept, 1600, 1603);
    int held[700] = {0};
    for (int64_t i = kept; i < ROWS; i++)
        held[order[i] % 700] = 1;
    for (int64_t i = 0; i < kept; i++)
        assert_false(held[order[i] % 700]);
    release(data);

    data = fit_file(save_column("%.0f\n", rating), NULL);
    assert_in_range(flow_dataset_split(data.dataset, 0.2, 0, order, NULL), 1600, 1603);
    release(data);
    free(cells);
}

TEST(the_fingerprint_follows_the_cells_and_not_their_spelling)
{
    static const char *const texts[] = {"a,b\n1.5,x\n2,x\n", "a;b\r\n1,50;\"x\"\r\n2,0;x",
                                        "a,b\n2,x\n1.5,x\n"};
    uint64_t prints[3];
    for (int i = 0; i < 3; i++) {
        fitted data = fit_file(save(texts[i]), NULL);
        prints[i] = flow_dataset_fingerprint(data.dataset);
        release(data);
    }
    assert_true(prints[0] == prints[1] && prints[0] != prints[2]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_come_back_exactly_through_noise_and_are_near_standard_normal),
        cmocka_unit_test(samples_keep_the_precision_and_the_bounds_however_far_the_flow_strays),
        cmocka_unit_test(a_gaussian_column_has_no_notable_value_and_a_frequent_one_keeps_its_share),
        cmocka_unit_test(dates_and_constants_come_back_as_such),
        cmocka_unit_test(a_source_shares_one_affine_scale_with_the_data),
        cmocka_unit_test(repeated_rows_stay_on_one_side_of_the_split_unless_all_rows_repeat),
        cmocka_unit_test(the_fingerprint_follows_the_cells_and_not_their_spelling),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
