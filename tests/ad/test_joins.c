/* Joining more tensors than an op can otherwise take. */
#include "ad/replay.h"
#include "tests/ad/misuse.h"

typedef ad_tensor (*joiner)(int count, const ad_tensor *tensors, int axis);

/* Columns x, 2 x, 3 x and so on. */
static ad_tensor multiples(joiner join, ad_tensor x, int count)
{
    ad_tensor *parts = ad_tape_alloc(x.tape, count * sizeof *parts);
    for (int i = 0; i < count; i++)
        parts[i] = ad_scale(x, i + 1);
    return join(count, parts, -1);
}

/* The memory that a join and each kind of sweep through it take. */
static size_t bytes_of_sweeps(joiner join, int count)
{
    enum { ROWS = 64 };
    ad_tape *tape = new_tape((ad_tape_options){AD_F64});
    double values[ROWS] = {5, 7}, gradient[ROWS], total = count * (count + 1) / 2.0;
    ad_tensor x = ad_parameter(tape, AD_SHAPE(ROWS, 1), values, gradient);
    ad_tensor y = multiples(join, x, count);
    ad_tensor pushed = ad_jvp(y, 1, &x, &x), constant = ad_jvp_constant(y, 1, &x, &x);
    for (int i = 0; i < 2 * count; i++) {
        int row = i / count, factor = i % count + 1;
        expect_near(ad_value(y, i), values[row] * factor, 0);
        expect_near(ad_value(pushed, i), values[row] * factor, 0);
        expect_near(ad_value(constant, i), values[row] * factor, 0);
    }
    assert_true(ad_backward(y) && gradient[1] == total && ad_value(ad_grad(y, x), 1) == total);
    size_t bytes = ad_tape_mark(tape).bytes;
    ad_tape_free(tape);
    return bytes;
}

TEST(a_join_and_its_derivatives_take_linear_memory)
{
    assert_in_range(bytes_of_sweeps(ad_concat_all, 2000), 1,
                    13 * bytes_of_sweeps(ad_concat_all, 200));
    assert_in_range(bytes_of_sweeps(ad_stack, 2000), 1, 13 * bytes_of_sweeps(ad_stack, 200));
}

static void expect_shape(ad_tensor x, const char *expected)
{
    ad_shape_text actual = ad_shape_format(ad_shape_of(x));
    assert_string_equal(actual.text, expected);
}

TEST(axes_come_and_go_where_they_are_asked_to)
{
    ad_tape *tape = new_tape((ad_tape_options){0});
    ad_tensor x = ONES(2, 3), parts[] = {AD_NONE, x, x, x, x};
    expect_shape(ad_unsqueeze(x, -3), "[1, 2, 3]");
    expect_shape(ad_unsqueeze(x, 2), "[2, 3, 1]");
    expect_shape(ad_squeeze(ONES(1, 2, 1, 3), -2), "[1, 2, 3]");
    expect_shape(ad_unsqueeze(ad_squeeze(ONES(1), 0), -1), "[1]");
    expect_shape(ad_stack(5, parts, 1), "[2, 4, 3]");
    expect_shape(ad_stack(2, parts, -1), "[2, 3, 1]");
    assert_false(ad_present(ad_stack(1, parts, 0)) || ad_present(ad_stack(2, NULL, 0)));
    expect_refusal(ad_stack(5, parts, 3), "stack([2, 3]): the result has no axis 3");
    expect_refusal(ad_stack(2, (ad_tensor[]){ONES(2), ONES(3)}, 0), "input 2 is [3]");
    expect_refusal(ad_squeeze(ONES(2, 1), 0), "squeeze([2, 1]): axis 0 does not have size 1");
    expect_refusal(ad_squeeze(ONES(2, 1), 2), "there is no axis 2");
    expect_refusal(ad_unsqueeze(ONES(2), -3), "no axis -3");
    expect_refusal(ad_unsqueeze(ONES(1, 1, 1, 1, 1, 1), 0), "more than 6 axes");
    ad_tape_free(tape);
}

TEST(absent_tensors_are_passed_over)
{
    ad_tape *tape = new_tape((ad_tape_options){0});
    ad_tensor x = ad_full(tape, AD_SHAPE(2), 3), parts[] = {AD_NONE, x, AD_NONE, ad_neg(x)};
    assert_false(ad_present(ad_concat_all(1, parts, 0)) || ad_present(ad_concat_all(2, NULL, 0)));
    assert_int_equal(ad_size(ad_concat_all(3, parts, 0)), 2);
    expect_near(ad_value(ad_concat_all(4, parts, 0), 2), -3, 0);
    ad_tape_free(tape);
}

TEST(a_replay_keeps_every_part_until_it_is_joined)
{
    enum { PARTS = 9 };
    ad_tape *tape = new_tape((ad_tape_options){AD_F64});
    double *input;
    ad_tensor x = ad_empty(tape, AD_SHAPE(1), (void **)&input);
    *input = 0;
    ad_replay *replay = ad_replay_begin(tape, 1);
    ad_tensor y = multiples(ad_concat_all, x, PARTS);
    assert_true(ad_replay_end(replay));
    ad_replay_keep_only(replay, 1, &y);
    *input = 3;
    ad_replay_run(replay, false);
    for (int i = 0; i < PARTS; i++)
        expect_near(ad_value(y, i), 3 * (i + 1), 0);
    ad_tape_free(tape);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_join_and_its_derivatives_take_linear_memory),
        cmocka_unit_test(axes_come_and_go_where_they_are_asked_to),
        cmocka_unit_test(absent_tensors_are_passed_over),
        cmocka_unit_test(a_replay_keeps_every_part_until_it_is_joined),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
