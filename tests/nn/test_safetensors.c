#include "tests/support/expect.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tapeflow/nn.h>
#include <unistd.h>

static char path[] = "/tmp/tapeflow-safetensors-XXXXXX";

static ad_tensor one_layer(nn_scope *net, nn_slice rows, void *user)
{
    (void)user;
    return nn_linear(net, "a", ad_full(nn_tape(net), AD_SHAPE(rows.count, 2), 1), 2);
}

static nn_params *make_params(ad_dtype dtype, uint64_t seed)
{
    ad_error error;
    nn_params *params = nn_params_create(one_layer, NULL, dtype, seed, &error);
    expect_ok(params, error);
    return params;
}

static void write_by_hand(const char *header, const uint16_t *data, size_t count)
{
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    uint64_t length = strlen(header);
    fwrite(&length, sizeof length, 1, file);
    fputs(header, file);
    fwrite(data, sizeof *data, count, file);
    assert_int_equal(fclose(file), 0);
}

TEST(saved_parameters_load_in_either_type)
{
    ad_error error;
    nn_params *saved = make_params(AD_F32, 1), *loaded = make_params(AD_F64, 2);
    expect_ok(nn_params_save(saved, path, &error), error);
    expect_ok(nn_params_load(loaded, path, &error), error);
    for (int i = 0; i < 6; i++)
        expect_near(ad_load(AD_F64, nn_params_values(loaded), i),
                    ad_load(AD_F32, nn_params_values(saved), i), 0);
    nn_params_free(saved);
    nn_params_free(loaded);
}

#define WEIGHT "\"a.weight\":{\"dtype\":\"F16\",\"shape\":[2,2],\"data_offsets\":[0,8]}"
#define BIAS(dtype, shape, offsets)                                                                \
    "\"a.bias\":{\"dtype\":\"" dtype "\",\"shape\":" shape ",\"data_offsets\":" offsets "}"

static const uint16_t halves[] = {0x3c00, 0xc100, 0x7bff, 0x0001, 0x3f80, 0xc049};

TEST(half_precision_tensors_load_by_name_in_any_order)
{
    write_by_hand("{" BIAS("BF16", "[2]", "[8,12]") "," WEIGHT "}", halves, 6);
    ad_error error;
    nn_params *params = make_params(AD_F64, 0);
    expect_ok(nn_params_load(params, path, &error), error);
    const double expected[] = {1, -3.140625, 1, -2.5, 65504, ldexp(1, -24)};
    assert_memory_equal(nn_params_values(params), expected, sizeof expected);
    nn_params_free(params);
}

TEST(a_file_that_does_not_fit_changes_nothing)
{
    static const struct {
        const char *header;
        size_t count;
        const char *words;
    } cases[] = {
        {"{" WEIGHT "}", 4, "no tensor \"a.bias\""},
        {"{" WEIGHT "," BIAS("F16", "[1,2]", "[8,12]") "}", 6, "shape [2]"},
        {"{" WEIGHT "," BIAS("I16", "[2]", "[8,12]") "}", 6, "is not F64"},
        {"{" WEIGHT "," BIAS("F32", "[2]", "[8,12]") "}", 6, "do not fit its shape"},
        {"{" WEIGHT "," BIAS("F16", "[2]", "[6,12]") "}", 6, "overlap"},
        {"{" WEIGHT "," BIAS("F16", "[2]", "[8,12]") "}", 5, "truncated"},
        {"{" WEIGHT "," BIAS("F16", "[2]", "[8,9000000000000000000]") "}", 6, "truncated"},
        {"{" WEIGHT "," BIAS("F16", "[2]", "[8,12]") ",\"b\":{\"data_offsets\":[0,0]}}", 6,
         "no parameter for its tensor \"b\""},
        {"[]", 0, "not JSON"},
    };
    nn_params *params = make_params(AD_F32, 1), *before = make_params(AD_F32, 1);
    for (int i = 0; i < COUNT(cases); i++) {
        write_by_hand(cases[i].header, halves, cases[i].count);
        ad_error error;
        expect_error(nn_params_load(params, path, &error), error, cases[i].words);
        assert_memory_equal(nn_params_values(params), nn_params_values(before), 6 * sizeof(float));
    }
    nn_params_free(params);
    nn_params_free(before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(saved_parameters_load_in_either_type),
        cmocka_unit_test(half_precision_tensors_load_by_name_in_any_order),
        cmocka_unit_test(a_file_that_does_not_fit_changes_nothing),
    };
    close(mkstemp(path));
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    return failures;
}
