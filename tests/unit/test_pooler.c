/* Each step of the spatial pooler on a small known case, then all of them together. */
#include "hash/columns.h"
#include "support/hashing.h"

enum {
    DEPTH = 16 /* Two dimensions, padded. */
};

static struct cistern_model *pooler_with(const float (*places)[2], uint32_t n)
{
    struct cistern_model *model = new_model(
        (cistern_settings){ CISTERN_DENSE, 2, CISTERN_EUCLIDEAN, .index = { "pooler", 1, n } }, n);

    for (uint32_t column = 0; column < n; column++)
        cistern_pooler_place(model, column, (float[DEPTH]){ places[column][0], places[column][1] });
    return model;
}

/* Rows of codes { x, y } with the given steps and winners. */
struct row {
    int8_t x, y;
    float step;
    uint32_t winner;
};

static struct cistern_lesson lesson_of(struct cistern_model *model, const struct row *rows,
                                       size_t n)
{
    struct cistern_lesson lesson;

    assert_int_equal(cistern_lesson_init(&lesson, model, n, nullptr), CISTERN_OK);
    for (size_t i = 0; i < n; i++) {
        lesson.codes[i * DEPTH] = rows[i].x;
        lesson.codes[i * DEPTH + 1] = rows[i].y;
        lesson.steps[i] = rows[i].step;
        lesson.winners[i] = rows[i].winner;
    }
    return lesson;
}

static void assert_column_at(const struct cistern_model *model, uint32_t column, double x, double y)
{
    float place[DEPTH];

    cistern_pooler_column(place, model, column);
    assert_between(place[0], x - 1e-3, x + 1e-3);
    assert_between(place[1], y - 1e-3, y + 1e-3);
}

static void overlap_is_the_dot_product_with_each_column(void **)
{
    struct cistern_model *model =
        pooler_with((const float[][2]){ { 63, 0 }, { -2, 126 }, { 0, 0 } }, 3);
    const int8_t codes[2 * DEPTH] = { 2, 1, [DEPTH] = -127, 127 };
    const float expected[2 * DEPTH] = { 63, 61, 0, [DEPTH] = -16002, 32512, 0 };
    float overlaps[2 * DEPTH];

    cistern_pooler_overlap(overlaps, model, codes, (float[]){ 0.5F, 2 }, 2);
    for (size_t i = 0; i < CISTERN_COUNT(overlaps); i++)
        assert_between(overlaps[i], expected[i], expected[i]);
    cistern_model_free(model);
}

static void inhibition_picks_the_nearest_column_and_the_lowest_of_equals(void **)
{
    float places[90][2] = { [0] = { 100, 0 }, [31] = { 4, 0 }, [65] = { 4, 0 }, [89] = { 0, -9 } };
    const int8_t codes[4 * DEPTH] = { 5, [DEPTH] = 60, [2 * DEPTH + 1] = -5, [3 * DEPTH] = -1 };
    struct cistern_model *model = pooler_with((const float (*)[2])places, 90);
    uint32_t winners[4];

    cistern_pooler_inhibit(winners, model, codes, (float[]){ 1, 1, 1, 1 }, 4);
    assert_memory_equal(winners, ((uint32_t[]){ 31, 0, 89, 1 }), sizeof winners);
    cistern_model_free(model);
}

static void adaptation_moves_each_column_to_the_mean_of_its_rows(void **)
{
    static const struct row rows[] = { { 26, 10, 1, 0 }, { 0, -63, 4, 2 }, { 50, -15, 2, 0 } };
    struct cistern_model *model =
        pooler_with((const float[][2]){ { 1, 1 }, { 7, -7 }, { 0, 0 } }, 3);
    struct cistern_lesson lesson = lesson_of(model, rows, 3);

    assert_int_equal(cistern_pooler_adapt(&lesson, &(struct cistern_training){ model }, nullptr),
                     CISTERN_OK);
    assert_column_at(model, 0, 63, -10);
    assert_column_at(model, 1, 7, -7);
    assert_column_at(model, 2, 0, -252);
    cistern_lesson_free(&lesson);
    cistern_model_free(model);
}

static void boosting_gives_an_idle_column_half_of_the_busiest(void **)
{
    static const struct row rows[] = { { .winner = 3 }, { .winner = 0 }, { .winner = 3 },
                                       { .winner = 2 }, { .winner = 3 }, { .winner = 2 },
                                       { .winner = 3 }, { .winner = 0 } };
    struct cistern_model *model = pooler_with((const float[4][2]){ { 0 } }, 4);
    struct cistern_lesson lesson = lesson_of(model, rows, 8);

    for (int again = 0; again < 2; again++) { /* Even buckets are left alone. */
        assert_int_equal(cistern_pooler_boost(&lesson, nullptr), CISTERN_OK);
        assert_memory_equal(lesson.winners, ((uint32_t[]){ 3, 0, 1, 2, 3, 2, 1, 0 }), 32);
    }
    cistern_lesson_free(&lesson);
    cistern_model_free(model);
}

/* Rows sorted into 8 clusters, far from the origin. The first is as large as the rest together. */
static size_t cluster_of(size_t row)
{
    return row < 2100 ? 0 : row / 300 - 6;
}

static void training_keeps_clusters_apart_and_buckets_even_on_any_team(void **)
{
    cistern_settings settings = { CISTERN_DENSE, 8, CISTERN_EUCLIDEAN,
                                  .index = { "pooler", 1, 70 } };
    struct cistern_model *model = new_model(settings, 4200), *shared = new_model(settings, 4200);
    struct batch batch = random_batch(CISTERN_DENSE, 4200, 8, 5);
    struct cistern_training training = { shared, &batch.points };
    size_t sizes[70] = {}, clusters[70] = {};
    uint32_t *keys;

    for (size_t i = 0; i < (size_t)4200 * 8; i++)
        batch.values[i] += i % 8 == cluster_of(i / 8) ? 10020 : 10000;
    train(model, &batch.points);
    keys = hash_all(model, &batch.points);
    for (size_t row = 0; row < 4200; row++) {
        assert_true(sizes[keys[row]]++ == 0 || clusters[keys[row]] == cluster_of(row));
        clusters[keys[row]] = cluster_of(row);
    }
    for (size_t column = 0; column < 70; column++)
        assert_in_range(sizes[column], 20, 150);

    assert_int_equal(cistern_team_new(&training.team, 3, false, nullptr), CISTERN_OK);
    assert_int_equal(cistern_model_train(&training, nullptr), CISTERN_OK);
    assert_int_equal(shared->id, model->id);
    cistern_team_free(training.team);
    free(keys);
    cistern_model_free(shared);
    cistern_model_free(model);
    free_batch(&batch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overlap_is_the_dot_product_with_each_column),
        cmocka_unit_test(inhibition_picks_the_nearest_column_and_the_lowest_of_equals),
        cmocka_unit_test(adaptation_moves_each_column_to_the_mean_of_its_rows),
        cmocka_unit_test(boosting_gives_an_idle_column_half_of_the_busiest),
        cmocka_unit_test(training_keeps_clusters_apart_and_buckets_even_on_any_team),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
