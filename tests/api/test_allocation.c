/* Each call of the API, with each of its allocations failed in turn. It must report that and change
 * nothing, or else do its whole job, and leak nothing either way. */
#include <stdlib.h>
#include <string.h>

#include "api/failing_malloc.h"
#include "support/client.h"

enum {
    BATCH = 6
};

struct scene {
    struct path base, data; /* Each call starts from a copy of `base`. */
    cistern *db;
    cistern_type type;
    size_t n_items;
    cistern_item *batch; /* Its first half is stored. */
    struct bytes snapshot;
    uint64_t outcome; /* A hash of what the call gave back. */
};

static const cistern_text filter = CISTERN_TEXT_OF("{\"group\":{\"$in\":[1,2,3]}}");
static const cistern_duplicate_options near = { true, 0.6, .recall = 1 };

static void absorb(uint64_t *hash, uint64_t value)
{
    *hash ^= value;
    *hash = random_next(hash);
}

static void absorb_answer(struct scene *scene, const cistern_answer *answer)
{
    absorb(&scene->outcome, answer->n_matches);
    for (size_t i = 0; i < answer->n_matches; i++)
        absorb(&scene->outcome, sample_id_of(answer->matches[i].id));
}

static cistern_status absorb_results(struct scene *scene, cistern_status status,
                                     cistern_results **results)
{
    if (status != CISTERN_OK)
        return status;
    for (size_t i = 0; i < (*results)->n_answers; i++)
        absorb_answer(scene, &(*results)->answers[i]);
    cistern_results_free(*results);
    return CISTERN_OK;
}

static cistern_status absorb_cursor(struct scene *scene, cistern_status status,
                                    cistern_cursor **cursor, cistern_error *err)
{
    const cistern_answer *answer;

    if (status != CISTERN_OK)
        return status;
    for (int i = 0; i < 50; i++) {
        status = cistern_next(*cursor, &answer, err);
        if (status != CISTERN_OK || !answer)
            break;
        absorb_answer(scene, answer);
    }
    cistern_cursor_free(*cursor);
    return status;
}

/* ---- The calls ---- */

static cistern_status reopen(struct scene *scene, cistern_error *err)
{
    cistern_close(scene->db);
    scene->db = nullptr;
    return cistern_open(&scene->db, &(cistern_options){ scene->data.text, "cpu", 2 }, err);
}

static cistern_status create(struct scene *scene, cistern_error *err)
{
    cistern_settings settings = { scene->type, scene->type == CISTERN_DENSE ? SAMPLE_DIM : 0 };

    return cistern_create(scene->db, &(bool){ false }, "new", &settings, err);
}

static cistern_status drop(struct scene *scene, cistern_error *err)
{
    return cistern_drop(scene->db, "c", err);
}

static cistern_status upsert(struct scene *scene, cistern_error *err)
{
    return cistern_upsert(scene->db, "c", scene->batch, BATCH, err);
}

static cistern_status upsert_to_new(struct scene *scene, cistern_error *err)
{
    return cistern_upsert(scene->db, "new", scene->batch, BATCH, err);
}

static cistern_status delete_by_id(struct scene *scene, cistern_error *err)
{
    return cistern_delete(scene->db, &(size_t){}, "c", &scene->batch[0].id, 1, err);
}

static cistern_status delete_by_filter(struct scene *scene, cistern_error *err)
{
    return cistern_delete_where(scene->db, &(size_t){}, "c", filter, err);
}

static cistern_status dedup(struct scene *scene, cistern_error *err)
{
    cistern_results *out;

    return absorb_results(
        scene, cistern_dedup(scene->db, &out, "c", scene->batch, BATCH, &near, false, err), &out);
}

static cistern_status optimize(struct scene *scene, cistern_error *err)
{
    return cistern_optimize(scene->db, "c", err);
}

static cistern_status restore(struct scene *scene, cistern_error *err)
{
    return restore_snapshot(scene->db, "c", scene->snapshot, err);
}

static cistern_status snapshot(struct scene *scene, cistern_error *err)
{
    struct bytes bytes;
    cistern_status status = take_snapshot(scene->db, &bytes, "c", err);

    absorb(&scene->outcome, bytes.size >= scene->snapshot.size);
    free(bytes.data);
    return status;
}

static cistern_status search_exactly(struct scene *scene, cistern_error *err)
{
    cistern_search_options options = { .recall = 1, .filter = filter };
    cistern_results *out;

    return absorb_results(
        scene, cistern_search(scene->db, &out, "c", scene->batch, BATCH, &options, err), &out);
}

