/* Searching on a real OpenCL device, against a twin database on the CPU. An argument names the
 * tests to run, as a pattern. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/util.h"
#include "support/driver.h"
#include "support/sample.h"

enum {
    HANDFUL = 150, /* Rows. */
    FEW = 2100,
    SOME = 9000,
    MANY = 70000,
    COPY_EVERY = 7,
    WHOLE_SCALE = 56 /* Samples then span nearly a byte. */
};

struct twins {
    cistern *cpu, *device;
    cistern_settings settings;
    bool whole; /* Vectors are of whole numbers. */
};

struct items {
    struct sample *samples;
    cistern_item *items;
    size_t n;
};

/* Each with a threshold that a few items reach. */
static const cistern_settings kinds[] = {
    { CISTERN_DENSE, SAMPLE_DIM, CISTERN_EUCLIDEAN, .threshold = 1.5, .index = { "pooler" } },
    { CISTERN_SET, 0, CISTERN_JACCARD, .threshold = 0.5 },
    { CISTERN_SPARSE, 0, CISTERN_COSINE, .threshold = 0.7 },
    { CISTERN_DENSE, SAMPLE_DIM, CISTERN_COSINE, .threshold = 0.9, .index = { "srp" } },
    { CISTERN_DENSE, SAMPLE_DIM, CISTERN_DOT, .threshold = 28, .index = { "pooler" } },
    { CISTERN_SPARSE, 0, CISTERN_JACCARD, .threshold = 0.5 },
};

enum {
    KERNEL_KINDS = 3 /* The first ones, which between them use every kernel. */
};

/* Some are copies of the one before. */
static struct items make_items(cistern_type type, size_t first, size_t n, size_t step)
{
    struct items made = { calloc(n, sizeof *made.samples), calloc(n, sizeof *made.items), n };

    if (!made.samples || !made.items)
        abort();
    for (size_t i = 0, id = first; i < n; i++, id += step)
        made.items[i] = sample_item(&made.samples[i], type, id, id - (id % COPY_EVERY == 1));
    return made;
}

static struct items in_whole_numbers(struct items items)
{
    for (size_t i = 0; i < items.n; i++)
        for (size_t d = 0; d < SAMPLE_DIM; d++)
            items.samples[i].values[d] = rintf(items.samples[i].values[d] * WHOLE_SCALE + 127);
    return items;
}

static void free_items(struct items items)
{
    free(items.samples);
    free(items.items);
}

static void store(const struct twins *twins, struct items items)
{
    assert_ok(cistern_upsert(twins->cpu, "c", items.items, items.n, &err));
    assert_ok(cistern_upsert(twins->device, "c", items.items, items.n, &err));
    free_items(items);
}

static void settle(const struct twins *twins)
{
    assert_ok(cistern_optimize(twins->cpu, "c", &err));
    assert_ok(cistern_optimize(twins->device, "c", &err));
}

static void fill_twins(struct twins *twins, const cistern_settings *settings, size_t n)
{
    bool created;

    twins->settings = *settings;
    assert_ok(cistern_create(twins->cpu, &created, "c", settings, &err));
    assert_ok(cistern_create(twins->device, &created, "c", settings, &err));
    store(twins, make_items(settings->type, 0, n, 1));
    settle(twins);
}

static struct twins open_twins(const char *device, const cistern_settings *settings, size_t n)
{
    struct twins twins = {};

    assert_ok(cistern_open(&twins.cpu, &(cistern_options){ .device = "cpu" }, &err));
    assert_ok(
        cistern_open(&twins.device, &(cistern_options){ .device = device, .log = note }, &err));
    fill_twins(&twins, settings, n);
    driver.log_lines = 0;
    return twins;
}

static void close_twins(struct twins twins)
{
    cistern_close(twins.cpu);
    cistern_close(twins.device);
}

struct tally {
    size_t answers, on_device, expected, found;
};

