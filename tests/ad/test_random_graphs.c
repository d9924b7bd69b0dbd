/* Seeded random graphs over every op, with broadcasting, values that are used several times, and
 * axes of size 1 and odd sizes. */
#include "ad/op_cases.h"
#include "tests/support/engines.h"
#include <math.h>
#include <string.h>

enum { INPUTS = 3, STEPS = 8, VALUES = INPUTS + STEPS, ROUNDS = 5, LARGEST_SIDE = 5 };

/* Cases whose inputs have any shapes that broadcast. */
static const ad_op_case joins[] = {
    {"add", .binary = ad_add},          {"sub", .binary = ad_sub},
    {"mul", .binary = ad_mul},          {"maximum", .binary = ad_maximum},
    {"mul_add", .ternary = ad_mul_add},
};

typedef struct {
    const ad_op_case *op;
    int count, sources[AD_CASE_INPUTS];
    ad_shape shapes[AD_CASE_INPUTS]; /* that the sources are given */
    double scale;                    /* which keeps the result near 1 */
} step;

typedef struct {
    ad_check_input inputs[INPUTS];
    step steps[STEPS];
    bool used[VALUES];
} graph;

typedef struct {
    ad_stream stream;
    uint64_t drawn;
} dice;

static int roll(dice *d, int sides)
{
    return (int)ad_draw_below(d->stream, d->drawn++, sides);
}

/* x itself, a view of it, or else its elements in a cycle. */
static ad_tensor with_shape(ad_tensor x, ad_shape shape)
{
    if (ad_size(x) == ad_shape_size(shape))
        return ad_reshape(x, shape);
    void *values;
    ad_tensor indices = ad_empty(x.tape, shape, &values);
    for (int64_t i = 0; values && i < ad_size(indices); i++)
        ad_store(ad_tape_settings(x.tape).dtype, values, i, (double)(i % ad_size(x)));
    return ad_gather(ad_reshape(x, AD_SHAPE(-1)), 0, indices);
}

static ad_tensor take_step(const step *s, const ad_tensor *values)
{
    ad_tensor inputs[AD_CASE_INPUTS];
    for (int i = 0; i < s->count; i++)
        inputs[i] = with_shape(values[s->sources[i]], s->shapes[i]);
    ad_tensor result = ad_op_case_apply(s->op, inputs);
    return s->scale == 1 ? result : ad_scale(result, s->scale);
}

/* Every value that no step uses, end to end. */
static ad_tensor evaluate(const ad_tensor *inputs, void *user)
{
    const graph *g = user;
    ad_tensor values[VALUES], output = AD_NONE;
    for (int i = 0; i < VALUES; i++) {
        values[i] = i < INPUTS ? inputs[i] : take_step(&g->steps[i - INPUTS], values);
        if (!g->used[i])
            output = ad_concat(output, ad_reshape(values[i], AD_SHAPE(-1)), 0);
    }
    return output;
}

/* The shape with some axes cut to 1, and some leading ones gone. */
static ad_shape narrowed(dice *d, ad_shape shape)
{
    ad_shape result = {0};
    for (int axis = roll(d, 2) ? 0 : roll(d, shape.rank + 1); axis < shape.rank; axis++)
        result.dims[result.rank++] = roll(d, 3) ? shape.dims[axis] : 1;
    return result;
}

/* A case, whose first input keeps its own sizes where the case lets it; or, for NULL, a join. */
static step plan_step(dice *d, const ad_op_case *op, const ad_tensor *values, int known)
{
    step s = {op ? op : &joins[roll(d, COUNT(joins))], .scale = 1};
    for (int i = 0; i < AD_CASE_INPUTS; i++)
        s.sources[i] = roll(d, 3) ? roll(d, known) : known - 1;
    ad_shape own = ad_shape_of(values[s.sources[0]]);
    if (!op) {
        s.count = s.op->binary ? 2 : 3;
        for (int i = 0; i < s.count; i++)
            s.shapes[i] = i && roll(d, 2) ? narrowed(d, own) : own;
        return s;
    }
    s.count = ad_op_case_shapes(op, ad_stream_named(roll(d, 1 << 30), "sizes", 0), LARGEST_SIDE,
                                s.shapes);
    for (int i = 0; own.rank == s.shapes[0].rank && i < s.count; i++)
        for (int axis = 0; axis < s.shapes[i].rank; axis++) {
            const char *letter = strchr(op->shapes[0], op->shapes[i][axis]);
            if (letter && *letter > '9' && own.dims[letter - op->shapes[0]] < 20)
                s.shapes[i].dims[axis] = own.dims[letter - op->shapes[0]];
        }
    return s;
}

static int case_count(void)
{
    int count = 0;
    while (ad_op_case_at(count))
        count++;
    return count;
}