static cistern_status measure_recall(struct scene *scene, cistern_error *err)
{
    return cistern_measure_recall(scene->db, &(cistern_recall_report){}, "c", 3, nullptr, err);
}

static cistern_status get(struct scene *scene, cistern_error *err)
{
    cistern_results *out;

    return absorb_results(scene, cistern_get(scene->db, &out, "c", scene->batch[0].id, err), &out);
}

static cistern_status export(struct scene *scene, cistern_error *err)
{
    cistern_cursor *out;

    return absorb_cursor(scene, cistern_export(scene->db, &out, "c", err), &out, err);
}

static cistern_status pairs(struct scene *scene, cistern_error *err)
{
    cistern_cursor *out;

    return absorb_cursor(scene, cistern_pairs(scene->db, &out, "c", nullptr, &near, err), &out,
                         err);
}

static cistern_status groups(struct scene *scene, cistern_error *err)
{
    cistern_cursor *out;

    return absorb_cursor(scene, cistern_groups(scene->db, &out, "c", &near, err), &out, err);
}

static cistern_status graph(struct scene *scene, cistern_error *err)
{
    cistern_search_options options = { .k = 2, .recall = 1 };
    cistern_cursor *out;

    return absorb_cursor(scene, cistern_graph(scene->db, &out, "c", &options, err), &out, err);
}

static cistern_status look_inside(struct scene *scene, cistern_error *err)
{
    cistern_comparison *comparison = nullptr;
    cistern_hashes *hashes = nullptr;
    cistern_name *names = nullptr;
    cistern_status status =
        cistern_compare(scene->db, &comparison, "c", &scene->batch[0], &scene->batch[1], err);

    if (status == CISTERN_OK)
        status = cistern_hash(scene->db, &hashes, "c", scene->batch, BATCH, 1, err);
    if (status == CISTERN_OK)
        status = cistern_list(scene->db, &names, &(size_t){}, err);
    if (status == CISTERN_OK)
        status = cistern_describe(scene->db, &(cistern_description){}, "c", err);
    free(comparison);
    free(hashes);
    free(names);
    return status;
}

static cistern_status classify(struct scene *scene, cistern_error *err)
{
    cistern_search_options options = { .k = 3, .recall = 1 };
    cistern_verdicts *out;
    cistern_status status =
        cistern_classify(scene->db, &out, "c", "group", scene->batch, 2, &options, err);

    if (status != CISTERN_OK)
        return status;
    for (size_t i = 0; i < out->n_verdicts; i++)
        for (size_t at = 0; at < out->verdicts[i].n_votes; at++)
            absorb(&scene->outcome, (uint64_t)out->verdicts[i].votes[at].label.data[0]);
    cistern_verdicts_free(out);
    return CISTERN_OK;
}

static cistern_status train_and_use(struct scene *scene, cistern_error *err)
{
    cistern_train_options training = { "group", .trees = 2 };
    cistern_search_options options = { .measure = CISTERN_BY_FOREST };
    cistern_training_report report;
    cistern_results *out;

    if (scene->type != CISTERN_DENSE)
        return CISTERN_OK;
    cistern_status status = cistern_train(scene->db, &report, "c", &training, err);

    if (status == CISTERN_OK) {
        absorb(&scene->outcome, report.forest.model);
        status = classify(scene, err);
    }
    if (status == CISTERN_OK)
        status = cistern_search(scene->db, &out, "c", scene->batch, 2, &options, err);
    return absorb_results(scene, status, &out);
}

static cistern_status statistics(struct scene *scene, cistern_error *err)
{
    cistern_stats_options options = { scene->type == CISTERN_DENSE ? CISTERN_COVARIANCE
                                                                   : CISTERN_NO_MATRIX,
                                      filter };
    cistern_stats *out = nullptr;
    cistern_status status = cistern_get_stats(scene->db, &out, "c", &options, err);

    absorb(&scene->outcome, out ? out->count : 0);
    cistern_stats_free(out);
    return status;
}

/* clang-format off */
#define CALL(function, indexed) { #function, function, indexed }
/* clang-format on */

