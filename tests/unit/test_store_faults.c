/* The store on a disk that fails or fills. This program defines the C library's writing and
 * flushing calls itself, so SQLite's calls arrive here too. Flushes are noted, not done. */
#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/stored.h"

#define INTERPOSED __attribute__((visibility("default")))

enum {
    RECEIPT_BYTES = 16 /* It follows a flush, and needs none. */
};

static struct disk {
    size_t calls;
    size_t first_failing, last_failing; /* Counted from 1. */
    int failure;
    const char *folder; /* If set, it holds at most `capacity` bytes. */
    size_t capacity;
    size_t unflushed; /* Writes since the last flush. */
} disk;

/* Gives 0 or an errno for a call that would make `file` at least `size` bytes long. */
static int attempt(int file, off_t size)
{
    /* The short form passes over the later writes of a long run. */
    bool counted = disk.unflushed < 3 || !size || effort(0, 1);
    struct stat status;

    disk.calls += counted;
    if (counted && disk.calls >= disk.first_failing && disk.calls <= disk.last_failing)
        return errno = disk.failure;
    if (disk.folder && fstat(file, &status) == 0 && size > status.st_size &&
        folder_bytes(disk.folder) + (size_t)(size - status.st_size) > disk.capacity)
        return errno = ENOSPC;
    return 0;
}

INTERPOSED ssize_t pwrite64(int file, const void *bytes, size_t size, off64_t offset)
{
    if (attempt(file, offset + (off_t)size))
        return -1;
    disk.unflushed += size != RECEIPT_BYTES;
    return syscall(SYS_pwrite64, file, bytes, size, offset);
}

INTERPOSED int ftruncate64(int file, off64_t size)
{
    return attempt(file, size) ? -1 : (int)syscall(SYS_ftruncate, file, size);
}

INTERPOSED int posix_fallocate(int file, off_t offset, off_t size)
{
    int failure = attempt(file, offset + size);

    return failure ? failure : (int)syscall(SYS_ftruncate, file, offset + size);
}

INTERPOSED int fsync(int file)
{
    if (attempt(file, 0))
        return -1;
    disk.unflushed = 0;
    return 0;
}

INTERPOSED int fdatasync(int file)
{
    return fsync(file);
}

static void a_commit_is_flushed_before_it_returns(void **folder)
{
    struct cistern_store *store = open_store(*folder);
    struct cistern_commit more = { add_collection(store, "points", 0, 1) };

    disk = (struct disk){ .unflushed = 1 };
    assert_ok(commit_samples(store, more, 1, 2, &err));
    assert_true(disk.calls > 1);
    assert_false(disk.unflushed);
    cistern_store_close(store);
}

/* ---- Each call failed in turn ---- */

/* What "points" holds after each step. It is absent where the range is empty. */
static const struct range {
    uint64_t first, end;
} after[] = { { 0, 0 }, { 0, 100 }, { 0, 4600 }, { 4500, 4600 }, { 7, 207 }, { 0, 0 } };

enum {
    STEPS = sizeof after / sizeof *after - 1
};

static cistern_status take_step(struct cistern_store *store, size_t step, cistern_error *err)
{
    struct cistern_commit commit = { collection_named(store, "points") };

    switch (step) {
    case 1:
    case 4:
        return commit_samples(store, new_collection(store, "points"), after[step].first,
                              after[step].end, err);
    case 2:
        return commit_samples(store, commit, 100, 4600, err);
    case 3:
        return delete_samples(store, commit.collection, 0, 4500, err);
    default:
        commit.drop = true;
        return cistern_store_commit(store, &commit, err);
    }
}

static bool is_after(struct cistern_store *store, size_t step)
{
    struct loaded loaded;

    if (!collection_named(store, "points"))
        return !after[step].end;
    assert_ok(load_named(store, &loaded, "points", &err));
    return loaded.count == after[step].end - after[step].first && loaded.first == after[step].first;
}

/* Had the process died here, the step that failed might have happened, but only whole. */
static void assert_crash_is_safe(const char *folder, const char *live, size_t step, bool failed)
{
    struct path crashed = path_in(folder, "crashed");

    copy_folder(crashed.text, live);
    struct cistern_store *store = open_store(crashed.text);
    assert_true(is_after(store, step) || (failed && is_after(store, step - 1)));
    cistern_store_close(store);
}

static void assert_reported(cistern_status status, int failure)
{
    if (status != CISTERN_OK)
        assert_int_equal(status, failure == EIO ? CISTERN_EIO : CISTERN_EFULL);
}

