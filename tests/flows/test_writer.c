/* Streamed output, and the files under it that appear only when whole. */
#include "tests/flows/files.h"
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <omp.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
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

static void write_text(const char *path, const char *text)
{
    ad_error error;
    nn_file *file = nn_file_check(path, NULL, 0, &error) ? nn_file_open(path, &error) : NULL;
    expect_ok(file, error);
    fputs(text, nn_file_stream(file));
    expect_ok(nn_file_commit(file, &error), error);
}

TEST(a_dangling_link_is_followed)
{
    assert_true(mkdir("runs", 0777) == 0 && symlink("runs/latest", "current") == 0 &&
                symlink("seventh", "runs/latest") == 0 && symlink("loop", "loop") == 0);
    write_text("current", "new");
    assert_string_equal(contents("runs/seventh"), "new");
    ad_error error;
    expect_error(nn_file_open("loop", &error), error, "symbolic links");
}

TEST(a_replaced_file_keeps_its_owner_and_group)
{
    if (chown(save_bytes("theirs", "old", 3), 1234, 5678) != 0)
        skip(); /* only root can give a file away */
    write_text("theirs", "new");
    struct stat status;
    assert_true(stat("theirs", &status) == 0 && status.st_uid == 1234 && status.st_gid == 5678);
}

TEST(an_open_descriptor_is_written_where_it_stands)
{
    for (int appends = 0; appends < 2; appends++) {
        int all = open(save(""), O_WRONLY | (appends ? O_APPEND : 0));
        assert_true(dup2(all, 77) == 77 && write(all, "a", 1) == 1);
        assert_int_equal(symlink("/dev/fd/77", "alias"), 0);
        write_text("/dev/fd/77", "b");
        write_text("/proc/self/fd/77", "c");
        write_text("alias", "d");
        assert_int_equal(write(all, "e", 1), 1);
        assert_string_equal(contents("data.csv"), "abcde");
        assert_int_equal(close(all) | close(77) | unlink("alias"), 0);
    }
}

/* A child that dawdles while it copies a file, so that whoever is at the pipe's other end waits. */
static void copy_slowly(const char *from, const char *to)
{
    if (fork() != 0)
        return;
    alarm(300);
    usleep(10000);
    int in = open(from, O_RDONLY), out = open(to, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    static char bytes[1 << 15];
    for (ssize_t count; usleep(3000), (count = read(in, bytes, sizeof bytes)) > 0;)
        if (write(out, bytes, (size_t)count) != count)
            break;
    _exit(0);
}

static void wait_for_copy(void)
{
    assert_true(TEMP_FAILURE_RETRY(wait(NULL)) > 0);
}

static void do_nothing(int signal_number)
{
    (void)signal_number;
}

static int start_signals(void **state)
{
    (void)state;
    return sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing}, NULL) ||
           setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
}

