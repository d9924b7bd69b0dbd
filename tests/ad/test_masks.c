/* Attention under a mask. */
#include "tests/support/engines.h"
#include <float.h>
#include <math.h>
#include <string.h>

enum { ROWS = 2, HEADS = 2, FEATURES = 10, ROLES = 3 };

typedef struct {
    ad_tensor inputs[ROLES], gradients[ROLES];
} variables;

static variables new_variables(const ad_tensor *values)
{
    variables v;
    for (int i = 0; i < ROLES; i++) {
        ad_shape shape = ad_shape_of(values[i]);
        v.gradients[i] = ad_full(values[i].tape, shape, NAN);
        v.inputs[i] = ad_parameter(values[i].tape, shape, ad_data(values[i]),
                                   (void *)ad_data(v.gradients[i]));
    }
    return v;
}

static void random_inputs(ad_tape *tape, int seed, int64_t queries, int64_t keys, ad_tensor *inputs)
{
    for (int i = 0; i < ROLES; i++)
        inputs[i] = random_tensor(tape, seed + i, AD_SHAPE(ROWS, i ? keys : queries, FEATURES));
}

static ad_tensor random_mask(ad_tape *tape, ad_shape shape)
{
    return ad_greater(random_tensor(tape, 7, shape), ad_scalar(tape, 0.2));
}

/* The truth: each query attends, with no mask, to copies of the keys that it sees. */
static ad_tensor one_by_one(const ad_tensor *inputs, ad_attention_mask mask)
{
    ad_tape *tape = inputs[0].tape;
    int64_t queries = ad_dim(inputs[0], 1), keys = ad_dim(inputs[1], 1);
    ad_tensor visible = ad_broadcast(ad_present(mask.visible) ? mask.visible : ad_scalar(tape, 1),
                                     AD_SHAPE(ROWS, queries, keys));
    ad_tensor *results = ad_tape_alloc(tape, ROWS * queries * sizeof *results), tokens[ROLES];
    double *seen = ad_tape_alloc(tape, keys * sizeof *seen);
    for (int i = 0; i < ROLES; i++)
        tokens[i] = ad_reshape(inputs[i], AD_SHAPE(1, -1, FEATURES));
    for (int64_t query = 0; query < ROWS * queries; query++) {
        int64_t count = 0, first = query / queries * keys;
        for (int64_t key = 0; key < keys; key++)
            if (ad_value(visible, query * keys + key) != 0 &&
                (!mask.causal || key <= query % queries))
                seen[count++] = (double)(first + key);
        results[query] = ad_full(tape, AD_SHAPE(1, 1, FEATURES), 0);
        if (count == 0)
            continue;
        ad_tensor chosen = ad_from_doubles(tape, AD_SHAPE(count), seen);
        results[query] =
            ad_attention(ad_slice(tokens[0], 1, query, 1), ad_gather(tokens[1], 1, chosen),
                         ad_gather(tokens[2], 1, chosen), HEADS);
    }
    return ad_reshape(ad_stack((int)(ROWS * queries), results, 0), ad_shape_of(inputs[0]));
}

static ad_tensor apart(const ad_tensor *inputs, ad_attention_mask mask)
{
    return ad_masked_attention(inputs[0], inputs[1], inputs[2], HEADS, mask);
}

static ad_tensor side_by_side(const ad_tensor *inputs, ad_attention_mask mask)
{
    return ad_masked_self_attention(ad_concat_all(ROLES, inputs, -1), HEADS, mask);
}

typedef ad_tensor (*attention)(const ad_tensor *inputs, ad_attention_mask mask);

/* The value, and the derivatives from each kind of sweep, end to end. */
static ad_tensor everything(attention attend, const ad_tensor *values, ad_attention_mask mask)
{
    ad_tape *tape = values[0].tape;
    variables v = new_variables(values);
    ad_tensor y = attend(v.inputs, mask), cotangent = random_tensor(tape, 9, ad_shape_of(y));
    ad_tensor tangents[ROLES], parts[3 + 2 * ROLES] = {y};
    random_inputs(tape, 10, ad_dim(y, 1), ad_dim(values[1], 1), tangents);
    assert_true(ad_backward(ad_mul(y, cotangent)));
    parts[1] = ad_jvp(y, ROLES, v.inputs, tangents);
    parts[2] = ad_jvp_constant(y, ROLES, v.inputs, tangents);
    ad_vjp(y, cotangent, ROLES, v.inputs, parts + 3);
    memcpy(parts + 3 + ROLES, v.gradients, sizeof v.gradients);
    return ad_concat_all(COUNT(parts), parts, 1);
}

static void expect_close(ad_tensor actual, ad_tensor expected, double precision)
{
    expect_tape_ok(actual.tape);
    for (int64_t i = 0; i < ad_size(expected); i++)
        expect_near(ad_value(actual, i), ad_value(expected, i),
                    precision * (1 + fabs(ad_value(expected, i))));
}