/* Whether the faults were reached. They end with the step in which they begin. */
static bool run_with_faults(const char *folder, struct disk faults)
{
    struct path live = path_in(folder, "live");
    struct cistern_store *store = nullptr;

    empty_folder(folder);
    disk = faults;
    assert_reported(cistern_store_open(&store, live.text, nullptr, nullptr), faults.failure);
    if (!store) {
        disk.last_failing = 0;
        store = open_store(live.text);
    }
    for (size_t step = 1; step <= STEPS; step++) {
        cistern_status status = take_step(store, step, nullptr);

        assert_reported(status, faults.failure);
        if (!disk.last_failing || disk.calls < disk.first_failing) {
            assert_int_equal(status, CISTERN_OK);
            continue;
        }
        disk.last_failing = 0;
        assert_true(is_after(store, status == CISTERN_OK ? step : step - 1));
        assert_crash_is_safe(folder, live.text, step, status != CISTERN_OK);
        if (status != CISTERN_OK)
            assert_ok(take_step(store, step, &err));
    }
    cistern_store_close(store);

    bool reached = disk.calls >= faults.first_failing;
    disk = (struct disk){};
    assert_crash_is_safe(folder, live.text, STEPS, false);
    return reached;
}

static void fail_each_call(const char *folder, int failure, size_t run_length)
{
    size_t call = 1;

    while (run_with_faults(folder, (struct disk){ .first_failing = call,
                                                  .last_failing = call + run_length - 1,
                                                  .failure = failure }))
        call++;
    assert_true(call > 50);
}

static void one_failed_call_loses_nothing(void **folder)
{
    fail_each_call(*folder, EIO, 1);
}

static void a_disk_that_is_full_for_a_while_loses_nothing(void **folder)
{
    fail_each_call(*folder, ENOSPC, 100000);
    if (effort(0, 1))
        fail_each_call(*folder, EDQUOT, 100000);
}

/* ---- A disk of fixed size ---- */

static uint64_t fill(struct cistern_store *store, struct cistern_commit commit, uint64_t end)
{
    cistern_status status;

    while ((status = commit_samples(store, commit, end, end + 500, nullptr)) == CISTERN_OK)
        end += 500;
    assert_int_equal(status, CISTERN_EFULL);
    return end;
}

static void deleting_makes_room_on_a_full_disk(void **folder)
{
    struct cistern_store *store = open_store(*folder);
    struct cistern_commit first = { add_collection(store, "first", 0, 0) };
    struct cistern_commit second = { add_collection(store, "second", 0, 0) };

    disk = (struct disk){ .folder = *folder, .capacity = 12 << 20 };
    uint64_t end = fill(store, first, 0);
    assert_holds(store, "first", 0, end);

    assert_ok(delete_samples(store, first.collection, 0, end / 2, &err));
    uint64_t second_end = fill(store, second, 0);
    assert_true(second_end > end / 4);

    first.drop = true;
    assert_ok(cistern_store_commit(store, &first, &err));
    assert_true(folder_bytes(*folder) < disk.capacity * 3 / 4);
    assert_holds(store, "second", 0, second_end);
    disk = (struct disk){};
    cistern_store_close(store);
}

static void dropping_makes_room_on_a_full_disk_that_holds_damage(void **folder)
{
    struct cistern_store *store = open_store(*folder);
    struct loaded loaded;

    add_collection(store, "damaged", 100, 200);
    add_collection(store, "kept", 1000, 4000);
    cistern_store_close(store);
    damage_text(path_in(*folder, "cistern.db").text, "i123{");
    store = open_store(*folder);
    assert_status(load_named(store, &loaded, "damaged", &err), CISTERN_EDAMAGED);

    struct cistern_commit first = { add_collection(store, "first", 0, 0) };
    struct cistern_commit second = { add_collection(store, "second", 0, 0) };
    disk = (struct disk){ .folder = *folder, .capacity = 8 << 20 };
    uint64_t end = fill(store, first, 0);

    first.drop = true;
    assert_ok(cistern_store_commit(store, &first, &err));
    assert_true(fill(store, second, 0) > end / 2);
    assert_holds(store, "kept", 1000, 4000);
    disk = (struct disk){};
    cistern_store_close(store);
}

static int shorten_rows(sqlite3 *sqlite, char **, const void *)
{
    sqlite3_limit(sqlite, SQLITE_LIMIT_LENGTH, 1000);
    return SQLITE_OK;
}

static void a_row_that_is_too_long_for_sqlite_is_refused(void **folder)
{
    static const char classifier[2000];

    sqlite3_auto_extension((void (*)(void))shorten_rows);
    struct cistern_store *store = open_store(*folder);
    struct cistern_commit commit = { add_collection(store, "c", 0, 10),
                                     .classifier = { classifier, sizeof classifier } };

    sqlite3_reset_auto_extension();
    assert_int_equal(cistern_store_commit(store, &commit, nullptr), CISTERN_EINVAL);
    assert_holds(store, "c", 0, 10);
    cistern_store_close(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_commit_is_flushed_before_it_returns),
        scratch_test(one_failed_call_loses_nothing),
        scratch_test(a_disk_that_is_full_for_a_while_loses_nothing),
        scratch_test(deleting_makes_room_on_a_full_disk),
        scratch_test(dropping_makes_room_on_a_full_disk_that_holds_damage),
        scratch_test(a_row_that_is_too_long_for_sqlite_is_refused),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