static int stop_signals(void **state)
{
    (void)state;
    return setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static flow_model *small_model(const flow_task *task)
{
    flow_recipe recipe = flow_recipe_defaults();
    recipe.steps = 3;
    recipe.batch = 8;
    ad_error error;
    flow_model *model = flow_model_create(task, &recipe, &error);
    expect_ok(model, error);
    return model;
}

static void expect_model(const char *path, int64_t step)
{
    ad_error error;
    flow_model *model = flow_model_load(path, NULL, &error);
    expect_ok(model, error);
    assert_int_equal(flow_model_history(model)->step, step);
    flow_model_free(model);
}

TEST(signals_interrupt_no_open_read_or_write)
{
    enum { ROWS = 30000 };
    static const char *const pipes[] = {"pipe.csv", "pipe.csv.gz", "pipe.npy"};
    double *values = doubles(ROWS);
    for (int i = 0; i < ROWS; i++)
        values[i] = sin(i);
    for (int i = 0; i < COUNT(pipes); i++) {
        assert_int_equal(mkfifo(pipes[i], 0666), 0);
        copy_slowly(pipes[i], "copy");
        write_rows(pipes[i], (flow_writer_options){ROWS, .names = STRINGS("v")}, values);
        wait_for_copy();
        copy_slowly("copy", pipes[i]);
        flow_table *table = read_file(pipes[i], NULL);
        wait_for_copy();
        assert_int_equal(flow_table_rows(table), ROWS);
        flow_table_free(table);
    }
    free(values);
    flow_table *table = read_file(save("x\n1.5\n2.25\n4\n"), NULL);
    flow_model *model = small_model(&(flow_task){table});
    copy_slowly(pipes[0], "copy");
    ad_error error;
    expect_ok(flow_model_save(model, pipes[0], &error), error);
    wait_for_copy();
    expect_model("copy", 0);
    flow_model_free(model);
    flow_table_free(table);
}

TEST(a_pipe_gets_one_model_and_no_checkpoints)
{
    flow_table *table = read_file(save("x\n1.5\n2.25\n4\n"), NULL);
    flow_task task = {table};
    flow_model *model = small_model(&task);
    assert_int_equal(mkfifo("pipe", 0666), 0);
    copy_slowly("pipe", "copy");
    int end = open("pipe", O_WRONLY);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", end);
    ad_error error;
    expect_ok(flow_model_train(model, &task, &(flow_fit_options){path, 1}, &error), error);
    close(end);
    wait_for_copy();
    expect_model("copy", 3);
    flow_model_free(model);
    flow_table_free(table);
}

TEST(null_from_a_failed_call_fails_the_next)
{
    ad_error error;
    assert_null(nn_file_stream(NULL));
    expect_error(nn_file_commit(NULL, &error), error, "`file` is NULL");
    expect_error(flow_writer_write(NULL, (double[]){1}, 1, &error), error, "`writer` is NULL");
    expect_error(flow_writer_commit(NULL, &error), error, "`writer` is NULL");
    expect_error(flow_writer_open("a.csv", NULL, &error), error, "needs columns");
    expect_error(flow_model_save(NULL, "m", &error), error, "`model` is NULL");
    flow_table *table = read_file(save("x\n1.5\n2.25\n4\n"), NULL);
    expect_error(flow_model_train(NULL, &(flow_task){table}, NULL, &error), error,
                 "`model` is NULL");
    flow_model *model = small_model(&(flow_task){table});
    expect_error(flow_model_train(model, &(flow_task){NULL}, NULL, &error), error,
                 "`data` is NULL");
    flow_model_free(model);
    flow_table_free(table);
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

TEST(rows_keep_their_order_and_numbers_on_any_number_of_threads)
{
    enum { ROWS = 30011, FIRST_CALL = 17003, PER_GIVEN = 7 };
    double *values = doubles(ROWS);
    for (int i = 0; i < ROWS; i++)
        values[i] = i + 0.5;
    int usual = omp_get_max_threads();
    for (int threads = 1; threads <= 5; threads += 2) {
        omp_set_num_threads(threads);
        flow_writer_options options = {ROWS, .names = STRINGS("v"), .rows_per_given = PER_GIVEN};
        flow_writer *writer = flow_writer_open("out.csv", &options, NULL);
        assert_true(flow_writer_write(writer, values, FIRST_CALL, NULL) &&
                    flow_writer_write(writer, values + FIRST_CALL, ROWS - FIRST_CALL, NULL) &&
                    flow_writer_commit(writer, NULL));
        FILE *file = fopen("out.csv", "r");
        char line[32], expected[32];
        assert_string_equal(fgets(line, sizeof line, file), "given_row,v\n");
        for (int i = 0; i < ROWS; i++) {
            snprintf(expected, sizeof expected, "%d,%d.5\n", i / PER_GIVEN + 1, i);
            assert_string_equal(fgets(line, sizeof line, file), expected);
        }
        assert_int_equal(fgetc(file), EOF);
        fclose(file);
    }
    omp_set_num_threads(usual);
    free(values);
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
        cmocka_unit_test(a_dangling_link_is_followed),
        cmocka_unit_test(a_replaced_file_keeps_its_owner_and_group),
        cmocka_unit_test(an_open_descriptor_is_written_where_it_stands),
        cmocka_unit_test_setup_teardown(signals_interrupt_no_open_read_or_write, start_signals,
                                        stop_signals),
        cmocka_unit_test(a_pipe_gets_one_model_and_no_checkpoints),
        cmocka_unit_test(null_from_a_failed_call_fails_the_next),
        cmocka_unit_test(a_kill_leaves_the_old_file),
        cmocka_unit_test(a_full_disk_is_reported_and_leaves_the_old_file),
        cmocka_unit_test(an_output_is_checked_against_its_place_and_the_inputs),
        cmocka_unit_test(each_format_reads_back),
        cmocka_unit_test(kept_columns_are_copied_as_they_were_written),
        cmocka_unit_test(rows_keep_their_order_and_numbers_on_any_number_of_threads),
        cmocka_unit_test(frames_that_arrive_by_rows_are_stored_by_frames),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
