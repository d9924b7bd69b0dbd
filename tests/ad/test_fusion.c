/* The sweeps that are not recorded pass an activation's slope to the op beside it. */
#include "tests/support/engines.h"

static ad_tensor negated_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    (void)call, (void)input;
    return ad_neg(cotangent);
}

/* Activations before and after products: used once and twice, through views, and on a parameter. */
static ad_tensor layers(const ad_tensor *in, void *user)
{
    (void)user;
    ad_tensor x = in[0], weight = in[1], bias = in[2];
    ad_tensor h = ad_silu(ad_linear(ad_tanh(x), weight, bias));
    ad_tensor twice = ad_linear(h, weight, bias), gate = ad_sigmoid(twice);
    ad_tensor mixed = ad_gelu(ad_mul(ad_matmul(h, ad_sin(weight)), gate));
    ad_tensor batched = ad_matmul_transposed(mixed, false, ad_softplus(twice), true);
    ad_tensor flat = ad_reshape(ad_elu(ad_mul(mixed, bias)), AD_SHAPE(-1, ad_dim(x, -1)));
    ad_tensor last = ad_cos(ad_linear(flat, weight, AD_NONE));
    return ad_add(ad_matmul(ad_tanh(batched), twice), ad_reshape(last, ad_shape_of(x)));
}

TEST(fused_slopes_match_finite_differences)
{
    ad_error error;
    for (int tier = AD_TIER_SCALAR; tier < AD_TIER_COUNT; tier++)
        for (int64_t width = 3; width < 20 && ad_tier_available(tier); width += 7) {
            ad_check_input inputs[] = {{"x", AD_SHAPE(2, 7, width)},
                                       {"weight", AD_SHAPE(width, width)},
                                       {"bias", AD_SHAPE(width)}};
            ad_check_options options = {.seed = width, .tier = tier};
            expect_ok(ad_check(layers, NULL, 3, inputs, &options, &error), error);
        }
}

TEST(a_view_with_its_own_rule_is_not_passed_over)
{
    static const ad_op reversal = {"reversal", AD_LINEAR, .pull = negated_pull};
    ad_tape *tape = new_tape((ad_tape_options){AD_F64});
    double value = 3, gradient;
    ad_tensor square = ad_square(ad_parameter(tape, AD_SHAPE(1, 1), &value, &gradient));
    ad_tensor reversed = ad_apply(&reversal, 1, &square, NULL, 0);
    assert_true(ad_backward(ad_matmul(reversed, ad_full(tape, AD_SHAPE(1, 1), 5))));
    expect_near(gradient, -2 * 3 * 5, 0);
    ad_tape_free(tape);
}

TEST(a_constant_tangent_has_no_derivative_and_leaves_one_tensor)
{
    ad_tape *tape = new_tape((ad_tape_options){AD_F64});
    ad_tensor x = ad_watch(ad_scalar(tape, 3)), tangent = ad_scalar(tape, 5);
    ad_tensor cube = ad_mul(ad_square(x), x);
    size_t before = ad_tape_mark(tape).tensors;
    ad_tensor change = ad_jvp_constant(cube, 1, &x, &tangent);
    assert_int_equal(ad_tape_mark(tape).tensors, before + 1);
    expect_near(ad_value(ad_grad(change, x), 0), 0, 0);
    expect_near(ad_value(ad_jvp_constant(x, 1, &x, &tangent), 0), 5, 0);
    expect_near(ad_value(ad_jvp_constant(tangent, 1, &x, &tangent), 0), 0, 0);
    expect_near(ad_value(change, 0), 3 * 9 * 5, 0);
    ad_tape_free(tape);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fused_slopes_match_finite_differences),
        cmocka_unit_test(a_view_with_its_own_rule_is_not_passed_over),
        cmocka_unit_test(a_constant_tangent_has_no_derivative_and_leaves_one_tensor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
