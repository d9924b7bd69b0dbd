#include "ad/op_cases.h"
#include "tests/support/engines.h"
#include <math.h>

TEST(every_op_matches_central_differences_on_every_tier)
{
    ad_error error;
    for (int tier = AD_TIER_SCALAR; tier < AD_TIER_COUNT; tier++)
        for (uint64_t seed = 0; seed < 3 && has_own_exact_kernels(tier); seed++)
            expect_ok(ad_check_ops(&(ad_check_options){.seed = seed, .tier = tier}, &error), error);
}

/* The case's output and its inputs' gradients, joined in one vector. */
static ad_tensor value_and_gradients(ad_tape *tape, const ad_op_case *op, int64_t largest)
{
    ad_shape shapes[AD_CASE_INPUTS];
    ad_tensor inputs[AD_CASE_INPUTS], gradients[AD_CASE_INPUTS];
    int count = ad_op_case_shapes(op, ad_stream_named(1, op->name, 0), largest, shapes);
    for (int i = 0; i < count; i++) {
        /* Uniform draws are the same in both types, so that no kink lies between them. */
        ad_tensor unit = ad_uniform(tape, ad_stream_named(i, "input", 0), 0, shapes[i]);
        gradients[i] = ad_full(tape, shapes[i], NAN);
        inputs[i] = ad_parameter(tape, shapes[i], ad_data(ad_scale(ad_shift(unit, -0.5), 4)),
                                 (void *)ad_data(gradients[i]));
    }
    ad_tensor y = ad_op_case_apply(op, inputs), all = ad_reshape(y, AD_SHAPE(-1));
    ad_backward(ad_mul(y, random_tensor(tape, 9, ad_shape_of(y))));
    for (int i = 0; i < count; i++)
        all = ad_concat(all, ad_reshape(gradients[i], AD_SHAPE(-1)), 0);
    return all;
}

static void against_float64(ad_tape *tape, double precision)
{
    ad_tape *exact = new_tape((ad_tape_options){AD_F64, .threads = 1});
    for (int index = 0; ad_op_case_at(index); index++) {
        ad_tensor expected = value_and_gradients(exact, ad_op_case_at(index), 45);
        ad_tensor actual = value_and_gradients(tape, ad_op_case_at(index), 45);
        double error = 0, norm = 0;
        for (int64_t i = 0; i < ad_size(expected); i++) {
            error += pow(ad_value(actual, i) - ad_value(expected, i), 2);
            norm += pow(ad_value(expected, i), 2);
        }
        if (!(sqrt(error / norm) < 20 * precision))
            fail_msg("%s differs by %g", ad_op_case_at(index)->name, sqrt(error / norm));
        ad_tape_reset(exact);
        ad_tape_reset(tape);
    }
    ad_tape_free(exact);
}

TEST(types_tiers_and_threads_agree)
{
    on_every_engine(against_float64, 3);
}

/* ---- An op of the test's own: x^3, whose slope is `factor` x^2 ---- */

static void cube_forward(const ad_call *call, void *output)
{
    for (int64_t i = 0; i < ad_size(call->output); i++)
        ad_store(call->dtype, output, i, pow(ad_value(call->inputs[0], i), 3));
}

static ad_tensor cube_slope(const ad_call *call, int input)
{
    return ad_scale(ad_square(call->inputs[input]), *(const double *)call->settings);
}

static ad_tensor cube_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    return ad_mul(cotangent, cube_slope(call, input));
}

static ad_tensor wrong_push(const ad_call *call, int input, ad_tensor tangent)
{
    return ad_scale(cube_pull(call, input, tangent), 1.01);
}

typedef struct {
    ad_op op;
    double factor;
} cube;

static ad_tensor uses_cube(const ad_tensor *inputs, void *user)
{
    const cube *c = user;
    ad_tensor h = ad_tanh(ad_maximum(inputs[1], inputs[1])); /* a tie is no fault */
    return ad_mul(ad_sin(inputs[0]), ad_apply(&c->op, 1, &h, &c->factor, sizeof c->factor));
}

