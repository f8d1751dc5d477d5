/* Random histories against brute force, for every type and metric. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/client.h"
#include "support/model.h"

enum {
    LARGEST_BATCH = 400,
    QUERIES = 4
};

static const struct kind {
    cistern_type type;
    cistern_metric metric;
    double threshold; /* Most of a family pass it, and few others. */
} kinds[] = {
    { CISTERN_DENSE, CISTERN_COSINE, 0.9 },    { CISTERN_DENSE, CISTERN_DOT, 25.01 },
    { CISTERN_DENSE, CISTERN_EUCLIDEAN, 2.1 }, { CISTERN_SPARSE, CISTERN_COSINE, 0.7 },
    { CISTERN_SPARSE, CISTERN_JACCARD, 0.6 },  { CISTERN_SET, CISTERN_JACCARD, 0.6 },
    { CISTERN_TEXT, CISTERN_JACCARD, 0.5 },
};

struct tally {
    size_t found, wanted;
};

struct history {
    const struct kind *kind;
    const char *folder;
    cistern *db;
    struct model model;
    uint64_t random;
    struct tally top, over_threshold; /* At the default recall. */
    size_t answers, indexed_answers;
};

static size_t roll(struct history *history, size_t n)
{
    return random_below(&history->random, n);
}

/* Numbers are drawn from about as many as there are ids, so there are near and exact copies. */
static uint64_t any_number(struct history *history)
{
    return 1 + roll(history, history->model.n_ids * 2);
}

static uint64_t any_run(struct history *history, uint64_t *end)
{
    size_t n_ids = history->model.n_ids, first = roll(history, n_ids);

    *end = first + 1 + roll(history, roll(history, 2) ? LARGEST_BATCH : 3);
    *end = *end < n_ids ? *end : n_ids;
    return first;
}

/* ---- Checking answers ---- */

static void assert_matches_model(const struct history *history, const struct question *question,
                                 const cistern_match *match, struct ranked *judged)
{
    cistern_item item = cistern_match_item(match);
    uint64_t id = sample_id_of(match->id);

    assert_sample(&item);
    assert_int_equal(sample_number_of(&item), history->model.numbers[id]);
    assert_true(model_judge(&history->model, judged, question, id));
    if (fabs(match->score - judged->score) > 1e-14)
        fail_with("%s scores %.17g, not %.17g", judged->id, match->score, judged->score);
}

static void check_answer(struct history *history, const struct question *question,
                         const cistern_answer *answer)
{
    const cistern_search_options *options = &question->options;
    struct tally *tally = options->has_threshold ? &history->over_threshold : &history->top;
    const struct ranked *truth = history->model.ranking;
    size_t wanted = model_search(&history->model, question);
    struct ranked judged, before = { "", .goodness = INFINITY };

    assert_in_range(answer->n_matches, options->recall == 1 || !options->has_threshold ? wanted : 0,
                    wanted);
    for (size_t i = 0; i < answer->n_matches; i++, before = judged) {
        assert_matches_model(history, question, &answer->matches[i], &judged);
        assert_true(judged.goodness < before.goodness ||
                    (judged.goodness == before.goodness && strcmp(judged.id, before.id) > 0));
        if (options->recall == 1)
            assert_string_equal(judged.id, truth[i].id);
        else
            tally->found += judged.goodness >= truth[wanted - 1].goodness;
    }
    tally->wanted += options->recall == 1 ? 0 : wanted;
}

static void assert_same_items(struct history *history)
{
    size_t n = history->model.n_ids, count = 0;
    uint64_t *found = calloc(n, sizeof *found);

    export_numbers(history->db, found, n, "c");
    for (size_t id = 0; id < n; id++) {
        assert_int_equal(found[id], history->model.numbers[id]);
        count += found[id] != 0;
    }
    assert_int_equal(count_of(history->db, "c"), count);
    free(found);
}

/* ---- Steps ---- */

static void upsert_run(struct history *history, uint64_t first, uint64_t end, uint64_t number)
{
    assert_ok(upsert_samples(history->db, "c", history->kind->type, first, end, number, &err));
    for (uint64_t id = first; id < end; id++)
        model_put(&history->model, id, number + id - first);
}

static void upsert(struct history *history)
{
    uint64_t end, first = any_run(history, &end);

    upsert_run(history, first, end, any_number(history));
}