/* `truth` is exact. With a recall of 1, so must the answer be, ties and all. */
static void compare(struct tally *tally, const cistern_answer *answer, const cistern_answer *truth,
                    double recall)
{
    size_t found = 0;

    for (size_t i = 0; i < truth->n_matches && found < answer->n_matches; i++)
        found += answer->matches[found].score == truth->matches[i].score &&
                 cistern_text_equal(answer->matches[found].id, truth->matches[i].id);
    if (recall == 1) {
        assert_int_equal(answer->n_matches, truth->n_matches);
        assert_int_equal(found, truth->n_matches);
    }
    tally->answers++;
    tally->on_device += strcmp(answer->device, "opencl") == 0;
    tally->expected += truth->n_matches;
    tally->found += found;
}

/* Half of the queries are by id. */
static struct tally search_both(const struct twins *twins, size_t n, cistern_search_options options)
{
    struct items queries = make_items(twins->settings.type, 0, n, 10);
    cistern_search_options exact = options;
    cistern_results *results, *truth;
    struct tally tally = {};

    if (twins->whole)
        in_whole_numbers(queries);
    for (size_t i = 0; i < n; i += 2)
        queries.items[i] = (cistern_item){ .id = queries.items[i].id };
    exact.recall = 1;
    assert_ok(cistern_search(twins->device, &results, "c", queries.items, n, &options, &err));
    assert_ok(cistern_search(twins->cpu, &truth, "c", queries.items, n, &exact, &err));
    for (size_t i = 0; i < n; i++)
        compare(&tally, &results->answers[i], &truth->answers[i], options.recall);
    cistern_results_free(results);
    cistern_results_free(truth);
    free_items(queries);
    return tally;
}

static void assert_served(struct tally tally, double recall)
{
    assert_true(tally.expected > 0);
    assert_in_range(tally.found, (size_t)(recall * (double)tally.expected), tally.expected);
    assert_in_range(tally.on_device, tally.answers - tally.answers / 10, tally.answers);
}

static void search_every_way(const struct twins *twins, size_t n)
{
    cistern_search_options ways[] = {
        { .k = 1 },
        { .k = 10 },
        { .k = 40 },
        { .has_threshold = true, .threshold = twins->settings.threshold },
        { .k = 2, .has_threshold = true, .threshold = twins->settings.threshold },
        { .k = 5, .filter = CISTERN_TEXT_OF("{\"group\": {\"$gte\": 4}}") },
        { .k = 5, .measure = twins->settings.type == CISTERN_SET ? CISTERN_CONTAINMENT : 0 },
    };

    for (size_t i = 0; i < CISTERN_COUNT(ways); i++) {
        ways[i].recall = 1;
        assert_served(search_both(twins, n, ways[i]), 1);
        ways[i].recall = 0.95;
        assert_served(search_both(twins, n, ways[i]), 0.9);
    }
}

static void a_batch_gives_the_cpus_answers(void **)
{
    for (size_t i = 0; i < CISTERN_COUNT(kinds); i++) {
        struct twins twins = open_twins("opencl", &kinds[i], i == 1 ? MANY : SOME);

        search_every_way(&twins, 140);
        assert_served(search_both(&twins, 1, (cistern_search_options){ .recall = 1 }), 1);
        close_twins(twins);
    }
}

/* The CPU keeps such vectors as they are, in bytes, and the device centres them like any others. */
static void whole_numbers_give_the_cpus_answers(void **)
{
    cistern_settings settings = kinds[0];

    settings.threshold *= WHOLE_SCALE;
    struct twins twins = open_twins("opencl", &settings, 0);

    twins.whole = true;
    store(&twins, in_whole_numbers(make_items(CISTERN_DENSE, 0, SOME, 1)));
    settle(&twins);
    search_every_way(&twins, 60);
    close_twins(twins);
}

