/* Running out of memory or disk, and not creeping toward either. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "collection/catalog.h"
#include "support/client.h"

enum {
    BATCH = 1000,
    MEMORY_LIMIT = 12 << 20
};

/* Writes batches from id `end` on until one is refused, and gives the id that it started at. */
static uint64_t fill(cistern *db, cistern_type type, uint64_t end, cistern_status refusal,
                     const char *reason)
{
    cistern_status status;
    cistern_error err;

    while ((status = upsert_samples(db, "c", type, end, end + BATCH, end + 1, &err)) == CISTERN_OK)
        assert_in_range(end += BATCH, 0, 1000000);
    assert_int_equal(status, refusal);
    assert_non_null(strstr(err.message, reason));
    return end;
}

static cistern *open_limited(const char *folder)
{
    cistern_options options = { folder, "cpu", .threads = 2, .max_memory = MEMORY_LIMIT };
    cistern *db;

    assert_ok(cistern_open(&db, &options, &err));
    return db;
}

static void at_the_memory_limit_writes_are_refused_and_deletes_make_room(void **folder)
{
    for (cistern_type type = CISTERN_DENSE; type <= CISTERN_TEXT; type++) {
        cistern *db = open_limited(*folder);
        uint64_t end = fill(db, type, 0, CISTERN_ENOMEM, "max-memory");
        size_t deleted;

        assert_true(end > 0);
        assert_int_equal(count_of(db, "c"), end);
        assert_true(cistern_get_info(db).used_memory <= MEMORY_LIMIT);
        assert_searchable(db, "c", type, end);
        assert_ok(cistern_delete_where(db, &deleted, "c",
                                       (cistern_text)CISTERN_TEXT_OF("{\"n\":1}"), &err));
        assert_int_equal(deleted, 1);
        for (uint64_t id = 1; id < end * 3 / 4; id += BATCH / 4) {
            assert_ok(delete_ids(db, &deleted, "c", id, id + BATCH / 4, &err));
            assert_int_equal(deleted, BATCH / 4);
        }
        assert_ok(cistern_optimize(db, "c", &err));
        assert_true(fill(db, type, end, CISTERN_ENOMEM, "max-memory") >= end + end / 4);
        assert_ok(cistern_drop(db, "c", &err));
        cistern_close(db);
    }
}

static void a_store_filled_to_the_memory_limit_opens_under_that_limit(void **folder)
{
    for (cistern_type type = CISTERN_DENSE; type <= CISTERN_TEXT; type++) {
        cistern *db = open_limited(*folder);
        uint64_t end = fill(db, type, 0, CISTERN_ENOMEM, "max-memory");

        cistern_close(db);
        db = open_limited(*folder);
        assert_int_equal(count_of(db, "c"), end);
        assert_searchable(db, "c", type, 1);
        cistern_close(db);
        empty_folder(*folder);
    }
}

static void deletes_work_when_all_memory_is_reserved(void **folder)
{
    cistern *db = open_limited(*folder);
    size_t deleted, reserved = 0;

    assert_ok(upsert_samples(db, "c", CISTERN_DENSE, 0, 5000, 1, &err));
    assert_ok(cistern_optimize(db, "c", &err));
    for (size_t size = MEMORY_LIMIT; size; size /= 2)
        while (cistern_reserve(db, size, nullptr) == CISTERN_OK)
            reserved += size;
    assert_ok(delete_ids(db, &deleted, "c", 0, 100, &err));
    assert_int_equal(count_of(db, "c"), 4900);
    assert_ok(cistern_drop(db, "c", &err));
    cistern_release(db, reserved);
    cistern_close(db);
}

static void text_that_would_swell_past_the_limit_is_refused(void **folder)
{
    [[gnu::nonstring]] static const char ligature[3] =
        "\uFDFA"; /* 18 characters when normalised. */
    cistern *db = open_limited(*folder);
    cistern_item item = { .id = CISTERN_TEXT_OF("a"), .type = CISTERN_TEXT };
    size_t size = 100000 * sizeof ligature;
    char *text = malloc(size);
    cistern_results *results;

    for (size_t at = 0; at < size; at += sizeof ligature)
        memcpy(text + at, ligature, sizeof ligature);
    assert_ok(cistern_create(db, nullptr, "c",
                             &(cistern_settings){ CISTERN_TEXT, .shingle = "char:3" }, &err));
    item.content = (cistern_text){ text, size };
    assert_status(cistern_search(db, &results, "c", &item, 1, nullptr, &err), CISTERN_ENOMEM);
    assert_status(cistern_upsert(db, "c", &item, 1, &err), CISTERN_ENOMEM);
    item.content.size /= 10;
    assert_ok(cistern_search(db, &results, "c", &item, 1, nullptr, &err));
    cistern_results_free(results);
    assert_int_equal(cistern_get_info(db).used_memory, 0);
    cistern_close(db);
    free(text);
}

