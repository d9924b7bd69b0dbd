/* The ops on images and their gradients, on each engine, against plain loops in float64. */
#include "tests/ad/misuse.h"
#include <math.h>
#include <string.h>

/* An input with room for its gradient, its values in float64, and the gradient to expect. */
typedef struct {
    ad_tensor tensor, gradient;
    double *values, *expected;
} variable;

static double *zeros(ad_tape *tape, int64_t count)
{
    return memset(ad_tape_alloc(tape, count * sizeof(double)), 0, count * sizeof(double));
}

static variable variable_from(ad_tensor start)
{
    ad_tape *tape = start.tape;
    variable v = {.gradient = ad_full(tape, ad_shape_of(start), NAN),
                  zeros(tape, ad_size(start)),
                  zeros(tape, ad_size(start))};
    v.tensor = ad_parameter(tape, ad_shape_of(start), ad_data(start), (void *)ad_data(v.gradient));
    ad_to_doubles(start, v.values);
    return v;
}

static variable new_variable(ad_tape *tape, int number, ad_shape shape)
{
    return variable_from(random_tensor(tape, number, shape));
}

/* The tolerance is a share of the largest value expected. */
static void expect_values(ad_tensor actual, const double *expected, double factor, double tolerance)
{
    double largest = 1;
    for (int64_t i = 0; i < ad_size(actual); i++)
        largest = fmax(largest, fabs(factor * expected[i]));
    for (int64_t i = 0; i < ad_size(actual); i++)
        expect_near(ad_value(actual, i), factor * expected[i], tolerance * largest);
}

/* The values of `result` are y's cotangent. A second sweep must add to the first. */
static void expect_results(ad_tensor y, variable result, int count, const variable *inputs,
                           double tolerance)
{
    expect_values(y, result.expected, 1, tolerance);
    for (int sweeps = 1; sweeps <= 2; sweeps++) {
        assert_true(ad_backward(ad_mul(y, result.tensor)));
        for (int i = 0; i < count; i++)
            expect_values(inputs[i].gradient, inputs[i].expected, sweeps, tolerance);
    }
    ad_tape_reset(y.tape);
}

static int draw(ad_stream stream, int index, int low, int high)
{
    return low + (int)ad_draw_below(stream, index, high - low + 1);
}

/* ---- Windows. A signal is described as an image of height 1. ---- */

typedef struct {
    bool signal;
    int rows, size[2], taps[2], inputs, outputs;
    ad_conv_options options;
} layer;

static int result_side(const layer *l, int axis)
{
    const ad_conv_options *o = &l->options;
    int span = o->dilation[axis] * (l->taps[axis] - 1) + 1;
    return (l->size[axis] + 2 * o->padding[axis] - span) / o->stride[axis] + 1;
}

static ad_shape shape_for(const layer *l, int height, int width, int channels)
{
    return l->signal ? AD_SHAPE(l->rows, width, channels)
                     : AD_SHAPE(l->rows, height, width, channels);
}

/* The pixel under a tap of a window, or -1 in the padding. */
static int pixel_under(const layer *l, int window, int tap)
{
    const ad_conv_options *o = &l->options;
    int height = result_side(l, 0), width = result_side(l, 1);
    int y =
        window / width % height * o->stride[0] + tap / l->taps[1] * o->dilation[0] - o->padding[0];
    int x = window % width * o->stride[1] + tap % l->taps[1] * o->dilation[1] - o->padding[1];
    if (y < 0 || y >= l->size[0] || x < 0 || x >= l->size[1])
        return -1;
    return (window / width / height * l->size[0] + y) * l->size[1] + x;
}

static variable result_for(const layer *l, ad_tensor y)
{
    expect_tape_ok(y.tape);
    ad_shape shape = shape_for(l, result_side(l, 0), result_side(l, 1), l->outputs);
    assert_true(ad_shape_equal(ad_shape_of(y), shape));
    return new_variable(y.tape, 9, shape);
}