static bool check_cube(cube c, int64_t size, ad_error *error)
{
    c.op.name = "cube";
    c.op.forward = cube_forward;
    ad_check_input inputs[] = {{"first", AD_SHAPE(size)}, {"second", AD_SHAPE(size)}};
    return ad_check(uses_cube, &c, 2, inputs, NULL, error);
}

TEST(the_checker_names_a_planted_fault)
{
    ad_error error;
    ad_op pointwise = {.kind = AD_POINTWISE, .slope = cube_slope};
    for (int64_t size = 3; size < 1000; size *= 100) {
        expect_ok(check_cube((cube){pointwise, 3}, size, &error), error);
        expect_error(check_cube((cube){pointwise, 3.0001}, size, &error), error, "in \"second\"");
        expect_error(false, error, "the op \"cube\" is at fault");
        expect_error(check_cube((cube){pointwise, NAN}, size, &error), error, "\"second\"");
        expect_error(check_cube((cube){{.pull = cube_pull, .push = wrong_push}, 3}, size, &error),
                     error, "the op \"cube\" is at fault");
    }
}

static ad_tensor cube_in_forward_mode(const ad_tensor *inputs, void *user)
{
    return ad_jvp(uses_cube(inputs, user), 2, inputs, inputs);
}

/* The first input meets a wrong forward rule, and the second an op with none. */
static ad_tensor both_cubes(const ad_tensor *inputs, void *user)
{
    static const ad_op op = {"wrong", .forward = cube_forward, .pull = cube_pull,
                             .push = wrong_push};
    ad_tensor first = ad_apply(&op, 1, inputs, &(double){3}, sizeof(double));
    return uses_cube((ad_tensor[]){first, inputs[1]}, user);
}

TEST(an_op_with_only_a_reverse_rule_is_checked_in_that_mode)
{
    ad_error error;
    cube right = {{"cube", .forward = cube_forward, .pull = cube_pull}, 3};
    expect_ok(check_cube(right, 20, &error), error);
    expect_error(check_cube((cube){right.op, 3.0001}, 20, &error), error, "\"cube\" is at fault");
    ad_check_input inputs[] = {{"first", AD_SHAPE(3)}, {"second", AD_SHAPE(3)}};
    expect_error(ad_check(cube_in_forward_mode, &right, 2, inputs, NULL, &error), error, "`push`");
    expect_error(ad_check(both_cubes, &right, 2, inputs, NULL, &error), error, "\"wrong\" is at");
}

/* ---- Another: a b, declared as linear in each factor ---- */

static void product_forward(const ad_call *call, void *output)
{
    for (int64_t i = 0; i < ad_size(call->output); i++)
        ad_store(call->dtype, output, i,
                 ad_value(call->inputs[0], i) * ad_value(call->inputs[1], i));
}

static ad_tensor product_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    return ad_mul(cotangent, call->inputs[1 - input]);
}

static ad_tensor uses_product(const ad_tensor *inputs, void *user)
{
    (void)user;
    static const ad_op op = {"product", AD_MULTILINEAR, .forward = product_forward,
                             .pull = product_pull};
    return ad_apply(&op, 2, (ad_tensor[]){ad_sin(inputs[0]), ad_add(inputs[0], inputs[1])}, NULL,
                    0);
}

TEST(a_multilinear_op_gets_forward_mode_from_its_class)
{
    ad_error error;
    ad_check_input inputs[] = {{"a", AD_SHAPE(3, 5)}, {"b", AD_SHAPE(3, 5)}};
    expect_ok(ad_check(uses_product, NULL, 2, inputs, NULL, &error), error);
}

static ad_tensor times_zero(const ad_tensor *inputs, void *user)
{
    (void)user;
    return ad_scale(inputs[0], 0);
}

TEST(a_missing_rule_or_an_empty_check_is_an_error)
{
    ad_error error;
    expect_error(check_cube((cube){{.kind = AD_POINTWISE}, 3}, 2, &error), error, "`slope`");
    expect_error(check_cube((cube){{.push = cube_pull}, 3}, 2, &error), error, "`pull`");
    expect_error(ad_check(times_zero, NULL, 1, &(ad_check_input){"x", AD_SHAPE(2)}, NULL, &error),
                 error, "proves nothing");
}

