/* Many threads on one handle. `make check-threads` runs this under ThreadSanitizer. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "support/client.h"

enum {
    BLOCK = 200, /* Ids that are always written or deleted together. */
    BLOCKS = 30,
    IDS = BLOCK * BLOCKS,
    MOST_THREADS = 16
};

struct scene {
    cistern *db;
    cistern_type type;
    atomic_size_t next_thread, writers_left, stored;
};

typedef void *role(void *scene);

static void play(struct scene *scene, role *const *roles, size_t n)
{
    pthread_t threads[MOST_THREADS];

    for (size_t i = 0; i < n; i++)
        assert_int_equal(pthread_create(&threads[i], nullptr, roles[i], scene), 0);
    for (size_t i = 0; i < n; i++)
        pthread_join(threads[i], nullptr);
}

/* ---- Readers and writers ---- */

static void assert_blocks_whole(cistern *db, const char *name)
{
    uint64_t *numbers = calloc(IDS, sizeof *numbers);

    export_numbers(db, numbers, IDS, name);
    for (size_t id = 0; id < IDS; id++) {
        uint64_t first = numbers[id - id % BLOCK];

        assert_int_equal(numbers[id], first ? first + id % BLOCK : 0);
    }
    free(numbers);
}

/* Writers share the blocks. The first is never touched, so there is always something to find. */
static void *write_blocks(void *context)
{
    struct scene *scene = context;
    uint64_t random = scene->next_thread++;
    size_t deleted;

    for (size_t round = 0; round < effort(30, 600); round++) {
        uint64_t first = BLOCK * (1 + random_below(&random, BLOCKS - 1));

        if (random_below(&random, 4)) {
            assert_ok(upsert_samples(scene->db, "c", scene->type, first, first + BLOCK,
                                     IDS + random_below(&random, 1000000), &err));
        } else {
            assert_ok(delete_ids(scene->db, &deleted, "c", first, first + BLOCK, &err));
            assert_true(deleted == 0 || deleted == BLOCK);
        }
    }
    scene->writers_left--;
    return nullptr;
}

static void *search(void *context)
{
    struct scene *scene = context;
    uint64_t random = scene->next_thread++;

    while (scene->writers_left) {
        size_t n = random_below(&random, 4) ? 1 : 40;
        cistern_item *queries = sample_batch(scene->type, 0, n, 1 + random_below(&random, IDS));
        cistern_search_options options = { .k = 3 };
        cistern_results *found;

        if (random_below(&random, 2))
            options.filter = (cistern_text)CISTERN_TEXT_OF("{\"group\":{\"$lt\":4}}");
        assert_ok(cistern_search(scene->db, &found, "c", queries, n, &options, &err));
        for (size_t i = 0; i < found->answers[0].n_matches; i++) {
            cistern_item item = cistern_match_item(&found->answers[0].matches[i]);

            assert_sample(&item);
            assert_true(!options.filter.data || sample_number_of(&item) % SAMPLE_GROUPS < 4);
        }
        cistern_results_free(found);
        free(queries);
        assert_searchable(scene->db, "c", scene->type, 1 + random_below(&random, BLOCK));
    }
    return nullptr;
}

static void *export_and_optimize(void *context)
{
    struct scene *scene = context;

    while (scene->writers_left) {
        assert_blocks_whole(scene->db, "c");
        assert_int_equal(count_of(scene->db, "c") % BLOCK, 0);
        assert_ok(cistern_optimize(scene->db, "c", &err));
        assert_true(cistern_get_info(scene->db).used_memory > 0);
    }
    return nullptr;
}

static void *copy_by_snapshot(void *context)
{
    struct scene *scene = context;

    for (size_t round = 0; scene->writers_left; round++) {
        const char *name = round % 2 ? "c" : "copy";
        struct bytes snapshot;

        assert_ok(take_snapshot(scene->db, &snapshot, "c", &err));
        assert_ok(restore_snapshot(scene->db, name, snapshot, &err));
        free(snapshot.data);
        assert_blocks_whole(scene->db, name);
        if (round % 2)
            assert_ok(cistern_drop(scene->db, "copy", &err));
    }
    return nullptr;
}

