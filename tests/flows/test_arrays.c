/* .npy and IDX files, images, labels and the built-in sets. */
#include "tests/flows/files.h"

static const char *save_npy(int version, const char *type, const char *order, const char *shape,
                            const void *values, size_t size)
{
    char bytes[1024] = "\x93NUMPY";
    int start = version == 1 ? 10 : 12;
    int length = sprintf(bytes + start, "{'descr': %s, 'fortran_order': %s, 'shape': %s, }\n", type,
                         order, shape);
    bytes[6] = (char)version;
    bytes[8] = (char)length;
    memcpy(bytes + start + length, values, size);
    return save_bytes("data.npy", bytes, (size_t)(start + length) + size);
}

TEST(npy_is_read_in_every_version_order_and_type)
{
    static const char clean[] = "x1,x2\n1,-2\n3,4\n";
    static const struct {
        const char *type, *bytes;
        size_t size;
    } cases[] = {{"'|i1'", "\1\xfe\3\4", 4},
                 {"'<i2'", "\1\0\xfe\xff\3\0\4\0", 8},
                 {"'>i4'", "\0\0\0\1\xff\xff\xff\xfe\0\0\0\3\0\0\0\4", 16},
                 {"'>f2'", "\x3c\0\xc0\0\x42\0\x44\0", 8},
                 {"'>f4'", "\x3f\x80\0\0\xc0\0\0\0\x40\x40\0\0\x40\x80\0\0", 16}};
    for (int i = 0; i < COUNT(cases); i++)
        assert_string_equal(as_csv(save_npy(1 + i % 3, cases[i].type, "False", "(2L, 2L)",
                                            cases[i].bytes, cases[i].size),
                                   NULL),
                            clean);
    assert_string_equal(
        as_csv(save_npy(1, "'=f8'", "True", "(2, 2)", (double[]){1, 3, -2, 4}, 32), NULL), clean);
    assert_string_equal(
        as_csv(save_npy(1, "'=i8'", "True", "(2, 2)", (int64_t[]){1, 3, -2, 4}, 32), NULL), clean);
    assert_string_equal(as_csv(save_npy(1, "'<u2'", "False", "(1,)", "\xff\xff", 2), NULL),
                        "x1\n65535\n");
    assert_string_equal(as_csv(save_npy(1, "'|b1'", "False", "(2,)", "\1\0", 2), NULL),
                        "x1\n1\n0\n");
}

TEST(bad_arrays_are_refused_at_once)
{
    static const char *const cases[][3] = {
        {"'<f8'", "()", "0 axes"},
        {"'<f8'", "(0, 3)", "is empty"},
        {"'<f8'", "(2,)", "cut short"},
        {"'<f4'", "(1,)", "more bytes follow"},
        {"'<f8'", "(2000000000, 8)", "cut short"},
        {"'<f8'", "(99999999999999999999999, 4294967296)", "past the limit"},
        {"'<f8'", "(1, 70000)", "past the limit"},
        {"'<f8'", "(1, 1, 1, 1, 1, 1, 1, 1)", "8 axes"},
        {"'<f8'", "(-1,)", "no valid shape"},
        {"'<c8'", "(1,)", "type is <c8"},
        {"'|O'", "(1,)", "type is |O"},
        {"[('a', '<f8')]", "(1,)", "named fields"},
        {"'=f8'", "(1, 1)", "row 1, column 1: inf"},
        {"'=f8'", "(1, 1, 1)", "item 1 has an entry that is inf"},
        {"'=f8'", "(1, 1, 1, 1)", "image 1 has a pixel that is inf"}};
    for (int i = 0; i < COUNT(cases); i++)
        expect_refusal(save_npy(1, cases[i][0], "False", cases[i][1], &(double){INFINITY}, 8), NULL,
                       cases[i][2]);
    expect_refusal(save_bytes("a", "\x93NUMPY\2\0\xff\xff\xff\xff", 12), NULL,
                   "longer than the limit");
    expect_refusal(save_bytes("a", "\0\0\x08\2\xff\xff\xff\xff\xff\xff\xff\xff", 12), NULL,
                   "past the limit");
    expect_refusal(save_bytes("a", "\0\0\x08\3\0\0", 6), NULL, "ends inside the IDX header");
}

