/* The store on a sound disk. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "support/stored.h"

static void commits_survive_reopening(void **folder)
{
    struct cistern_store *store = open_store(*folder);
    uint64_t collection = add_collection(store, "points", 0, 30000);
    struct cistern_commit more = { collection, .state = CISTERN_TEXT_OF("trained"),
                                   .classifier = CISTERN_TEXT_OF("learnt") };
    struct loaded loaded;

    add_collection(store, "empty", 0, 0);
    assert_ok(commit_samples(store, more, 30000, 30010, &err));
    assert_ok(delete_samples(store, collection, 0, 7, &err));
    cistern_store_close(store);

    store = open_store(*folder);
    assert_holds(store, "points", 7, 30010);
    assert_holds(store, "empty", 0, 0);
    assert_ok(load_named(store, &loaded, "points", &err));
    assert_string_equal(loaded.state, "trained");
    assert_string_equal(loaded.classifier, "learnt");
    assert_int_equal(loaded.settings.dim, SAMPLE_DIM);
    assert_true(cistern_store_new_collection(store) > collection_named(store, "empty"));
    cistern_store_close(store);
}

static void a_commit_that_fails_part_way_changes_nothing(void **folder)
{
    struct cistern_store *store = open_store(*folder);
    uint64_t absent = 999;
    struct cistern_commit commit = { add_collection(store, "points", 0, 10), .deletes = &absent,
                                     .n_deletes = 1 };

    assert_status(commit_samples(store, commit, 10, 20, &err), CISTERN_EDAMAGED);
    assert_holds(store, "points", 0, 10);
    cistern_store_close(store);
}

static void naming_replaces_the_collection_of_that_name(void **folder)
{
    struct cistern_store *store = open_store(*folder);
    struct cistern_commit to_old = { add_collection(store, "points", 0, 10) };
    struct cistern_commit naming = { add_collection(store, nullptr, 50, 60), .name = "points" };

    add_collection(store, "Points", 0, 3);
    assert_holds(store, "points", 0, 10);
    assert_ok(cistern_store_commit(store, &naming, &err));
    assert_holds(store, "points", 50, 60);
    assert_holds(store, "Points", 0, 3);
    assert_status(commit_samples(store, to_old, 10, 11, &err), CISTERN_ENOTFOUND);
    cistern_store_close(store);
}

static void an_unnamed_collection_lasts_until_the_next_opening(void **folder)
{
    struct cistern_store *store = open_store(*folder);
    struct cistern_commit more = { add_collection(store, nullptr, 0, 20000) };
    struct cistern_commit drop = { add_collection(store, "other", 0, 1), .drop = true };

    assert_ok(cistern_store_commit(store, &drop, &err));
    assert_ok(commit_samples(store, more, 20000, 20001, &err));
    cistern_store_close(store);
    assert_true(folder_bytes(*folder) > 4 << 20);
    cistern_store_close(open_store(*folder));
    assert_true(folder_bytes(*folder) < 200 << 10);
}

static void deleting_and_dropping_give_disk_back(void **folder)
{
    struct cistern_store *store = open_store(*folder);
    struct cistern_commit drop = { add_collection(store, "dropped", 0, 20000), .drop = true };
    uint64_t thinned = add_collection(store, "thinned", 0, 20000);

    assert_true(folder_bytes(*folder) > 9 << 20);
    assert_ok(cistern_store_commit(store, &drop, &err));
    assert_true(folder_bytes(*folder) < 6 << 20);
    assert_ok(delete_samples(store, thinned, 0, 19900, &err));
    assert_true(folder_bytes(*folder) < 200 << 10);
    assert_holds(store, "thinned", 19900, 20000);
    assert_int_equal(collection_named(store, "dropped"), 0);
    cistern_store_close(store);
}

static void a_folder_has_one_holder(void **folder)
{
    struct cistern_store *first = open_store(*folder), *second;

    assert_status(cistern_store_open(&second, *folder, nullptr, &err), CISTERN_ECONFLICT);
    add_collection(first, "points", 0, 1);
    cistern_store_close(first);
    cistern_store_close(open_store(*folder));
}

static mode_t mode_of(const char *folder, const char *name)
{
    struct stat status;

    assert_int_equal(stat(path_in(folder, name).text, &status), 0);
    return status.st_mode & ALLPERMS;
}

static void the_folder_and_its_files_are_private(void **folder)
{
    mode_t mask = umask(0);
    struct path inner = path_in(*folder, "a/b");
    struct cistern_store *store = open_store(inner.text);

    add_collection(store, "points", 0, 1);
    assert_int_equal(mode_of(*folder, "a"), 0700);
    assert_int_equal(mode_of(*folder, "a/b"), 0700);
    assert_int_equal(mode_of(inner.text, "cistern.db"), 0600);
    assert_int_equal(mode_of(inner.text, "cistern.db-wal"), 0600);
    cistern_store_close(store);

    chmod(inner.text, 0777);
    cistern_store_close(open_store(inner.text));
    assert_int_equal(mode_of(*folder, "a/b"), 0700);
    umask(mask);
}

static void a_file_is_no_folder(void **folder)
{
    struct path file = path_in(*folder, "file");
    struct cistern_store *store;

    write_file(file.text, "x", 1);
    assert_status(cistern_store_open(&store, file.text, nullptr, &err), CISTERN_EIO);
    assert_status(cistern_store_open(&store, "", nullptr, &err), CISTERN_EINVAL);
}

enum {
    WRITERS = 8,
    COMMITS = 30
};

struct writer {
    pthread_t thread;
    struct cistern_store *store;
    uint64_t collection;
    char name[16];
    int failures;
};

static void *write_one_by_one(void *context)
{
    struct writer *writer = context;
    struct cistern_commit commit = { writer->collection };

    for (uint64_t key = 0; key < COMMITS; key++)
        writer->failures +=
            commit_samples(writer->store, commit, key, key + 1, nullptr) != CISTERN_OK;
    return nullptr;
}

static void a_failing_commit_does_not_fail_those_beside_it(void **folder)
{
    struct cistern_store *store = open_store(*folder);
    struct writer writers[WRITERS] = { { .store = store, .collection = 999 } };

    for (int i = 1; i < WRITERS; i++) {
        snprintf(writers[i].name, sizeof writers[i].name, "w%d", i);
        writers[i].store = store;
        writers[i].collection = add_collection(store, writers[i].name, 0, 0);
    }
    for (int i = 0; i < WRITERS; i++)
        pthread_create(&writers[i].thread, nullptr, write_one_by_one, &writers[i]);
    for (int i = 0; i < WRITERS; i++)
        pthread_join(writers[i].thread, nullptr);
    assert_int_equal(writers[0].failures, COMMITS);
    for (int i = 1; i < WRITERS; i++) {
        assert_int_equal(writers[i].failures, 0);
        assert_holds(store, writers[i].name, 0, COMMITS);
    }
    cistern_store_close(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(commits_survive_reopening),
        scratch_test(a_commit_that_fails_part_way_changes_nothing),
        scratch_test(naming_replaces_the_collection_of_that_name),
        scratch_test(an_unnamed_collection_lasts_until_the_next_opening),
        scratch_test(deleting_and_dropping_give_disk_back),
        scratch_test(a_folder_has_one_holder),
        scratch_test(the_folder_and_its_files_are_private),
        scratch_test(a_file_is_no_folder),
        scratch_test(a_failing_commit_does_not_fail_those_beside_it),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
