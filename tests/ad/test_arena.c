/* The arena as scratch memory. */
#include "ad/arena.h"
#include "tests/support/allocations.h"
#include "tests/support/expect.h"
#include <string.h>

TEST(rewound_memory_is_reused_and_arrays_start_at_zero)
{
    enum { LARGE = 1 << 20 };
    ad_arena arena = {0};
    int *kept = ad_arena_array(&arena, 1, sizeof *kept);
    *kept = 7;
    size_t mark = ad_arena_mark(&arena);
    memset(ad_arena_take(&arena, LARGE), 1, LARGE);
    ad_arena_rewind(&arena, mark);
    long before = allocations_count();
    const char *again = ad_arena_array(&arena, LARGE, 1);
    assert_true(again[0] == 0 && again[LARGE - 1] == 0 && *kept == 7);
    assert_true(allocations_count() == before && ad_arena_ok(&arena, NULL));
    ad_arena_free(&arena);
}

TEST(running_out_of_memory_sticks_until_the_arena_is_freed)
{
    const int64_t counts[] = {1, -1, INT64_MAX, INT64_C(1) << 61};
    ad_arena arena = {0};
    for (int i = 0; i < COUNT(counts); i++) {
        ad_error error;
        assert_true(ad_arena_ok(&arena, &error));
        allocations_fail(i == 0);
        assert_null(ad_arena_array(&arena, counts[i], 8));
        assert_non_null(ad_arena_take(&arena, 8));
        ad_arena_rewind(&arena, 0);
        expect_error(ad_arena_ok(&arena, &error), error, "out of memory");
        assert_int_equal(error.kind, AD_ERROR_MEMORY);
        ad_arena_free(&arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rewound_memory_is_reused_and_arrays_start_at_zero),
        cmocka_unit_test(running_out_of_memory_sticks_until_the_arena_is_freed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