TEST(images_are_channels_last_inside_and_come_back_as_they_were)
{
    uint8_t bytes[24];
    for (int i = 0; i < 24; i++)
        bytes[i] = (uint8_t)(10 * i);
    fitted data = fit_file(save_npy(1, "'|u1'", "False", "(2, 2, 2, 3)", bytes, 24), NULL);
    assert_true(ad_shape_equal(data.layout.point, AD_SHAPE(2, 3, 2)));
    float points[24];
    flow_dataset_encode(data.dataset, NULL, 0, 2, &(ad_stream){1}, (flow_encoded){AD_F32, points});
    for (int i = 0; i < 24; i++) {
        int image = i / 12, channel = i % 2, pixel = i % 12 / 2;
        expect_near(points[i], (bytes[12 * image + 6 * channel + pixel] - 127.5) / 128, 0.5 / 128);
    }
    double values[24];
    for (int i = 0; i < 24; i++)
        values[i] = NAN;
    points[23] = 5;
    bytes[23] = 255;
    assert_true(flow_codec_decode(data.codec, values, AD_F32, points, 2, true, values));
    write_rows("out.npy", (flow_writer_options){2, data.codec}, values);
    const char *written = contents("out.npy");
    expect_words(written + 10, "u1', 'fortran_order': False, 'shape': (2,2,2,3,)");
    assert_memory_equal(written + 10 + (uint8_t)written[8], bytes, 24);
    release(data);
}

TEST(idx_images_take_labels_from_a_file)
{
    save_bytes("images", "\0\0\x08\3\0\0\0\3\0\0\0\1\0\0\0\2abcdef", 22);
    save_bytes("labels", "\0\0\x08\1\0\0\0\3\x0a\x09\x0a", 11);
    assert_string_equal(as_csv("images", OPTIONS(.labels = "labels")),
                        "x1,x2,label\n97,98,10\n99,100,9\n101,102,10\n");
    assert_string_equal(as_csv("images", OPTIONS(.labels = "labels", .where = STRINGS("label=9"))),
                        "x1,x2\n99,100\n");
    assert_string_equal(as_csv("images", OPTIONS(.labels = save("cat\ndog\ndog\n"))),
                        "x1,x2,label\n97,98,cat\n99,100,dog\n101,102,dog\n");
    expect_refusal("images", OPTIONS(.labels = save("1\n2\n")),
                   "it has 3 rows, but data.csv has 2 labels");
    fitted data = fit_file("images", OPTIONS(.labels = "labels", .keep_rare = true));
    int32_t classes[3];
    flow_dataset_encode(data.dataset, NULL, 0, 3, NULL, (flow_encoded){.classes = classes});
    assert_int_equal(data.layout.class_count, 2);
    assert_memory_equal(classes, ((int32_t[]){1, 0, 1}), sizeof classes);
    release(data);
}

TEST(the_checkerboard_fills_its_eight_squares_evenly_and_is_only_standardised)
{
    enum { ROWS = 16000 };
    fitted data = fit_file("checkerboard", OPTIONS(.builtin_rows = ROWS));
    double *values = doubles(2 * ROWS), counts[4][4] = {{0}};
    flow_dataset_values(data.dataset, NULL, ROWS, values);
    for (int i = 0; i < ROWS; i++)
        counts[(int)(0.45 * values[2 * i] + 2)][(int)(0.45 * values[2 * i + 1] + 2)]++;
    for (int i = 0; i < 16; i++)
        expect_near(counts[i / 4][i % 4], (i / 4 + i) % 2 ? 0 : ROWS / 8.0,
                    (i / 4 + i) % 2 ? 0 : 170);
    assert_null(strstr(flow_codec_describe(data.codec), "curved"));
    free(values);
    release(data);
}

TEST(the_other_built_in_sets_have_their_moments)
{
    /* The mean of y squared, from each set's curve and noise. */
    const struct {
        const char *name;
        double square;
    } sets[] = {{"moons", 2.5 - 4 / M_PI + 0.01},
                {"8gaussians", 13.5},
                {"spirals", M_PI * M_PI / 4 - 1.0 / 12 + 0.01},
                {"scurve", 2.25 * (1.5 + 4 / (3 * M_PI)) + 0.075 * 0.075}};
    enum { ROWS = 20000 };
    double *values = doubles(2 * ROWS);
    for (int s = 0; s < COUNT(sets); s++) {
        fitted data = fit_file(sets[s].name, OPTIONS(.builtin_rows = ROWS));
        flow_dataset_values(data.dataset, NULL, ROWS, values);
        double square = 0;
        for (int i = 0; i < ROWS; i++)
            square += values[2 * i + 1] * values[2 * i + 1] / ROWS;
        expect_near(square, sets[s].square, 0.03 * sets[s].square);
        release(data);
    }
    free(values);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(npy_is_read_in_every_version_order_and_type),
        cmocka_unit_test(bad_arrays_are_refused_at_once),
        cmocka_unit_test(images_are_channels_last_inside_and_come_back_as_they_were),
        cmocka_unit_test(idx_images_take_labels_from_a_file),
        cmocka_unit_test(the_checkerboard_fills_its_eight_squares_evenly_and_is_only_standardised),
        cmocka_unit_test(the_other_built_in_sets_have_their_moments),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
