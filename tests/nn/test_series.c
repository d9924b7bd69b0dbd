/* Layers on series, and the example that is made of them. */
#include "examples/forecaster.c" /* NOLINT(bugprone-suspicious-include) */
#include "tests/support/engines.h"

enum { ROWS = 2, STEPS = 7, CHANNELS = 3 };

/* The velocity at step i must depend on step j of its row just if j is in (i - memory, i]. */
static void expect_causal(nn_field field, int memory)
{
    ad_error error;
    nn_network network = {field, AD_SHAPE(STEPS, CHANNELS), .settings = {8, 2, .time_features = 4}};
    nn_params *params = nn_network_init(&network, AD_F64, 0, &error);
    expect_ok(params && nn_network_check(&network, params, NULL, &error), error);
    nn_params_randomise(params, 0);
    ad_tape *tape = new_tape((ad_tape_options){AD_F64});
    nn_scope *net = nn_bind(params, tape, NULL);
    ad_tensor t = ad_full(tape, AD_SHAPE(ROWS, 1), 0.3);
    ad_tensor x = random_tensor(tape, 0, AD_SHAPE(ROWS, STEPS, CHANNELS));
    ad_tensor before = nn_network_apply(&network, net, (nn_field_input){t, x});
    for (int j = 0; j < STEPS; j++) {
        ad_tensor moved = ad_add(x, ad_unsqueeze(ad_one_hot(ad_scalar(tape, j), STEPS), 1));
        ad_tensor after = nn_network_apply(&network, net, (nn_field_input){t, moved});
        ad_tensor change = ad_sum(ad_abs(ad_sub(after, before)), -1);
        expect_tape_ok(tape);
        for (int i = 0; i < ROWS * STEPS; i++)
            assert_int_equal(ad_value(change, i) != 0, j <= i % STEPS && j > i % STEPS - memory);
    }
    ad_tape_free(tape);
    nn_params_free(params);
}

TEST(the_forecaster_sees_all_of_the_past_and_none_of_the_future)
{
    expect_causal(tapeflow_plugin.field, STEPS);
}

static ad_tensor causal_conv(nn_scope *net, const nn_field_input *in)
{
    return nn_conv(net, "conv", ad_pad(in->x, 1, 2, 0), CHANNELS, 3, (ad_conv_options){0});
}

TEST(a_convolution_padded_in_front_sees_only_its_window)
{
    expect_causal(causal_conv, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_forecaster_sees_all_of_the_past_and_none_of_the_future),
        cmocka_unit_test(a_convolution_padded_in_front_sees_only_its_window),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
