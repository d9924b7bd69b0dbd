/* Mixed precision on each tier that has it, against float64. */
#include "ad/multiply.h"
#include "tests/support/engines.h"
#include <math.h>

static void on_every_mixed_tape(void (*test)(ad_tape *tape), int threads)
{
    for (int tier = AD_TIER_AVX2; tier < AD_TIER_COUNT; tier++)
        if (ad_tier_available(tier)) {
            ad_tape *tape = new_tape((ad_tape_options){AD_F32, tier, threads, .mixed = true});
            test(tape);
            expect_tape_ok(tape);
            ad_tape_free(tape);
        }
}

static float *values_of(ad_tensor x)
{
    return (float *)ad_data(x);
}

static double entry(ad_matrix x, int64_t row, int64_t col)
{
    return ((const float *)x.data)[row * x.row_step + col * x.col_step];
}

static ad_matrix matrix_of(ad_tensor x, bool transposed)
{
    ad_matrix matrix = {ad_data(x), ad_dim(x, 1), 1};
    return transposed ? ad_transposed(matrix) : matrix;
}

/* The error of an element of a product, as a share of the norms of its row and column. */
static double error_at(const ad_gemm *gemm, int64_t row, int64_t col, double value)
{
    double sum = 0, a_squares = 0, b_squares = 0;
    for (int64_t j = 0; j < gemm->k; j++) {
        double a = entry(gemm->a, row, j), b = entry(gemm->b, j, col);
        sum += a * b;
        a_squares += a * a;
        b_squares += b * b;
    }
    return value == sum ? 0 : (value - sum) / sqrt(a_squares * b_squares);
}

/* Straight to the rounded kernels, so that they meet shapes that would not be worth it. Options:
 * bits 0 and 1 transpose a and b, bit 2 packs b first, and bit 3 adds a bias, a factor and c. */
static void check_kernel(ad_tape *tape, int64_t m, int64_t n, int64_t k, int options)
{
    const ad_gemm_kernels *kernels = tape->rounded;
    ad_tensor a = random_tensor(tape, 1, options & 1 ? AD_SHAPE(k, m) : AD_SHAPE(m, k));
    ad_tensor b = random_tensor(tape, 2, options & 2 ? AD_SHAPE(n, k) : AD_SHAPE(k, n));
    ad_tensor c = ad_full(tape, AD_SHAPE(m, n + 1), 3);
    ad_gemm gemm = {
        m, n, k, matrix_of(a, options & 1), matrix_of(b, options & 2), .c = values_of(c), n + 1};
    if (options & 4 && k > 1) {
        void *packed = ad_tape_alloc(tape, ad_round_up(n, kernels->panel) * k * sizeof(float));
        kernels->pack(gemm.b, k, n, packed);
        gemm.packed_b = packed;
    }
    const float *bias = values_of(random_tensor(tape, 3, AD_SHAPE(n)));
    const float *factor =
        values_of(ad_shift(ad_abs(random_tensor(tape, 4, AD_SHAPE(m, n + 1))), 1));
    if (options & 8) {
        gemm.bias = bias;
        gemm.factor = factor;
        gemm.accumulate = true;
    }
    kernels->multiply(&gemm, ad_gemm_scratch(tape, kernels, 1));
    for (int64_t i = 0; i < 200; i++) {
        int64_t index = i == 0 ? m * n - 1 : (i - 1) * 7919 % (m * n), row = index / n,
                col = index % n;
        double value = ad_value(c, row * (n + 1) + col);
        value = options & 8 ? (value - 3) / factor[row * (n + 1) + col] - bias[col] : value;
        expect_near(error_at(&gemm, row, col, value), 0, k > 2 ? 1e-4 : 1e-2);
        expect_near(ad_value(c, row * (n + 1) + n), 3, 0);
    }
    ad_tape_reset(tape);
}

static void any_shape(ad_tape *tape)
{
    for (int round = 0; round < 96; round++) {
        ad_stream stream = ad_stream_named(0, "product", round);
        int64_t sizes[3];
        for (int i = 0; i < 3; i++)
            sizes[i] = (int64_t)pow(300, ad_draw_uniform(stream, i));
        check_kernel(tape, sizes[0], sizes[1], sizes[2], round % 16);
    }
    /* Several blocks of each size, and the most that a block can hold. */
    static const int64_t shapes[][3] = {
        {1100, 20, 33}, {7, 4200, 31}, {9, 270, 1031}, {480, 17, 512}};
    for (int i = 0; i < 8 * COUNT(shapes); i++)
        check_kernel(tape, shapes[i / 8][0], shapes[i / 8][1], shapes[i / 8][2],
                     i % 8 + i % 3 / 2 * 8);
}

TEST(rounded_products_of_any_shape_match_dot_products)
{
    on_every_mixed_tape(any_shape, 1);
}

enum { SIDE = 96, SPIKE = 20, ZEROS, CONSTANT, NOT_A_NUMBER, INFINITE };

/* Rows from 1e-15 to 1e15, and those named above. Times their transpose, the spike and the constant
 * give the largest sums that there can be. */
static ad_tensor awkward_rows(ad_tape *tape)
{
    ad_tensor x = random_tensor(tape, 1, AD_SHAPE(SIDE, SIDE));
    float(*rows)[SIDE] = (void *)values_of(x);
    for (int col = 0; col < SIDE; col++) {
        for (int row = 0; row < 7; row++)
            rows[row][col] *= powf(10, 5.0F * (float)(row - 3));
        rows[SPIKE][col] = col == 70 ? -7 : 0;
        rows[ZEROS][col] = 0;
        rows[CONSTANT][col] = -0.3F;
    }
    rows[NOT_A_NUMBER][5] = NAN;
    rows[INFINITE][SIDE - 1] = INFINITY;
    return x;
}

