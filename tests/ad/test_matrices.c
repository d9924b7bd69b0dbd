/* solve, cholesky and logdet, against matrices that were built from their answers. */
#include "tests/ad/misuse.h"
#include <math.h>

static void expect_close(ad_tensor actual, ad_tensor expected, double tolerance)
{
    expect_tape_ok(actual.tape);
    assert_true(ad_shape_equal(ad_shape_of(actual), ad_shape_of(expected)));
    expect_near(ad_value(ad_max(ad_reshape(ad_abs(ad_sub(actual, expected)), AD_SHAPE(-1)), 0), 0),
                0, tolerance);
}

static ad_tensor count_up(ad_tape *tape, ad_shape shape)
{
    return ad_shift(ad_cumsum(ad_full(tape, shape, 1), 0), -1);
}

/* Lower triangular, well conditioned, and with `diagonal` [count, 1, n] on its diagonal. */
static ad_tensor random_lower(int seed, ad_tensor diagonal)
{
    ad_tape *tape = diagonal.tape;
    int64_t n = ad_dim(diagonal, -1);
    ad_tensor column = count_up(tape, AD_SHAPE(n));
    ad_tensor below = ad_greater(count_up(tape, AD_SHAPE(n, 1)), column);
    ad_tensor entries = random_tensor(tape, seed, AD_SHAPE(ad_dim(diagonal, 0), n, n));
    return ad_mul_add(ad_one_hot(column, n), diagonal,
                      ad_mul(below, ad_scale(entries, 0.5 / (double)n)));
}

static void known_answers(ad_tape *tape, double precision)
{
    enum { BATCH = 203 };
    for (int64_t n = 1; n < 20; n += n / 2 + 1, ad_tape_reset(tape)) {
        ad_tensor logs = ad_scale(ad_sin(random_tensor(tape, 0, AD_SHAPE(BATCH, 1, n))), 0.3);
        ad_tensor lower = random_lower(1, ad_exp(logs));
        ad_tensor other = random_lower(2, ad_full(tape, ad_shape_of(logs), -1));
        expect_close(ad_cholesky(ad_matmul_transposed(lower, false, lower, true)), lower,
                     5 * precision);

        /* Rows in reverse order need pivoting. */
        ad_tensor reversed = ad_shift(ad_neg(count_up(tape, AD_SHAPE(n))), (double)n - 1);
        ad_tensor a = ad_gather(ad_matmul_transposed(lower, false, other, true), 1, reversed);
        expect_close(ad_logdet(a), ad_sum(logs, -1), 5 * precision);
        ad_tensor x = random_tensor(tape, 3, AD_SHAPE(2, BATCH, n, 3));
        expect_close(ad_solve(a, ad_matmul(a, x)), x, 20 * precision);
        ad_tensor shared = ad_squeeze(ad_slice(a, 0, 5, 1), 0);
        expect_close(ad_solve(shared, ad_matmul(shared, x)), x, 20 * precision);
        ad_tensor b = random_tensor(tape, 4, AD_SHAPE(2, 1, n, 1));
        expect_close(ad_matmul(a, ad_solve(a, b)), ad_broadcast(b, AD_SHAPE(2, BATCH, n, 1)),
                     20 * precision);
    }
}

TEST(results_match_what_the_matrices_were_built_from)
{
    on_every_engine(known_answers, 3);
}

#define MATRIX(n, ...) ad_from_doubles(tape, AD_SHAPE(n, n), (double[]){__VA_ARGS__})

static void extremes(ad_tape *tape, double precision)
{
    ad_tensor uneven = MATRIX(2, 2e-30, 1e-30, 1e20, 3e20), ones = ad_full(tape, AD_SHAPE(2, 1), 1);
    expect_near(ad_value(ad_logdet(uneven), 0), log(5e-10), 20 * precision);
    expect_close(ad_solve(uneven, ad_matmul(uneven, ones)), ones, precision);
    expect_near(ad_value(ad_logdet(MATRIX(2, 1, 1, 1, 1 + 0x1p-20)), 0), log(0x1p-20),
                10 * precision);
    expect_close(ad_cholesky(MATRIX(2, 4, 0, 4, 10)), MATRIX(2, 2, 0, 1, 3), 0);
    ad_tensor huge = ad_scale(ad_one_hot(count_up(tape, AD_SHAPE(40)), 40), 1e30);
    expect_near(ad_value(ad_logdet(huge), 0) / (40 * log(1e30)), 1, precision);

    ad_tensor batch = ad_stack(2, (ad_tensor[]){MATRIX(2, 0, 1, NAN, 1), MATRIX(2, 1, 0, 0, 1)}, 0);
    ad_tensor results[] = {ad_logdet(batch), ad_cholesky(batch), ad_solve(batch, ones)};
    for (int i = 0; i < COUNT(results); i++)
        for (int64_t j = 0, size = ad_size(results[i]); j < size; j++)
            assert_true(!isnan(ad_value(results[i], j)) == (j >= size / 2));
}

TEST(scale_does_not_matter_and_nan_stays_in_its_matrix)
{
    on_every_engine(extremes, 1);
}

/* Identities, but for matrices 2999 and 3000. Elimination leaves these a pivot of about 1e-16. */
static ad_tensor with_singular_matrices(ad_tape *tape)
{
    ad_tensor sound = ad_broadcast(MATRIX(3, 1, 0, 0, 0, 1, 0, 0, 0, 1), AD_SHAPE(2999, 3, 3));
    ad_tensor bad = ad_broadcast(MATRIX(3, 1, 2, 3, 4, 5, 6, 7, 8, 9), AD_SHAPE(2, 3, 3));
    return ad_concat_all(3, (ad_tensor[]){sound, bad, sound}, 0);
}

static void refusals(ad_tape *tape, double precision)
{
    (void)precision;
    expect_refusal(ad_solve(with_singular_matrices(tape), ONES(3, 1)),
                   "solve([6000, 3, 3], [3, 1]): matrix 2999 (from 0) is singular");
    expect_refusal(ad_cholesky(with_singular_matrices(tape)),
                   "matrix 2999 (from 0) is not positive definite");
    ad_tensor a = with_singular_matrices(tape), logdet = ad_logdet(a);
    assert_true(ad_value(logdet, 2999) == -INFINITY && ad_value(logdet, 3001) == 0);
    expect_refusal(ad_grad(logdet, a), "matrix 2999 (from 0) is singular");
    expect_refusal(ad_solve(MATRIX(1, 0), ONES(1, 1)), "singular");
    expect_refusal(ad_cholesky(MATRIX(1, -1)), "not positive definite");
    expect_refusal(ad_cholesky(MATRIX(2, 2, 2, 2, 2)), "not positive definite");

    expect_refusal(ad_logdet(ONES(2, 3)), "logdet([2, 3]): it needs square matrices");
    expect_refusal(ad_cholesky(ad_scalar(tape, 1)), "square");
    expect_refusal(ad_solve(ONES(3), ONES(3, 1)), "square");
    expect_refusal(ad_solve(ONES(3, 3), ONES(3)), "right-hand sides [..., n, k]");
    expect_refusal(ad_solve(ONES(3, 3), ONES(1, 3)), "right-hand sides [..., n, k]");
    expect_refusal(ad_solve(ONES(2, 3, 3), ONES(4, 3, 1)), "do not broadcast");
}

TEST(a_bad_matrix_or_shape_is_named)
{
    on_every_engine(refusals, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_match_what_the_matrices_were_built_from),
        cmocka_unit_test(scale_does_not_matter_and_nan_stays_in_its_matrix),
        cmocka_unit_test(a_bad_matrix_or_shape_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
