/* Parameters, layers and the ready-made fields. */
#include "tests/support/engines.h"
#include <math.h>
#include <tapeflow/nn.h>

static ad_tensor input(nn_scope *net, nn_slice rows, ad_shape item)
{
    return ad_normal(nn_tape(net), ad_stream_named(0, "x", 0), rows.first,
                     ad_shape_batch(rows.count, item));
}

static nn_params *create(nn_rows function, void *user)
{
    ad_error error;
    nn_params *params = nn_params_create(function, user, AD_F64, 7, &error);
    expect_ok(params, error);
    return params;
}

static ad_tensor every_layer(nn_scope *net, nn_slice rows, void *user)
{
    (void)user;
    ad_tensor x = input(net, rows, AD_SHAPE(3, 5)), t = input(net, rows, AD_SHAPE(1));
    ad_tensor sign = ad_greater(ad_reshape(t, AD_SHAPE(-1)), ad_scalar(nn_tape(net), 0));
    ad_tensor context =
        ad_concat(nn_time_features(t, 6), nn_embedding(net, "sign", sign, 2, 3), -1);
    x = nn_fourier_features(net, "fourier", nn_linear(net, "in", x, 7), 10, 0.5);
    x = nn_film(net, "film", nn_layer_norm(net, "norm", x), context);
    x = nn_linear(net, "shared", ad_tanh(nn_linear(net, "shared", x, 10)), 10);
    x = nn_adaptive_layer_norm(net, "adaptive", nn_dropout(net, "drop", x, 0.3), context);
    return nn_zero_linear(net, "out", nn_rms_norm(nn_child(net, "last%d", 1), "norm", x), 2);
}

TEST(every_layer_matches_central_differences)
{
    ad_error error;
    nn_params *params = create(every_layer, NULL);
    assert_true(nn_params_find(params, "fourier.frequencies")->frozen);
    assert_true(ad_shape_equal(nn_params_find(params, "in.weight")->shape, AD_SHAPE(7, 5)));
    assert_non_null(nn_params_find(params, "last1.norm.weight"));
    expect_ok(nn_check(params, every_layer, NULL, NULL, &error), error);
    nn_params_free(params);
}

TEST(ready_made_fields_match_central_differences)
{
    for (int round = 0; round < 2 * NN_ACTIVATION_COUNT; round++) {
        ad_error error;
        nn_network network = {
            round % 2 ? nn_mlp : nn_resmlp,
            round % 5 ? AD_SHAPE(round % 5) : AD_SHAPE(3, 2, 1),
            .conditions = round % 3,
            .classes = round % 4,
            .outputs = round % 3,
            .has_end_time = round % 4 == 1,
            .settings = {5 + round, 2, round / 2, round % 3 * 2, round % 4 * 2, 1, 0.1}};
        nn_params *params = nn_network_init(&network, AD_F32, round, &error);
        expect_ok(params && nn_network_check(&network, params, NULL, &error), error);
        nn_params_free(params);
    }
}

/* Its slope is part of the result, so that a check reaches the second derivatives. */
static ad_tensor gridded(nn_scope *net, const nn_field_input *in)
{
    ad_tensor features = nn_hashed_grid(net, "grid", in->x, (nn_grid){3, 2, 4, 1.5});
    ad_tensor slope = ad_grad(ad_sum_all(ad_sin(features)), in->x);
    return ad_mul_add(slope, in->t, nn_linear(net, "out", features, ad_dim(in->x, -1)));
}

TEST(hashed_grids_match_central_differences_to_second_order)
{
    for (int axes = 1; axes <= 5; axes++) {
        ad_error error;
        nn_network network = {gridded, AD_SHAPE(axes)};
        nn_params *params = nn_network_init(&network, AD_F64, 0, &error);
        if (axes == 5)
            expect_error(params, error, "1 to 4 coordinates, not 5");
        else
            expect_ok(params && nn_network_check(&network, params, NULL, &error), error);
        nn_params_free(params);
    }
}

static ad_tensor grid_at(nn_scope *net, nn_slice rows, void *user)
{
    ad_tensor point = ad_from_doubles(nn_tape(net), AD_SHAPE(1, 2), user);
    return nn_hashed_grid(net, "grid", ad_broadcast(point, AD_SHAPE(rows.count, 2)),
                          (nn_grid){2, 1, 5});
}