static void compare(ad_tape *tape, attention attend, int64_t queries, int64_t keys,
                    ad_attention_mask mask, double precision)
{
    ad_tensor inputs[ROLES];
    random_inputs(tape, 0, queries, keys, inputs);
    expect_close(everything(attend, inputs, mask), everything(one_by_one, inputs, mask),
                 10 * precision);
    ad_tape_reset(tape);
}

#define MASK(causal, ...) ((ad_attention_mask){causal, random_mask(tape, AD_SHAPE(__VA_ARGS__))})

static void masks(ad_tape *tape, double precision)
{
    ad_attention_mask causal = {.causal = true};
    compare(tape, apart, 1, 1, causal, precision);
    compare(tape, apart, 7, 70, causal, precision);
    compare(tape, apart, 70, 7, causal, precision);
    compare(tape, apart, 19, 2, MASK(false, ROWS, 19, 2), precision); /* some queries see no key */
    compare(tape, apart, 3, 277, MASK(false, ROWS, 1, 277), precision);
    compare(tape, apart, 5, 21, MASK(false, 21), precision);
    compare(tape, side_by_side, 67, 67, MASK(true, 67, 67), precision);
}

TEST(a_query_attends_as_if_hidden_keys_were_not_there)
{
    on_every_engine(masks, 3);
}

/* Several blocks of keys, and then so many weights that they are not kept for the gradient. The
 * recorded sweep, which the test above vouches for, is the truth here. */
static void long_sequences(ad_tape *tape, double precision)
{
    for (int64_t tokens = 301; tokens < 1100; tokens += 730, ad_tape_reset(tape)) {
        ad_tensor values[ROLES], gradients[ROLES];
        random_inputs(tape, 0, tokens, tokens, values);
        variables v = new_variables(values);
        ad_tensor y = side_by_side(v.inputs, MASK(true, ROWS, 1, tokens));
        ad_vjp(y, values[0], ROLES, v.inputs, gradients);
        assert_true(ad_backward(ad_mul(y, values[0])));
        for (int i = 0; i < ROLES; i++)
            expect_close(v.gradients[i], gradients[i], 10 * precision);
    }
}

TEST(long_sequences_match_the_definition)
{
    on_every_engine(long_sequences, 1);
}

static void huge_hidden_tokens(ad_tape *tape, double precision)
{
    (void)precision;
    enum { QUERIES = 21, KEYS = 37 };
    double largest = ad_tape_settings(tape).dtype == AD_F32 ? FLT_MAX : DBL_MAX;
    ad_tensor position = ad_cumsum(ad_full(tape, AD_SHAPE(KEYS), 1), 0);
    ad_tensor none = ad_full(tape, AD_SHAPE(KEYS), 0), some = random_mask(tape, AD_SHAPE(KEYS));
    const struct {
        ad_attention_mask mask;
        ad_tensor seen;
    } cases[] = {{{.causal = true}, ad_greater(ad_scalar(tape, QUERIES + 1), position)},
                 {{.visible = some}, some},
                 {{.visible = none}, none}};
    for (int c = 0; c < COUNT(cases); c++) {
        ad_tensor inputs[ROLES];
        random_inputs(tape, 0, QUERIES, KEYS, inputs);
        ad_tensor before = everything(apart, inputs, cases[c].mask);
        for (int i = 1; i < ROLES; i++)
            inputs[i] = ad_where(ad_unsqueeze(cases[c].seen, 1), inputs[i],
                                 ad_scale(ad_sin(inputs[i]), largest));
        expect_close(everything(apart, inputs, cases[c].mask), before, 0);
        assert_true((ad_value(ad_sum_all(ad_abs(before)), 0) == 0) == (c == 2));
    }
}

TEST(huge_hidden_keys_and_values_change_nothing)
{
    on_every_engine(huge_hidden_tokens, 1);
}

TEST(a_mask_of_the_wrong_shape_is_refused)
{
    const ad_shape shapes[] = {
        {0}, AD_SHAPE(3, 1), AD_SHAPE(ROWS, 5), AD_SHAPE(4, 3, 5), AD_SHAPE(ROWS, HEADS, 3, 5)};
    ad_tape *tape = new_tape((ad_tape_options){0});
    for (int i = 0; i < COUNT(shapes); i++, ad_tape_reset(tape)) {
        ad_error error;
        ad_tensor inputs[ROLES];
        random_inputs(tape, 0, 3, 5, inputs);
        apart(inputs, (ad_attention_mask){.visible = ad_full(tape, shapes[i], 1)});
        expect_error(ad_tape_ok(tape, &error), error, "[rows, queries, keys], here [2, 3, 5]");
    }
    ad_tape_free(tape);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_query_attends_as_if_hidden_keys_were_not_there),
        cmocka_unit_test(long_sequences_match_the_definition),
        cmocka_unit_test(huge_hidden_keys_and_values_change_nothing),
        cmocka_unit_test(a_mask_of_the_wrong_shape_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