static void check_conv(ad_tape *tape, layer l, double precision)
{
    ad_conv_options o = l.options;
    int taps = l.taps[0] * l.taps[1], inputs = l.inputs / o.groups;
    variable v[] = {new_variable(tape, 1, shape_for(&l, l.size[0], l.size[1], l.inputs)),
                    new_variable(tape, 2,
                                 l.signal ? AD_SHAPE(l.outputs, inputs, taps)
                                          : AD_SHAPE(l.outputs, inputs, l.taps[0], l.taps[1])),
                    new_variable(tape, 3, AD_SHAPE(l.outputs))};
    if (l.signal)
        o = (ad_conv_options){{o.stride[1]}, {o.padding[1]}, {o.dilation[1]}, o.groups};
    ad_tensor y = ad_conv(v[0].tensor, v[1].tensor, v[2].tensor, o);
    variable result = result_for(&l, y);
    for (int at = 0; at < ad_size(y); at++) {
        int out = at % l.outputs, first_input = out / (l.outputs / o.groups) * inputs;
        result.expected[at] = v[2].values[out];
        v[2].expected[out] += result.values[at];
        for (int tap = 0; tap < taps; tap++) {
            int pixel = pixel_under(&l, at / l.outputs, tap);
            for (int in = 0; pixel >= 0 && in < inputs; in++) {
                int x = pixel * l.inputs + first_input + in, w = (out * inputs + in) * taps + tap;
                result.expected[at] += v[0].values[x] * v[1].values[w];
                v[0].expected[x] += result.values[at] * v[1].values[w];
                v[1].expected[w] += result.values[at] * v[0].values[x];
            }
        }
    }
    expect_results(y, result, 3, v, 30 * precision);
}

static layer random_layer(ad_stream s)
{
    bool depthwise = draw(s, 0, 0, 3) == 0;
    int groups = depthwise ? draw(s, 1, 2, 21) : draw(s, 1, 1, 3);
    layer l = {draw(s, 2, 0, 3) == 0,
               draw(s, 3, 1, 3),
               {1, 1},
               {1, 1},
               groups * (depthwise ? 1 : draw(s, 4, 1, 10)),
               groups * (depthwise ? 1 : draw(s, 5, 1, 10)),
               {{1, 1}, {0, 0}, {1, 1}, groups}};
    for (int axis = l.signal; axis < 2; axis++) {
        l.taps[axis] = draw(s, 6 + axis, 1, 4);
        l.options.stride[axis] = draw(s, 8 + axis, 1, 3);
        l.options.padding[axis] = draw(s, 10 + axis, 0, 3);
        l.options.dilation[axis] = draw(s, 12 + axis, 1, 3);
        int least = l.options.dilation[axis] * (l.taps[axis] - 1) + 1 - 2 * l.options.padding[axis];
        l.size[axis] = (least > 1 ? least : 1) + draw(s, 14 + axis, 0, 6);
    }
    return l;
}

static void convolutions(ad_tape *tape, double precision)
{
    for (int round = 0; round < 60; round++)
        check_conv(tape, random_layer(ad_stream_named(0, "conv", round)), precision);
    /* Sizes that take several blocks and threads, Winograd's method, and a plain product. */
    static const layer large[] = {
        {false, 2, {29, 22}, {3, 3}, 17, 19, {{1, 1}, {1, 1}, {1, 1}, 1}},
        {false, 1, {18, 17}, {3, 3}, 16, 32, {{1, 1}, {0, 3}, {1, 1}, 1}},
        {false, 5, {7, 9}, {3, 3}, 35, 16, {{1, 1}, {1, 0}, {1, 1}, 1}},
        {false, 3, {31, 23}, {3, 3}, 12, 18, {{2, 2}, {1, 1}, {1, 1}, 1}},
        {false, 3, {40, 23}, {3, 3}, 33, 33, {{1, 1}, {1, 1}, {1, 1}, 33}},
        {false, 2, {5, 4}, {1, 1}, 7, 9, {{1, 1}, {0, 0}, {1, 1}, 1}},
    };
    for (int i = 0; i < COUNT(large); i++)
        check_conv(tape, large[i], precision);
}

TEST(convolutions_match_loops)
{
    on_every_engine(convolutions, 1);
    on_every_engine(convolutions, 3);
}