static void delete_run(struct history *history, uint64_t first, uint64_t end)
{
    size_t deleted, present = 0;

    assert_ok(delete_ids(history->db, &deleted, "c", first, end, &err));
    for (uint64_t id = first; id < end; id++) {
        present += history->model.numbers[id] != 0;
        history->model.numbers[id] = 0;
    }
    assert_int_equal(deleted, present);
}

static void delete_by_id(struct history *history)
{
    uint64_t end, first = any_run(history, &end);

    delete_run(history, first, end);
}

static void delete_by_filter(struct history *history)
{
    uint64_t least = any_number(history), *numbers = history->model.numbers;
    char filter[100];
    int size = snprintf(filter, sizeof filter, "{\"n\":{\"$gte\":%" PRIu64 ",\"$lt\":%" PRIu64 "}}",
                        least, least + 50);
    size_t deleted;

    assert_ok(
        cistern_delete_where(history->db, &deleted, "c", (cistern_text){ filter, size }, &err));
    for (size_t id = 0; id < history->model.n_ids; id++) {
        if (numbers[id] >= least && numbers[id] < least + 50) {
            numbers[id] = 0;
            deleted--;
        }
    }
    assert_int_equal(deleted, 0);
}

static void dedup(struct history *history)
{
    uint64_t first = roll(history, history->model.n_ids - 8), number = any_number(history);
    cistern_item *items = sample_batch(history->kind->type, first, first + 8, number);
    cistern_duplicate_options options = { true, history->kind->threshold, .recall = 1 };
    cistern_results *results;
    struct sample sample;
    struct question question = { &sample, { 1, true, options.threshold, .recall = 1 } };

    delete_run(history, first, first + 8);
    assert_ok(cistern_dedup(history->db, &results, "c", items, 8, &options, false, &err));
    for (size_t i = 0; i < 8; i++) {
        sample_item(&sample, history->kind->type, first + i, number + i);
        check_answer(history, &question, &results->answers[i]);
        if (!results->answers[i].n_matches)
            model_put(&history->model, first + i, number + i);
    }
    cistern_results_free(results);
    free(items);
}

static struct question any_question(struct history *history, char filter[32])
{
    struct question question = { .options.recall = roll(history, 3) == 0 };
    cistern_search_options *options = &question.options;

    options->has_threshold = roll(history, 3) == 0;
    options->threshold = options->has_threshold ? history->kind->threshold : 0;
    options->k = roll(history, 3) ? 0 : 1 + (uint32_t)roll(history, 30);
    if (history->kind->type >= CISTERN_SET && roll(history, 5) == 0)
        options->measure = CISTERN_CONTAINMENT;
    if (roll(history, 4) == 0) {
        question.group = roll(history, SAMPLE_GROUPS);
        options->filter.data = filter;
        options->filter.size = snprintf(filter, 32, "{\"group\":%" PRIu64 "}", question.group);
    }
    return question;
}

static void search(struct history *history)
{
    char filter[32];
    struct question question = any_question(history, filter);
    size_t n = 1 + roll(history, QUERIES);
    struct sample samples[QUERIES];
    cistern_item queries[QUERIES];
    cistern_results *results;

    for (size_t i = 0; i < n; i++) {
        uint64_t id = roll(history, history->model.n_ids), stored = history->model.numbers[id];
        bool by_id = stored && roll(history, 3) == 0;

        queries[i] =
            sample_item(&samples[i], history->kind->type, id, by_id ? stored : any_number(history));
        if (by_id)
            queries[i] = (cistern_item){ .id = queries[i].id };
    }
    assert_ok(cistern_search(history->db, &results, "c", queries, n, &question.options, &err));
    for (size_t i = 0; i < n; i++) {
        question.query = &samples[i];
        question.self = queries[i].type == CISTERN_NO_TYPE ? samples[i].id : nullptr;
        check_answer(history, &question, &results->answers[i]);
        history->answers++;
        history->indexed_answers += strcmp(results->answers[i].path, "scan") != 0;
    }
    cistern_results_free(results);
}

static void optimize(struct history *history)
{
    assert_ok(cistern_optimize(history->db, "c", &err));
}

static void restart(struct history *history)
{
    cistern_close(history->db);
    history->db = open_cistern(history->folder);
    assert_same_items(history);
}

/* What is written after the snapshot is taken must be gone again. */
static void go_back_to_a_snapshot(struct history *history)
{
    struct bytes snapshot;

    assert_ok(take_snapshot(history->db, &snapshot, "c", &err));
    assert_ok(upsert_samples(history->db, "c", history->kind->type, 0, 5, 77, &err));
    assert_ok(restore_snapshot(history->db, "c", snapshot, &err));
    free(snapshot.data);
    assert_same_items(history);
}