static void a_snapshot_that_states_a_huge_part_is_refused_at_once(void **folder)
{
    [[gnu::nonstring]] static const char start[20] = "CISTERN\n\1\0\0\0\1\0\0\0\x50\0\0\x20";
    cistern *db = open_limited(*folder);
    cistern_restore *restore;
    cistern_error refusal;

    assert_ok(cistern_restore_new(db, &restore, "c", false, &err));
    assert_int_equal(cistern_restore_write(restore, start, sizeof start, &refusal), CISTERN_ENOMEM);
    assert_non_null(strstr(refusal.message, "damaged"));
    cistern_restore_free(restore);
    cistern_close(db);
}

static void a_restore_may_take_the_share_of_the_collection_that_it_replaces(void **folder)
{
    cistern_options options = { *folder, "cpu", .threads = 2, .max_memory = 48 << 20 };
    struct bytes snapshot;
    uint64_t end = 0;
    cistern *db;

    assert_ok(cistern_open(&db, &options, &err));
    for (; cistern_get_info(db).item_memory < cistern_get_info(db).max_item_memory * 0.55;
         end += BATCH)
        assert_ok(upsert_samples(db, "c", CISTERN_DENSE, end, end + BATCH, end + 1, &err));
    assert_ok(cistern_optimize(db, "c", &err));
    assert_ok(take_snapshot(db, &snapshot, "c", &err));
    assert_ok(restore_snapshot(db, "c", snapshot, &err));
    assert_int_equal(count_of(db, "c"), end);
    assert_searchable(db, "c", CISTERN_DENSE, end);
    free(snapshot.data);
    cistern_close(db);
}

static void a_collection_that_does_not_fit_is_set_aside(void **folder)
{
    cistern *db = open_cistern(*folder);
    cistern_restore *restore;
    cistern_error refusal;

    assert_ok(upsert_samples(db, "large", CISTERN_DENSE, 0, 60000, 1, &err));
    assert_ok(upsert_samples(db, "small", CISTERN_DENSE, 0, 100, 1, &err));
    cistern_close(db);

    db = open_limited(*folder);
    assert_int_equal(upsert_samples(db, "large", CISTERN_DENSE, 0, 1, 1, &refusal), CISTERN_ENOMEM);
    assert_non_null(strstr(refusal.message, "\"large\""));
    assert_status(cistern_restore_new(db, &restore, "large", false, &err), CISTERN_ECONFLICT);
    assert_searchable(db, "small", CISTERN_DENSE, 1);
    cistern_close(db);

    db = open_cistern(*folder);
    assert_int_equal(count_of(db, "large"), 60000);
    cistern_close(db);
    db = open_limited(*folder);
    assert_ok(cistern_drop(db, "large", &err));
    cistern_close(db);
}

