/* Kinds of error, and what becomes of the NULL that a failed call returns. */
#include "tests/support/allocations.h"
#include "tests/support/engines.h"
#include <math.h>
#include <string.h>
#include <tapeflow/nn.h>
#include <unistd.h>

static ad_tensor layer(nn_scope *net, nn_slice rows, void *user)
{
    ad_tensor x = ad_full(nn_tape(net), AD_SHAPE(rows.count, 2), user ? *(double *)user : 1);
    return nn_linear(net, "only", x, 2);
}

static ad_tensor refusal(nn_scope *net, nn_slice rows, void *user)
{
    (void)rows, (void)user;
    return ad_tape_fail_as(nn_tape(net), AD_ERROR_DATA, "the first cause");
}

static void job(nn_scope *net, nn_slice rows, void *user)
{
    layer(net, rows, user);
}

/* The call fails, and names the cause once. */
#define expect_cause(call, error, cause, cause_kind)                                               \
    do {                                                                                           \
        expect_error(call, error, "is NULL, after this failure: " cause);                          \
        assert_int_equal((error).kind, cause_kind);                                                \
    } while (0)

TEST(a_null_tape_is_a_tape_that_has_failed)
{
    ad_error error;
    ad_tape *tape = ad_tape_create(&(ad_tape_options){.tier = AD_TIER_COUNT}, &error);
    assert_null(tape);
    ad_tape_reset(tape);
    ad_tape_rewind(tape, ad_tape_mark(tape));
    assert_int_equal(ad_tape_settings(tape).threads, 0);
    assert_null(ad_tape_alloc(tape, 8));
    float value = 1;
    ad_shape image = AD_SHAPE(1, 1, 1, 1);
    ad_tensor x = ad_parameter(tape, image, &value, &value), pulled;
    ad_tensor y = ad_add(ad_from_floats(tape, image, &value), random_tensor(tape, 1, image));
    y = ad_conv(ad_upsample(ad_max_pool(y, 1, 1, 0), 2), x, AD_NONE, (ad_conv_options){0});
    y = ad_self_attention(ad_attention(ad_group_norm(ad_avg_pool(y, 1, 1, 0), 1, 0), x, x, 1), 1);
    y = ad_logsumexp(ad_linear(ad_gather(ad_pad(ad_transpose(y, 0, 1), 0, 1, 1), 0, x), x, x), 0);
    ad_vjp(y, y, 1, &x, &pulled);
    y = ad_jvp_constant(ad_jvp(ad_jacobian(ad_grad(pulled, x), 1, &x), 1, &x, &x), 1, &x, &x);
    assert_false(ad_backward(y) || ad_to_floats(y, &value) || !isnan(ad_value(y, 0)));
    assert_null(nn_bind(NULL, tape, NULL));
    expect_cause(ad_tape_ok(tape, &error), error, "the kernel tier", AD_ERROR_UNSUPPORTED);
    char text[200] = "";
    FILE *stream = fmemopen(text, sizeof text, "w");
    ad_tape_print(tape, stream);
    fclose(stream);
    assert_non_null(strstr(text, "the kernel tier"));
}

TEST(null_arrays_fail_the_tape)
{
    ad_error error;
    ad_tape *tape = new_tape((ad_tape_options){0});
    for (int call = 0; call < 8; call++) {
        ad_tape_reset(tape);
        ad_tensor x = ad_scalar(tape, 1), result;
        call == 0   ? (void)ad_from_floats(tape, AD_SHAPE(2), NULL)
        : call == 1 ? (void)ad_exp(ad_parameter(tape, AD_SHAPE(2), NULL, NULL))
        : call == 2 ? (void)ad_to_doubles(x, NULL)
        : call == 3 ? ad_vjp(x, x, 1, NULL, &result)
        : call == 4 ? ad_vjp(x, x, 1, &x, NULL)
        : call == 5 ? (void)ad_jvp(x, 1, NULL, &x)
        : call == 6 ? (void)ad_jvp_constant(x, 1, &x, NULL)
                    : (void)ad_jacobian(x, 1, NULL);
        expect_error(ad_tape_ok(tape, &error), error, "is NULL");
    }
    ad_tape_free(tape);
}

#define expect_first_cause(call) expect_cause(call, error, "the first cause", AD_ERROR_DATA)

TEST(null_parameters_carry_their_cause_through_every_call)
{
    ad_error error;
    nn_params *sound = nn_params_create(layer, NULL, AD_F32, 0, &error);
    nn_params *params = nn_params_create(refusal, NULL, AD_F32, 0, &error);
    assert_true(sound && !params);
    nn_params_copy(params, sound);
    nn_params_copy(sound, params);
    nn_params_randomise(params, 1);
    assert_false(nn_params_freeze(params, "only", true) || nn_params_count(params) ||
                 nn_params_entry(params, 0) || nn_params_find(params, "only.bias") ||
                 nn_params_dtype(params) || nn_params_size(params) || nn_params_values(params));
    nn_slice rows = {0, 0, 1};
    nn_train_options options = nn_train_defaults();
    nn_network network = {nn_mlp, AD_SHAPE(2)};
    expect_first_cause(nn_params_clone(params, AD_F64, &error));
    expect_first_cause(nn_check(params, layer, NULL, NULL, &error));
    expect_first_cause(nn_network_check(&network, params, NULL, &error));
    expect_first_cause(nn_row_gradients(params, layer, NULL, rows, (double[6]){0}, &error));
    expect_first_cause(nn_params_load(params, "never written", &error));
    expect_first_cause(nn_params_save(params, "never written", &error));
    assert_int_not_equal(access("never written", F_OK), 0);
    nn_workers *workers = nn_workers_create(params, NULL, &error);
    expect_first_cause(nn_workers_run(workers, rows, job, NULL, &error));
    nn_trainer *trainer = nn_trainer_create(params, &options, &error);
    assert_null(nn_trainer_state(trainer));
    expect_first_cause(nn_trainer_gradient(trainer, layer, NULL, NULL, &error));
    expect_first_cause(nn_trainer_row_gradients(trainer, layer, NULL, NULL, &error));
    expect_first_cause(nn_trainer_step(trainer, layer, NULL, NULL, &error));
    nn_params_free(sound);
}