static void check_pool(ad_tape *tape, layer l, bool largest, double precision)
{
    variable x = new_variable(tape, 1, shape_for(&l, l.size[0], l.size[1], l.inputs));
    ad_tensor y = (largest ? ad_max_pool : ad_avg_pool)(x.tensor, l.taps[1], l.options.stride[1],
                                                        l.options.padding[1]);
    variable result = result_for(&l, y);
    int taps = l.taps[0] * l.taps[1];
    for (int at = 0; at < ad_size(y); at++) {
        int best = -1;
        for (int tap = 0; tap < taps; tap++) {
            int from = pixel_under(&l, at / l.inputs, tap) * l.inputs + at % l.inputs;
            if (from >= 0 && (best < 0 || x.values[from] > x.values[best]))
                best = from;
            if (from >= 0 && !largest) {
                result.expected[at] += x.values[from] / taps;
                x.expected[from] += result.values[at] / taps;
            }
        }
        if (largest) {
            result.expected[at] = x.values[best];
            x.expected[best] += result.values[at];
        }
    }
    expect_results(y, result, 1, &x, precision);
}

static void poolings(ad_tape *tape, double precision)
{
    for (int round = 0; round < 30; round++) {
        ad_stream s = ad_stream_named(0, "pool", round);
        int channels = draw(s, 0, 1, 40), size = draw(s, 1, 1, 4);
        layer l = {round % 3 == 0, 3, {1, 1}, {1, 1}, channels, channels, {{1, 1}, {0, 0}, {1, 1}}};
        for (int axis = l.signal; axis < 2; axis++) {
            l.taps[axis] = size;
            l.size[axis] = size + draw(s, 4 + axis, 0, 20);
            l.options.stride[axis] = draw(s, 2, 1, 3);
            l.options.padding[axis] = draw(s, 3, 0, size / 2);
        }
        check_pool(tape, l, round % 2, precision);
    }
}

TEST(poolings_match_loops)
{
    on_every_engine(poolings, 3);
}

static void odd_values_in_windows(ad_tape *tape, double precision)
{
    double values[] = {-INFINITY, 2, 2, NAN, 5, -INFINITY, -INFINITY, 1};
    ad_tensor x = ad_from_doubles(tape, AD_SHAPE(1, 8, 1), values), y = ad_max_pool(x, 2, 2, 1);
    assert_true(ad_value(y, 0) == -INFINITY && ad_value(y, 1) == 2 && isnan(ad_value(y, 2)));
    assert_true(ad_value(y, 3) == -INFINITY && ad_value(y, 4) == 1);
    expect_values(ad_grad(y, x), (double[]){1, 1, 0, 1, 0, 1, 0, 1}, 1, precision);
}

TEST(max_pool_follows_nan_and_the_first_of_a_tie_but_never_padding)
{
    on_every_engine(odd_values_in_windows, 1);
}

static void upsampling(ad_tape *tape, double precision)
{
    variable x = new_variable(tape, 1, AD_SHAPE(2, 3, 4, 11));
    variable result = new_variable(tape, 2, AD_SHAPE(2, 9, 12, 11));
    for (int at = 0; at < ad_size(result.tensor); at++) {
        int from = (at / 11 / 12 / 3 * 4 + at / 11 % 12 / 3) * 11 + at % 11;
        result.expected[at] = x.values[from];
        x.expected[from] += result.values[at];
    }
    expect_results(ad_upsample(x.tensor, 3), result, 1, &x, precision);
}

TEST(upsampling_repeats_pixels)
{
    on_every_engine(upsampling, 1);
}

/* ---- Group norm and attention ---- */

static void check_group_norm(ad_tape *tape, int pixels, int groups, int size, double precision)
{
    int channels = groups * size, count = pixels * size;
    ad_shape shape = AD_SHAPE(3, pixels, channels);
    /* The offset would ruin a variance that was found as a difference of squares. */
    variable x = variable_from(ad_shift(random_tensor(tape, 1, shape), 100));
    variable result = new_variable(tape, 2, shape);
    for (int group = 0; group < 3 * groups; group++) {
        int first = group / groups * pixels * channels + group % groups * size;
        double mean = 0, variance = 0.01, level = 0, overlap = 0;
        for (int pass = 0; pass < 3; pass++)
            for (int i = 0; i < count; i++) {
                int at = first + i / size * channels + i % size;
                double offset = x.values[at] - mean, v = result.values[at];
                mean += pass == 0 ? offset / (i + 1) : 0;
                variance += pass == 1 ? offset * offset / count : 0;
                level += pass == 1 ? v / count : 0;
                overlap += pass == 1 ? v * offset / count : 0;
                result.expected[at] = offset / sqrt(variance);
                x.expected[at] = (v - level - offset * overlap / variance) / sqrt(variance);
            }
    }
    expect_results(ad_group_norm(x.tensor, groups, 0.01), result, 1, &x, 100 * precision);
}

