/* What ops compute, against the C library and plain loops. */
#include "ad/node.h"
#include "tests/support/engines.h"
#include <math.h>

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

#define REFERENCE(name, expression)                                                                \
    static double name(double x)                                                                   \
    {                                                                                              \
        return (expression);                                                                       \
    }
REFERENCE(softplus, fmax(x, 0) + log1p(exp(-fabs(x))))
REFERENCE(silu, (x * sigmoid(x)))
REFERENCE(gelu, (x * erfc(-x / sqrt(2)) / 2))
REFERENCE(elu, x > 0 ? x : expm1(x))
REFERENCE(selu, 1.0507009873554805 * (x > 0 ? x : 1.6732632423543772 * expm1(x)))
REFERENCE(relu, x < 0 ? 0 : x)

static void expect_same(double actual, double expected, double precision)
{
    if (isfinite(expected))
        expect_near(actual, expected, precision * (1 + fabs(expected)));
    else
        assert_true(isnan(expected) ? isnan(actual) : actual == expected);
}

static void functions(ad_tape *tape, double precision)
{
    static const struct {
        ad_tensor (*op)(ad_tensor);
        double (*reference)(double);
    } pairs[] = {{ad_exp, exp},         {ad_log, log},           {ad_sqrt, sqrt}, {ad_log1p, log1p},
                 {ad_acos, acos},       {ad_erf, erf},           {ad_sin, sin},   {ad_cos, cos},
                 {ad_abs, fabs},        {ad_tanh, tanh},         {ad_silu, silu}, {ad_gelu, gelu},
                 {ad_sigmoid, sigmoid}, {ad_softplus, softplus}, {ad_elu, elu},   {ad_selu, selu},
                 {ad_relu, relu},       {ad_floor, floor}};
    ad_tensor extremes =
        ad_from_doubles(tape, AD_SHAPE(7), (double[]){0, 1e-20, 80, -80, 1e4, -1e4, NAN});
    ad_tensor x = ad_concat(ad_scale(random_tensor(tape, 0, AD_SHAPE(1100)), 3), extremes, 0);
    for (int f = 0; f < COUNT(pairs); f++) {
        ad_tensor y = pairs[f].op(x), slope = ad_grad(y, x);
        for (int64_t i = 0; i < ad_size(x); i++) {
            expect_same(ad_value(y, i), pairs[f].reference(ad_value(x, i)), precision);
            assert_true(f < 5 || isnan(ad_value(x, i)) || isfinite(ad_value(slope, i)));
        }
    }
    ad_tensor cube = ad_pow(x, 3), fraction = ad_pow(x, 0.25);
    for (int64_t i = 0; i < ad_size(x); i++) {
        expect_same(ad_value(cube, i), pow(ad_value(x, i), 3), precision);
        expect_same(ad_value(fraction, i), pow(ad_value(x, i), 0.25), precision);
    }
}

static void near_zero(ad_tape *tape, double precision)
{
    ad_tensor x = ad_scalar(tape, -1e-20);
    expect_near(ad_value(ad_log1p(x), 0) / -1e-20, 1, precision);
    expect_near(ad_value(ad_erf(x), 0) / -1e-20, M_2_SQRTPI, precision);
}

TEST(log1p_and_erf_keep_their_relative_accuracy_near_zero)
{
    on_every_engine(near_zero, 1);
}

static void argmax(ad_tape *tape, double precision)
{
    (void)precision;
    ad_tensor x = ad_floor(random_tensor(tape, 0, AD_SHAPE(31, 37, 41))); /* with many ties */
    for (int axis = 0; axis < 3; axis++) {
        ad_tensor position = ad_shift(ad_cumsum(ad_full(tape, ad_shape_of(x), 1), axis), -1);
        ad_tensor lower = ad_greater(ad_max(x, axis), x), found = ad_argmax(x, axis - 3);
        ad_tensor first = ad_min(ad_where(lower, ad_scalar(tape, INFINITY), position), axis);
        assert_true(ad_shape_equal(ad_shape_of(found), ad_shape_of(first)));
        expect_near(ad_value(ad_sum_all(ad_abs(ad_sub(found, first))), 0), 0, 0);
    }
    double odd[] = {INFINITY, NAN, NAN, -INFINITY, -INFINITY, -INFINITY};
    ad_tensor found = ad_argmax(ad_from_doubles(tape, AD_SHAPE(2, 3), odd), 1);
    assert_true(ad_value(found, 0) == 1 && ad_value(found, 1) == 0);
}