static void higher_orders(ad_tape *tape, double precision)
{
    ad_tensor x = ad_watch(ad_scalar(tape, 0.3)), derivative = ad_exp(ad_sin(x));
    for (int order = 0; order < 3; order++)
        derivative = order == 1 ? ad_jvp(derivative, 1, &x, (ad_tensor[]){ad_scalar(tape, 1)})
                                : ad_grad(derivative, x);
    double s = sin(0.3), c = cos(0.3);
    expect_near(ad_value(derivative, 0), exp(s) * c * (c * c - 3 * s - 1), 10 * precision);
}

TEST(a_third_derivative_matches_its_closed_form)
{
    on_every_engine(higher_orders, 1);
}

static void jacobians(ad_tape *tape, double precision)
{
    for (int64_t rows = 2; rows < 10; rows += 7) { /* by rows, then by columns */
        ad_tensor matrix = random_tensor(tape, 1, AD_SHAPE(rows, 4));
        ad_tensor inputs[] = {random_tensor(tape, 2, AD_SHAPE(3)),
                              random_tensor(tape, 3, AD_SHAPE(1))};
        ad_tensor y = ad_sin(ad_linear(ad_concat(inputs[0], inputs[1], 0), matrix, AD_NONE));
        ad_tensor outer = ad_cos(ad_linear(ad_concat(inputs[0], inputs[1], 0), matrix, AD_NONE));
        ad_tensor jacobian = ad_jacobian(y, 2, inputs);
        for (int64_t i = 0; i < rows * 4; i++)
            expect_near(ad_value(jacobian, i), ad_value(outer, i / 4) * ad_value(matrix, i),
                        4 * precision);
    }
}

TEST(the_jacobian_matches_its_closed_form)
{
    on_every_engine(jacobians, 1);
}

TEST(inputs_count_as_independent)
{
    ad_tape *tape = new_tape((ad_tape_options){0});
    ad_tensor t = ad_scalar(tape, 2), x = ad_scale(t, 3), y = ad_mul(x, t),
              one = ad_scalar(tape, 1);
    ad_tensor partial[2];
    ad_vjp(y, one, 2, (ad_tensor[]){t, x}, partial);
    expect_near(ad_value(partial[0], 0), 6, 0);
    expect_near(ad_value(partial[1], 0), 2, 0);
    expect_near(ad_value(ad_jvp(y, 2, (ad_tensor[]){t, x}, (ad_tensor[]){one, one}), 0), 8, 0);
    expect_near(ad_value(ad_grad(y, t), 0), 12, 0);
    expect_near(ad_value(ad_grad(x, y), 0), 0, 0);
    ad_tape_free(tape);
}

TEST(backward_overwrites_once_and_then_adds)
{
    ad_tape *tape = new_tape((ad_tape_options){0});
    float value = 3, used = NAN, unused = NAN;
    ad_tensor x = ad_parameter(tape, AD_SHAPE(1), &value, &used);
    ad_parameter(tape, AD_SHAPE(1), &value, &unused);
    ad_tensor y = ad_mul(x, x);
    ad_mark before = ad_tape_mark(tape);
    assert_true(ad_backward(y));
    expect_near(used, 6, 0);
    expect_near(unused, 0, 0);
    assert_true(ad_backward(y) && ad_backward(x));
    expect_near(used, 13, 0);
    assert_int_equal(ad_tape_mark(tape).bytes, before.bytes);
    ad_tape_free(tape);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_op_matches_central_differences_on_every_tier),
        cmocka_unit_test(types_tiers_and_threads_agree),
        cmocka_unit_test(the_checker_names_a_planted_fault),
        cmocka_unit_test(an_op_with_only_a_reverse_rule_is_checked_in_that_mode),
        cmocka_unit_test(a_multilinear_op_gets_forward_mode_from_its_class),
        cmocka_unit_test(a_missing_rule_or_an_empty_check_is_an_error),
        cmocka_unit_test(a_third_derivative_matches_its_closed_form),
        cmocka_unit_test(the_jacobian_matches_its_closed_form),
        cmocka_unit_test(inputs_count_as_independent),
        cmocka_unit_test(backward_overwrites_once_and_then_adds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
