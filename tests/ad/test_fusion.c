/* The sweeps that are not recorded pass an activation's slope to the op beside it. */
#include "tests/support/engines.h"
#include <math.h>

static ad_tensor negated_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    (void)call, (void)input;
    return ad_neg(cotangent);
}

/* Activations beside products and sums: used once and twice, through views, and on a parameter. */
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
    ad_tensor summed = ad_mul(ad_sum(ad_square(h), 1), ad_sin(ad_add(ad_sum(h, -1), bias)));
    return ad_add(ad_add(ad_matmul(ad_tanh(batched), twice), summed),
                  ad_reshape(last, ad_shape_of(x)));
}

TEST(fused_slopes_match_finite_differences)
{
    ad_error error;
    for (int tier = AD_TIER_SCALAR; tier < AD_TIER_COUNT; tier++)
        for (int64_t width = 3; width < 20 && has_own_exact_kernels(tier); width += 7) {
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

TEST(a_constant_tangent_has_no_derivative_and_keeps_no_steps)
{
    ad_tape *tape = new_tape((ad_tape_options){AD_F64});
    ad_tensor x = ad_watch(ad_scalar(tape, 3)), tangent = ad_scalar(tape, 5);
    ad_tensor cube = ad_mul(ad_square(x), x);
    size_t before = ad_tape_mark(tape).tensors;
    ad_tensor change = ad_jvp_constant(cube, 1, &x, &tangent);
    assert_in_range(ad_tape_mark(tape).tensors - before, 1, 2);
    expect_near(ad_value(ad_grad(change, x), 0), 0, 0);
    expect_near(ad_value(ad_jvp_constant(x, 1, &x, &tangent), 0), 5, 0);
    expect_near(ad_value(ad_jvp_constant(tangent, 1, &x, &tangent), 0), 0, 0);
    expect_near(ad_value(change, 0), 3 * 9 * 5, 0);
    ad_tape_free(tape);
}

static ad_tensor times_a_constant_tangent(const ad_tensor *x, void *user)
{
    (void)user;
    ad_tensor one = ad_full(x->tape, ad_shape_of(*x), 1);
    return ad_mul(*x, ad_jvp_constant(ad_sin(ad_mul(*x, *x)), 1, x, &one));
}

TEST(the_checker_holds_a_constant_tangent_fixed)
{
    ad_error error;
    ad_check_input x = {"x", AD_SHAPE(5)};
    expect_ok(ad_check(times_a_constant_tangent, NULL, 1, &x, NULL, &error), error);
}

static void triple_forward(const ad_call *call, void *output)
{
    for (int64_t i = 0; i < ad_size(call->output); i++)
        ad_store(call->dtype, output, i, 3 * ad_value(call->inputs[0], i));
}

static ad_tensor rewinding_rule(const ad_call *call, int input, ad_tensor change)
{
    (void)input;
    ad_tensor tripled = ad_scale(change, 3);
    ad_mark mark = ad_tape_mark(call->tape);
    double one = ad_value(ad_exp(ad_scalar(call->tape, 0)), 0);
    ad_tape_rewind(call->tape, mark);
    return ad_mul(tripled, ad_full(call->tape, ad_shape_of(change), one));
}

TEST(a_rule_may_rewind_its_own_work)
{
    static const ad_op triple = {"triple", AD_SYMMETRIC, .forward = triple_forward,
                                 .pull = rewinding_rule};
    enum { SIZE = 64 };
    double values[SIZE] = {0}, gradient[SIZE];
    ad_tape *tape = new_tape((ad_tape_options){AD_F64});
    ad_tensor x = ad_parameter(tape, AD_SHAPE(SIZE), values, gradient);
    ad_tensor y = ad_apply(&triple, 1, &x, NULL, 0), ones = ad_full(tape, AD_SHAPE(SIZE), 1);
    ad_tensor pushed = ad_jvp_constant(y, 1, &x, &ones);
    assert_true(ad_backward(y));
    for (int i = 0; i < SIZE; i++) {
        expect_near(ad_value(pushed, i), 3, 0);
        expect_near(gradient[i], 3, 0);
    }
    ad_tape_free(tape);
}

static ad_tensor backward_rule(const ad_call *call, int input, ad_tensor change)
{
    ad_backward(call->inputs[input]);
    return change;
}

TEST(a_rule_may_not_call_backward)
{
    static const ad_op op = {"nested", AD_SYMMETRIC, .forward = triple_forward,
                             .pull = backward_rule};
    double value = 1, gradient;
    ad_error error;
    ad_tape *tape = new_tape((ad_tape_options){AD_F64});
    ad_tensor x = ad_parameter(tape, AD_SHAPE(1), &value, &gradient);
    assert_false(ad_backward(ad_apply(&op, 1, &x, NULL, 0)));
    expect_error(ad_tape_ok(tape, &error), error, "must use ad_vjp()");
    ad_tape_free(tape);
}

static ad_tensor cube_root(ad_tensor x)
{
    return ad_pow(x, 1.0 / 3);
}

/* Each function is vertical at one element, and what meets its slope there is a positive sum with a
 * negative or zero term: from two uses, from two inputs, or from the blocks of a deep product. */
static void infinite_slopes(ad_tape *tape, double precision)
{
    (void)precision;
    enum { WIDE = 20, DEEP = 3000, AT = WIDE - 1 };
    static const struct {
        ad_tensor (*function)(ad_tensor x);
        double vertical_at;
    } cases[] = {{ad_sqrt, 0}, {ad_log, 0}, {cube_root, 0}, {ad_exp, 800}, {ad_square, INFINITY}};
    for (int i = 0; i < 2 * COUNT(cases); i++, ad_tape_reset(tape)) {
        ad_shape shape = AD_SHAPE(1, WIDE);
        ad_tensor ones = ad_full(tape, shape, 1), gradient = ad_full(tape, shape, 0);
        ad_tensor values = ad_concat(ad_slice(ones, 1, 0, AT),
                                     ad_full(tape, AD_SHAPE(1, 1), cases[i / 2].vertical_at), 1);
        ad_tensor x = ad_parameter(tape, shape, ad_data(values), (void *)ad_data(gradient));
        ad_tensor y = cases[i / 2].function(x);
        ad_tensor first_column = ad_pad(ad_full(tape, AD_SHAPE(WIDE, 1), 1), 1, 0, DEEP);
        ad_tensor loss =
            i % 2 ? ad_matmul(y, first_column) : ad_add(ad_scale(y, 3), ad_scale(y, -1));
        assert_true(ad_backward(loss));
        assert_true(ad_value(ad_grad(loss, x), AT) == INFINITY &&
                    ad_value(gradient, AT) == INFINITY);

        ad_tensor inputs[] = {x, ad_watch(ones)}, tangents[] = {ones, ad_full(tape, shape, 0)};
        y = cases[i / 2].function(ad_mul(x, inputs[1]));
        if (isfinite(cases[i / 2].vertical_at))
            assert_true(ad_value(ad_jvp_constant(y, 2, inputs, tangents), AT) == INFINITY);
    }
}

TEST(an_infinite_slope_is_infinite_in_every_sweep)
{
    on_every_engine(infinite_slopes, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fused_slopes_match_finite_differences),
        cmocka_unit_test(a_view_with_its_own_rule_is_not_passed_over),
        cmocka_unit_test(a_constant_tangent_has_no_derivative_and_keeps_no_steps),
        cmocka_unit_test(the_checker_holds_a_constant_tangent_fixed),
        cmocka_unit_test(a_rule_may_rewind_its_own_work),
        cmocka_unit_test(a_rule_may_not_call_backward),
        cmocka_unit_test(an_infinite_slope_is_infinite_in_every_sweep),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