static void writes_and_deletes_are_seen_at_once(void **)
{
    for (size_t i = 0; i < KERNEL_KINDS; i++) {
        struct twins twins = open_twins("opencl", &kinds[i], SOME);
        cistern_search_options exact = { .recall = 1 };
        cistern_text doomed = CISTERN_TEXT_OF("{\"group\": 2}");
        size_t deleted;

        assert_served(search_both(&twins, 50, exact), 1);
        assert_ok(cistern_delete_where(twins.cpu, &deleted, "c", doomed, &err));
        assert_ok(cistern_delete_where(twins.device, &deleted, "c", doomed, &err));
        store(&twins, make_items(kinds[i].type, 0, 40, 7)); /* Parts heads from their copies. */
        store(&twins, make_items(kinds[i].type, SOME, 100, 1));
        assert_served(search_both(&twins, 50, exact), 1);

        uint64_t held = cistern_get_info(twins.device).device_memory;
        assert_ok(cistern_drop(twins.device, "c", &err));
        /* A background merge may hold the segments a little longer. */
        for (int waits = 0; waits < 3000 && cistern_get_info(twins.device).device_memory >= held;
             waits++)
            usleep(10000);
        assert_true(cistern_get_info(twins.device).device_memory < held);
        close_twins(twins);
    }
}

static cistern_cursor *start_walk(cistern *db, size_t kind, double threshold)
{
    cistern_duplicate_options options = { true, threshold, .recall = 1 };
    cistern_cursor *cursor;

    if (kind == 0)
        assert_ok(cistern_graph(db, &cursor, "c", &(cistern_search_options){ .recall = 1 }, &err));
    else if (kind == 1)
        assert_ok(cistern_pairs(db, &cursor, "c", nullptr, &options, &err));
    else
        assert_ok(cistern_groups(db, &cursor, "c", &options, &err));
    return cursor;
}

static struct tally walk_both(const struct twins *twins, size_t kind)
{
    cistern_cursor *cursor = start_walk(twins->device, kind, twins->settings.threshold);
    cistern_cursor *twin = start_walk(twins->cpu, kind, twins->settings.threshold);
    const cistern_answer *answer, *truth;
    struct tally tally = {};

    for (;;) {
        assert_ok(cistern_next(cursor, &answer, &err));
        assert_ok(cistern_next(twin, &truth, &err));
        if (!answer || !truth)
            break;
        assert_true(cistern_text_equal(answer->subject.id, truth->subject.id));
        compare(&tally, answer, truth, 1);
    }
    assert_true(!answer && !truth);
    cistern_cursor_free(cursor);
    cistern_cursor_free(twin);
    return tally;
}

static void graphs_pairs_and_groups_are_the_cpus(void **)
{
    for (size_t i = 0; i < KERNEL_KINDS; i++) {
        struct twins twins = open_twins("opencl", &kinds[i], FEW);

        store(&twins, make_items(kinds[i].type, FEW, 30, 1));
        for (size_t kind = 0; kind < 3; kind++)
            assert_served(walk_both(&twins, kind), 1);
        close_twins(twins);
    }
}

static void a_query_with_too_many_matches_falls_to_the_cpu(void **)
{
    struct twins twins = open_twins("opencl", &kinds[0], FEW);
    cistern_search_options everything = { .has_threshold = true, .threshold = 100, .recall = 1 };

    assert_int_equal(search_both(&twins, 4, everything).on_device, 0);
    assert_int_equal(driver.log_lines, 0);
    close_twins(twins);
}

static void long_shortlists_share_an_annex_while_it_lasts(void **)
{
    cistern_search_options everything = { .has_threshold = true, .threshold = 100, .recall = 1 };
    struct twins twins = open_twins("opencl", &kinds[0], FEW);
    size_t deleted;

    cistern_text most = CISTERN_TEXT_OF("{\"n\": {\"$gte\": 600}}");
    assert_ok(cistern_delete_where(twins.cpu, &deleted, "c", most, &err));
    assert_ok(cistern_delete_where(twins.device, &deleted, "c", most, &err));
    settle(&twins);
    assert_int_equal(search_both(&twins, 4, everything).on_device, 2);
    close_twins(twins);
}