static void extremes(ad_tape *tape)
{
    ad_tensor x = awkward_rows(tape), turned = ad_transpose(x, 0, 1);
    ad_gemm gemm = {SIDE, SIDE, SIDE, matrix_of(x, false), matrix_of(x, true)};
    for (int way = 0; way < 4; way++) {
        ad_tensor c =
            ad_matmul_transposed(way & 1 ? turned : x, way & 1, way & 2 ? x : turned, way & 2);
        for (int i = 0; i < SIDE * SIDE; i++) {
            int row = i / SIDE, col = i % SIDE;
            if (row == NOT_A_NUMBER || row == INFINITE || col == NOT_A_NUMBER || col == INFINITE)
                assert_false(isfinite(ad_value(c, i)));
            else
                expect_near(error_at(&gemm, row, col, ad_value(c, i)), 0, 3e-4);
        }
    }
}

TEST(rows_of_any_size_keep_their_digits_and_infinities_come_through)
{
    on_every_mixed_tape(extremes, 1);
}

/* ---- Ops and their gradients ---- */

static ad_tensor layer(const ad_tensor *in)
{
    return ad_silu(ad_linear(in[0], ad_scale(in[1], 0.1), AD_NONE));
}

static ad_tensor batched(const ad_tensor *in)
{
    return ad_matmul(in[0], in[1]);
}

static ad_tensor convolution(const ad_tensor *in)
{
    return ad_conv(in[0], in[1], AD_NONE, (ad_conv_options){.padding = {1, 1}});
}

static ad_tensor attention(const ad_tensor *in)
{
    return ad_attention(in[0], in[1], ad_sin(in[1]), 1);
}

static ad_tensor causal_attention(const ad_tensor *in)
{
    return ad_masked_attention(in[0], in[1], in[1], 1, (ad_attention_mask){.causal = true});
}

typedef struct {
    ad_tensor (*op)(const ad_tensor *in);
    ad_shape shapes[2];
    double least_error, most_error;
} op_case;

/* The result and both gradients, which lie in the tape's memory. */
static void run_case(ad_tape *tape, const op_case *c, ad_tensor *results)
{
    ad_tensor in[2];
    for (int i = 0; i < 2; i++) {
        ad_tensor values = ad_empty(tape, c->shapes[i], &(void *){0});
        for (int64_t j = 0; j < ad_size(values); j++)
            ad_store(tape->options.dtype, values_of(values), j,
                     (float)(3 * ad_draw_uniform(ad_stream_named(i, "test", 0), j) - 1.5));
        results[1 + i] = ad_full(tape, c->shapes[i], 0);
        in[i] = ad_parameter(tape, c->shapes[i], ad_data(values), values_of(results[1 + i]));
    }
    results[0] = c->op(in);
    assert_true(ad_backward(ad_sum_all(ad_square(results[0]))));
}

static double relative_error(ad_tensor x, ad_tensor exact)
{
    double errors = 0, squares = 0;
    for (int64_t i = 0; i < ad_size(exact); i++) {
        errors += pow(ad_value(x, i) - ad_value(exact, i), 2);
        squares += pow(ad_value(exact, i), 2);
    }
    return sqrt(errors / squares);
}

static void ops(ad_tape *tape)
{
    const op_case cases[] = {
        {layer, {AD_SHAPE(150, 130), AD_SHAPE(200, 130)}, 2e-5, 5e-4},
        {layer, {AD_SHAPE(150, 12), AD_SHAPE(200, 12)}, 0, 3e-6}, /* too thin to be rounded */
        {batched, {AD_SHAPE(2, 70, 80), AD_SHAPE(2, 80, 90)}, 2e-5, 5e-4},
        {convolution, {AD_SHAPE(1, 8, 8, 64), AD_SHAPE(70, 64, 3, 3)}, 2e-5, 3e-3}, /* Winograd's */
        {convolution, {AD_SHAPE(1, 9, 9, 32), AD_SHAPE(64, 32, 2, 2)}, 2e-5, 5e-4},
        {attention, {AD_SHAPE(1, 121, 64), AD_SHAPE(1, 300, 64)}, 2e-5, 1e-3},
        {causal_attention, {AD_SHAPE(1, 130, 64), AD_SHAPE(1, 130, 64)}, 0, 3e-6},
    };
    ad_tape *exact_tape = new_tape((ad_tape_options){AD_F64, .threads = 1, .mixed = true});
    for (const op_case *c = cases; c < cases + COUNT(cases); c++) {
        ad_tensor results[3], exact[3];
        run_case(tape, c, results);
        run_case(exact_tape, c, exact);
        for (int i = 0; i < 3; i++)
            expect_near(relative_error(results[i], exact[i]), (c->least_error + c->most_error) / 2,
                        (c->most_error - c->least_error) / 2);
    }
    ad_tape_free(exact_tape);
}

TEST(ops_and_their_gradients_are_rounded_and_close)
{
    on_every_mixed_tape(ops, 1);
    on_every_mixed_tape(ops, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rounded_products_of_any_shape_match_dot_products),
        cmocka_unit_test(rows_of_any_size_keep_their_digits_and_infinities_come_through),
        cmocka_unit_test(ops_and_their_gradients_are_rounded_and_close),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
