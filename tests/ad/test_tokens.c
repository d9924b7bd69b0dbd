/* Ops with an index for each row, against plain loops. */
#include "tests/support/engines.h"
#include <math.h>

static void check_rows(ad_tape *tape, int64_t rows, int64_t count, double offset, double precision)
{
    ad_shape shape = AD_SHAPE(rows, 1, count);
    ad_tensor values = ad_shift(ad_scale(random_tensor(tape, 1, shape), 4), offset);
    ad_tensor gradient = ad_full(tape, shape, NAN),
              weights = random_tensor(tape, 2, AD_SHAPE(rows, 1, 1));
    ad_tensor x = ad_parameter(tape, shape, ad_data(values), (void *)ad_data(gradient));
    ad_tensor unit = ad_uniform(tape, ad_stream_named(0, "index", 0), 0, AD_SHAPE(rows, 1));
    ad_tensor indices = ad_floor(ad_scale(unit, (double)count - 0.01));
    ad_tensor hot = ad_one_hot(indices, count), picked = ad_pick(x, indices);
    ad_tensor logs = ad_log_softmax(x), loss = ad_cross_entropy(x, indices);
    assert_true(ad_backward(ad_mul(loss, weights)));
    assert_true(ad_shape_equal(ad_shape_of(hot), shape) &&
                ad_shape_equal(ad_shape_of(picked), ad_shape_of(weights)) &&
                ad_shape_equal(ad_shape_of(loss), ad_shape_of(weights)));
    for (int64_t row = 0; row < rows; row++) {
        int64_t first = row * count, right = first + (int64_t)ad_value(indices, row);
        long double total = 0;
        for (int64_t i = first; i < first + count; i++)
            total += expl(ad_value(x, i) - offset);
        for (int64_t i = first; i < first + count; i++) {
            double expected = (double)(ad_value(x, i) - offset - logl(total));
            expect_near(ad_value(hot, i), i == right, 0);
            expect_near(ad_value(logs, i), expected, precision * (1 - expected));
            expect_near(ad_value(gradient, i),
                        ad_value(weights, row) * (exp(expected) - (i == right)), 4 * precision);
            if (i == right)
                expect_near(ad_value(loss, row), -expected, precision * (1 - expected));
        }
        expect_near(ad_value(picked, row), ad_value(x, right), 0);
    }
    ad_tape_reset(tape);
}

static void many_shapes(ad_tape *tape, double precision)
{
    for (int64_t count = 1; count < 40; count += 3)
        check_rows(tape, 1 + count % 7, count, count % 2 ? -1e4 : 1e4, precision);
    check_rows(tape, 203, 131, 0, precision); /* enough for threads */
}

TEST(token_ops_match_their_formulas)
{
    on_every_engine(many_shapes, 3);
}

static void ruled_out(ad_tape *tape, double precision)
{
    const double logits[] = {log(3), -INFINITY, 0, 0, -INFINITY, 0, 0, NAN, 0};
    ad_tensor gradient = ad_full(tape, AD_SHAPE(3, 3), 0);
    ad_tensor x =
        ad_parameter(tape, AD_SHAPE(3, 3), ad_data(ad_from_doubles(tape, AD_SHAPE(9), logits)),
                     (void *)ad_data(gradient));
    ad_tensor loss = ad_cross_entropy(x, ad_from_doubles(tape, AD_SHAPE(3), (double[]){2, 1, 0}));
    expect_near(ad_value(loss, 0), log(4), precision);
    assert_true(ad_value(loss, 1) == INFINITY && isnan(ad_value(loss, 2)));
    assert_true(ad_value(ad_log_softmax(x), 1) == -INFINITY && ad_backward(loss));
    const double expected[] = {0.75, 0, -0.75, 0.5, -1, 0.5};
    for (int i = 0; i < COUNT(expected); i++) {
        expect_near(ad_value(gradient, i), expected[i], precision);
        expect_near(ad_value(ad_grad(loss, x), i), expected[i], precision);
    }
}

TEST(a_logit_of_minus_infinity_rules_its_class_out)
{
    on_every_engine(ruled_out, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(token_ops_match_their_formulas),
        cmocka_unit_test(a_logit_of_minus_infinity_rules_its_class_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
