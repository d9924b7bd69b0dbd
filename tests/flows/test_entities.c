/* Rows that share an identifier, and columns that are left out of an array. */
#include "tests/flows/files.h"

enum { ROWS = 1000 };

/* Row i belongs to group i % `groups`. Returns how many groups lie on both sides of the split. */
static int split_groups(const char *name, int groups, const flow_read_options *options,
                        int64_t *held)
{
    FILE *file = fopen("data.csv", "w");
    fprintf(file, "%s,x\n", name);
    for (int i = 0; i < ROWS; i++)
        fprintf(file, "g%d,%.6f\n", i % groups, sin(i));
    fclose(file);
    fitted data = fit_file("data.csv", options);
    int64_t order[ROWS], kept = flow_dataset_split(data.dataset, 0.1, 3, order, NULL);
    int sides[ROWS] = {0}, parted = 0;
    for (int i = 0; i < ROWS; i++)
        sides[order[i] % groups] |= 1 << (i >= kept);
    for (int i = 0; i < groups; i++)
        parted += sides[i] == 3;
    *held = ROWS - kept;
    release(data);
    return parted;
}

TEST(an_entity_is_held_out_whole)
{
    const struct {
        const char *name;
        int groups;
        flow_read_options options;
    } cases[] = {{"patient_id", 40},
                 {"Sample ID", 11},
                 {"name", 300},
                 {"patient_id", 40, {.columns = "x"}},
                 {"cage", 40, {.entity = "cage"}}};
    for (int i = 0; i < COUNT(cases); i++) {
        int64_t held;
        assert_int_equal(split_groups(cases[i].name, cases[i].groups, &cases[i].options, &held), 0);
        assert_in_range(held, 85, 115);
    }
    expect_refusal("data.csv", OPTIONS(.entity = "nest"), "no column is called \"nest\"");
}

TEST(a_few_large_groups_starve_neither_side)
{
    for (int groups = 1; groups < 10; groups += 2) {
        int64_t held;
        split_groups("site_id", groups, NULL, &held);
        assert_in_range(held, 95, 100);
        split_groups("site", groups, OPTIONS(.entity = "site"), &held);
        assert_in_range(held, 95, 100);
    }
}

TEST(an_array_keeps_a_column_that_counts_and_notes_what_is_left_out)
{
    double rows[20][3];
    for (int i = 0; i < 20; i++)
        memcpy(rows[i], (double[]){i, sin(i), 7 * i}, sizeof rows[i]);
    const char *names[] = {"t", "y", "run_id"};
    fitted data = fit_table(flow_table_from_array(AD_F64, rows, AD_SHAPE(20, 3), names, NULL, NULL),
                            NULL, FLOW_SCALE_AUTO);
    assert_int_equal(data.layout.value_count, 2);
    assert_string_equal(flow_codec_name(data.codec, 0), "t");
    expect_words(flow_table_notes(data.table), "run_id is left out");
    release(data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_entity_is_held_out_whole),
        cmocka_unit_test(a_few_large_groups_starve_neither_side),
        cmocka_unit_test(an_array_keeps_a_column_that_counts_and_notes_what_is_left_out),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