TEST(a_hashed_grid_interpolates_the_entries_of_a_cell)
{
    double point[] = {-0.75, 2.5};
    for (ad_dtype dtype = AD_F32; dtype <= AD_F64; dtype++) {
        nn_params *params = nn_params_create(grid_at, point, dtype, 0, NULL);
        for (int i = 0; i < 64; i++)
            ad_store(dtype, nn_params_values(params), i, i);
        ad_tape *tape = new_tape((ad_tape_options){dtype});
        ad_tensor features = grid_at(nn_bind(params, tape, NULL), (nn_slice){0, 0, 1}, point);
        /* The second prime is 17 modulo 32, so the corner (i, j) has the entry i ^ 17 j. A quarter
         * of the way across has the weight 5 / 32. On the finer grid the point is at (-1.5, 5). */
        expect_near(ad_value(features, 0), 27.0 / 64 * ((31 ^ 2) + (31 ^ 19)) + 5.0 / 64 * (2 + 19),
                    1e-5);
        expect_near(ad_value(features, 1), 32 + ((30 ^ 21) + (31 ^ 21)) / 2.0, 1e-5);
        ad_tape_free(tape);
        nn_params_free(params);
    }
}

static ad_tensor two_layers(nn_scope *net, nn_slice rows, void *user)
{
    const char *const *names = user;
    ad_tensor x = input(net, rows, AD_SHAPE(400)), first = nn_linear(net, names[0], x, 9);
    return ad_add(first, nn_linear(net, names[1], x, 9));
}

TEST(first_values_depend_on_names_and_not_on_order)
{
    nn_params *one = create(two_layers, (const char *[]){"a", "b"});
    nn_params *other = create(two_layers, (const char *[]){"b", "a"});
    int64_t size = nn_params_size(one);
    const double *values = nn_params_values(one);
    assert_memory_equal(values, nn_params_values(other), size * sizeof(double));
    double squares = 0, overlap = 0;
    for (int64_t i = 0; i < size / 2; i++) {
        squares += values[i] * values[i];
        overlap += values[i] * values[i + size / 2];
    }
    expect_near(2 * squares / (double)size, 1.0 / 400 / 3, 1e-4); /* uniform within 1 / sqrt(400) */
    expect_near(overlap / squares, 0, 0.07);

    ad_error error;
    ad_tape *tape = new_tape((ad_tape_options){AD_F64});
    two_layers(nn_bind(one, tape, NULL), (nn_slice){0, 0, 1}, (const char *[]){"a", "c"});
    expect_error(ad_tape_ok(tape, &error), error, "\"c.");
    ad_tape_reset(tape);
    nn_parameter(nn_bind(one, tape, NULL), "a.bias", AD_SHAPE(2), (nn_init){0});
    expect_error(ad_tape_ok(tape, &error), error, "has shape [9], but is used as [2]");
    ad_tape_free(tape);
    nn_params_free(one);
    nn_params_free(other);
}

static ad_tensor batch_centred(nn_scope *net, const nn_field_input *in)
{
    return nn_zero_linear(net, "out", ad_sub(in->x, ad_mean(in->x, 0)), 2);
}

static ad_tensor too_wide(nn_scope *net, const nn_field_input *in)
{
    return nn_linear(net, "out", in->x, 3);
}

TEST(a_field_that_mixes_rows_or_has_another_shape_is_refused)
{
    ad_error error;
    expect_error(nn_network_init(&(nn_network){batch_centred, AD_SHAPE(2)}, AD_F32, 0, &error),
                 error, "mixes rows");
    expect_error(nn_network_init(&(nn_network){too_wide, AD_SHAPE(2)}, AD_F32, 0, &error), error,
                 "must return shape [1, 2], but returned [1, 3]");
}

