/* When indexes are built, and the memory that work beside the items takes. */
#include <stdlib.h>

#include "base/team.h"
#include "base/util.h"
#include "mix.h"
#include "support/client.h"
#include "unit/claims.h"

static cistern_description description_of(cistern *db)
{
    cistern_description description;

    assert_ok(cistern_describe(db, &description, "c", &err));
    return description;
}

CLAIM(a_walk_after_a_load_has_a_finished_index)
{
    cistern *db = open_cistern(nullptr);
    cistern_cursor *cursor;

    for (uint64_t first = 0; first < 48000; first += 8000)
        assert_ok(upsert_samples(db, "c", CISTERN_SET, first, first + 8000, first + 1, &err));
    assert_searchable(db, "c", CISTERN_SET, 47000);
    assert_ok(cistern_graph(db, &cursor, "c", nullptr, &err));
    assert_int_equal(description_of(db).segments, 1);
    cistern_cursor_free(cursor);
    cistern_close(db);
}

static cistern_status raise_flag(void *flag, size_t, size_t, cistern_error *)
{
    assert_false(atomic_exchange((atomic_bool *)flag, true));
    return CISTERN_OK;
}

CLAIM(a_team_stops_at_the_flag_that_it_heeds)
{
    struct cistern_team *team;
    atomic_bool dropped = false, unheeded = false;

    assert_ok(cistern_team_new(&team, 1, true, &err));
    cistern_team_heed(team, &dropped);
    assert_status(cistern_parallel(team, 2, 1, raise_flag, &dropped, &err), CISTERN_ECANCELLED);
    cistern_team_heed(team, nullptr);
    assert_ok(cistern_parallel(team, 1, 1, raise_flag, &unheeded, &err));
    cistern_team_free(team);
}

/* Takes over the values. */
static cistern *open_with_vectors(float *values, size_t n, const cistern_settings *settings)
{
    cistern *db = open_cistern(nullptr);
    cistern_item *items = calloc(n, sizeof *items);
    char *ids = malloc(n * CISTERN_GENERATED_ID_SIZE);

    assert_ok(cistern_generate_ids(ids, n, &err));
    for (size_t i = 0; i < n; i++)
        items[i] =
            (cistern_item){ { ids + i * CISTERN_GENERATED_ID_SIZE, CISTERN_GENERATED_ID_SIZE },
                            CISTERN_DENSE,
                            settings->dim,
                            values + i * settings->dim };
    assert_ok(cistern_create(db, nullptr, "c", settings, &err));
    assert_ok(cistern_upsert(db, "c", items, n, &err));
    assert_ok(cistern_optimize(db, "c", &err));
    free(ids);
    free(items);
    free(values);
    return db;
}

static float *ramp(size_t n)
{
    float *values = malloc(n * sizeof *values);

    for (size_t i = 0; i < n; i++)
        values[i] = (float)(i + 1);
    return values;
}

CLAIM(models_count_against_the_memory_limit)
{
    cistern_settings settings = { CISTERN_DENSE, 256,
                                  .index = { "srp", .tables = 32, .hashes = 32 } };
    cistern *db = open_with_vectors(ramp((size_t)1024 * 256), 1024, &settings);

    assert_true(cistern_get_info(db).used_memory + 4096 >= description_of(db).memory_bytes);
    assert_ok(cistern_drop(db, "c", &err));
    cistern_close(db);
}

static const cistern_settings sixteen = { CISTERN_DENSE, 16, .index = { "srp", .tables = 1 } };

CLAIM(statistics_need_less_memory_than_half_the_vectors)
{
    enum {
        N = 60000
    };
    cistern *db = open_with_vectors(ramp((size_t)N * 16), N, &sixteen);
    cistern_info info = cistern_get_info(db);
    size_t taken = info.max_memory - info.used_memory - (size_t)N * 32;
    cistern_stats *stats;

    assert_ok(cistern_reserve(db, taken, &err));
    assert_ok(cistern_get_stats(db, &stats, "c", nullptr, &err));
    assert_true(stats->median[3] == (N - 1) * 8 + 4);
    cistern_stats_free(stats);
    cistern_release(db, taken);
    cistern_close(db);
}

/* The rows that dimensions.c samples lie below, above or around all others. */
CLAIM(a_median_is_exact_when_the_sample_misleads)
{
    enum {
        N = 8192,
        SAMPLE = 2048
    };
    float *values = ramp((size_t)N * 16);
    double expected[3];
    cistern_stats *stats;

    for (size_t i = 0, place = 0, row = 0; row < N; row++) {
        bool sampled = i < SAMPLE && row == (i * N + cistern_random(N, i) % N) / SAMPLE;
        float *vector = values + row * 16;

        vector[0] = sampled ? -1 : (float)place;
        vector[1] = sampled ? 1e6F : (float)place;
        vector[2] = sampled ? vector[i % 2] : (float)place;
        i += sampled;
        place += !sampled;
    }
    expected[0] = N / 2.0 - SAMPLE - 0.5;
    expected[1] = N / 2.0 - 0.5;
    expected[2] = (N - SAMPLE) / 2.0 - 0.5;

    cistern *db = open_with_vectors(values, N, &sixteen);
    assert_ok(cistern_get_stats(db, &stats, "c", nullptr, &err));
    assert_memory_equal(stats->median, expected, sizeof expected);
    cistern_stats_free(stats);
    cistern_close(db);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_walk_after_a_load_has_a_finished_index),
        cmocka_unit_test(a_team_stops_at_the_flag_that_it_heeds),
        cmocka_unit_test(models_count_against_the_memory_limit),
        cmocka_unit_test(statistics_need_less_memory_than_half_the_vectors),
        cmocka_unit_test(a_median_is_exact_when_the_sample_misleads),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
