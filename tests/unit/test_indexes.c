/* The reservoir tables against their definition, and the exact indexes against a scan. */
#include <stdio.h>

#include "collection/segment.h"
#include "support/hashing.h"
#include "table/cells_group.h"
#include "table/glance.h"
#include "unit/claims.h"

enum {
    RESERVOIR = 16,
    FLOOD = 200
};

/* Rows of a batch, numbered from `first` by `step`, with their numbers as ids. */
struct listing {
    const struct cistern_points *points;
    size_t first, step;
    char id[24];
};

static struct cistern_workshop workshop(void)
{
    return (struct cistern_workshop){ cistern_search_kernels(cistern_isa_best()) };
}

static struct cistern_row read_row(const void *context, size_t i)
{
    struct listing *listing = (struct listing *)context;
    size_t number = listing->first + i * listing->step;

    snprintf(listing->id, sizeof listing->id, "%zu", number);
    return (struct cistern_row){ number, cistern_point_at(listing->points, number),
                                 cistern_text_of(listing->id) };
}

static struct cistern_rows *new_rows(const cistern_settings *settings, size_t n,
                                     struct listing listing)
{
    struct cistern_shape shape = shape_of(settings);
    struct cistern_workshop shop = workshop();
    struct cistern_rows *rows;

    assert_ok(cistern_rows_new(&rows, &shape, n, read_row, &listing, &shop, &err));
    return rows;
}

static struct cistern_tables *new_tables(const struct cistern_model *model, const uint32_t *keys,
                                         const struct cistern_rows *rows)
{
    struct cistern_workshop shop = workshop();
    struct cistern_tables *tables;

    assert_ok(cistern_tables_new(&tables, model, keys, rows,
                                 &(struct cistern_copies){ .n_heads = rows->n }, &shop, &err));
    return tables;
}

/* ---- Reservoirs ---- */

/* Files `n` rows under one key, and writes the bucket's numbers in order. */
static void flood_bucket(uint64_t *numbers, size_t n, struct listing listing, uint64_t seed)
{
    cistern_settings settings = { CISTERN_SET,     0,
                                  CISTERN_JACCARD, .has_seed = true,
                                  .seed = seed,    .index = { "minhash", 1, 1, RESERVOIR } };
    struct cistern_model *model = new_model(settings, n);
    struct cistern_rows *rows = new_rows(&settings, n, listing);
    struct cistern_tables *tables = new_tables(model, (uint32_t[FLOOD]){}, rows);

    assert_int_equal(tables->fill.overfull, 1);
    assert_int_equal(tables->fill.largest, n);
    for (size_t i = 0; i < n; i++)
        numbers[i] = rows->keys[tables->entries[i].row];
    cistern_tables_free(tables);
    cistern_rows_free(rows);
    cistern_model_free(model);
}

/* Chi-square has a mean of its degrees of freedom, and twice that as its variance. */
static void assert_even(const unsigned *counts, size_t n, double trials, double chance)
{
    double chi_square = 0, spread = 4 * sqrt(2 * (double)n);

    for (size_t i = 0; i < n; i++)
        chi_square += pow(counts[i] - trials * chance, 2) / (trials * chance * (1 - chance));
    assert_between(chi_square, (double)n - spread, (double)n + spread);
}

CLAIM(a_reservoir_is_a_uniform_sample)
{
    enum {
        SEEDS = 3000
    };
    struct batch batch = random_batch(CISTERN_SET, FLOOD, 3, 1);
    unsigned alone[FLOOD] = {}, with_next[FLOOD] = {};
    double chance = (double)RESERVOIR / FLOOD;

    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        uint64_t numbers[FLOOD];
        bool in[FLOOD] = { false };

        flood_bucket(numbers, FLOOD, (struct listing){ &batch.points, 0, 1 }, seed);
        for (size_t i = 0; i < RESERVOIR; i++)
            in[numbers[i]] = true;
        for (size_t i = 0; i < FLOOD; i++) {
            alone[i] += in[i];
            with_next[i] += in[i] && in[(i + 1) % FLOOD];
        }
    }
    assert_even(alone, FLOOD, SEEDS, chance);
    assert_even(with_next, FLOOD, SEEDS, chance * (RESERVOIR - 1) / (FLOOD - 1));
    free_batch(&batch);
}