/* The graphs take turns to hold each case, in their middle. */
static graph random_graph(int number)
{
    static const int64_t sides[] = {1, 1, 2, 3, 3, 5, 9};
    dice d = {ad_stream_named(number, "graph", 0)};
    ad_tape *tape = new_tape((ad_tape_options){AD_F64});
    graph g = {{{"a"}, {"b"}, {"c"}}};
    ad_tensor values[VALUES];
    for (int i = 0; i < INPUTS; i++) {
        for (ad_shape *shape = &g.inputs[i].shape; shape->rank < 4 - i; shape->rank++)
            shape->dims[shape->rank] = sides[roll(&d, COUNT(sides))];
        values[i] = random_tensor(tape, i, g.inputs[i].shape);
    }
    for (int i = 0; i < STEPS; i++) {
        int chosen = i == STEPS / 2 ? number % case_count() : roll(&d, 3 * case_count() / 2);
        step *s = &g.steps[i];
        *s = plan_step(&d, ad_op_case_at(chosen), values, INPUTS + i);
        ad_tensor all = ad_reshape(take_step(s, values), AD_SHAPE(-1));
        double largest = ad_value(ad_max(ad_abs(all), 0), 0);
        /* Steps that were scaled alike would tie in a maximum, which is a kink. */
        s->scale = largest > 4 ? (2 + 0.1 * i) / largest : 1;
        values[INPUTS + i] = take_step(s, values);
        for (int input = 0; input < s->count; input++)
            g.used[s->sources[input]] = true;
    }
    /* Some graphs are constant, as a norm of equal values is. An input among the outputs gives
     * their rounding errors a scale to be judged by. */
    g.used[INPUTS - 1] = false;
    expect_tape_ok(tape);
    ad_tape_free(tape);
    return g;
}

static ad_tensor pulled_and_pushed(const ad_tensor *inputs, void *user)
{
    ad_tensor y = ad_sin(evaluate(inputs, user)), gradients[INPUTS];
    ad_vjp(y, ad_shift(y, 2), INPUTS, inputs, gradients);
    return ad_jvp(y, INPUTS, inputs, gradients);
}

static void check_graphs(ad_function function, int count)
{
    ad_tape *tape = new_tape((ad_tape_options){AD_F64});
    for (int number = 0; number < count; number++) {
        graph g = random_graph(number);
        for (int i = 0; i < INPUTS; i++)
            g.inputs[i].values = ad_data(random_tensor(tape, i, g.inputs[i].shape));
        for (int tier = AD_TIER_SCALAR; tier < AD_TIER_COUNT; tier++) {
            ad_error error;
            ad_check_options options = {.seed = number, .tier = tier};
            if (has_own_exact_kernels(tier) &&
                !ad_check(function, &g, INPUTS, g.inputs, &options, &error))
                fail_msg("graph %d on %s: %s", number, ad_tier_name(tier), error.message);
        }
        ad_tape_reset(tape);
    }
    ad_tape_free(tape);
}

TEST(first_derivatives_match_finite_differences)
{
    check_graphs(evaluate, ROUNDS * case_count());
}

TEST(second_derivatives_match_finite_differences)
{
    check_graphs(pulled_and_pushed, 2 * case_count());
}

/* Adds to the sum of a b, and to the sum of its magnitudes, which rounding errors scale with. */
static void add_products(ad_tensor a, ad_tensor b, double *sum, double *magnitude)
{
    for (int64_t i = 0; i < ad_size(a); i++) {
        *sum += ad_value(a, i) * ad_value(b, i);
        *magnitude += fabs(ad_value(a, i) * ad_value(b, i));
    }
}

static void compare_modes(ad_tape *tape, double precision)
{
    for (int number = 0; number < ROUNDS * case_count(); number++) {
        graph g = random_graph(number);
        ad_tensor x[INPUTS], w[INPUTS], pulled[INPUTS];
        for (int i = 0; i < INPUTS; i++) {
            x[i] = random_tensor(tape, i, g.inputs[i].shape);
            w[i] = random_tensor(tape, INPUTS + i, g.inputs[i].shape);
        }
        ad_tensor y = evaluate(x, &g), u = random_tensor(tape, 2 * INPUTS, ad_shape_of(y));
        ad_vjp(y, u, INPUTS, x, pulled);
        double forward = 0, reverse = 0, magnitude = 0;
        add_products(u, ad_jvp(y, INPUTS, x, w), &forward, &magnitude);
        for (int i = 0; i < INPUTS; i++)
            add_products(pulled[i], w[i], &reverse, &magnitude);
        expect_tape_ok(tape);
        /* Each norm of nearly equal values magnifies rounding, by 1 / sqrt(epsilon). */
        expect_near(forward, reverse, 100 * precision * magnitude);
        ad_tape_reset(tape);
    }
}

TEST(reverse_mode_is_the_transpose_of_forward_mode)
{
    on_every_engine(compare_modes, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(first_derivatives_match_finite_differences),
        cmocka_unit_test(second_derivatives_match_finite_differences),
        cmocka_unit_test(reverse_mode_is_the_transpose_of_forward_mode),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