static void group_norms(ad_tape *tape, double precision)
{
    check_group_norm(tape, 1, 1, 5, precision);
    check_group_norm(tape, 33, 7, 1, precision);
    check_group_norm(tape, 401, 5, 7, precision);
}

TEST(group_norm_matches_loops)
{
    on_every_engine(group_norms, 3);
}

static double dot(const double *a, const double *b, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static ad_tensor side_by_side(ad_tensor queries, ad_tensor keys, ad_tensor values, int heads)
{
    return ad_self_attention(ad_concat(ad_concat(queries, keys, -1), values, -1), heads);
}

static void check_attention(ad_tape *tape,
                            ad_tensor (*attend)(ad_tensor, ad_tensor, ad_tensor, int), int queries,
                            int keys, int heads, int depth, double gain, double precision)
{
    int step = heads * depth;
    ad_shape asking = AD_SHAPE(2, queries, step), asked = AD_SHAPE(2, keys, step);
    variable v[] = {variable_from(ad_scale(random_tensor(tape, 1, asking), gain)),
                    new_variable(tape, 2, asked), new_variable(tape, 3, asked)};
    variable result = new_variable(tape, 4, asking);
    double *weights = zeros(tape, keys), scale = 1 / sqrt(depth);
    for (int q = 0; q < 2 * queries * step; q += depth) {
        int first = q / (queries * step) * keys * step + q % step;
        double total = 0;
        for (int j = 0, k = first; j < keys; j++, k += step)
            total += weights[j] = exp(scale * dot(v[0].values + q, v[1].values + k, depth));
        for (int j = 0, k = first; j < keys; j++, k += step)
            for (int i = 0; i < depth; i++)
                result.expected[q + i] += weights[j] / total * v[2].values[k + i];
        double overlap = dot(result.values + q, result.expected + q, depth);
        for (int j = 0, k = first; j < keys; j++, k += step) {
            double weight = weights[j] / total;
            double change = weight * (dot(result.values + q, v[2].values + k, depth) - overlap);
            for (int i = 0; i < depth; i++) {
                v[0].expected[q + i] += scale * change * v[1].values[k + i];
                v[1].expected[k + i] += scale * change * v[0].values[q + i];
                v[2].expected[k + i] += weight * result.values[q + i];
            }
        }
    }
    ad_tensor y = attend(v[0].tensor, v[1].tensor, v[2].tensor, heads);
    expect_results(y, result, 3, v, 10 * gain * precision);
}

static void attentions(ad_tape *tape, double precision)
{
    check_attention(tape, ad_attention, 1, 1, 1, 1, 1, precision);
    check_attention(tape, ad_attention, 49, 49, 3, 16, 1, precision);
    check_attention(tape, ad_attention, 131, 277, 2, 11, 1, precision);
    check_attention(tape, ad_attention, 9, 37, 1, 8, 60, precision); /* e^score overflows float32 */
    check_attention(tape, side_by_side, 261, 261, 2, 11, 1, precision);
}

TEST(attention_matches_loops)
{
    on_every_engine(attentions, 1);
    on_every_engine(attentions, 3);
}

/* So many weights are not kept for the gradient. The recorded sweep, which shares no code with it,
 * is the truth here. */
static void long_attention(ad_tape *tape, double precision)
{
    variable v[3];
    ad_tensor inputs[3], gradients[3];
    for (int i = 0; i < 3; i++) {
        v[i] = new_variable(tape, i, AD_SHAPE(1, i ? 1100 : 4001, 2));
        inputs[i] = v[i].tensor;
    }
    ad_tensor y = ad_attention(inputs[0], inputs[1], inputs[2], 1);
    variable result = new_variable(tape, 4, ad_shape_of(y));
    ad_vjp(y, result.tensor, 3, inputs, gradients);
    assert_true(ad_backward(ad_mul(y, result.tensor)));
    for (int i = 0; i < 3; i++) {
        ad_to_doubles(gradients[i], v[i].expected);
        expect_values(v[i].gradient, v[i].expected, 1, 10 * precision);
    }
}

TEST(attention_over_many_tokens_matches_its_definition)
{
    on_every_engine(long_attention, 1);
}

static ad_tensor stored_cotangent(const ad_call *call, int input, ad_tensor unused)
{
    (void)input, (void)unused;
    return call->inputs[1];
}

TEST(attention_gives_a_second_sweep_its_own_gradient)
{
    static const ad_op seed = {"seed", .constant_inputs = 2, .pull = stored_cotangent};
    ad_tape *tape = new_tape((ad_tape_options){AD_F64});
    variable x = new_variable(tape, 1, AD_SHAPE(1, 5, 6));
    ad_tensor y = ad_self_attention(x.tensor, 1), ones = ad_full(tape, ad_shape_of(y), 1);
    ad_tensor seeded = ad_apply(&seed, 2, (ad_tensor[]){y, ones}, NULL, 0);
    ad_to_doubles(ad_scale(ad_grad(y, x.tensor), 2), x.expected);
    for (int sweep = 0; sweep < 2; sweep++) {
        assert_true(ad_backward(seeded));
        ad_full(tape, AD_SHAPE(10000), 777); /* where the sweep's memory was */
    }
    expect_values(x.gradient, x.expected, 1, 1e-12);
    ad_tape_free(tape);
}

/* ---- Misuse ---- */

TEST(misuse_names_the_op_and_the_cause)
{
    ad_tape *tape = new_tape((ad_tape_options){0});
    ad_conv_options plain = {0}, halves = {.groups = 2}, backwards = {.stride = {-1}};
    expect_refusal(ad_conv(ONES(1, 3, 8, 8), ONES(4, 3, 3, 3), AD_NONE, plain),
                   "conv([1, 3, 8, 8], [4, 3, 3, 3]): the weight's second axis must be the last");
    expect_refusal(ad_conv(ONES(1, 2, 8, 3), ONES(4, 3, 3, 3), AD_NONE, plain), "window is larger");
    expect_refusal(ad_conv(ONES(1, 8, 3), ONES(4, 3, 3, 3), AD_NONE, plain), "as many axes");
    expect_refusal(ad_conv(ONES(1, 8, 3), ONES(4, 3, 3), ONES(3), plain), "bias");
    expect_refusal(ad_conv(ONES(1, 8, 4), ONES(3, 2, 3), AD_NONE, halves), "groups must divide");
    expect_refusal(ad_conv(ONES(1, 8, 3), ONES(4, 3, 3), AD_NONE, backwards), "negative");
    expect_refusal(ad_avg_pool(ONES(4, 4), 2, 2, 0), "avg_pool([4, 4]): x must be");
    expect_refusal(ad_max_pool(ONES(1, 4, 4), 2, 2, 2), "more than half");
    expect_refusal(ad_upsample(ONES(1, 4, 4), 0), "factor");
    expect_refusal(ad_group_norm(ONES(1, 4, 6), 4, 0), "4 groups");
    expect_refusal(ad_attention(ONES(1, 4, 6), ONES(1, 5, 6), ONES(1, 4, 6), 2), "one shape");
    expect_refusal(ad_attention(ONES(1, 4, 6), ONES(1, 5, 6), ONES(1, 5, 6), 4), "4 heads");
    expect_refusal(ad_self_attention(ONES(1, 4, 8), 1), "into queries, keys and values");
    expect_refusal(ad_self_attention(ONES(1, 4, 6), 3), "3 heads");
    ad_tape_free(tape);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(convolutions_match_loops),
        cmocka_unit_test(poolings_match_loops),
        cmocka_unit_test(max_pool_follows_nan_and_the_first_of_a_tie_but_never_padding),
        cmocka_unit_test(upsampling_repeats_pixels),
        cmocka_unit_test(group_norm_matches_loops),
        cmocka_unit_test(attention_matches_loops),
        cmocka_unit_test(attention_over_many_tokens_matches_its_definition),
        cmocka_unit_test(attention_gives_a_second_sweep_its_own_gradient),
        cmocka_unit_test(misuse_names_the_op_and_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