CLAIM(a_reservoir_ignores_arrival_order_and_refills_after_deletes)
{
    struct batch batch = random_batch(CISTERN_SET, FLOOD, 3, 1);
    uint64_t all[FLOOD], reversed[FLOOD], even[FLOOD / 2];
    size_t n = 0;

    flood_bucket(all, FLOOD, (struct listing){ &batch.points, 0, 1 }, 7);
    flood_bucket(reversed, FLOOD, (struct listing){ &batch.points, FLOOD - 1, SIZE_MAX }, 7);
    flood_bucket(even, FLOOD / 2, (struct listing){ &batch.points, 0, 2 }, 7);
    assert_memory_equal(all, reversed, sizeof all);
    for (size_t i = 0; i < FLOOD; i++)
        if (all[i] % 2 == 0)
            assert_int_equal(all[i], even[n++]);
    assert_int_equal(n, FLOOD / 2);
    free_batch(&batch);
}

/* ---- Searches ---- */

static void begin(struct cistern_search *search, const struct cistern_segment *segment,
                  struct cistern_point query, cistern_metric metric, size_t k)
{
    struct cistern_scorer scorer = { workshop().kernels, metric };

    cistern_search_begin(search, &scorer, &query, k, -INFINITY);
    search->target =
        (struct cistern_target){ segment->rows, &segment->copies, .n_unskipped = segment->rows->n,
                                 .excluded = SIZE_MAX };
}

/* Keys that crowd a few slots of the directory, and often repeat. */
static uint32_t skewed_key(uint64_t *stream)
{
    uint32_t leading = (uint32_t)pow(1 << 14, uniform(stream));

    return cistern_mix32(leading) << 18 | (uint32_t)pow(1 << 18, uniform(stream));
}

CLAIM(a_probe_reads_exactly_the_entries_under_its_prefix)
{
    enum {
        ROWS = 5000,
        TABLES = 40
    };
    static uint32_t keys[ROWS][TABLES];
    cistern_settings settings = { CISTERN_SET, 0, CISTERN_JACCARD,
                                  .index = { "minhash", TABLES, 4 } };
    struct batch batch = random_batch(CISTERN_SET, ROWS, 3, 1);
    struct cistern_segment segment = { .rows = new_rows(&settings, ROWS,
                                                        (struct listing){ &batch.points, 0, 1 }),
                                       .model = new_model(settings, ROWS) };
    struct cistern_search search = {};
    uint64_t stream = 1;

    for (size_t i = 0; i < sizeof keys / sizeof **keys; i++)
        keys[i / TABLES][i % TABLES] = skewed_key(&stream);
    struct cistern_tables *tables = new_tables(segment.model, *keys, segment.rows);

    for (uint32_t trial = 0; trial < 200; trial++) {
        struct cistern_probe probes[TABLES];
        uint32_t bits = 32 - trial % 5 * 6, n = 1 + trial / 5;
        size_t expected = 0;

        for (uint32_t table = 0; table < n; table++) {
            probes[table] = (struct cistern_probe){ table, skewed_key(&stream), bits };
            for (size_t row = 0; row < ROWS; row++)
                expected += (keys[row][table] ^ probes[table].key) >> (32 - bits) == 0;
        }
        begin(&search, &segment, cistern_point_at(&batch.points, 0), CISTERN_JACCARD, 1);
        assert_true(cistern_tables_search(tables, &search, probes, n, SIZE_MAX / 64));
        assert_int_equal(search.touched, expected);
    }
    cistern_search_free(&search);
    cistern_tables_free(tables);
    cistern_model_free(segment.model);
    cistern_rows_free(segment.rows);
    free_batch(&batch);
}

/* Frees both. */
static void expect_same_rows(struct cistern_search *by_index, struct cistern_search *by_scan)
{
    size_t n_found, n_true;
    const struct cistern_found *found = cistern_search_end(by_index, &n_found);
    const struct cistern_found *truth = cistern_search_end(by_scan, &n_true);

    assert_int_equal(n_found, n_true);
    for (size_t i = 0; i < n_true; i++) {
        assert_int_equal(found[i].row, truth[i].row);
        assert_true(found[i].merit == truth[i].merit);
    }
    cistern_search_free(by_index);
    cistern_search_free(by_scan);
}

