#include "ad/cpu_quota.h"
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

/* Reads up to two numbers, and returns how many there were. */
static int read_numbers(const char *mount, const char *group, const char *name, double *numbers)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s%s/%s", mount, group, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    int count = fscanf(file, "%lf %lf", &numbers[0], &numbers[1]);
    fclose(file);
    return count;
}

/* Version 2 writes "max" where there is no limit, and version 1 writes -1. */
static double own_quota(const char *group, int version)
{
    static const char unified[] = "/sys/fs/cgroup", cpu[] = "/sys/fs/cgroup/cpu";
    double times[3] = {0}; /* allowed, in each period */
    if (version == 2)
        read_numbers(unified, group, "cpu.max", times);
    else if (read_numbers(cpu, group, "cpu.cfs_quota_us", times) == 1)
        read_numbers(cpu, group, "cpu.cfs_period_us", times + 1);
    return times[0] > 0 && times[1] > 0 ? times[0] / times[1] : INFINITY;
}

/* Every ancestor's limit binds too. A container may see its own group as the root. */
static double least_quota(char *group, int version)
{
    double least = own_quota(group, version);
    for (char *slash; (slash = strrchr(group, '/'));) {
        *slash = '\0';
        least = fmin(least, own_quota(group, version));
    }
    return least;
}

static double quota = INFINITY;

/* Each line is "id:controllers:group". Version 2 lists no controllers. */
static void read_quota(void)
{
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups)
        return;
    for (char line[PATH_MAX]; fgets(line, sizeof line, groups);) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        for (const char *name; group && (name = strsep(&controllers, ","));)
            if (!*name || strcmp(name, "cpu") == 0)
                quota = fmin(quota, least_quota(group, *name ? 1 : 2));
    }
    fclose(groups);
}

double ad_cpu_quota(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_quota);
    return quota;
}
