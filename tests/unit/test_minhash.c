/* The mathematics of one-permutation MinHash, and the recall that its plans promise. */
#include "support/hashing.h"

/* Two runs of consecutive numbers, as sparse indices often are: the least kind of random. */
struct pair {
    uint32_t only_a, shared, only_b;
};

static uint64_t numbers[20000];

static int count_up(void **)
{
    for (size_t i = 0; i < CISTERN_COUNT(numbers); i++)
        numbers[i] = i;
    return 0;
}

static struct cistern_point set_a(struct pair pair, size_t from)
{
    return (struct cistern_point){ pair.only_a + pair.shared, .tokens = numbers + from };
}

static struct cistern_point set_b(struct pair pair, size_t from)
{
    return (struct cistern_point){ pair.shared + pair.only_b,
                                   .tokens = numbers + from + pair.only_a };
}

static double jaccard(struct pair pair)
{
    return (double)pair.shared / (pair.only_a + pair.shared + pair.only_b);
}

static double collision_rate(struct pair pair, uint32_t hashes, unsigned level)
{
    cistern_settings settings = { CISTERN_SET, 0, CISTERN_JACCARD, .index = { "", 64, hashes } };
    uint32_t a[64], b[64], bits[CISTERN_MAX_LEVELS], agreed = 0;

    for (settings.seed = 0; settings.seed < 500; settings.seed++) {
        struct cistern_model *model = new_model(settings, 1);

        assert_true(level < cistern_minhash.levels(bits, model));
        hash_one(a, model, set_a(pair, 0));
        hash_one(b, model, set_b(pair, 0));
        for (size_t i = 0; i < 64; i++)
            agreed += (a[i] ^ b[i]) >> (32 - bits[level]) == 0;
        cistern_model_free(model);
    }
    return agreed / (500.0 * 64);
}

static void bins_collide_at_the_jaccard_score(void **)
{
    static const struct pair pairs[] = {
        { 0, 1, 0 },    { 1, 0, 1 },  { 0, 1, 2 },          { 1, 2, 1 },        { 0, 3, 27 },
        { 10, 20, 10 }, { 3, 27, 3 }, { 1000, 2000, 1000 }, { 300, 2700, 300 }, { 0, 30, 2970 },
    };

    for (size_t i = 0; i < CISTERN_COUNT(pairs); i++)
        assert_between(collision_rate(pairs[i], 1, 0), jaccard(pairs[i]) - 0.012,
                       jaccard(pairs[i]) + 0.012);
}

static void each_level_of_a_key_covers_more_hashes(void **)
{
    struct pair pair = { 3, 24, 3 };

    for (unsigned level = 0; level < 4; level++) {
        double expected = pow(0.8, 2 * (level + 1));

        assert_between(collision_rate(pair, 8, level), expected - 0.012, expected + 0.02);
    }
}

static void leading_bits_are_even_for_single_tokens_and_large_sets(void **)
{
    struct cistern_model *model =
        new_model((cistern_settings){ CISTERN_SET, 0, CISTERN_JACCARD }, 1);
    unsigned counts[16] = {};
    uint32_t keys[CISTERN_MAX_TABLES];

    for (size_t i = 0; i < 1600; i++) {
        uint64_t tokens[1000];

        for (size_t j = 0; j < 1000; j++)
            tokens[j] = i * 1000 + j;
        hash_one(keys, model, (struct cistern_point){ i % 2 ? 1 : 1000, .tokens = tokens });
        counts[keys[i % model->index.tables] >> 28]++;
    }
    for (size_t i = 0; i < 16; i++)
        assert_in_range(counts[i], 65, 135);
    cistern_model_free(model);
}

/* The share of pairs that a plan misses, in either direction. A query without one is scanned. */
static double planned_misses(cistern_settings settings, struct pair pair, bool must_plan)
{
    unsigned missed = 0;

    for (settings.seed = 0; settings.seed < 20; settings.seed++) {
        struct cistern_model *model = new_model(settings, 1);

        for (size_t i = 0; i < 400; i++) {
            struct cistern_point a = set_a(pair, i * 40), b = set_b(pair, i * 40);
            int finds = plan_finds(model, i % 2 ? a : b, i % 2 ? b : a, jaccard(pair), 0.99);

            assert_true(finds >= 0 || !must_plan);
            missed += finds == 0;
        }
        cistern_model_free(model);
    }
    return missed / 8000.0;
}

/* In small sets most bins borrow, so the tables are not independent. */
static void plans_reach_their_recall_for_small_sets_too(void **)
{
    static const struct pair pairs[] = {
        { 0, 1, 1 }, { 0, 1, 4 },    { 1, 2, 1 },  { 0, 2, 1 },  { 0, 3, 1 },
        { 0, 4, 1 }, { 1, 8, 1 },    { 0, 9, 1 },  { 4, 8, 4 },  { 2, 16, 2 },
        { 7, 6, 7 }, { 10, 20, 10 }, { 5, 40, 5 }, { 5, 90, 5 },
    };

    for (size_t i = 0; i < CISTERN_COUNT(pairs); i++) {
        cistern_settings settings = { CISTERN_SET, 0, CISTERN_JACCARD,
                                      .threshold = jaccard(pairs[i]) };
        double usual = planned_misses(settings, pairs[i], pairs[i].shared > 1), lean;

        settings.has_threshold = true;
        lean = planned_misses(settings, pairs[i], pairs[i].shared > 1);
        if (usual > 0.01 || lean > 0.01)
            fail_msg("pair %zu is missed at rates of %g and %g", i, usual, lean);
    }
}

static void a_threshold_makes_the_tables_few_and_deep(void **)
{
    cistern_settings settings = { CISTERN_TEXT, 0, CISTERN_JACCARD, .has_threshold = true, 0.8 };
    struct cistern_model *model = new_model(settings, 1000000);

    assert_in_range(model->index.tables, 8, 18);
    assert_in_range(model->index.hashes, 4, 6);
    cistern_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bins_collide_at_the_jaccard_score),
        cmocka_unit_test(each_level_of_a_key_covers_more_hashes),
        cmocka_unit_test(leading_bits_are_even_for_single_tokens_and_large_sets),
        cmocka_unit_test(plans_reach_their_recall_for_small_sets_too),
        cmocka_unit_test(a_threshold_makes_the_tables_few_and_deep),
    };

    return cmocka_run_group_tests(tests, count_up, nullptr);
}
