/* Data that format 1 wrote must always open, and damaged data must never be served.
 * `test_stored_data FOLDER` writes fixtures like those in tests/data/format-1, for a new format. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/client.h"

enum {
    TRAINED_ON = 10000,
    KEPT = 40 /* Ids below this, numbered from 1. */
};

static const cistern_settings *const stated[] = {
    &(cistern_settings){ CISTERN_DENSE, SAMPLE_DIM, CISTERN_EUCLIDEAN, .has_seed = true,
                         .seed = 7 },
    &(cistern_settings){ CISTERN_SPARSE, .metric = CISTERN_JACCARD },
    &(cistern_settings){ CISTERN_SET, .index = { "minhash", .tables = 16 } },
    &(cistern_settings){ CISTERN_TEXT, .shingle = "char:3", .has_threshold = true,
                         .threshold = 0.7 },
};

enum {
    COLLECTIONS = sizeof stated / sizeof *stated
};

static struct path snapshot_path(const char *folder, const char *name)
{
    char file[32];

    snprintf(file, sizeof file, "%s.snapshot", name);
    return path_in(folder, file);
}

static void write_fixtures(const char *folder)
{
    cistern *db = open_cistern(folder);

    for (size_t i = 0; i < COLLECTIONS; i++) {
        const char *name = cistern_type_name(stated[i]->type);
        struct bytes snapshot;

        assert_ok(cistern_create(db, &(bool){ false }, name, stated[i], &err));
        assert_ok(upsert_samples(db, name, stated[i]->type, 0, TRAINED_ON, 1, &err));
        assert_ok(cistern_optimize(db, name, &err));
        assert_ok(delete_ids(db, &(size_t){}, name, KEPT, TRAINED_ON, &err));
        assert_ok(take_snapshot(db, &snapshot, name, &err));
        write_file(snapshot_path(folder, name).text, snapshot.data, snapshot.size);
        free(snapshot.data);
    }
    cistern_close(db);
}

static struct path fixtures(void)
{
    const char *source = getenv("srcdir");

    return path_in(source ? source : ".", "tests/data/format-1");
}

static cistern_status restore_fixture(cistern *db, const char *name, cistern_error *err)
{
    struct bytes snapshot;

    snapshot.data = read_file(snapshot_path(fixtures().text, name).text, &snapshot.size);
    cistern_status status = restore_snapshot(db, name, snapshot, err);
    free(snapshot.data);
    return status;
}

static void assert_whole(cistern *db, const cistern_settings *settings)
{
    const char *name = cistern_type_name(settings->type);
    uint64_t numbers[KEPT];
    bool created;

    assert_ok(cistern_create(db, &created, name, settings, &err));
    assert_false(created);
    export_numbers(db, numbers, KEPT, name);
    for (uint64_t id = 0; id < KEPT; id++) {
        assert_int_equal(numbers[id], id + 1);
        assert_searchable(db, name, settings->type, id + 1);
    }
}

static void a_store_of_format_1_opens_whole_and_takes_writes(void **folder)
{
    copy_folder(*folder, fixtures().text);
    cistern *db = open_cistern(*folder);

    for (size_t i = 0; i < COLLECTIONS; i++) {
        assert_whole(db, stated[i]);
        assert_ok(
            upsert_samples(db, cistern_type_name(stated[i]->type), stated[i]->type, 0, 9, 1, &err));
    }
    cistern_close(db);
}

static void snapshots_of_format_1_restore_whole(void **folder)
{
    cistern *db = open_cistern(*folder);

    for (size_t i = 0; i < COLLECTIONS; i++) {
        assert_ok(restore_fixture(db, cistern_type_name(stated[i]->type), &err));
        assert_whole(db, stated[i]);
    }
    cistern_close(db);
}

static void a_cut_or_altered_snapshot_changes_nothing(void **folder)
{
    struct bytes other;

    copy_folder(*folder, fixtures().text);
    other.data = read_file(snapshot_path(*folder, "set").text, &other.size);

    cistern *db = open_cistern(*folder);
    for (size_t at = 0; at < other.size; at += effort(211, 1)) {
        assert_status(restore_snapshot(db, "dense", (struct bytes){ other.data, at }, &err),
                      CISTERN_EINVAL);
        other.data[at] ^= 4;
        assert_status(restore_snapshot(db, "dense", other, &err), CISTERN_EINVAL);
        other.data[at] ^= 4;
    }
    assert_whole(db, stated[0]);
    cistern_close(db);
    free(other.data);
}

static cistern *open_with_damaged_text(const char *folder)
{
    cistern *db = open_cistern(folder);
    cistern_error why;

    assert_ok(upsert_samples(db, "text", CISTERN_TEXT, 123456, 123457, 1, &err));
    cistern_close(db);
    damage_text(path_in(folder, "cistern.db").text, "i123456{");

    db = open_cistern(folder);
    assert_int_equal(cistern_describe(db, &(cistern_description){}, "text", &why),
                     CISTERN_EDAMAGED);
    assert_non_null(strstr(why.message, "\"text\""));
    return db;
}

static void a_damaged_collection_is_refused_until_replaced_or_dropped(void **folder)
{
    copy_folder(*folder, fixtures().text);
    cistern *db = open_with_damaged_text(*folder);

    assert_status(upsert_samples(db, "text", CISTERN_TEXT, 0, 1, 1, &err), CISTERN_EDAMAGED);
    assert_whole(db, stated[0]);
    assert_ok(restore_fixture(db, "text", &err));
    assert_whole(db, stated[3]);
    cistern_close(db);

    db = open_with_damaged_text(*folder);
    assert_ok(cistern_drop(db, "text", &err));
    assert_ok(upsert_samples(db, "text", CISTERN_SET, 0, 1, 1, &err));
    assert_whole(db, stated[1]);
    cistern_close(db);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_store_of_format_1_opens_whole_and_takes_writes),
        scratch_test(snapshots_of_format_1_restore_whole),
        scratch_test(a_cut_or_altered_snapshot_changes_nothing),
        scratch_test(a_damaged_collection_is_refused_until_replaced_or_dropped),
    };

    if (argc < 2)
        return cmocka_run_group_tests(tests, nullptr, nullptr);
    abort_on_failure();
    write_fixtures(argv[1]);
    return 0;
}