static void limit_file_size(rlim_t bytes)
{
    struct rlimit limit;

    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

static void on_a_full_disk_reads_go_on_and_writes_resume(void **folder)
{
    cistern *db = open_cistern(*folder);
    struct bytes snapshot;
    size_t deleted;

    limit_file_size(3 << 20);
    uint64_t end = fill(db, CISTERN_DENSE, 0, CISTERN_EFULL, "is full");
    assert_int_equal(count_of(db, "c"), end);
    assert_searchable(db, "c", CISTERN_DENSE, end);
    assert_ok(take_snapshot(db, &snapshot, "c", &err));
    assert_status(restore_snapshot(db, "c", snapshot, &err), CISTERN_EFULL);
    free(snapshot.data);
    cistern_close(db);

    db = open_cistern(*folder);
    assert_int_equal(count_of(db, "c"), end);
    assert_ok(delete_ids(db, &deleted, "c", 0, 2 * BATCH, &err));
    uint64_t later_end = fill(db, CISTERN_DENSE, end, CISTERN_EFULL, "is full");
    assert_true(later_end > end);

    limit_file_size(RLIM_INFINITY);
    assert_ok(upsert_samples(db, "c", CISTERN_DENSE, later_end, later_end + 2 * BATCH, 1, &err));
    cistern_close(db);
    db = open_cistern(*folder);
    assert_int_equal(count_of(db, "c"), later_end);
    cistern_close(db);
}

struct writer {
    cistern *db;
    cistern_status (*write)(struct writer *writer);
    pthread_t thread;
    cistern_status status;
    size_t changed;
};

static cistern_status write_too_much(struct writer *writer)
{
    return upsert_samples(writer->db, "c", CISTERN_DENSE, 100, 10000, 101, nullptr);
}

static cistern_status delete_ten(struct writer *writer)
{
    return delete_ids(writer->db, &writer->changed, "c", 0, 10, nullptr);
}

/* Until the turn is redone, this item seems to be stored. */
static cistern_status add_if_new(struct writer *writer)
{
    cistern_item *item = sample_batch(CISTERN_DENSE, 5000, 5001, 5001);
    cistern_results *results = nullptr;
    cistern_status status =
        cistern_dedup(writer->db, &results, "c", item, 1,
                      &(cistern_duplicate_options){ true, 0.99999 }, false, nullptr);

    cistern_results_free(results);
    free(item);
    return status;
}

static void *run_writer(void *context)
{
    struct writer *writer = context;

    writer->status = writer->write(writer);
    return nullptr;
}

static size_t count_turns(struct cistern_combiner *combiner)
{
    pthread_mutex_lock(&combiner->lock);
    size_t n = combiner->running;
    for (const struct cistern_turn *turn = combiner->first; turn; turn = turn->next)
        n++;
    pthread_mutex_unlock(&combiner->lock);
    return n;
}

/* The first writer is held up, so that the others share the next commit. */
static void a_write_that_fills_the_disk_fails_no_other(void **folder)
{
    cistern *db = open_cistern(*folder);
    struct writer writers[] = {
        { db, write_too_much }, { db, write_too_much }, { db, delete_ten }, { db, add_if_new }
    };

    assert_ok(upsert_samples(db, "c", CISTERN_DENSE, 0, 100, 1, &err));
    limit_file_size(512 << 10);
    struct cistern_collection *collection = cistern_catalog_peek(db, "c");
    pthread_mutex_lock(&collection->writing);
    for (size_t i = 0; i < CISTERN_COUNT(writers); i++) {
        assert_int_equal(pthread_create(&writers[i].thread, nullptr, run_writer, &writers[i]), 0);
        while (count_turns(&collection->writers) <= i)
            usleep(1000);
    }
    pthread_mutex_unlock(&collection->writing);
    cistern_collection_free(collection);
    for (size_t i = 0; i < CISTERN_COUNT(writers); i++)
        pthread_join(writers[i].thread, nullptr);
    limit_file_size(RLIM_INFINITY);
    for (size_t i = 0; i < CISTERN_COUNT(writers); i++)
        assert_int_equal(writers[i].status, i < 2 ? CISTERN_EFULL : CISTERN_OK);
    assert_int_equal(writers[2].changed, 10);
    assert_int_equal(count_of(db, "c"), 100 - 10 + 1);
    cistern_close(db);
}

/* Every tenth item outlives its round, so that no segment or page empties by itself. */
static void churn(cistern *db, cistern_type type, uint64_t round, uint64_t n)
{
    uint64_t first = round * n;
    size_t deleted;

    for (uint64_t id = first; id < first + n; id += BATCH)
        assert_ok(upsert_samples(db, "c", type, id, id + BATCH, id + 1, &err));
    assert_ok(cistern_delete_where(db, &deleted, "c",
                                   (cistern_text)CISTERN_TEXT_OF("{\"group\":{\"$ne\":0}}"), &err));
    if (round)
        assert_ok(delete_ids(db, &deleted, "c", first - n, first, &err));
    assert_ok(cistern_optimize(db, "c", &err));
    assert_int_equal(count_of(db, "c"), n / SAMPLE_GROUPS);
}

static void memory_and_disk_level_off_under_adding_and_deleting(void **folder)
{
    for (cistern_type type = CISTERN_DENSE; type <= CISTERN_TEXT; type += effort(3, 1)) {
        cistern *db = open_cistern(*folder);
        size_t memory = 0, disk = 0;

        for (uint64_t round = 0; round < effort(8, 20); round++) {
            churn(db, type, round, effort(10000, 100000));

            size_t memory_now = cistern_get_info(db).used_memory, disk_now = folder_bytes(*folder);
            if (round < 3) {
                memory = memory_now > memory ? memory_now : memory;
                disk = disk_now > disk ? disk_now : disk;
            }
            assert_in_range(memory_now, 0, memory * 3 / 2);
            assert_in_range(disk_now, 0, disk * 3 / 2);
        }
        assert_ok(cistern_drop(db, "c", &err));
        cistern_close(db);
        assert_in_range(folder_bytes(*folder), 0, 2 << 20);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(at_the_memory_limit_writes_are_refused_and_deletes_make_room),
        scratch_test(a_store_filled_to_the_memory_limit_opens_under_that_limit),
        scratch_test(deletes_work_when_all_memory_is_reserved),
        scratch_test(memory_and_disk_level_off_under_adding_and_deleting),
        scratch_test(on_a_full_disk_reads_go_on_and_writes_resume),
        scratch_test(text_that_would_swell_past_the_limit_is_refused),
        scratch_test(a_snapshot_that_states_a_huge_part_is_refused_at_once),
        scratch_test(a_restore_may_take_the_share_of_the_collection_that_it_replaces),
        scratch_test(a_collection_that_does_not_fit_is_set_aside),
        scratch_test(a_write_that_fills_the_disk_fails_no_other),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
