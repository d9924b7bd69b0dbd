/* Matrix products on each engine, against dot products. */
#include "ad/multiply.h"
#include "ad/onednn.h"
#include "tests/support/engines.h"
#include <math.h>

static double element(ad_tensor x, bool transposed, int64_t row, int64_t col)
{
    return ad_value(x, transposed ? col * ad_dim(x, -1) + row : row * ad_dim(x, -1) + col);
}

/* Compares the corners and a scattering of other elements. */
static void expect_product(ad_tensor c, ad_tensor a, ad_tensor b, int transposed, ad_tensor bias,
                           double precision)
{
    int64_t n = ad_dim(c, 1), k = ad_dim(a, transposed & 1 ? 0 : 1), size = ad_size(c);
    for (int64_t i = 0; i < 150; i++) {
        int64_t index = i == 0 ? size - 1 : (i - 1) * 7919 % size;
        double sum = ad_present(bias) ? ad_value(bias, index % n) : 0;
        for (int64_t j = 0; j < k; j++)
            sum +=
                element(a, transposed & 1, index / n, j) * element(b, transposed & 2, j, index % n);
        expect_near(ad_value(c, index), sum, precision * (double)(k + 2));
    }
}

static void check_shape(ad_tape *tape, int64_t m, int64_t n, int64_t k, int transposed,
                        double precision)
{
    ad_tensor a = random_tensor(tape, 1, transposed & 1 ? AD_SHAPE(k, m) : AD_SHAPE(m, k));
    ad_tensor b = random_tensor(tape, 2, transposed & 2 ? AD_SHAPE(n, k) : AD_SHAPE(k, n));
    b = ad_parameter(tape, ad_shape_of(b), ad_data(b), NULL);
    ad_tensor bias = transposed == 2 ? random_tensor(tape, 3, AD_SHAPE(n)) : AD_NONE;
    for (int use = 0; use < 2; use++) { /* the second takes the parameter's packed copy */
        ad_tensor c = ad_present(bias) ? ad_linear(a, b, bias)
                                       : ad_matmul_transposed(a, transposed & 1, b, transposed & 2);
        expect_tape_ok(tape);
        expect_product(c, a, b, transposed, bias, precision);
    }
    ad_tape_reset(tape);
}

static void random_shapes(ad_tape *tape, double precision)
{
    for (int round = 0; round < 64; round++) {
        ad_stream stream = ad_stream_named(0, "product", round);
        int64_t sizes[3];
        for (int i = 0; i < 3; i++)
            sizes[i] = (int64_t)pow(400, ad_draw_uniform(stream, i));
        check_shape(tape, sizes[0], sizes[1], sizes[2], round % 4, precision);
    }
    for (int transposed = 0; transposed < 4; transposed++)
        check_shape(tape, 203, 288, 131, transposed, precision);
}

TEST(products_of_any_shape_match_dot_products)
{
    on_every_engine(random_shapes, 1);
    on_every_engine(random_shapes, 3);
}

/* Options: bits 0 and 1 transpose a and b; bits 2 to 4 add a bias, a factor and accumulation.
 * Compares every `stride`-th element, and the padding of c's rows. */
static void check_options(ad_tape *tape, int64_t m, int64_t n, int64_t k, int options,
                          int64_t stride, double precision)
{
    int64_t step = n + 1;
    ad_tensor a = random_tensor(tape, 1, options & 1 ? AD_SHAPE(k, m) : AD_SHAPE(m, k));
    ad_tensor b = random_tensor(tape, 2, options & 2 ? AD_SHAPE(n, k) : AD_SHAPE(k, n));
    ad_tensor bias = random_tensor(tape, 3, AD_SHAPE(n));
    ad_tensor factor = ad_uniform(tape, ad_stream_named(4, "test", 0), 0, AD_SHAPE(m, step));
    ad_tensor before = random_tensor(tape, 5, AD_SHAPE(m, step)), c = ad_shift(before, 0);
    ad_gemm gemm = {m, n, k, {ad_data(a), ad_dim(a, 1), 1}, {ad_data(b), ad_dim(b, 1), 1}};
    gemm.a = options & 1 ? ad_transposed(gemm.a) : gemm.a;
    gemm.b = options & 2 ? ad_transposed(gemm.b) : gemm.b;
    gemm.bias = options & 4 ? ad_data(bias) : NULL;
    gemm.factor = options & 8 ? ad_data(factor) : NULL;
    gemm.accumulate = options & 16;
    gemm.c = (void *)ad_data(c);
    gemm.c_row_step = step;
    ad_multiply(tape, &gemm, NULL);
    for (int64_t i = 0; i < m * step; i += stride) {
        int64_t row = i / step, col = i % step;
        double sum = col < n && gemm.bias ? ad_value(bias, col) : 0;
        for (int64_t j = 0; col < n && j < k; j++)
            sum += ad_load(tape->options.dtype, gemm.a.data,
                           row * gemm.a.row_step + j * gemm.a.col_step) *
                   ad_load(tape->options.dtype, gemm.b.data,
                           j * gemm.b.row_step + col * gemm.b.col_step);
        sum *= gemm.factor ? ad_value(factor, i) : 1;
        sum += gemm.accumulate || col == n ? ad_value(before, i) : 0;
        expect_near(ad_value(c, i), sum, precision * (double)(k + 4));
    }
    ad_tape_reset(tape);
}