static const struct call {
    const char *name;
    cistern_status (*make)(struct scene *scene, cistern_error *err);
    bool indexed; /* Tried on a large collection too. */
} calls[] = {
    CALL(reopen, true),           CALL(create, false),        CALL(drop, false),
    CALL(upsert, true),           CALL(upsert_to_new, false), CALL(delete_by_id, false),
    CALL(delete_by_filter, true), CALL(dedup, true),          CALL(optimize, true),
    CALL(restore, true),          CALL(snapshot, false),      CALL(search_exactly, true),
    CALL(measure_recall, true),   CALL(get, false),           CALL(export, false),
    CALL(pairs, false),           CALL(groups, false),        CALL(graph, false),
    CALL(look_inside, true),      CALL(classify, false),      CALL(train_and_use, false),
    CALL(statistics, false),
};

/* ---- Failing them ---- */

static uint64_t contents(struct scene *scene)
{
    size_t n_names, n = scene->n_items + BATCH;
    uint64_t hash = 0, *numbers = calloc(n, sizeof *numbers);
    cistern_name *names;

    if (!scene->db)
        scene->db = open_cistern(scene->data.text);
    assert_ok(cistern_list(scene->db, &names, &n_names, &err));
    for (size_t i = 0; i < n_names; i++) {
        export_numbers(scene->db, numbers, n, names[i].text);
        for (size_t id = 0; id < n; id++)
            absorb(&hash, numbers[id]);
    }
    free(names);
    free(numbers);
    return hash;
}

/* Closes the store, having checked that disk and memory agree. */
static void finish(struct scene *scene, uint64_t expected)
{
    assert_ok(reopen(scene, &err));
    assert_int_equal(contents(scene), expected);
    cistern_close(scene->db);
}

static void start(struct scene *scene)
{
    copy_folder(scene->data.text, scene->base.text);
    scene->db = open_cistern(scene->data.text);
}

/* The short form tries the first few allocations, and then ever fewer. */
static size_t next_to_fail(const struct scene *scene, size_t nth)
{
    return nth + 1 + nth / (scene->n_items < 100 ? effort(12, SIZE_MAX) : effort(1, 20));
}

static void fail_each_allocation(struct scene *scene, const struct call *call)
{
    start(scene);
    uint64_t before = contents(scene);
    scene->outcome = 0;
    assert_ok(call->make(scene, &err));
    uint64_t outcome = scene->outcome, after = contents(scene);
    finish(scene, after);

    size_t live = live_allocations();
    start(scene);
    for (size_t nth = 1, reached = 1; reached; nth = next_to_fail(scene, nth)) {
        cistern_error err = { "" };

        scene->outcome = 0;
        fail_allocation(nth);
        cistern_status status = call->make(scene, &err);
        reached = stop_failing();
        if (status == CISTERN_OK
                ? scene->outcome != outcome || contents(scene) != after
                : status != CISTERN_ENOMEM || !reached || contents(scene) != before)
            fail_with("%s on %s, failing allocation %zu, gave %d (%s) and wrong data", call->name,
                      cistern_type_name(scene->type), nth, status, err.message);
        if (status == CISTERN_OK && after != before) {
            finish(scene, after);
            start(scene);
        }
    }
    finish(scene, before);
    if (live_allocations() > live)
        fail_with("%s on %s leaks", call->name, cistern_type_name(scene->type));
}

static void fail_each_call(const char *folder, cistern_type type, size_t n)
{
    struct scene scene = { path_in(folder, "base"), path_in(folder, "data"), nullptr, type, n };

    empty_folder(folder);
    scene.batch = sample_batch(type, n - BATCH / 2, n + BATCH / 2, n - BATCH / 2 + 1);
    scene.db = open_cistern(scene.base.text);
    assert_ok(upsert_samples(scene.db, "c", type, 0, n / 2, 1, &err));
    assert_ok(take_snapshot(scene.db, &scene.snapshot, "c", &err));
    assert_ok(upsert_samples(scene.db, "c", type, 0, n, 1, &err));
    cistern_close(scene.db);
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (n < 100 || calls[i].indexed)
            fail_each_allocation(&scene, &calls[i]);
    free(scene.snapshot.data);
    free(scene.batch);
}

static void a_failed_allocation_changes_nothing_in_a_small_collection(void **folder)
{
    for (cistern_type type = CISTERN_DENSE; type <= CISTERN_TEXT; type++)
        fail_each_call(*folder, type, 20);
}

static void a_failed_allocation_changes_nothing_in_an_indexed_collection(void **folder)
{
    for (cistern_type type = CISTERN_DENSE; type <= CISTERN_TEXT; type += effort(3, 1))
        fail_each_call(*folder, type, 5000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_failed_allocation_changes_nothing_in_a_small_collection),
        scratch_test(a_failed_allocation_changes_nothing_in_an_indexed_collection),
    };

    watch_sqlite_allocations();
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