static void compare_with_scan(const struct cistern_segment *segment, struct cistern_point query,
                              cistern_metric metric, size_t k, bool with_floor)
{
    struct cistern_search by_index = {}, by_scan = {};

    begin(&by_index, segment, query, metric, k);
    begin(&by_scan, segment, query, metric, k);
    cistern_search_scan(&by_scan);
    if (with_floor) /* The highest that leaves the answer as it is. */
        by_index.floor = by_scan.floor;
    cistern_segment_search_exactly(segment, &by_index);
    expect_same_rows(&by_index, &by_scan);
}

static struct cistern_segment *new_segment(const cistern_settings *settings,
                                           const struct batch *batch, size_t n,
                                           enum cistern_grade grade)
{
    struct cistern_shape shape = shape_of(settings);
    struct cistern_blueprint blueprint = { settings, &shape, grade, .shop = workshop() };
    struct cistern_segment *segment;

    assert_ok(cistern_backend_new(&blueprint.backend, "cpu", &(struct cistern_log){}, &err));
    assert_ok(cistern_segment_new(&segment,
                                  new_rows(settings, n, (struct listing){ &batch->points, 0, 1 }),
                                  &blueprint, &err));
    cistern_backend_free(blueprint.backend);
    return segment;
}

enum {
    QUERIES = 12
};

/* The last points are not stored, and make half of the queries. Says whether codes are lossless. */
static bool check_exact(cistern_settings settings, struct batch batch)
{
    size_t n = batch.points.n - QUERIES / 2;
    struct cistern_segment *segment = new_segment(&settings, &batch, n, CISTERN_QUICK);
    bool lossless = segment->cells && segment->cells->lossless;

    assert_true(segment->postings || segment->cells);
    for (size_t i = 0; i < QUERIES; i++)
        compare_with_scan(segment, cistern_point_at(&batch.points, n - QUERIES / 2 + i),
                          settings.metric, (size_t)1 << i, false);
    for (size_t i = 0; settings.type == CISTERN_SPARSE && i < 10 * QUERIES; i++)
        compare_with_scan(segment, cistern_point_at(&batch.points, i * 7 % (n + QUERIES / 2)),
                          settings.metric, 1 + i % 5, true);
    cistern_segment_free(segment);
    free_batch(&batch);
    return lossless;
}

CLAIM(postings_and_codes_give_what_a_scan_gives)
{
    static const cistern_settings kinds[] = {
        { CISTERN_SET, 0, CISTERN_JACCARD },     { CISTERN_SPARSE, 0, CISTERN_COSINE },
        { CISTERN_DENSE, 1, CISTERN_COSINE },    { CISTERN_DENSE, 1, CISTERN_DOT },
        { CISTERN_DENSE, 1, CISTERN_EUCLIDEAN },
    };
    static const uint32_t shapes[][2] = { { 63, 1 }, { 20001, 3 }, { 3000, 33 }, { 513, 1200 } };

    for (size_t kind = 0; kind < CISTERN_COUNT(kinds); kind++)
        for (size_t i = 0; i < CISTERN_COUNT(shapes); i++) {
            cistern_settings settings = kinds[kind];

            settings.dim *= shapes[i][1];
            assert_false(
                check_exact(settings, random_batch(settings.type, shapes[i][0] + QUERIES / 2,
                                                   shapes[i][1], shapes[i][0])));
        }
}

CLAIM(whole_numbers_that_span_a_byte_have_lossless_codes)
{
    enum {
        ROWS = 700,
        DIM = 21
    };
    static const struct {
        float least, span;
    } ranges[] = { { 0, 2 }, { 0, 256 }, { -128, 256 }, { 5000, 256 }, { 0, 257 } };

    for (size_t i = 0; i < CISTERN_COUNT(ranges); i++) {
        struct batch batch = random_batch(CISTERN_DENSE, ROWS, DIM, i);
        uint64_t stream = i;

        for (size_t at = 0; at < (size_t)ROWS * DIM; at++)
            batch.values[at] = ranges[i].least + floorf((float)uniform(&stream) * ranges[i].span);
        /* Two of the queries are not like the rows. */
        batch.values[(ROWS - 5) * DIM] += 0.25F;
        batch.values[(ROWS - 4) * DIM] += 70000;
        assert_int_equal(
            check_exact((cistern_settings){ CISTERN_DENSE, DIM, CISTERN_EUCLIDEAN }, batch),
            ranges[i].span <= 256);
    }
}