static void readers_see_only_whole_batches(void **folder)
{
    static role *const roles[] = { write_blocks, write_blocks,        write_blocks,    search,
                                   search,       export_and_optimize, copy_by_snapshot };
    static uint64_t before[IDS], after[IDS];

    for (cistern_type type = CISTERN_DENSE; type <= CISTERN_TEXT; type++) {
        struct scene scene = { open_cistern(*folder), type, .writers_left = 3 };

        assert_ok(upsert_samples(scene.db, "c", type, 0, IDS, 1, &err));
        play(&scene, roles, sizeof roles / sizeof *roles);
        export_numbers(scene.db, before, IDS, "c");
        cistern_close(scene.db);

        scene.db = open_cistern(*folder);
        export_numbers(scene.db, after, IDS, "c");
        assert_memory_equal(before, after, sizeof before);
        cistern_close(scene.db);
        empty_folder(*folder);
    }
}

/* ---- Races for one outcome ---- */

static void play_all(struct scene *scene, role *one)
{
    role *roles[MOST_THREADS];

    for (size_t i = 0; i < MOST_THREADS; i++)
        roles[i] = one;
    play(scene, roles, MOST_THREADS);
}

static void *offer_the_same_texts(void *context)
{
    struct scene *scene = context;
    size_t thread = scene->next_thread++;

    for (size_t i = 0; i < effort(20, 500); i++) {
        struct sample sample;
        cistern_item item =
            sample_item(&sample, CISTERN_TEXT, i * MOST_THREADS + thread, 1 + i * SAMPLE_FAMILY);
        cistern_results *results;

        assert_ok(cistern_dedup(scene->db, &results, "c", &item, 1, nullptr, false, &err));
        scene->stored += results->answers[0].n_matches == 0;
        cistern_results_free(results);
    }
    return nullptr;
}

static void racing_dedups_store_each_text_once(void **folder)
{
    struct scene scene = { open_cistern(*folder) };

    play_all(&scene, offer_the_same_texts);
    assert_int_equal(scene.stored, effort(20, 500));
    assert_int_equal(count_of(scene.db, "c"), scene.stored);
    cistern_close(scene.db);
}

static void *write_and_read_back(void *context)
{
    struct scene *scene = context;
    size_t thread = scene->next_thread++;

    for (size_t i = 0; i < effort(10, 300); i++) {
        uint64_t id = i * MOST_THREADS + thread, number = (1 + id) * SAMPLE_FAMILY;

        assert_ok(upsert_samples(scene->db, "c", CISTERN_DENSE, id, id + 1, number, &err));
        assert_searchable(scene->db, "c", CISTERN_DENSE, number);
    }
    return nullptr;
}

static void racing_first_writes_all_land_and_are_searchable_at_once(void **folder)
{
    struct scene scene = { open_cistern(*folder) };

    play_all(&scene, write_and_read_back);
    cistern_close(scene.db);
    scene.db = open_cistern(*folder);
    assert_int_equal(count_of(scene.db, "c"), effort(10, 300) * MOST_THREADS);
    cistern_close(scene.db);
}

static void *write_and_drop(void *context)
{
    struct scene *scene = context;
    uint64_t random = scene->next_thread++;

    for (size_t i = 0; i < effort(15, 300); i++) {
        uint64_t first = BLOCK * random_below(&random, BLOCKS);

        if (random_below(&random, 4) == 0) {
            cistern_status status = cistern_drop(scene->db, "c", nullptr);

            assert_true(status == CISTERN_OK || status == CISTERN_ENOTFOUND);
        }
        assert_ok(upsert_samples(scene->db, "c", CISTERN_SET, first, first + BLOCK, 1, &err));
    }
    return nullptr;
}

static void writes_that_race_with_drops_make_the_collection_anew(void **folder)
{
    struct scene scene = { open_cistern(*folder) };

    play_all(&scene, write_and_drop);

    uint64_t count = count_of(scene.db, "c");
    cistern_close(scene.db);
    scene.db = open_cistern(*folder);
    assert_blocks_whole(scene.db, "c");
    assert_int_equal(count_of(scene.db, "c"), count);
    cistern_close(scene.db);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(readers_see_only_whole_batches),
        scratch_test(racing_dedups_store_each_text_once),
        scratch_test(racing_first_writes_all_land_and_are_searchable_at_once),
        scratch_test(writes_that_race_with_drops_make_the_collection_anew),
    };

    abort_on_failure();
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