TEST(argmax_finds_the_first_largest_element)
{
    on_every_engine(argmax, 3);
    ad_error error;
    ad_tape *tape = new_tape((ad_tape_options){AD_F32});
    ad_argmax(ad_full(tape, AD_SHAPE((1 << 24) + 1), 0), 0);
    expect_error(ad_tape_ok(tape, &error), error, "float32 cannot hold every position");
    ad_tape_free(tape);
}

static void logistic_tail(ad_tape *tape, double precision)
{
    ad_tensor x = ad_scale(ad_uniform(tape, ad_stream_named(0, "x", 0), 0, AD_SHAPE(2000)), -80);
    ad_tensor y = ad_sigmoid(x);
    for (int64_t i = 0; i < ad_size(x); i++)
        expect_near(ad_value(y, i) / sigmoid(ad_value(x, i)), 1,
                    precision * (1 - ad_value(x, i) / 10));
}

TEST(the_sigmoid_keeps_its_relative_accuracy_near_zero)
{
    on_every_engine(logistic_tail, 1);
}

TEST(functions_match_the_c_library)
{
    on_every_engine(functions, 1);
}

/* The element of x that position `index` of `whole` sees under broadcasting. */
static int64_t source_index(ad_shape x, ad_shape whole, int64_t index)
{
    int64_t offset = 0, step = 1;
    for (int back = 1; back <= x.rank; back++) {
        offset += index % whole.dims[whole.rank - back] % x.dims[x.rank - back] * step;
        step *= x.dims[x.rank - back];
        index /= whole.dims[whole.rank - back];
    }
    return offset;
}

/* Sets random axes to 1, and drops some leading ones. */
static ad_shape shrunk(ad_shape whole, ad_stream stream, int first_draw)
{
    ad_shape shape = {0};
    for (int axis = (int)ad_draw_below(stream, first_draw, 2); axis < whole.rank; axis++)
        shape.dims[shape.rank++] =
            ad_draw_below(stream, first_draw + 1 + axis, 3) ? whole.dims[axis] : 1;
    return shape;
}