/* Row r lies in cluster r % CLUSTERS, which is along that axis. One cell holds all. */
CLAIM(a_block_holds_rows_that_are_near_each_other)
{
    enum {
        CLUSTERS = 32,
        ROWS = 2 * CISTERN_GROUPED_RUN
    };
    cistern_settings settings = { CISTERN_DENSE, CLUSTERS, CISTERN_EUCLIDEAN,
                                  .index = { "pooler", 1, 1 } };
    struct batch batch = random_batch(CISTERN_DENSE, ROWS, CLUSTERS, 1);
    bool seen[ROWS] = { false };

    for (size_t row = 0; row < ROWS; row++)
        batch.values[row * CLUSTERS + row % CLUSTERS] += 30;
    struct cistern_segment *segment = new_segment(&settings, &batch, ROWS, CISTERN_FINISHED);
    const struct cistern_coded *coded = segment->cells->coded;

    for (size_t entry = 0; entry < ROWS; entry++) {
        assert_int_equal(coded[entry].row % CLUSTERS,
                         coded[entry - entry % CISTERN_LANES].row % CLUSTERS);
        assert_false(seen[coded[entry].row]);
        seen[coded[entry].row] = true;
    }
    cistern_segment_free(segment);
    free_batch(&batch);
}

CLAIM(the_least_effort_finds_a_stored_vector_and_the_most_finds_all_its_neighbours)
{
    enum {
        ROWS = 6000,
        K = 10
    };
    cistern_settings settings = { CISTERN_DENSE, 24, CISTERN_EUCLIDEAN,
                                  .index = { "pooler", 1, 20 } };
    struct batch batch = random_batch(CISTERN_DENSE, ROWS, 24, 1);
    struct cistern_segment *segment = new_segment(&settings, &batch, ROWS, CISTERN_FINISHED);
    struct cistern_search search = {}, scan = {};

    for (size_t row = 0, n; row < ROWS; row += 29) {
        struct cistern_point query = cistern_point_at(&batch.points, row);

        begin(&search, segment, query, settings.metric, K);
        assert_true(cistern_cells_search(
            segment->cells, &search,
            (struct cistern_effort){ 0.1, 0, .usual = -INFINITY, .block_reach = 0.01 }));
        assert_int_equal(cistern_search_end(&search, &n)[0].row, row);
        assert_true(n == K && search.touched < ROWS / 4);

        begin(&search, segment, query, settings.metric, K);
        begin(&scan, segment, query, settings.metric, K);
        assert_true(cistern_cells_search(
            segment->cells, &search,
            (struct cistern_effort){ 50, 6, .usual = -INFINITY, .block_reach = 50 }));
        cistern_search_scan(&scan);
        assert_true(search.floor == scan.floor);
    }
    cistern_search_free(&search);
    cistern_search_free(&scan);
    cistern_segment_free(segment);
    free_batch(&batch);
}

/* ---- Counting shared tokens ---- */

enum {
    HUGE_SET = 70000 /* More than 16 bits can count. */
};

/* Sets as in text: a few tokens are common and most are rare. Some are copies or near-copies of the
 * one before, and the last two are huge. */
static struct batch textlike_sets(size_t n, size_t size)
{
    struct batch batch = { .tokens = calloc(n * size + 2 * HUGE_SET, sizeof(uint64_t)),
                           .offsets = calloc(n + 1, sizeof(uint64_t)) };
    uint64_t stream = n, *at = batch.tokens;