TEST(a_null_scope_passes_through_every_layer)
{
    ad_error error;
    ad_tape *tape = new_tape((ad_tape_options){0});
    ad_tensor x = ad_full(tape, AD_SHAPE(1, 2, 2, 4), 1), t = ad_full(tape, AD_SHAPE(1, 1), 0);
    nn_scope *net = nn_bind(nn_params_create(refusal, NULL, AD_F32, 0, &error), tape, NULL);
    nn_set_training(net, 0, (nn_slice){0, 0, 1});
    assert_false(net || nn_tape(net) || nn_tensors(net) || nn_child(net, "child"));
    nn_parameter(net, "a", AD_SHAPE(1), (nn_init){0});
    nn_rms_norm(net, "a", nn_layer_norm(net, "b", nn_zero_linear(net, "c", x, 2)));
    nn_dropout(net, "a", nn_embedding(net, "b", t, 2, 2), 0.5);
    nn_adaptive_layer_norm(net, "a", nn_fourier_features(net, "b", x, 2, 1), t);
    nn_conv(net, "a", nn_group_norm(net, "b", x, 2), 3, 1, (ad_conv_options){.groups = 3});
    nn_attention(net, "a", x, 1);
    const nn_field fields[] = {nn_mlp, nn_resmlp, nn_unet, nn_dit};
    for (int i = 0; i < COUNT(fields); i++) {
        nn_network network = {fields[i], AD_SHAPE(2, 2, 4), .settings = {4, 1}};
        nn_field_input in = {t, x, .outputs = 1, .settings = &network.settings};
        assert_null(ad_data(fields[i](net, &in)));
        assert_null(ad_data(nn_network_apply(&network, net, in)));
    }
    expect_first_cause(ad_tape_ok(tape, &error));
    ad_tape_free(tape);
}

TEST(a_plugin_that_did_not_load_is_named_by_its_network)
{
    ad_error error;
    nn_network network = {nn_plugin_load("no_such_plugin.so", &error), AD_SHAPE(2)};
    expect_cause(nn_network_init(&network, AD_F32, 0, &error), error, "cannot load", AD_ERROR_FILE);
}

TEST(a_kind_survives_wrapping_and_the_tape)
{
    ad_error error;
    ad_fail_as(&error, AD_ERROR_FILE, "disk %d is full", 2);
    assert_false(ad_fail_within(&error, "saving %s", "a"));
    assert_string_equal(error.message, "saving a: disk 2 is full");
    assert_int_equal(error.kind, AD_ERROR_FILE);

    ad_tape *tape = new_tape((ad_tape_options){.trap_nan = true});
    ad_sum(ad_log(ad_scalar(tape, -1)), 5);
    assert_true(!ad_tape_ok(tape, &error) && error.kind == AD_ERROR_NOT_FINITE);
    ad_tape_reset(tape);
    ad_sum(ad_scalar(tape, 1), 5);
    assert_true(!ad_tape_ok(tape, &error) && error.kind == AD_ERROR_ARGUMENT);
    ad_tape_free(tape);
}

TEST(training_tells_divergence_from_lack_of_memory)
{
    ad_error error;
    nn_train_options options = nn_train_defaults();
    options.compute.threads = 1;
    double infinite = INFINITY;
    for (long doomed = 1, used = 1; doomed <= used + 1; doomed++) {
        long before = allocations_count();
        allocations_fail(doomed);
        nn_params *params = nn_params_create(layer, NULL, AD_F32, 0, &error);
        nn_trainer *trainer = nn_trainer_create(params, &options, &error);
        assert_false(nn_trainer_step(trainer, layer, &infinite, NULL, &error));
        allocations_fail(0);
        used = allocations_count() - before;
        assert_int_equal(error.kind, doomed <= used ? AD_ERROR_MEMORY : AD_ERROR_NOT_FINITE);
        nn_trainer_free(trainer);
        nn_params_free(params);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_null_tape_is_a_tape_that_has_failed),
        cmocka_unit_test(null_arrays_fail_the_tape),
        cmocka_unit_test(null_parameters_carry_their_cause_through_every_call),
        cmocka_unit_test(a_null_scope_passes_through_every_layer),
        cmocka_unit_test(a_plugin_that_did_not_load_is_named_by_its_network),
        cmocka_unit_test(a_kind_survives_wrapping_and_the_tape),
        cmocka_unit_test(training_tells_divergence_from_lack_of_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
