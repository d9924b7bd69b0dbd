/* Errors, handles and settings. */
#include "tests/support/engines.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Gives each misuse a fresh x [2, 3]. */
#define expect_misuse(expression, words)                                                           \
    (ad_tape_reset(tape), x = ad_full(tape, AD_SHAPE(2, 3), 1), (void)(expression),                \
     expect_error(ad_tape_ok(tape, &error), error, words))

TEST(misuse_names_the_op_and_the_shapes)
{
    ad_error error;
    ad_tape *tape = new_tape((ad_tape_options){0}), *other = new_tape((ad_tape_options){0});
    ad_tensor x;
    expect_misuse(ad_add(x, ad_transpose(x, 0, 1)),
                  "add([2, 3], [3, 2]): the shapes do not broadcast");
    expect_misuse(ad_matmul(x, x), "matmul([2, 3], [2, 3]): the inner sizes 3 and 2 differ");
    expect_misuse(ad_linear(x, x, x), "one element per output");
    expect_misuse(ad_reshape(x, AD_SHAPE(4, -1)), "do not fit [4, -1]");
    expect_misuse(ad_reshape(x, AD_SHAPE(3)), "another number of elements");
    expect_misuse(ad_sum(x, 2), "sum([2, 3]): there is no axis 2");
    expect_misuse(ad_sum_to(x, AD_SHAPE(2)), "cannot reduce to [2]");
    expect_misuse(ad_broadcast(x, AD_SHAPE(3)), "cannot broadcast to [3]");
    expect_misuse(ad_slice(x, 1, 2, 2), "no 2 positions from 2");
    expect_misuse(ad_pad(x, 1, -1, 0), "cannot add");
    expect_misuse(ad_concat(x, ad_sum(x, 0), 1), "may differ only along axis 1");
    expect_misuse(ad_permute(x, (int[]){1, 1}), "each axis once");
    expect_misuse(ad_gather(x, 0, ad_scalar(tape, 2)), "index 2 is not a whole number from 0 to 1");
    expect_misuse(ad_gather(x, 0, ad_scalar(tape, NAN)), "not a whole number");
    expect_misuse(ad_one_hot(x, 1), "one_hot([2, 3]): index 1 is not a whole number from 0 to 0");
    expect_misuse(ad_one_hot(x, 0), "no tensor can have the shape [2, 3, 0]");
    expect_misuse(ad_pick(x, ad_full(tape, AD_SHAPE(2), -1)), "index -1 is not");
    expect_misuse(ad_pick(x, x), "pick([2, 3], [2, 3]): values [..., k] need indices [...]");
    expect_misuse(ad_pick(ad_sum_all(x), ad_sum_all(x)), "need indices");
    expect_misuse(ad_cross_entropy(x, ad_full(tape, AD_SHAPE(2), 0.5)), "index 0.5 is not");
    expect_misuse(ad_cumsum(x, 2), "cumsum([2, 3]): there is no axis 2");
    expect_misuse(ad_concat_all(6, (ad_tensor[]){x, x, x, x, x, ad_sum_all(x)}, 1),
                  "input 6 is []");
    expect_misuse(ad_softmax(ad_sum_all(x)), "no last axis");
    expect_misuse(ad_mul(x, AD_NONE), "mul: input 2 is absent");
    expect_misuse(ad_mul(x, ad_scalar(other, 1)), "on another tape");
    expect_misuse(ad_jvp(x, 1, &x, (ad_tensor[]){ad_sum(x, 0)}), "tangent has shape [1, 3]");
    expect_misuse(ad_value(x, 6), "no element 6");
    expect_misuse(ad_broadcast(x, AD_SHAPE(INT64_MAX / 2, 2, 3)), "no tensor can have the shape");
    expect_misuse(ad_mul(x, ad_full(tape, AD_SHAPE(0), 1)), "no tensor can have the shape [0]");
    ad_tape_free(tape);
    ad_tape_free(other);
}

TEST(the_first_error_sticks_until_a_reset)
{
    ad_error error;
    ad_tape *tape = new_tape((ad_tape_options){0});
    ad_tensor x = ad_scalar(tape, 1), bad = ad_tape_fail(tape, "first");
    ad_tensor later = ad_layer_norm(ad_linear(ad_concat(bad, x, 3), x, bad), 0);
    assert_false(ad_backward(ad_grad(ad_jacobian(later, 1, &x), x)));
    assert_true(isnan(ad_value(x, 0)) && !ad_data(later));
    assert_false(ad_tape_ok(tape, &error));
    assert_string_equal(error.message, "first");
    ad_tape_reset(tape);
    expect_near(ad_value(ad_exp(ad_scalar(tape, 0)), 0), 1, 0);
    ad_tape_free(tape);
}