    for (size_t row = 0; row < n; row++) {
        size_t wanted = row + 2 < n ? 1 + (size_t)(uniform(&stream) * (double)size) : HUGE_SET;
        const uint64_t *before = batch.tokens + batch.offsets[row ? row - 1 : 0], *end = at;

        if (row % 7 == 6 && wanted < HUGE_SET) {
            at = mempcpy(at, before, (size_t)(end - before - (end - before > 1 && row % 2)) * 8);
        } else {
            double growth = wanted < HUGE_SET ? 24 / (double)wanted : 0;

            for (uint64_t token = row % 2; wanted--; *at++ = token)
                token += 1 + (uint64_t)(uniform(&stream) * (growth * (double)token + 1.5));
        }
        batch.offsets[row + 1] = (uint64_t)(at - batch.tokens);
    }
    batch.points = (struct cistern_points){ n, .offsets = batch.offsets, .tokens = batch.tokens };
    return batch;
}

/* Each trial has its own mixture of k, threshold, measure and rows that are left out. */
static void count_and_scan(const struct cistern_segment *segment, const uint64_t *skip,
                           size_t trial)
{
    static const size_t ks[] = { 1, 10, 10, 100, SIZE_MAX };
    static const double floors[] = { -INFINITY, 0.5, -INFINITY, 0.2, 0.9, -INFINITY, 1 };
    size_t n = segment->rows->n,
           row = trial ? cistern_below(cistern_mix(trial), (uint32_t)n - 2) : n - 1;
    struct cistern_scorer scorer = { workshop().kernels, CISTERN_JACCARD, trial % 4 == 3 };
    struct cistern_point query = cistern_point_at(&segment->rows->points, row);
    struct cistern_search searches[2] = {};

    for (size_t i = 0; i < 2; i++) {
        cistern_search_begin(&searches[i], &scorer, &query, ks[trial % 5], floors[trial % 7]);
        searches[i].target = (struct cistern_target){ segment->rows,
                                                      &segment->copies,
                                                      trial % 3 == 1 ? skip : nullptr,
                                                      .n_unskipped = n,
                                                      .first = trial % 11 == 10 ? row : 0,
                                                      .excluded = trial % 3 ? SIZE_MAX : row };
    }
    cistern_postings_count(segment->postings, &searches[0]);
    cistern_search_scan(&searches[1]);
    for (size_t i = 0; i < searches[0].tally_bytes; i++)
        assert_false(((const char *)searches[0].tallies)[i]);
    expect_same_rows(&searches[0], &searches[1]);
}

CLAIM(counting_gives_what_a_scan_gives_across_tiles_with_any_bar)
{
    static const size_t shapes[][2] = { { 70000, 24 }, { 33000, 4 }, { 1500, 900 } };

    for (size_t i = 0; i < CISTERN_COUNT(shapes); i++) {
        size_t n = shapes[i][0];
        struct batch batch = textlike_sets(n, shapes[i][1]);
        struct cistern_segment *segment = new_segment(
            &(cistern_settings){ CISTERN_SET, 0, CISTERN_JACCARD }, &batch, n, CISTERN_QUICK);
        uint64_t *skip = calloc(cistern_bitset_words(n), sizeof *skip);

        for (size_t row = 0; row < n; row++)
            if (cistern_mix(row) % 4)
                cistern_bit_set(skip, row);
        for (size_t trial = 0; trial < 70; trial++)
            count_and_scan(segment, skip, trial);
        free(skip);
        cistern_segment_free(segment);
        free_batch(&batch);
    }
}

/* ---- Glances ---- */

enum {
    GLANCED_ROWS = 300,
    GLANCED_DIM = 400
};

/* Every third row is the first, but for one coordinate: its whole distance may lie in a slice. */
static void check_glance(cistern_metric metric)
{
    cistern_settings settings = { CISTERN_DENSE, GLANCED_DIM, metric };
    struct batch batch = random_batch(CISTERN_DENSE, GLANCED_ROWS, GLANCED_DIM, 5);
    struct cistern_scorer scorer = { workshop().kernels, metric };
    struct cistern_search search = {};

    for (size_t row = 3; row < GLANCED_ROWS; row += 3) {
        float *own =
            memcpy(batch.values + row * GLANCED_DIM, batch.values, GLANCED_DIM * sizeof *own);

        own[row] += (float)(row % 4);
    }
    sum_squares(&batch);
    struct cistern_segment segment = { .rows = new_rows(&settings, GLANCED_ROWS,
                                                        (struct listing){ &batch.points, 0, 1 }) };

    for (uint32_t near = 0; near < GLANCED_ROWS; near += 3) {
        struct cistern_point item = cistern_point_at(&batch.points, near);
        uint32_t rows[] = { near + 1, near, near + 2 };

        begin(&search, &segment, cistern_point_at(&batch.points, 0), metric, 1);
        search.floor = cistern_merit(&scorer, &search.query, &item);
        assert_int_equal(cistern_glance(&search, rows, CISTERN_COUNT(rows), 0), 1);
        assert_int_equal(rows[0], near);
    }
    cistern_search_free(&search);
    cistern_rows_free(segment.rows);
    free_batch(&batch);
}

