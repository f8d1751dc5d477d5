/* A limit may be set on the process's own cgroup or on any ancestor, in version 2 or version 1, and
 * the least one holds. In a container the path that /proc gives may not exist under the mount,
 * whose top is then the container's own group: the walk upwards reaches that too. */
#include "base/machine.h"

#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/util.h"

enum {
    MOST_CORES = 8192 /* The kernel's own limit. */
};

/* Gives the limit that one cgroup's folder sets, or NaN, which fmin() passes over. */
typedef double limit_reader(const char *folder);

static FILE *open_in(const char *folder, const char *name)
{
    char path[2 * PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", folder, name);
    return fopen(path, "re");
}

/* Number `position` of a file's first line. NaN where there is none, as for "max" and -1. */
static double read_number(const char *folder, const char *name, int position)
{
    FILE *file = open_in(folder, name);
    char line[80], *at = line;
    long long number = 0;

    if (!file)
        return NAN;
    if (fgets(line, sizeof line, file))
        for (int i = 0; i <= position; i++)
            number = strtoll(at, &at, 10);
    fclose(file);
    return number > 0 ? (double)number : NAN;
}

static double read_cores(const char *folder)
{
    return fmin(read_number(folder, "cpu.max", 0) / read_number(folder, "cpu.max", 1),
                read_number(folder, "cpu.cfs_quota_us", 0) /
                    read_number(folder, "cpu.cfs_period_us", 0));
}

static double read_memory(const char *folder)
{
    return fmin(fmin(read_number(folder, "memory.max", 0), read_number(folder, "memory.high", 0)),
                read_number(folder, "memory.limit_in_bytes", 0));
}

static bool lists(char *controllers, const char *wanted)
{
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, wanted) == 0)
            return true;
    return false;
}

static double least_upwards(const char *root, const char *mount, char *group, limit_reader *read)
{
    double least = NAN;

    for (char *end = strchr(group, 0); end; end = strrchr(group, '/')) {
        char folder[PATH_MAX];

        *end = 0;
        snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, mount, group);
        least = fmin(least, read(folder));
    }
    return least;
}

/* Lines read "id:controllers:group". Version 2 has no controllers there. */
static double least_limit(const char *root, const char *controller, limit_reader *read)
{
    FILE *groups = open_in(root, "proc/self/cgroup");
    char line[PATH_MAX];
    double least = NAN;

    if (!groups)
        return least;
    while (fgets(line, sizeof line, groups)) {
        char *rest = line;

        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (!group)
            continue;
        if (!*controllers)
            least = fmin(least, least_upwards(root, "", group, read));
        else if (lists(controllers, controller))
            least = fmin(least, least_upwards(root, controller, group, read));
    }
    fclose(groups);
    return least;
}

unsigned cistern_machine_cores(const char *root)
{
    cpu_set_t allowed[MOST_CORES / CPU_SETSIZE];
    long cores = sched_getaffinity(0, sizeof allowed, allowed) == 0
                     ? CPU_COUNT_S(sizeof allowed, allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);

    return (unsigned)fmax(1, fmin((double)cores, ceil(least_limit(root, "cpu", read_cores))));
}

size_t cistern_machine_memory(const char *root)
{
    double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);

    return (size_t)fmin(installed, least_limit(root, "memory", read_memory));
}