static ad_shape random_shape(ad_stream stream, int64_t largest)
{
    ad_shape shape = {1 + (int)ad_draw_below(stream, 0, 4)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = 1 + (int64_t)ad_draw_below(stream, 1 + axis, largest);
    return shape;
}

static void broadcasting(ad_tape *tape, double precision)
{
    for (int round = 0; round < 25; round++, ad_tape_reset(tape)) {
        ad_stream stream = ad_stream_named(0, "broadcast", round);
        ad_shape whole = round ? random_shape(stream, 11) : AD_SHAPE(41, 43, 47);
        ad_tensor a = random_tensor(tape, 1, shrunk(whole, stream, 10));
        ad_tensor b = random_tensor(tape, 2, shrunk(whole, stream, 20));
        ad_tensor c = random_tensor(tape, 3, whole);
        ad_tensor results[] = {ad_mul_add(a, b, c), ad_div(ad_sub(a, b), ad_shift(ad_abs(c), 1)),
                               ad_where(ad_greater(a, b), c, a),
                               ad_add(ad_minimum(a, c), ad_maximum(c, b))};
        for (int64_t i = 0; i < ad_size(c); i++) {
            double x = ad_value(a, source_index(ad_shape_of(a), whole, i));
            double y = ad_value(b, source_index(ad_shape_of(b), whole, i)), z = ad_value(c, i);
            double expected[] = {x * y + z, (x - y) / (fabs(z) + 1), x > y ? z : x,
                                 fmin(x, z) + fmax(z, y)};
            for (int op = 0; op < COUNT(results); op++)
                expect_same(ad_value(results[op], i), expected[op], precision);
        }
    }
}

TEST(arithmetic_broadcasts_like_numpy)
{
    on_every_engine(broadcasting, 3);
}

static void reductions(ad_tape *tape, double precision)
{
    for (int round = 0; round < 25; round++, ad_tape_reset(tape)) {
        ad_stream stream = ad_stream_named(0, "reduce", round);
        ad_shape whole = round > 3 ? random_shape(stream, 13) : AD_SHAPE(37, 43, 47);
        ad_shape small = shrunk(whole, stream, 10);
        ad_tensor x = random_tensor(tape, round, whole), sum = ad_sum_to(x, small);
        ad_tensor most = ad_max(x, round % whole.rank),
                  reached = ad_full(tape, ad_shape_of(most), 0);
        double *totals = test_calloc(ad_size(sum), sizeof *totals);
        for (int64_t i = 0; i < ad_size(x); i++) {
            totals[source_index(small, whole, i)] += ad_value(x, i);
            int64_t at = source_index(ad_shape_of(most), whole, i);
            assert_true(ad_value(x, i) <= ad_value(most, at));
            if (ad_value(x, i) == ad_value(most, at))
                ad_store(ad_tape_settings(tape).dtype, (void *)ad_data(reached), at, 1);
        }
        for (int64_t i = 0; i < ad_size(sum); i++)
            expect_near(ad_value(sum, i), totals[i],
                        precision * (double)ad_size(x) / (double)ad_size(sum));
        expect_near(ad_value(ad_sum_all(reached), 0), (double)ad_size(most), 0);
        test_free(totals);
    }
    expect_near(ad_value(ad_mean_all(ad_full(tape, AD_SHAPE(3000001), 0.1)), 0), 0.1,
                2 * precision);
}

static void long_sums(ad_tape *tape, double precision)
{
    enum { ROWS = 1511, COLS = 67 };
    ad_tensor x = random_tensor(tape, 1, AD_SHAPE(ROWS, COLS));
    ad_tensor y = random_tensor(tape, 2, AD_SHAPE(ROWS, COLS));
    ad_tensor by_column = ad_sum(x, 0), dots = ad_dot_to(x, y, AD_SHAPE(COLS));
    double total = 0, total_dot = 0;
    for (int64_t col = 0; col < COLS; col++) {
        double sum = 0, dot = 0;
        for (int64_t i = col; i < ad_size(x); i += COLS) {
            sum += ad_value(x, i);
            dot += ad_value(x, i) * ad_value(y, i);
        }
        expect_near(ad_value(by_column, col), sum, precision * ROWS);
        expect_near(ad_value(dots, col), dot, precision * ROWS);
        total += sum;
        total_dot += dot;
    }
    expect_near(ad_value(ad_sum_all(x), 0), total, 10 * precision * ROWS);
    expect_near(ad_value(ad_dot_to(x, y, AD_SHAPE(1, 1)), 0), total_dot, 10 * precision * ROWS);
}

TEST(threads_share_a_sum_over_many_rows)
{
    on_every_engine(long_sums, 3);
}

TEST(reductions_match_plain_loops)
{
    on_every_engine(reductions, 3);
}

static void row_ops(ad_tape *tape, double precision)
{
    for (int64_t cols = 1; cols < 70; cols += 3) {
        ad_tensor x = ad_shift(random_tensor(tape, 0, AD_SHAPE(11, cols)), 1);
        ad_tensor layer = ad_layer_norm(x, 0.01), rms = ad_rms_norm(x, 0.01);
        ad_tensor soft = ad_softmax(x), log_sum = ad_logsumexp(x, -1);
        for (int64_t i = 0; i < ad_size(x); i++) {
            double mean = 0, square = 0, variance = 0, total = 0, value = ad_value(x, i);
            for (int64_t j = i - i % cols; j < i - i % cols + cols; j++) {
                mean += ad_value(x, j) / (double)cols;
                square += pow(ad_value(x, j), 2) / (double)cols;
                total += exp(ad_value(x, j));
            }
            for (int64_t j = i - i % cols; j < i - i % cols + cols; j++)
                variance += pow(ad_value(x, j) - mean, 2) / (double)cols;
            expect_same(ad_value(layer, i), (value - mean) / sqrt(variance + 0.01), 4 * precision);
            expect_same(ad_value(rms, i), value / sqrt(square + 0.01), precision);
            expect_same(ad_value(soft, i), exp(value) / total, precision);
            expect_same(ad_value(log_sum, i / cols), log(total), precision);
        }
    }
    ad_tensor far =
        ad_from_doubles(tape, AD_SHAPE(2, 2), (double[]){1e4, -INFINITY, -INFINITY, -INFINITY});
    expect_same(ad_value(ad_softmax(far), 0), 1, precision);
    expect_same(ad_value(ad_logsumexp(far, 1), 0), 1e4, precision);
    expect_same(ad_value(ad_logsumexp(far, 1), 1), -INFINITY, precision);
}

TEST(row_ops_match_their_formulas)
{
    on_every_engine(row_ops, 1);
}

static void expect_values(ad_tensor x, ad_shape shape, const double *expected)
{
    assert_true(ad_shape_equal(ad_shape_of(x), shape));
    for (int64_t i = 0; i < shape.dims[0] * shape.dims[1]; i++)
        expect_near(ad_value(x, i), expected[i], 0);
}

static void layouts(ad_tape *tape, double precision)
{
    (void)precision;
    ad_tensor x = ad_from_doubles(tape, AD_SHAPE(2, 3), (double[]){1, 2, 3, 4, 5, 6});
    ad_tensor picks = ad_from_doubles(tape, AD_SHAPE(3), (double[]){2, 0, 2});
    expect_values(ad_slice(x, -1, 1, 1), AD_SHAPE(2, 1), (double[]){2, 5});
    expect_values(ad_pad(x, 1, 1, 0), AD_SHAPE(2, 4), (double[]){0, 1, 2, 3, 0, 4, 5, 6});
    expect_values(ad_concat(x, ad_slice(x, 1, 0, 1), 1), AD_SHAPE(2, 4),
                  (double[]){1, 2, 3, 1, 4, 5, 6, 4});
    expect_values(ad_gather(x, 1, picks), AD_SHAPE(2, 3), (double[]){3, 1, 3, 6, 4, 6});
    expect_values(ad_clamp(x, 2, 4), AD_SHAPE(2, 3), (double[]){2, 2, 3, 4, 4, 4});
    expect_values(ad_min(x, 0), AD_SHAPE(1, 3), (double[]){1, 2, 3});

    ad_tensor cube = random_tensor(tape, 0, AD_SHAPE(37, 50, 41));
    ad_tensor swapped = ad_transpose(cube, 1, 2), turned = ad_permute(cube, (int[]){2, 0, 1});
    for (int64_t index = 0; index < ad_size(cube); index++) {
        int64_t i = index / 41 / 50, j = index / 41 % 50, k = index % 41;
        assert_true(ad_value(swapped, (i * 41 + k) * 50 + j) == ad_value(cube, index));
        assert_true(ad_value(turned, (k * 37 + i) * 50 + j) == ad_value(cube, index));
    }
}

static void gathers(ad_tape *tape, double precision)
{
    enum { ENTRIES = 7, PICKS = 50, FEATURES = 3001 };
    double picks[PICKS], counts[ENTRIES] = {0};
    for (int i = 0; i < PICKS; i++) {
        picks[i] = i * i % ENTRIES;
        counts[i * i % ENTRIES]++;
    }
    ad_tensor table = random_tensor(tape, 0, AD_SHAPE(ENTRIES, FEATURES));
    ad_tensor picked = ad_gather(table, 0, ad_from_doubles(tape, AD_SHAPE(PICKS), picks));
    ad_tensor uses = ad_grad(picked, table);
    for (int64_t i = 0; i < ad_size(picked); i++)
        expect_near(ad_value(picked, i),
                    ad_value(table, (int64_t)picks[i / FEATURES] * FEATURES + i % FEATURES), 0);
    for (int64_t i = 0; i < ad_size(table); i++)
        expect_near(ad_value(uses, i), counts[i / FEATURES], precision);
}

TEST(threads_share_a_gather_with_repeats)
{
    on_every_engine(gathers, 3);
}

TEST(layout_ops_move_the_right_elements)
{
    on_every_engine(layouts, 3);
}

static void draws(ad_tape *tape, double precision)
{
    enum { ROWS = 3001, COLS = 7, FIRST = 5 };
    ad_stream stream = ad_stream_named(3, "draws", 9);
    ad_tensor normal = ad_normal(tape, stream, FIRST, AD_SHAPE(ROWS, COLS));
    ad_tensor uniform = ad_uniform(tape, stream, FIRST, AD_SHAPE(ROWS, COLS));
    double below_one = 0, size = ROWS * COLS, noise = 4 / sqrt(size);
    for (int64_t i = 0; i < ad_size(normal); i++) {
        expect_near(ad_value(normal, i), ad_draw_normal(stream, FIRST * COLS + i), 10 * precision);
        expect_near(ad_value(uniform, i), ad_draw_uniform(stream, FIRST * COLS + i), 0);
        below_one += (ad_value(normal, i) < 1) / size;
    }
    ad_tensor next = ad_normal(tape, ad_stream_named(3, "draws", 10), FIRST, AD_SHAPE(ROWS, COLS));
    expect_near(below_one, erfc(-M_SQRT1_2) / 2, noise / 2);
    expect_near(ad_value(ad_mean_all(ad_square(normal)), 0), 1, 1.5 * noise);
    expect_near(ad_value(ad_mean_all(ad_mul(normal, next)), 0), 0, noise);
    expect_near(ad_value(ad_mean_all(uniform), 0), 0.5, noise / 3);
}

TEST(a_run_of_indices_is_the_single_draws)
{
    ad_stream stream = ad_stream_named(1, "indices", 2);
    for (int first = 0; first < 5; first++) {
        int64_t indices[10];
        ad_draw_indices(stream, first, COUNT(indices), 1000, indices);
        for (int i = 0; i < COUNT(indices); i++)
            assert_int_equal(indices[i], ad_draw_below(stream, first + i, 1000));
    }
}

TEST(draws_depend_only_on_their_place_and_follow_their_law)
{
    on_every_engine(draws, 3);
}

static void angles(ad_tape *tape, double precision)
{
    ad_tensor edges =
        ad_from_doubles(tape, AD_SHAPE(5), (double[]){0, -0.0, 1e-20, -INFINITY, NAN});
    ad_tensor x = ad_concat(random_tensor(tape, 1, AD_SHAPE(32)), edges, 0);
    ad_tensor angle = ad_atan2(ad_reshape(x, AD_SHAPE(-1, 1)), x);
    for (int64_t i = 0; i < ad_size(angle); i++)
        expect_same(ad_value(angle, i), atan2(ad_value(x, i / 37), ad_value(x, i % 37)), precision);
}

TEST(angles_match_the_c_library)
{
    on_every_engine(angles, 1);
}

static void running_sums(ad_tape *tape, double precision)
{
    ad_tensor x = random_tensor(tape, 0, AD_SHAPE(37, 50, 41));
    for (int64_t axis = 2, step = 1; axis >= 0; step *= ad_dim(x, (int)axis--)) {
        ad_tensor sums = ad_cumsum(x, (int)axis);
        for (int64_t i = 0; i < ad_size(x); i += 7) {
            double total = 0;
            for (int64_t back = 0; back <= i / step % ad_dim(x, (int)axis); back++)
                total += ad_value(x, i - back * step);
            expect_same(ad_value(sums, i), total, 10 * precision);
        }
    }
}

TEST(running_sums_match_plain_loops)
{
    on_every_engine(running_sums, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sigmoid_keeps_its_relative_accuracy_near_zero),
        cmocka_unit_test(functions_match_the_c_library),
        cmocka_unit_test(log1p_and_erf_keep_their_relative_accuracy_near_zero),
        cmocka_unit_test(argmax_finds_the_first_largest_element),
        cmocka_unit_test(arithmetic_broadcasts_like_numpy),
        cmocka_unit_test(threads_share_a_sum_over_many_rows),
        cmocka_unit_test(reductions_match_plain_loops),
        cmocka_unit_test(row_ops_match_their_formulas),
        cmocka_unit_test(threads_share_a_gather_with_repeats),
        cmocka_unit_test(layout_ops_move_the_right_elements),
        cmocka_unit_test(a_run_of_indices_is_the_single_draws),
        cmocka_unit_test(draws_depend_only_on_their_place_and_follow_their_law),
        cmocka_unit_test(angles_match_the_c_library),
        cmocka_unit_test(running_sums_match_plain_loops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
