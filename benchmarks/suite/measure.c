/* Timing, and measuring in a process apart. */
#include "benchmarks/suite/suite.h"
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

result measure_apart(measurement measure, const workload *work, conditions how)
{
    result out = {0};
    int ends[2];
    fflush(NULL);
    pid_t child = pipe(ends) == 0 ? fork() : -1;
    if (child < 0) {
        perror("bench");
        return out;
    }
    if (child == 0) {
        ad_error error;
        out.done = measure(work, how, &out, &error);
        if (!out.done)
            fprintf(stderr, "%s: %s\n", work->name, error.message);
        _exit(write(ends[1], &out, sizeof out) != sizeof out);
    }
    close(ends[1]);
    out.done = read(ends[0], &out, sizeof out) == sizeof out && out.done;
    close(ends[0]);
    struct rusage usage;
    if (wait4(child, NULL, 0, &usage) == child)
        out.megabytes = (double)usage.ru_maxrss / 1024;
    return out;
}

static int compare_times(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

bool time_calls(bool (*call)(void *context, ad_error *error), void *context, conditions how,
                result *out, ad_error *error)
{
    enum { LEAST_CALLS = 3, MOST_CALLS = 100000 };
    static double times[MOST_CALLS];
    if (!call(context, error))
        return false;
    int count = 0;
    double start = omp_get_wtime(), last = start;
    while (count < LEAST_CALLS || (count < MOST_CALLS && last - start < how.seconds)) {
        if (!call(context, error))
            return false;
        double now = omp_get_wtime();
        times[count++] = now - last;
        last = now;
    }
    qsort(times, count, sizeof *times, compare_times);
    out->seconds = times[count / 2];
    out->slowest_seconds = times[count * 999 / 1000];
    return true;
}

double wave(int which, int64_t index)
{
    return sin((0.7 + 0.13 * which) * (double)index + which + 0.3);
}

ad_tensor wave_tensor(ad_tape *tape, int which, int64_t first_row, ad_shape shape)
{
    float *values;
    ad_tensor x = ad_empty(tape, shape, (void **)&values);
    int64_t size = ad_size(x), first = first_row * (size / ad_dim(x, 0));
    for (int64_t i = 0; values && i < size; i++)
        values[i] = (float)wave(which, first + i);
    return x;
}

static bool run_command(void *command, ad_error *error)
{
    return system(command) == 0 || ad_fail(error, "the command failed");
}

bool measure_tool(const workload *work, conditions how, result *out, ad_error *error)
{
    char command[256];
    snprintf(command, sizeof command, "exec %s --threads %d --quiet >/dev/null", work->subject,
             how.threads);
    return time_calls(run_command, command, how, out, error);
}