static void cells_larger_than_the_device_go_up_in_tiles(void **)
{
    driver.memory = 1 << 20;
    struct twins twins = open_twins("opencl", &kinds[0], 3 * SOME);

    search_every_way(&twins, 12);
    assert_in_range(cistern_get_info(twins.device).device_memory, 1, driver.memory);
    assert_int_equal(driver.log_lines, 0);
    close_twins(twins);
}

static void postings_that_do_not_fit_stay_on_the_cpu(void **)
{
    cistern_search_options exact = { .recall = 1 };

    driver.largest_buffer = 256 << 10;
    for (size_t n = FEW; n <= SOME; n += SOME - FEW) {
        struct twins twins = open_twins("opencl", &kinds[1], n);

        assert_int_equal(search_both(&twins, 40, exact).on_device, n == FEW ? 40 : 0);
        assert_int_equal(driver.log_lines, 0);
        close_twins(twins);
    }
}

/* False if the search ended before that call. */
static bool survives_failure(const cistern_settings *settings, long call)
{
    struct twins twins = open_twins("opencl", settings, FEW);
    cistern_search_options options = { .recall = 1,
                                       .filter = CISTERN_TEXT_OF("{\"n\": {\"$ne\": 3}}") };

    driver.fails_in = call;
    struct tally tally = search_both(&twins, 4, options);
    bool failed = driver.fails_in == 0;
    cistern_info info = cistern_get_info(twins.device);

    driver.fails_in = 0;
    assert_int_equal(tally.on_device, failed ? 0 : 4);
    assert_int_equal(driver.log_lines, failed);
    assert_int_equal(info.device_fallbacks, failed);
    assert_int_equal(info.device_memory == 0, failed);
    close_twins(twins);
    return failed;
}

static void an_error_at_any_call_ends_in_the_cpus_answer(void **)
{
    driver.finish_can_fail = true;
    for (size_t i = 0; i < 2; i++) {
        long call = 1;

        while (survives_failure(&kinds[i], call))
            call++;
        assert_true(call > 20);
    }
}

static void auto_keeps_small_batches_and_leaves_a_device_that_loses(void **)
{
    cistern_search_options exact = { .recall = 1 };

    driver.is_gpu = true;
    struct twins twins = open_twins("auto", &kinds[3], 2 * SOME);

    assert_int_equal(search_both(&twins, 60, exact).on_device, 0);
    driver.launch_microseconds = 50000;
    assert_true(search_both(&twins, 200, exact).on_device > 0);
    assert_int_equal(search_both(&twins, 200, exact).on_device, 0);
    close_twins(twins);
}

struct caller {
    pthread_t thread;
    cistern *db;
    const cistern_item *query;
    cistern_results *results;
};

static void *call_in(void *context)
{
    struct caller *caller = context;

    cistern_search(caller->db, &caller->results, "c", caller->query, 1,
                   &(cistern_search_options){ .recall = 1 }, nullptr);
    return nullptr;
}

static void requests_that_come_during_a_trip_share_the_next(void **)
{
    struct caller callers[8] = {};
    struct twins twins = open_twins("opencl", &kinds[1], FEW);
    struct items queries = make_items(CISTERN_SET, 0, CISTERN_COUNT(callers), 10);
    struct tally tally = {};

    driver.launches = 0;
    search_both(&twins, 1, (cistern_search_options){ .recall = 1 });
    unsigned launches_a_trip = driver.launches;

    driver.launches = 0;
    driver.launch_microseconds = 50000;
    for (size_t i = 0; i < queries.n; i++) {
        callers[i] = (struct caller){ .db = twins.device, .query = &queries.items[i] };
        assert_int_equal(pthread_create(&callers[i].thread, nullptr, call_in, &callers[i]), 0);
    }
    for (size_t i = 0; i < queries.n; i++) {
        struct caller twin = { .db = twins.cpu, .query = &queries.items[i] };

        call_in(&twin);
        pthread_join(callers[i].thread, nullptr);
        if (!callers[i].results || !twin.results)
            abort();
        compare(&tally, callers[i].results->answers, twin.results->answers, 1);
        cistern_results_free(callers[i].results);
        cistern_results_free(twin.results);
    }
    assert_served(tally, 1);
    assert_true(driver.launches < queries.n * launches_a_trip);
    free_items(queries);
    close_twins(twins);
}