TEST(dropout_keeps_the_mean_and_acts_only_in_training)
{
    nn_params *params = create(every_layer, NULL);
    ad_tape *tape = new_tape((ad_tape_options){AD_F64});
    nn_scope *net = nn_bind(params, tape, NULL);
    ad_tensor ones = ad_full(tape, AD_SHAPE(100, 400), 1);
    expect_near(ad_value(ad_mean_all(ad_square(nn_dropout(net, "d", ones, 0.2))), 0), 1, 1e-12);
    nn_set_training(net, 1, (nn_slice){0, 0, 100});
    ad_tensor dropped = nn_dropout(net, "d", ones, 0.2);
    expect_near(ad_value(ad_mean_all(dropped), 0), 1, 0.01);
    expect_near(ad_value(ad_mean_all(ad_square(dropped)), 0), 1 / 0.8, 0.015);
    ad_tape_free(tape);
    nn_params_free(params);
}

static ad_tensor dropout_of_ones(nn_scope *net, int64_t first, int64_t rows, double probability)
{
    nn_set_training(net, 1, (nn_slice){0, first, rows});
    return nn_dropout(net, "d", ad_full(nn_tape(net), AD_SHAPE(rows, 1001), 1), probability);
}

TEST(dropout_is_independent_across_elements_and_alike_in_every_slice)
{
    enum { ROWS = 200, SIZE = ROWS * 1001 };
    nn_params *params = create(every_layer, NULL);
    for (int i = 0; i < 3; i++) {
        double probability = (double[]){0.01, 0.5, 0.9}[i], variance = 1 / (1 - probability) - 1;
        ad_tape *tape = new_tape((ad_tape_options){AD_F64});
        nn_scope *net = nn_bind(params, tape, NULL);
        ad_tensor whole = dropout_of_ones(net, 0, ROWS, probability);
        ad_tensor gap = ad_sub(dropout_of_ones(net, 7, 3, probability), ad_slice(whole, 0, 7, 3));
        expect_near(ad_value(ad_sum_all(ad_abs(gap)), 0), 0, 0);
        ad_tensor centred = ad_reshape(ad_shift(whole, -1), AD_SHAPE(SIZE));
        expect_near(ad_value(ad_mean_all(centred), 0), 0, 4 * sqrt(variance / SIZE));
        for (int lag = 1; lag <= 512; lag *= 2) {
            ad_tensor products =
                ad_mul(ad_slice(centred, 0, 0, SIZE - lag), ad_slice(centred, 0, lag, SIZE - lag));
            expect_near(ad_value(ad_mean_all(products), 0) / variance, 0, 4.5 / sqrt(SIZE));
        }
        ad_tape_free(tape);
    }
    nn_params_free(params);
}

TEST(each_activation_has_its_name_and_is_as_smooth_as_it_says)
{
    assert_string_equal(nn_activation_names[NN_SOFTPLUS], "softplus");
    assert_null(nn_activation_names[NN_ACTIVATION_COUNT]);
    ad_tape *tape = new_tape((ad_tape_options){AD_F64});
    ad_tensor x = ad_from_doubles(tape, AD_SHAPE(2), (double[]){-1e-9, 1e-9});
    for (int activation = 0; activation < NN_ACTIVATION_COUNT; activation++) {
        ad_tensor derivative = nn_activate(activation, x);
        double jumps = 0;
        for (int order = 1; order <= 3; order++) {
            derivative = ad_grad(derivative, x);
            jumps += fabs(ad_value(derivative, 1) - ad_value(derivative, 0));
        }
        assert_int_equal(nn_activation_is_smooth(activation), jumps < 1e-6);
    }
    ad_tape_free(tape);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layer_matches_central_differences),
        cmocka_unit_test(ready_made_fields_match_central_differences),
        cmocka_unit_test(hashed_grids_match_central_differences_to_second_order),
        cmocka_unit_test(a_hashed_grid_interpolates_the_entries_of_a_cell),
        cmocka_unit_test(first_values_depend_on_names_and_not_on_order),
        cmocka_unit_test(a_field_that_mixes_rows_or_has_another_shape_is_refused),
        cmocka_unit_test(dropout_keeps_the_mean_and_acts_only_in_training),
        cmocka_unit_test(dropout_is_independent_across_elements_and_alike_in_every_slice),
        cmocka_unit_test(each_activation_has_its_name_and_is_as_smooth_as_it_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
