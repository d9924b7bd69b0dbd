/* The fields for images. */
#include "tests/support/engines.h"
#include <math.h>
#include <tapeflow/nn.h>

static nn_params *new_params(const nn_network *network, ad_dtype dtype)
{
    ad_error error;
    nn_params *params = nn_network_init(network, dtype, 0, &error);
    expect_ok(params, error);
    return params;
}

static void check_with_every_input(nn_field field, ad_shape sample, nn_settings settings)
{
    ad_error error;
    settings.time_features = 2;
    settings.dropout = 0.1;
    nn_network network = {field,        sample, .conditions = 2, .classes = 3,
                          .outputs = 2, true,   settings};
    nn_params *params = new_params(&network, AD_F32);
    expect_ok(nn_network_check(&network, params, NULL, &error), error);
    nn_params_free(params);
}

TEST(unet_matches_finite_differences)
{
    check_with_every_input(nn_unet, AD_SHAPE(9, 2, 2), (nn_settings){2, 1, .attention_level = 2});
    check_with_every_input(nn_unet, AD_SHAPE(5, 3, 2), (nn_settings){2, 1, .patch = 2});
}

TEST(dit_matches_finite_differences)
{
    check_with_every_input(nn_dit, AD_SHAPE(5, 3, 2), (nn_settings){6, 2, .patch = 2});
}

static ad_tensor squared_error(nn_scope *net, nn_slice rows, void *user)
{
    const nn_network *network = user;
    ad_tape *tape = nn_tape(net);
    nn_field_input in = {
        ad_uniform(tape, ad_stream_named(0, "t", 0), rows.first, AD_SHAPE(rows.count, 1)),
        ad_normal(tape, ad_stream_named(0, "x", 0), rows.first,
                  ad_shape_batch(rows.count, network->sample))};
    return ad_square(ad_sub(nn_network_apply(network, net, in), in.x));
}

static nn_trainer *new_trainer(nn_params *params, nn_compute compute)
{
    ad_error error;
    nn_train_options options = nn_train_defaults();
    options.batch = 5;
    options.compute = compute;
    nn_trainer *trainer = nn_trainer_create(params, &options, &error);
    expect_ok(trainer, error);
    return trainer;
}

/* Tensor by tensor, so that a small one cannot hide. */
static void expect_same_gradient(const nn_params *params, const float *actual, const double *exact)
{
    for (int i = 0; i < nn_params_count(params); i++) {
        const nn_entry *entry = nn_params_entry(params, i);
        double error = 0, norm = 0;
        for (int64_t j = entry->offset; j < entry->offset + ad_shape_size(entry->shape); j++) {
            error += (actual[j] - exact[j]) * (actual[j] - exact[j]);
            norm += exact[j] * exact[j];
        }
        expect_near(sqrt(error / norm), 0, 1e-4);
    }
}

static void compare_precisions(nn_network network)
{
    ad_error error;
    nn_params *single = new_params(&network, AD_F32), *twice = new_params(&network, AD_F64);
    nn_params_randomise(single, 0);
    nn_params_copy(twice, single);
    nn_trainer *reference = new_trainer(twice, (nn_compute){1, 5});
    const double *exact = nn_trainer_gradient(reference, squared_error, &network, NULL, &error);
    expect_ok(exact, error);
    nn_compute ways[] = {{1, 5}, {2, 1}};
    for (int i = 0; i < COUNT(ways); i++) {
        nn_trainer *trainer = new_trainer(single, ways[i]);
        const float *gradient = nn_trainer_gradient(trainer, squared_error, &network, NULL, &error);
        expect_ok(gradient, error);
        expect_same_gradient(single, gradient, exact);
        nn_trainer_free(trainer);
    }
    nn_trainer_free(reference);
    nn_params_free(single);
    nn_params_free(twice);
}

TEST(float32_gradients_match_float64_whole_and_in_slices)
{
    compare_precisions(
        (nn_network){nn_unet, AD_SHAPE(19, 17, 3), .settings = {16, 1, .attention_level = 1}});
    compare_precisions((nn_network){nn_dit, AD_SHAPE(19, 17, 3), .settings = {64, 2}});
}

TEST(any_image_size_works)
{
    static const int64_t sides[][2] = {{1, 1}, {1, 20}, {8, 8}, {9, 8}, {35, 6}};
    for (int i = 0; i < 2 * COUNT(sides); i++) {
        ad_shape sample = AD_SHAPE(sides[i / 2][0], sides[i / 2][1], 1 + i % 3);
        nn_params_free(new_params(
            &(nn_network){i % 2 ? nn_unet : nn_dit, sample, .settings = {i % 2 ? 5 : 40, 2}},
            AD_F32));
    }
}

TEST(unsuitable_inputs_and_settings_are_refused)
{
    static const struct {
        nn_network network;
        const char *words;
    } cases[] = {
        {{nn_unet, {1, {7}}, .settings = {4, 1}}, "unet needs images"},
        {{nn_dit, {3, {4, 4, 1}}, .settings = {4, 0}}, "depth of at least 1"},
        {{nn_unet, {3, {12, 4, 1}}, .settings = {4, 1, .attention_level = 3}}, "levels 1 to 2"},
        {{nn_dit, {3, {4, 4, 1}}, .settings = {4, 1, .patch = 5}}, "patch"},
    };
    ad_error error;
    for (int i = 0; i < COUNT(cases); i++)
        expect_error(nn_network_init(&cases[i].network, AD_F32, 0, &error), error, cases[i].words);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unet_matches_finite_differences),
        cmocka_unit_test(dit_matches_finite_differences),
        cmocka_unit_test(float32_gradients_match_float64_whole_and_in_slices),
        cmocka_unit_test(any_image_size_works),
        cmocka_unit_test(unsuitable_inputs_and_settings_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
