/* Splitting work over OpenMP's threads.
 *
 * OpenMP's barriers spin. When other processes take the cores, each barrier can therefore cost a
 * whole time slice, and two runs side by side would both be 70 times slower. So each calling thread
 * keeps account of the time that its teams save, and works alone for a while when they lose. */
#include "ad/cpu_quota.h"
#include "ad/node.h"
#include <math.h>
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>

/* In seconds. */
static const double most_savings = 0.05, most_debt = 0.01, longest_rest = 0.5;

static _Thread_local struct {
    double savings, rest, alone_until;
} account;

/* One hiccup earns a short rest. Rests grow until a team has paid its way again. */
static void book(double saved, double now)
{
    account.savings += saved;
    if (account.savings > most_savings) {
        account.savings = most_savings;
        account.rest = 0;
    } else if (account.savings < -most_debt) {
        account.rest = fmin(3 * account.rest + most_debt, longest_rest);
        account.alone_until = now + account.rest;
        account.savings = 0;
    }
}

/* A child of fork() has none of its parent's threads, but libgomp would wait for them for ever. So
 * they end before each fork, and either process starts new ones when it needs them. */
static void end_idle_threads(void)
{
    omp_pause_resource_all(omp_pause_soft);
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
    pthread_atfork(end_idle_threads, NULL, NULL);
}

/* Neither libgomp nor libomp knows of quotas. */
int ad_default_threads(void)
{
    if (omp_in_parallel())
        return 1;
    int threads = omp_get_max_threads();
    double allowed = ceil(ad_cpu_quota());
    bool limited =
        allowed < threads && threads == omp_get_num_procs() && !getenv("OMP_NUM_THREADS");
    return limited ? (int)allowed : threads;
}

int ad_threads_for(const ad_tape *tape, int64_t work)
{
    int64_t worthwhile = work / 32768;
    return worthwhile >= tape->options.threads ? tape->options.threads
                                               : (worthwhile > 1 ? (int)worthwhile : 1);
}

void ad_parallel(int threads, int64_t count, ad_range_task task, void *context)
{
    int parts = threads > count ? (int)count : threads;
    if (parts <= 1) {
        task(0, count, 0, context);
        return;
    }
    double start = omp_get_wtime(), quickest = INFINITY;
    if (start < account.alone_until) {
        for (int part = 0; part < parts; part++)
            task(count * part / parts, count * (part + 1) / parts, part, context);
        return;
    }
#pragma omp parallel for num_threads(parts) schedule(static) reduction(min : quickest)
    for (int part = 0; part < parts; part++) {
        double begun = omp_get_wtime();
        task(count * part / parts, count * (part + 1) / parts, part, context);
        quickest = fmin(quickest, omp_get_wtime() - begun);
    }
    /* The quickest part is the least likely to have lost its core. Asking for each thread's
     * processor time instead would double the cost of a region. */
    double end = omp_get_wtime();
    book(parts * quickest - (end - start), end);
}
