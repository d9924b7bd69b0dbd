/* Streamed output, and the files under it that appear only when whole. */
#include "tests/flows/files.h"
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

static void expect_no_litter(void)
{
    glob_t found;
    assert_int_equal(glob(".tapeflow*", 0, NULL, &found), GLOB_NOMATCH);
    globfree(&found);
}

TEST(a_file_is_replaced_only_on_commit_through_its_link_and_with_its_mode)
{
    save_bytes("old", "old", 3);
    assert_true(chmod("old", 0600) == 0 && symlink("old", "link") == 0);
    for (int commits = 0; commits < 2; commits++) {
        nn_file *file = nn_file_open("link", NULL);
        fputs("new", nn_file_stream(file));
        fflush(nn_file_stream(file));
        assert_string_equal(contents("old"), "old");
        if (commits)
            assert_true(nn_file_commit(file, NULL));
        else
            nn_file_discard(file);
    }
    assert_string_equal(contents("old"), "new");
    struct stat status;
    assert_true(lstat("old", &status) == 0 && (status.st_mode & 0777) == 0600);
    expect_no_litter();
}

TEST(a_kill_leaves_the_old_file)
{
    save("old");
    pid_t child = fork();
    if (child == 0) {
        FILE *stream = nn_file_stream(nn_file_open("data.csv", NULL));
        fputs("new", stream);
        fflush(stream);
        raise(SIGKILL);
    }
    int status;
    assert_true(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
    assert_string_equal(contents("data.csv"), "old");
}

TEST(a_full_disk_is_reported_and_leaves_the_old_file)
{
    enum { ROWS = 50000 };
    static const char *const paths[] = {"full.csv", "full.csv.gz", "full.npy"};
    double *values = doubles(ROWS);
    for (int i = 0; i < ROWS; i++)
        values[i] = sin(i);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    for (int i = 0; i < 2 * COUNT(paths); i++) {
        int64_t rows = i % 2 ? ROWS : 100; /* a short file fails only when it is flushed */
        ad_error error;
        flow_writer *writer =
            flow_writer_open(save_bytes(paths[i / 2], "old", 3),
                             &(flow_writer_options){rows, .names = STRINGS("v")}, NULL);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){300, usual.rlim_max});
        flow_writer_write(writer, values, rows, NULL);
        bool committed = flow_writer_commit(writer, &error);
        setrlimit(RLIMIT_FSIZE, &usual);
        expect_error(committed, error, "File too large");
        assert_string_equal(contents(paths[i / 2]), "old");
    }
    expect_no_litter();
    free(values);
}

TEST(an_output_is_checked_against_its_place_and_the_inputs)
{
    ad_error error;
    const char *const inputs[] = {NULL, "moons", save("1")};
    assert_int_equal(link("data.csv", "twin.csv"), 0);
    expect_ok(nn_file_check("fresh.csv", inputs, 3, &error), error);
    assert_int_not_equal(access("fresh.csv", F_OK), 0);
    expect_error(nn_file_check("./twin.csv", inputs, 3, &error), error, "is also an input");
    expect_error(nn_file_check("no/folder.csv", inputs, 3, &error), error, "No such file");
    expect_error(nn_file_check(".", inputs, 3, &error), error, "Is a directory");
    flow_writer_options options = {2, .names = STRINGS("v")};
    expect_error(flow_writer_open("a.xlsx", &options, &error), error, "ends in .csv");
    expect_error(flow_writer_commit(flow_writer_open("a.csv", &options, &error), &error), error,
                 "only 0 of its 2");
}

TEST(each_format_reads_back)
{
    static const char *const paths[] = {"out.CSV", "out.csv.gz", "out.npy"};
    for (int i = 0; i < COUNT(paths); i++) {
        write_rows(paths[i], (flow_writer_options){3, .names = STRINGS("x1", "x2")},
                   (double[]){1e6 + 0.001, NAN, NAN, NAN, -2, 3e-9});
        assert_string_equal(as_csv(paths[i], NULL), "x1,x2\n1000000.001,\nNA,\n-2,3e-9\n");
    }
}

TEST(kept_columns_are_copied_as_they_were_written)
{
    flow_table *table = read_file(save("id,x,g\n007,1.50,a\n9007199254740993,2,b\n=1,3,a\n"),
                                  OPTIONS(.keep = "x,id", .where = STRINGS("g=a"), .columns = "x"));
    write_rows("out.csv", (flow_writer_options){2, .names = STRINGS("logp"), .kept = table},
               (double[]){-1.25, -INFINITY});
    assert_string_equal(contents("out.csv"), "id,x,logp\n007,1.50,-1.25\n'=1,3,-inf\n");
    flow_table_free(table);
    write_rows("out.csv", (flow_writer_options){3, .names = STRINGS("v"), .rows_per_given = 2},
               (double[]){7, 8, 9});
    assert_string_equal(contents("out.csv"), "given_row,v\n1,7\n1,8\n2,9\n");
}

TEST(frames_that_arrive_by_rows_are_stored_by_frames)
{
    flow_writer *writer = flow_writer_open(
        "path.npy", &(flow_writer_options){3, .names = STRINGS("a", "b"), .frames = 2}, NULL);
    assert_true(flow_writer_write(writer, (double[]){0, 1, 2, 3, 6, 7, 8, 9}, 2, NULL) &&
                flow_writer_write(writer, (double[]){4, 5, 10, 11}, 1, NULL) &&
                flow_writer_commit(writer, NULL));
    const char *bytes = contents("path.npy");
    expect_words(bytes + 10, "'shape': (2,3,2,)");
    for (int i = 0; i < 12; i++)
        expect_near(((const double *)(bytes + 10 + (uint8_t)bytes[8]))[i], i, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_is_replaced_only_on_commit_through_its_link_and_with_its_mode),
        cmocka_unit_test(a_kill_leaves_the_old_file),
        cmocka_unit_test(a_full_disk_is_reported_and_leaves_the_old_file),
        cmocka_unit_test(an_output_is_checked_against_its_place_and_the_inputs),
        cmocka_unit_test(each_format_reads_back),
        cmocka_unit_test(kept_columns_are_copied_as_they_were_written),
        cmocka_unit_test(frames_that_arrive_by_rows_are_stored_by_frames),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
