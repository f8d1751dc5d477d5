/* Limits on cores and memory, read from mock proc/ and sys/ folders. */
#include <ftw.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/machine.h"
#include "unit/claims.h"

static char root[] = "machine-XXXXXX";
static unsigned all_cores;
static size_t all_memory;

static void put(const char *name, const char *content)
{
    char path[256];

    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = 0;
        mkdir(path, 0700);
    }

    FILE *file = fopen(path, "w");
    assert_true(file && fputs(content, file) >= 0);
    assert_true(file && fclose(file) == 0);
}

static void assert_limits(unsigned cores, size_t memory)
{
    assert_int_equal(cistern_machine_cores(root), CISTERN_MIN(cores, all_cores));
    assert_int_equal(cistern_machine_memory(root), memory);
}

CLAIM(version_2_takes_the_least_of_the_group_and_its_ancestors)
{
    put("proc/self/cgroup", "0::/a/b\n");
    put("sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
    put("sys/fs/cgroup/a/b/memory.max", "max\n");
    put("sys/fs/cgroup/other/memory.max", "1\n");
    assert_limits(all_cores, all_memory);
    put("sys/fs/cgroup/a/b/cpu.max", "150000 100000\n");
    put("sys/fs/cgroup/a/b/memory.max", "9000000\n");
    assert_limits(2, 9000000);
    put("sys/fs/cgroup/a/cpu.max", "20000 100000\n");
    put("sys/fs/cgroup/a/memory.high", "5000000\n");
    assert_limits(1, 5000000);
}

CLAIM(version_1_reads_each_controllers_own_group)
{
    put("proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/c\n3:memory:/m\n0::/\n");
    put("sys/fs/cgroup/cpu/x/cpu.cfs_quota_us", "1000\n");
    put("sys/fs/cgroup/cpu/x/cpu.cfs_period_us", "100000\n");
    put("sys/fs/cgroup/cpu/c/cpu.cfs_quota_us", "-1\n");
    put("sys/fs/cgroup/cpu/c/cpu.cfs_period_us", "100000\n");
    put("sys/fs/cgroup/memory/m/memory.limit_in_bytes", "9223372036854771712\n");
    assert_limits(all_cores, all_memory);
    put("sys/fs/cgroup/cpu/c/cpu.cfs_quota_us", "100000\n");
    put("sys/fs/cgroup/memory/m/memory.limit_in_bytes", "7000000\n");
    assert_limits(1, 7000000);
}

CLAIM(a_container_finds_its_limit_at_the_top_of_the_mount)
{
    put("proc/self/cgroup", "malformed\n3:memory:/docker/abc\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "6000000\n");
    assert_limits(all_cores, 6000000);
}

CLAIM(affinity_limits_the_cores)
{
    cpu_set_t before, one;

    assert_int_equal(sched_getaffinity(0, sizeof before, &before), 0);
    assert_int_equal(all_cores, CPU_COUNT(&before));
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_limits(1, all_memory);
    sched_setaffinity(0, sizeof before, &before);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static int clear_root(void **)
{
    nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(version_2_takes_the_least_of_the_group_and_its_ancestors,
                                  clear_root),
        cmocka_unit_test_teardown(version_1_reads_each_controllers_own_group, clear_root),
        cmocka_unit_test_teardown(a_container_finds_its_limit_at_the_top_of_the_mount, clear_root),
        cmocka_unit_test_teardown(affinity_limits_the_cores, clear_root),
    };

    if (!mkdtemp(root))
        return EXIT_FAILURE;
    all_cores = cistern_machine_cores(root);
    all_memory = cistern_machine_memory(root);
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