TEST(a_stale_handle_is_an_error)
{
    ad_error error;
    ad_tape *tape = new_tape((ad_tape_options){0});
    ad_tensor kept = ad_scalar(tape, 1);
    ad_mark mark = ad_tape_mark(tape);
    ad_tensor dropped = ad_scalar(tape, 2);
    ad_tape_rewind(tape, mark);
    expect_near(ad_value(ad_shift(kept, 5), 0), 6, 0);
    ad_exp(dropped);
    expect_error(ad_tape_ok(tape, &error), error, "reset or rewound");
    ad_tape_reset(tape);
    ad_add(ad_scalar(tape, 1), kept);
    expect_error(ad_tape_ok(tape, &error), error, "reset or rewound");
    ad_tape_free(tape);
}

TEST(a_rebound_parameter_is_packed_afresh)
{
    ad_tape *tape = new_tape((ad_tape_options){0});
    float weight[4] = {1, 0, 0, 1};
    ad_tensor x = ad_full(tape, AD_SHAPE(1, 2), 1);
    ad_mark mark = ad_tape_mark(tape);
    for (int round = 1; round < 4; round++, ad_tape_rewind(tape, mark)) {
        weight[0] = (float)round;
        ad_tensor w = ad_parameter(tape, AD_SHAPE(2, 2), weight, NULL);
        expect_near(ad_value(ad_matmul(ad_matmul(x, w), w), 0), round * round, 0);
    }
    ad_tape_free(tape);
}

TEST(the_trap_names_the_first_op_that_yields_nan)
{
    ad_error error;
    ad_tape *tape = new_tape((ad_tape_options){.trap_nan = true});
    ad_tanh(ad_log(ad_from_floats(tape, AD_SHAPE(2), (float[]){1, -1})));
    expect_error(ad_tape_ok(tape, &error), error, "log([2]): element 1 is NaN");
    ad_tape_free(tape);
}

TEST(the_tape_prints)
{
    ad_tape *tape = new_tape((ad_tape_options){0});
    ad_square(ad_from_floats(tape, AD_SHAPE(2), (float[]){3, 4}));
    char text[100] = "";
    FILE *stream = fmemopen(text, sizeof text, "w");
    ad_tape_print(tape, stream);
    fclose(stream);
    assert_string_equal(text, "%0 = constant() [2] 3 4\n%1 = square(%0) [2] 9 16\n");
    ad_tape_free(tape);
}

TEST(the_environment_forces_a_tier)
{
    ad_error error;
    setenv("TAPEFLOW_TIER", "scalar", 1);
    ad_tape *tape = new_tape((ad_tape_options){0});
    assert_int_equal(ad_tape_settings(tape).tier, AD_TIER_SCALAR);
    ad_tape_free(tape);
    setenv("TAPEFLOW_TIER", "mmx", 1);
    expect_error(ad_tape_create(NULL, &error), error, "\"mmx\"");
    unsetenv("TAPEFLOW_TIER");
}

TEST(gradient_buffers_that_overlap_get_the_sum)
{
    enum { SIZE = 24, PARAMETERS = 5 };
    ad_tape *tape = new_tape((ad_tape_options){AD_F64});
    for (int round = 0; round < 200; round++, ad_tape_reset(tape)) {
        ad_stream stream = ad_stream_named(0, "overlap", round);
        double values[SIZE] = {0}, gradient[SIZE], expected[SIZE];
        for (int i = 0; i < SIZE; i++)
            gradient[i] = expected[i] = NAN;
        ad_tensor loss = ad_scalar(tape, 0);
        for (int p = 0; p < PARAMETERS; p++) {
            int64_t first = round ? (int64_t)ad_draw_below(stream, 2 * p, SIZE - 6) : 0;
            int64_t count = round ? 1 + (int64_t)ad_draw_below(stream, 2 * p + 1, 6) : 6;
            ad_tensor x = ad_parameter(tape, AD_SHAPE(count), values + first, gradient + first);
            int weight = p == round % 7 ? 0 : 1 << p; /* one may go unused */
            loss = weight ? ad_add(loss, ad_sum_all(ad_scale(x, weight))) : loss;
            for (int64_t i = first; i < first + count; i++)
                expected[i] = (isnan(expected[i]) ? 0 : expected[i]) + weight;
        }
        for (int sweeps = 1; sweeps <= 2; sweeps++) {
            assert_true(ad_backward(loss));
            for (int i = 0; i < SIZE; i++)
                assert_true(isnan(expected[i]) ? isnan(gradient[i])
                                               : gradient[i] == sweeps * expected[i]);
        }
    }
    ad_tape_free(tape);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(misuse_names_the_op_and_the_shapes),
        cmocka_unit_test(the_first_error_sticks_until_a_reset),
        cmocka_unit_test(a_stale_handle_is_an_error),
        cmocka_unit_test(a_rebound_parameter_is_packed_afresh),
        cmocka_unit_test(the_trap_names_the_first_op_that_yields_nan),
        cmocka_unit_test(the_tape_prints),
        cmocka_unit_test(the_environment_forces_a_tier),
        cmocka_unit_test(gradient_buffers_that_overlap_get_the_sum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