static void every_option(ad_tape *tape, double precision)
{
    /* Narrow results, a vector beyond whole panels, copies of a, several blocks of b, and
     * shallow products. */
    static const int64_t shapes[][3] = {{7, 1, 70},  {9, 3, 67},    {261, 5, 70},  {13, 67, 5},
                                        {20, 72, 9}, {99, 80, 140}, {8, 144, 530}, {70, 133, 140},
                                        {41, 64, 1}, {6, 128, 2},   {35, 64, 3},   {9, 64, 4}};
    for (int i = 0; i < COUNT(shapes); i++) {
        const int64_t *s = shapes[i];
        for (int options = 0; options<32; options += s[0] * s[1] * s[2]> 1e5 ? 5 : 1)
            check_options(tape, s[0], s[1], s[2], options, s[0] * s[1] > 1000 ? 7 : 1, precision);
    }
}

TEST(bias_factor_and_accumulation_reach_every_kernel)
{
    on_every_engine(every_option, 1);
    on_every_engine(every_option, 3);
}

static void batches(ad_tape *tape, double precision)
{
    ad_tensor a = random_tensor(tape, 1, AD_SHAPE(3, 1, 5, 7));
    ad_tensor b = random_tensor(tape, 2, AD_SHAPE(4, 7, 9));
    ad_tensor c = ad_reshape(ad_matmul(a, b), AD_SHAPE(12 * 5, 9));
    for (int i = 0; i < 12; i++)
        expect_product(ad_slice(c, 0, 5 * i, 5),
                       ad_reshape(ad_slice(a, 0, i / 4, 1), AD_SHAPE(5, 7)),
                       ad_reshape(ad_slice(b, 0, i % 4, 1), AD_SHAPE(7, 9)), 0, AD_NONE, precision);
}

TEST(leading_axes_broadcast)
{
    on_every_engine(batches, 1);
}

TEST(large_products_match_dot_products)
{
    ad_tape *tape = new_tape((ad_tape_options){.threads = 2});
    for (int transposed = 0; transposed < 4; transposed++)
        check_shape(tape, 1025, 1027, 1029, transposed, 1e-6);
    check_options(tape, 1025, 1027, 1029, 8 + 2, 7919, 1e-6);
    check_options(tape, 1025, 1027, 1029, 16 + 8 + 4, 7919, 1e-6);
    ad_tape_free(tape);
}

TEST(bfloat16_rounds_to_the_nearest_even)
{
    ad_tape *tape = new_tape((ad_tape_options){0});
    const float values[] = {1, -2, 1 + 0x1p-8F, 1 + 0x3p-8F, 1 + 0x1.1p-8F, INFINITY, NAN};
    const uint16_t expected[] = {0x3f80, 0xc000, 0x3f80, 0x3f82, 0x3f81, 0x7f80, 0x7fc0};
    uint16_t rounded[COUNT(values)];
    tape->kernels->gemm->to_bfloat16(COUNT(values), values, rounded);
    assert_memory_equal(rounded, expected, sizeof expected);
    ad_tape_free(tape);
}

TEST(bfloat16_products_are_close_or_refused)
{
    ad_error error;
    ad_tape *tape = ad_tape_create(&(ad_tape_options){.bfloat16 = true}, &error);
    if (!ad_onednn_check_bfloat16(NULL)) {
        expect_error(tape, error, "bfloat16 products need");
        assert_int_equal(error.kind, AD_ERROR_UNSUPPORTED);
    }
    for (int transposed = 0; tape && transposed < 4; transposed++)
        check_shape(tape, 67, 130, 99, transposed, 3e-3);
    for (int options = 0; tape && options < 32; options++)
        check_options(tape, 67, 130, 99, options, 7, 3e-3);
    ad_tape_free(tape);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_of_any_shape_match_dot_products),
        cmocka_unit_test(bias_factor_and_accumulation_reach_every_kernel),
        cmocka_unit_test(leading_axes_broadcast),
        cmocka_unit_test(large_products_match_dot_products),
        cmocka_unit_test(bfloat16_rounds_to_the_nearest_even),
        cmocka_unit_test(bfloat16_products_are_close_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