static void take_any_step(struct history *history)
{
    static const struct {
        size_t percent;
        void (*take)(struct history *history);
    } steps[] = {
        { 66, search }, { 18, upsert },  { 6, delete_by_id }, { 2, delete_by_filter },
        { 4, dedup },   { 2, optimize }, { 1, restart },      { 1, go_back_to_a_snapshot }
    };
    size_t i = 0;

    for (size_t left = roll(history, 100); left >= steps[i].percent; i++)
        left -= steps[i].percent;
    steps[i].take(history);
}

/* ---- Histories ---- */

/* Misses come several to a query, hence the wide margin for chance. */
static void assert_recall(struct tally tally, double promised)
{
    double misses = (1 - promised) * (double)tally.wanted;

    if ((double)(tally.wanted - tally.found) > misses + 4 * sqrt(misses) + 1)
        fail_with("found %zu of %zu, where %g was promised", tally.found, tally.wanted, promised);
}

/* Gives the number of answers that came through an index. */
static size_t live_history(const char *folder, const struct kind *kind, size_t n_ids, uint64_t seed)
{
    struct history history = { kind, folder, .random = seed };
    cistern_settings settings = { kind->type, kind->type == CISTERN_DENSE ? SAMPLE_DIM : 0,
                                  kind->metric, .has_threshold = seed % 3 == 2 };
    bool created;

    print_message("%s %s, %zu ids, seed %" PRIu64 ": ", cistern_type_name(kind->type),
                  cistern_metric_name(kind->metric), n_ids, seed);
    settings.threshold = settings.has_threshold ? kind->threshold : 0;
    empty_folder(folder);
    history.db = open_cistern(folder);
    model_init(&history.model, kind->type, kind->metric, n_ids);
    assert_ok(cistern_create(history.db, &created, "c", &settings, &err));
    search(&history);
    upsert_run(&history, 0, n_ids * 3 / 4, 1);
    optimize(&history);
    for (size_t step = 0; step < effort(100, 600); step++)
        take_any_step(&history);
    restart(&history);
    print_message("recall %zu/%zu, with a threshold %zu/%zu; %zu of %zu answers indexed\n",
                  history.top.found, history.top.wanted, history.over_threshold.found,
                  history.over_threshold.wanted, history.indexed_answers, history.answers);
    assert_recall(history.top, 0.95);
    assert_recall(history.over_threshold, 0.99);
    model_free(&history.model);
    cistern_close(history.db);
    return history.indexed_answers;
}

static void tiny_collections_agree_with_brute_force(void **folder)
{
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        for (uint64_t seed = i; seed < i + effort(1, 6); seed++)
            live_history(*folder, &kinds[i], 24, seed);
}

static void indexed_collections_agree_with_brute_force(void **folder)
{
    size_t indexed = 0;

    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        for (uint64_t seed = i; seed < i + effort(1, 3); seed++)
            indexed += live_history(*folder, &kinds[i], 12000 << (seed - i), seed);
    assert_true(indexed > 0);
}

/* Every stored item has a twin, and most clusters have no item in a given group. */
static void recall_holds_for_queries_unlike_the_stored_items(void **folder)
{
    for (const struct kind *kind = kinds; kind->type == CISTERN_DENSE; kind++) {
        struct history history = { kind, .db = open_cistern(*folder) };
        cistern_settings settings = { CISTERN_DENSE, SAMPLE_DIM, kind->metric };
        struct sample sample;

        model_init(&history.model, kind->type, kind->metric, 4000);
        assert_ok(cistern_create(history.db, &(bool){ false }, "c", &settings, &err));
        upsert_run(&history, 0, 4000, SAMPLE_FAMILY);
        optimize(&history);
        for (size_t i = 0; i < 200; i++) {
            cistern_item query = sample_item(&sample, kind->type, 0, 5000 + i * SAMPLE_FAMILY);
            struct question question = { &sample, { .k = 1 }, .group = 3 };
            cistern_results *found;

            if (i % 3 == 0)
                question.options.filter = (cistern_text)CISTERN_TEXT_OF("{\"group\":3}");
            assert_ok(cistern_search(history.db, &found, "c", &query, 1, &question.options, &err));
            check_answer(&history, &question, found->answers);
            cistern_results_free(found);
        }
        assert_recall(history.top, 0.95);
        assert_ok(cistern_drop(history.db, "c", &err));
        model_free(&history.model);
        cistern_close(history.db);
    }
}