CLAIM(a_glance_keeps_a_row_at_the_floor_and_drops_those_far_below)
{
    check_glance(CISTERN_EUCLIDEAN);
    check_glance(CISTERN_COSINE);
}

/* ---- Crowds ---- */

enum {
    BOILERPLATE = 60,
    OWN = 9
};

/* Every third set is its own. The rest share boilerplate, and are at 0.77 to each other; but some
 * are one token from the set before. */
static struct batch crowded_sets(size_t n)
{
    struct batch batch = { .tokens = calloc(n * (BOILERPLATE + OWN), sizeof(uint64_t)),
                           .offsets = calloc(n + 1, sizeof(uint64_t)) };

    for (size_t row = 0, at = 0; row < n; batch.offsets[++row] = at)
        for (size_t i = 0; i < BOILERPLATE + OWN; i++) {
            size_t author = row % 10 == 9 && i + 1 < BOILERPLATE + OWN ? row - 1 : row;

            batch.tokens[at++] = i + (i < BOILERPLATE && author % 3 ? 0 : 100 * (author + 1));
        }
    batch.points = (struct cistern_points){ n, .offsets = batch.offsets, .tokens = batch.tokens };
    return batch;
}

CLAIM(a_search_reads_little_of_a_crowd_and_loses_nothing_in_it)
{
    enum {
        ROWS = 6000
    };
    cistern_settings settings = { CISTERN_SET, 0, CISTERN_JACCARD, .has_threshold = true,
                                  .threshold = 0.8 };
    struct batch batch = crowded_sets(ROWS);
    struct cistern_segment *segment = new_segment(&settings, &batch, ROWS, CISTERN_QUICK);

    assert_null(segment->postings);
    for (size_t row = 0; row < 90; row++) {
        /* The lower ones read coarser buckets, and the lowest finds the whole crowd. */
        double threshold = (double[]){ 0.9, 0.8, 0.79, 0.7 }[row % 4];
        struct cistern_request request = { .has_threshold = true, threshold, 0.99 };
        struct cistern_search searches[2] = {};
        struct cistern_plan plan = {};

        for (size_t i = 0; i < 2; i++) {
            begin(&searches[i], segment, cistern_point_at(&batch.points, row), CISTERN_JACCARD,
                  row % 7 ? SIZE_MAX : 5);
            searches[i].floor = threshold;
        }
        assert_string_equal(cistern_segment_search(segment, &searches[0], &plan, &request),
                            "tables");
        assert_true(threshold < 0.77 || searches[0].touched < ROWS / 4);
        cistern_search_scan(&searches[1]);
        expect_same_rows(&searches[0], &searches[1]);
    }
    cistern_segment_free(segment);
    free_batch(&batch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reservoir_is_a_uniform_sample),
        cmocka_unit_test(a_reservoir_ignores_arrival_order_and_refills_after_deletes),
        cmocka_unit_test(a_probe_reads_exactly_the_entries_under_its_prefix),
        cmocka_unit_test(postings_and_codes_give_what_a_scan_gives),
        cmocka_unit_test(whole_numbers_that_span_a_byte_have_lossless_codes),
        cmocka_unit_test(a_block_holds_rows_that_are_near_each_other),
        cmocka_unit_test(
            the_least_effort_finds_a_stored_vector_and_the_most_finds_all_its_neighbours),
        cmocka_unit_test(counting_gives_what_a_scan_gives_across_tiles_with_any_bar),
        cmocka_unit_test(a_glance_keeps_a_row_at_the_floor_and_drops_those_far_below),
        cmocka_unit_test(a_search_reads_little_of_a_crowd_and_loses_nothing_in_it),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