static void the_rows_of_a_matrix_hash_like_scattered_vectors(void **)
{
    static float matrix[HANDFUL][SAMPLE_DIM];
    struct twins twins = open_twins("opencl", &kinds[3], HANDFUL);
    struct items vectors = make_items(CISTERN_DENSE, 0, HANDFUL, 1);
    cistern_hashes *scattered, *together;
    cistern_error why;

    assert_ok(cistern_hash(twins.cpu, &scattered, "c", vectors.items, HANDFUL, 1, &err));
    for (size_t i = 0; i < HANDFUL; i++)
        vectors.items[i].values = memcpy(matrix[i], vectors.items[i].values, sizeof *matrix);
    assert_ok(cistern_hash(twins.device, &together, "c", vectors.items, HANDFUL, 1, &err));
    assert_memory_equal(together->keys, scattered->keys,
                        sizeof(uint32_t) * HANDFUL * scattered->tables);
    free(scattered);
    free(together);

    matrix[77][5] = NAN;
    assert_int_equal(cistern_hash(twins.device, &together, "c", vectors.items, HANDFUL, 1, &why),
                     CISTERN_EINVAL);
    assert_int_equal(why.item, 78);
    free_items(vectors);
    close_twins(twins);
}

/* Small enough for a simulator. The self-test runs every kernel, and this adds filters and copies.
 */
static void every_kernel_serves_a_few_queries(void **)
{
    cistern_search_options options = { .k = 2,
                                       .recall = 1,
                                       .filter = CISTERN_TEXT_OF("{\"n\": {\"$ne\": 3}}") };
    struct twins twins = open_twins("opencl", &kinds[0], HANDFUL);

    assert_served(search_both(&twins, 3, options), 1);
    for (size_t i = 1; i < KERNEL_KINDS; i++) {
        assert_ok(cistern_drop(twins.cpu, "c", &err));
        assert_ok(cistern_drop(twins.device, "c", &err));
        fill_twins(&twins, &kinds[i], HANDFUL);
        assert_served(search_both(&twins, 3, options), 1);
    }
    close_twins(twins);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_batch_gives_the_cpus_answers, mend_driver),
        cmocka_unit_test_setup(whole_numbers_give_the_cpus_answers, mend_driver),
        cmocka_unit_test_setup(writes_and_deletes_are_seen_at_once, mend_driver),
        cmocka_unit_test_setup(graphs_pairs_and_groups_are_the_cpus, mend_driver),
        cmocka_unit_test_setup(a_query_with_too_many_matches_falls_to_the_cpu, mend_driver),
        cmocka_unit_test_setup(long_shortlists_share_an_annex_while_it_lasts, mend_driver),
        cmocka_unit_test_setup(cells_larger_than_the_device_go_up_in_tiles, mend_driver),
        cmocka_unit_test_setup(postings_that_do_not_fit_stay_on_the_cpu, mend_driver),
        cmocka_unit_test_setup(an_error_at_any_call_ends_in_the_cpus_answer, mend_driver),
        cmocka_unit_test_setup(auto_keeps_small_batches_and_leaves_a_device_that_loses,
                               mend_driver),
        cmocka_unit_test_setup(requests_that_come_during_a_trip_share_the_next, mend_driver),
        cmocka_unit_test_setup(the_rows_of_a_matrix_hash_like_scattered_vectors, mend_driver),
        cmocka_unit_test_setup(every_kernel_serves_a_few_queries, mend_driver),
    };

    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