/* ---- Vectors that mislead an index ---- */

enum {
    MADE_DIM = 400,
    MADE_ROWS = 8000,
    MADE_QUERIES = 100
};

/* Writes vector number `n`. Queries are numbered after the rows. */
typedef void vector_maker(float values[MADE_DIM], uint64_t n);

static void assert_recall_of(const char *folder, vector_maker *make, cistern_search_options options,
                             double promised)
{
    static float values[MADE_ROWS + MADE_QUERIES][MADE_DIM];
    static char ids[MADE_ROWS + MADE_QUERIES][SAMPLE_ID_SIZE];
    static cistern_item items[MADE_ROWS + MADE_QUERIES];
    cistern_settings settings = { CISTERN_DENSE, MADE_DIM, CISTERN_EUCLIDEAN };
    cistern *db = open_cistern(folder);
    cistern_results *found, *truth;
    struct tally tally = {};

    for (size_t i = 0; i < MADE_ROWS + MADE_QUERIES; i++) {
        make(values[i], i);
        items[i] = (cistern_item){ sample_id(ids[i], i), CISTERN_DENSE, MADE_DIM, values[i] };
    }
    assert_ok(cistern_create(db, &(bool){ false }, "c", &settings, &err));
    assert_ok(cistern_upsert(db, "c", items, MADE_ROWS, &err));
    assert_ok(cistern_optimize(db, "c", &err));
    assert_ok(cistern_search(db, &found, "c", items + MADE_ROWS, MADE_QUERIES, &options, &err));
    options.recall = 1;
    assert_ok(cistern_search(db, &truth, "c", items + MADE_ROWS, MADE_QUERIES, &options, &err));
    for (size_t i = 0; i < MADE_QUERIES; i++) {
        const cistern_answer *answer = found->answers + i, *exact = truth->answers + i;

        assert_string_equal(answer->path, "tables");
        assert_true(exact->n_matches > 0);
        tally.wanted += exact->n_matches;
        for (size_t rank = 0; rank < answer->n_matches; rank++)
            tally.found +=
                answer->matches[rank].score <= exact->matches[exact->n_matches - 1].score;
    }
    assert_recall(tally, promised);
    cistern_results_free(found);
    cistern_results_free(truth);
    cistern_close(db);
}

/* A row has all its neighbours in its own cell. A query is in no cluster. */
static void make_small_clusters(float values[MADE_DIM], uint64_t n)
{
    uint64_t cluster = n < MADE_ROWS ? n / 20 : n, own = ~n;

    for (size_t i = 0; i < MADE_DIM; i++)
        values[i] = (float)random_below(&cluster, 1000) + (float)random_below(&own, 50);
}

static void recall_holds_for_queries_between_small_clusters(void **folder)
{
    assert_recall_of(*folder, make_small_clusters, (cistern_search_options){ .k = 10 }, 0.95);
}

/* Too few rows are in no cluster to set the effort, and too many to pass for strays. */
static void make_clusters_and_loners(float values[MADE_DIM], uint64_t n)
{
    make_small_clusters(values, n % 14 ? n : n + MADE_ROWS + MADE_QUERIES);
}

static void recall_holds_for_queries_like_a_far_minority(void **folder)
{
    assert_recall_of(*folder, make_clusters_and_loners, (cistern_search_options){ .k = 10 }, 0.95);
}

/* A row is bytes, most of them 0. A query is a row with one value off by a half. */
static void make_dark_images(float values[MADE_DIM], uint64_t n)
{
    uint64_t row = n % MADE_ROWS;

    for (size_t i = 0; i < MADE_DIM; i++)
        values[i] = i % 8 ? 0 : (float)random_below(&row, 256);
    values[0] += n < MADE_ROWS ? 0 : 0.5F;
}

static void a_query_with_a_fraction_finds_its_near_copy_among_bytes(void **folder)
{
    assert_recall_of(*folder, make_dark_images,
                     (cistern_search_options){ .has_threshold = true, .threshold = 1 }, 0.99);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(tiny_collections_agree_with_brute_force),
        scratch_test(indexed_collections_agree_with_brute_force),
        scratch_test(recall_holds_for_queries_unlike_the_stored_items),
        scratch_test(recall_holds_for_queries_between_small_clusters),
        scratch_test(recall_holds_for_queries_like_a_far_minority),
        scratch_test(a_query_with_a_fraction_finds_its_near_copy_among_bytes),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
