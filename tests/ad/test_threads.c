/* Threads under OpenMP's limits, after fork(), and within a CPU quota. */
#include "tests/support/engines.h"
#include <fcntl.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *program;

/* The exit status of a child, which must not have hung. */
static int status_of(pid_t child)
{
    int status = 0;
    assert_true(child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status));
    return WEXITSTATUS(status);
}

/* Runs main() afresh, since OpenMP reads its variables once. `setting` may be NULL. */
static int run_anew(const char *setting, const char *task, const char *argument)
{
    pid_t child = fork();
    if (child == 0) {
        unsetenv("OMP_NUM_THREADS");
        if (setting)
            putenv((char *)setting);
        /* In a cross build, meson names the emulator that can start this program. */
        execl("/bin/sh", "sh", "-c", "exec $MESON_EXE_WRAPPER \"$@\"", "sh", program, task,
              argument, (char *)NULL);
        _exit(100);
    }
    return status_of(child);
}

/* ---- Products ---- */

/* Every element of a product of constants is known exactly, in bfloat16 too. */
static bool product_is_whole(ad_tape *tape, int64_t size)
{
    ad_tensor a = ad_full(tape, AD_SHAPE(size, size), 0.5), c = ad_matmul(a, ad_scale(a, 4));
    ad_tensor error = ad_abs(ad_shift(c, -(double)size));
    bool whole = ad_value(ad_sum_all(error), 0) == 0;
    ad_tape_reset(tape);
    ad_full(tape, AD_SHAPE(6 * size, size), -1); /* so that no right answer is left lying there */
    ad_tape_reset(tape);
    return whole;
}

/* Outside a parallel region, and then with the same tape inside one. */
static bool products_are_whole(bool bfloat16)
{
    ad_tape *tape = ad_tape_create(&(ad_tape_options){.threads = 4, .bfloat16 = bfloat16}, NULL);
    int64_t size = bfloat16 ? 320 : 1040;
    bool whole = product_is_whole(tape, size);
#pragma omp parallel num_threads(2)
#pragma omp single
    whole &= product_is_whole(tape, size);
    ad_tape_free(tape);
    return whole;
}

static void expect_whole_products(const char *precision)
{
    static const char *const settings[] = {NULL, "OMP_THREAD_LIMIT=1", "OMP_THREAD_LIMIT=3",
                                           "OMP_DYNAMIC=true", "OMP_MAX_ACTIVE_LEVELS=0"};
    for (int i = 0; i < COUNT(settings); i++)
        if (run_anew(settings[i], "multiply", precision) != 0)
            fail_msg("part of a product is wrong with %s", settings[i] ? settings[i] : "no limit");
}

TEST(float32_products_are_whole_whatever_threads_are_granted)
{
    expect_whole_products("float32");
}

TEST(bfloat16_products_are_whole_whatever_threads_are_granted)
{
    ad_tape *tape = ad_tape_create(&(ad_tape_options){.bfloat16 = true}, NULL);
    if (!tape)
        skip();
    ad_tape_free(tape);
    expect_whole_products("bfloat16");
}

/* ---- Forks ---- */

/* A team of the test's own comes last, since tapeflow's may work alone on a busy machine. */
static bool works_in_threads(ad_tape *tape)
{
    bool whole = product_is_whole(tape, 200);
    int members = 0;
#pragma omp parallel num_threads(2) reduction(+ : members)
    members++;
    return whole && members == 2;
}

TEST(threads_work_on_both_sides_of_a_fork)
{
    ad_tape *tape = new_tape((ad_tape_options){.threads = 2});
    for (int round = 0; round < 3; round++) {
        assert_true(works_in_threads(tape));
        pid_t child = fork();
        if (child == 0) {
            alarm(30); /* ends a child that hangs */
            _exit(!works_in_threads(tape));
        }
        assert_int_equal(status_of(child), 0);
    }
    ad_tape_free(tape);
}

/* ---- Quotas ---- */

typedef struct {
    int threads; /* that the quota allows; 0 if there is none */
    const char *groups, *files[3][2];
} machine;

/* clang-format off */
static const machine machines[] = {
    {1, "0::/\n", {{"cpu.max", "50000 100000\n"}}},
    {2, "0::/\n", {{"cpu.max", "110000 100000\n"}}},
    {0, "0::/job\n", {{"job/cpu.max", "max 100000\n"}, {"other/cpu.max", "1000 100000\n"}}},
    {1, "0::/pod/job\n", {{"pod/job/cpu.max", "800000 100000\n"}, {"pod/cpu.max", "9000 9000\n"}}},
    {1, "3:cpuset:/\n2:cpuacct,cpu:/unseen/job\n0::/\n",
     {{"cpu/cpu.cfs_quota_us", "100000\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}}},
    {0, "1:cpu:/\n", {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}}},
};
/* clang-format on */

static const machine *pretended = &machines[2];

/* Replaces the C library's for this program, to show it the pretended machine's files. */
FILE *fopen(const char *filename, const char *modes)
{
    static const char mount[] = "/sys/fs/cgroup/";
    const char *text = strcmp(filename, "/proc/self/cgroup") == 0 ? pretended->groups : NULL;
    bool mounted = strncmp(filename, mount, strlen(mount)) == 0;
    for (int i = 0; mounted && pretended->files[i][0]; i++)
        if (strcmp(filename + strlen(mount), pretended->files[i][0]) == 0)
            text = pretended->files[i][1];
    if (text)
        return fmemopen((void *)text, strlen(text), "r");
    return mounted ? NULL : fdopen(open(filename, O_RDONLY), modes);
}

static int threads_of_a_tape(int asked)
{
    ad_tape *tape = ad_tape_create(&(ad_tape_options){.threads = asked}, NULL);
    int threads = ad_tape_settings(tape).threads;
    ad_tape_free(tape);
    return threads;
}

/* The default number of threads, up to 3; or 0 if a quota has overruled a count that was chosen. */
static int count_threads(void)
{
    int threads = threads_of_a_tape(0), more = omp_get_num_procs() + 1;
    omp_set_num_threads(more);
    bool obeyed = threads_of_a_tape(0) == more && threads_of_a_tape(more - 1) == more - 1;
    return obeyed ? (threads < 3 ? threads : 3) : 0;
}

TEST(a_cpu_quota_limits_only_the_default_threads)
{
    int processors = omp_get_num_procs(), unlimited = processors < 3 ? processors : 3;
    if (processors < 2)
        skip();
    for (int i = 0; i < COUNT(machines); i++)
        assert_int_equal(run_anew(NULL, "count", (char[]){(char)('0' + i), '\0'}),
                         machines[i].threads ? machines[i].threads : unlimited);
    char all[32];
    snprintf(all, sizeof all, "OMP_NUM_THREADS=%d", processors);
    assert_int_equal(run_anew(all, "count", "0"), unlimited);
}

int main(int count, char **words)
{
    program = words[0];
    if (count == 3 && strcmp(words[1], "multiply") == 0)
        return !products_are_whole(strcmp(words[2], "bfloat16") == 0);
    if (count == 3) {
        pretended = &machines[words[2][0] - '0'];
        return count_threads();
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(float32_products_are_whole_whatever_threads_are_granted),
        cmocka_unit_test(bfloat16_products_are_whole_whatever_threads_are_granted),
        cmocka_unit_test(threads_work_on_both_sides_of_a_fork),
        cmocka_unit_test(a_cpu_quota_limits_only_the_default_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
