/* The checks on settings, ids, vectors and sets, and the sort behind their points. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "item/digest.h"
#include "item/sort.h"
#include "mix.h"
#include "unit/claims.h"

static struct cistern_digester digester;
static struct cistern_digest digest;

static cistern_status digest_as(cistern_metric metric, uint32_t dim, cistern_item item,
                                cistern_error *err)
{
    struct cistern_shape shape = { .type = dim ? CISTERN_DENSE : item.type,
                                   .metric = metric,
                                   .dim = dim };

    return cistern_digest(&digester, &digest, &shape, &item, err);
}

static cistern_item dense(const float *values, size_t n)
{
    return (cistern_item){ .type = CISTERN_DENSE, .values = values, .n_values = n };
}

static cistern_item sparse(const uint32_t *indices, const float *values, size_t n)
{
    return (cistern_item){
        .type = CISTERN_SPARSE, .indices = indices, .values = values, .n_values = n
    };
}

#define SET(members) ((cistern_item){ .type = CISTERN_SET, .content = CISTERN_TEXT_OF(members) })

CLAIM(names_go_both_ways)
{
    for (cistern_type type = CISTERN_DENSE; type <= CISTERN_TEXT; type++)
        assert_int_equal(cistern_type_named(cistern_type_name(type)), type);
    for (cistern_metric metric = CISTERN_COSINE; metric <= CISTERN_JACCARD; metric++)
        assert_int_equal(cistern_metric_named(cistern_metric_name(metric)), metric);
    assert_string_equal(cistern_metric_name(CISTERN_EUCLIDEAN), "euclidean");
    assert_int_equal(cistern_type_named("vector"), CISTERN_NO_TYPE);
    assert_null(cistern_type_name((cistern_type)9));
}

CLAIM(settings_get_defaults_and_one_spelling)
{
    cistern_settings plain = { .type = CISTERN_TEXT }, vectors = { .type = CISTERN_SPARSE };
    cistern_settings odd = { .type = CISTERN_TEXT, .shingle = "word:03-3" };
    struct cistern_shape shape;

    assert_ok(cistern_shape_of(&shape, &plain, &err));
    assert_string_equal(plain.shingle, "word:1-2");
    assert_int_equal(plain.metric, CISTERN_JACCARD);
    assert_ok(cistern_shape_of(&shape, &odd, &err));
    assert_string_equal(odd.shingle, "word:3");
    assert_ok(cistern_shape_of(&shape, &vectors, &err));
    assert_int_equal(shape.metric, CISTERN_COSINE);
}

CLAIM(settings_that_do_not_go_together_are_refused)
{
    struct {
        cistern_settings settings;
        const char *words;
    } cases[] = {
        { { .dim = 3 }, "type must be" },
        { { .type = CISTERN_DENSE }, "from 1 to 16384" },
        { { .type = CISTERN_DENSE, .dim = 16385 }, "from 1 to 16384" },
        { { .type = CISTERN_SET, .dim = 3 }, "only for dense" },
        { { .type = CISTERN_SPARSE, .metric = CISTERN_DOT }, "cosine or jaccard" },
        { { .type = CISTERN_SET, .shingle = "word:1" }, "only for text" },
    };
    const char shingles[][16] = { "word",    "word:",           "word:0",   "word:2-1",
                                  "word:1-", "word:1-9",        "char:1-2", "char:33",
                                  "word:1x", "word:4294967297", "line:1" };
    struct cistern_shape shape;

    for (size_t i = 0; i < CISTERN_COUNT(cases); i++)
        assert_refusal(cistern_shape_of(&shape, &cases[i].settings, &err), cases[i].words);
    for (size_t i = 0; i < CISTERN_COUNT(shingles); i++) {
        cistern_settings settings = { .type = CISTERN_TEXT };

        memcpy(settings.shingle, shingles[i], sizeof settings.shingle);
        assert_refusal(cistern_shape_of(&shape, &settings, &err), "word:N, word:N-M or char:N");
    }
}

CLAIM(an_id_is_short_utf8_without_a_nul)
{
    char letters[CISTERN_MAX_ID_BYTES + 1];

    memset(letters, 'x', sizeof letters);
    assert_ok(cistern_check_id(cistern_text_of("a/b é"), &err));
    assert_ok(cistern_check_id((cistern_text){ letters, sizeof letters - 1 }, &err));
    assert_refusal(cistern_check_id((cistern_text){ letters, sizeof letters }, &err), "512");
    assert_refusal(cistern_check_id(cistern_text_of(""), &err), "empty");
    assert_refusal(cistern_check_id((cistern_text){ "a\0b", 3 }, &err), "NUL");
    for (size_t at = 0; at < 20; at++) {
        letters[at] = '\xff';
        assert_refusal(cistern_check_id((cistern_text){ letters, 20 }, &err), "UTF-8");
        letters[at] = 'x';
    }
}

CLAIM(generated_ids_are_hex_and_differ)
{
    char ids[40 * CISTERN_GENERATED_ID_SIZE + 1] = "";

    assert_ok(cistern_generate_ids(ids, 40, &err));
    assert_int_equal(strspn(ids, "0123456789abcdef"), sizeof ids - 1);
    for (const char *id = ids + CISTERN_GENERATED_ID_SIZE; *id; id += CISTERN_GENERATED_ID_SIZE)
        assert_memory_not_equal(ids, id, CISTERN_GENERATED_ID_SIZE);
}

CLAIM(an_item_must_have_the_collections_type_and_dim)
{
    assert_refusal(digest_as(CISTERN_DOT, 2, SET("a\0"), &err), "give \"vector\"");
    assert_refusal(digest_as(CISTERN_DOT, 2, (cistern_item){}, &err), "no content");
    assert_refusal(digest_as(CISTERN_DOT, 2, dense((float[]){ 1, 0, 0 }, 3), &err),
                   "has 3 dimensions");
}

CLAIM(only_cosine_refuses_a_zero_vector)
{
    const float zero[] = { 0, -0.0F },
                extremes[][2] = { { FLT_TRUE_MIN, 0 }, { -FLT_MAX, FLT_MAX } };

    assert_refusal(digest_as(CISTERN_COSINE, 2, dense(zero, 2), &err), "zero vector");
    assert_refusal(digest_as(CISTERN_COSINE, 0, sparse((uint32_t[]){ 1, 2 }, zero, 2), &err),
                   "zero vector");
    assert_ok(digest_as(CISTERN_EUCLIDEAN, 2, dense(zero, 2), &err));
    assert_ok(digest_as(CISTERN_COSINE, 2, dense(extremes[0], 2), &err));
    assert_ok(digest_as(CISTERN_COSINE, 2, dense(extremes[1], 2), &err));
    assert_ptr_equal(digest.point.values, extremes[1]);
}

CLAIM(a_value_that_is_not_finite_is_refused_at_any_place)
{
    const float bad[] = { NAN, INFINITY, -INFINITY };

    for (uint32_t dim = 1; dim <= 40; dim++)
        for (size_t at = 0; at < dim; at++) {
            float values[40] = { 1 };

            values[at] = bad[at % 3];
            assert_refusal(digest_as(CISTERN_DOT, dim, dense(values, dim), &err), "finite");
        }
}

CLAIM(sparse_values_follow_their_indices_into_order)
{
    const uint32_t sorted[] = { 0, 3, 4000000000 };

    assert_ok(digest_as(CISTERN_JACCARD, 0,
                        sparse((uint32_t[]){ 4000000000, 0, 3 }, (float[]){ 3, 1, 2 }, 3), &err));
    assert_int_equal(digest.point.n, 3);
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(digest.point.tokens[i], sorted[i]);
        assert_true(digest.point.values[i] == (float)i + 1);
    }
    assert_int_equal(digest.source.size, sizeof sorted);
    assert_memory_equal(digest.source.data, sorted, sizeof sorted);
}

CLAIM(a_sparse_vector_needs_distinct_indices)
{
    const float values[] = { 1, 2, 3 };

    assert_refusal(digest_as(CISTERN_COSINE, 0, sparse((uint32_t[]){ 7, 2, 7 }, values, 3), &err),
                   "index 7 is repeated");
    assert_refusal(digest_as(CISTERN_COSINE, 0, sparse((uint32_t[]){ 0, 0 }, values, 2), &err),
                   "index 0 is repeated");
    assert_refusal(digest_as(CISTERN_JACCARD, 0, sparse(nullptr, nullptr, 0), &err), "empty");
}

CLAIM(a_set_keeps_its_distinct_members_in_their_first_order)
{
    assert_ok(digest_as(CISTERN_JACCARD, 0, SET("q\0p\0p\0\0P\0q\0"), &err));
    assert_int_equal(digest.point.n, 4);
    assert_int_equal(digest.source.size, 7);
    assert_memory_equal(digest.source.data, "q\0p\0\0P\0", 7);
}

CLAIM(an_empty_or_malformed_set_is_refused)
{
    assert_refusal(digest_as(CISTERN_JACCARD, 0, SET(""), &err), "empty");
    assert_refusal(digest_as(CISTERN_JACCARD, 0, SET("a"), &err), "NUL");
    assert_refusal(digest_as(CISTERN_JACCARD, 0, SET("\xc3\0"), &err), "UTF-8");
}

/* Keys come from a pool, so that they repeat. Shifted right, they all fall in one bucket. */
static void check_sort(size_t n, size_t pool, unsigned shift)
{
    uint64_t *keys = test_calloc(2 * n, sizeof *keys), *sorted = keys + n, stream = n, sum = 0;
    uint32_t *counters = test_malloc(cistern_sort_counters(n) * sizeof *counters);
    bool *drawn = test_calloc(pool, sizeof *drawn);

    for (size_t i = 0; i < n; i++) {
        size_t pick = random_below(&stream, pool);

        keys[i] = (pick == 1 ? UINT64_MAX : cistern_mix(pick)) >> shift;
        sum += drawn[pick] ? 0 : cistern_mix(~keys[i]);
        drawn[pick] = true;
    }
    for (size_t i = cistern_sort_distinct(sorted, counters, keys, n); i--;) {
        sum -= cistern_mix(~sorted[i]);
        assert_true(i == 0 || sorted[i - 1] < sorted[i]);
    }
    if (sum)
        fail_msg("keys were lost: n %zu, pool %zu, shift %u", n, pool, shift);
    test_free(keys);
    test_free(counters);
    test_free(drawn);
}

CLAIM(sorting_gives_each_key_once_whether_they_are_even_or_not)
{
    for (size_t n = 1; n < 200000; n += 1 + n / 8 + n / 1000 * n)
        for (size_t pool = 1; pool < 20 * n; pool *= 4) {
            check_sort(n, pool, 0);
            check_sort(n, pool, 20);
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_go_both_ways),
        cmocka_unit_test(settings_get_defaults_and_one_spelling),
        cmocka_unit_test(settings_that_do_not_go_together_are_refused),
        cmocka_unit_test(an_id_is_short_utf8_without_a_nul),
        cmocka_unit_test(generated_ids_are_hex_and_differ),
        cmocka_unit_test(an_item_must_have_the_collections_type_and_dim),
        cmocka_unit_test(only_cosine_refuses_a_zero_vector),
        cmocka_unit_test(a_value_that_is_not_finite_is_refused_at_any_place),
        cmocka_unit_test(sparse_values_follow_their_indices_into_order),
        cmocka_unit_test(a_sparse_vector_needs_distinct_indices),
        cmocka_unit_test(a_set_keeps_its_distinct_members_in_their_first_order),
        cmocka_unit_test(an_empty_or_malformed_set_is_refused),
        cmocka_unit_test(sorting_gives_each_key_once_whether_they_are_even_or_not),
    };
    int failures = cmocka_run_group_tests(tests, nullptr, nullptr);

    cistern_digester_free(&digester);
    return failures;
}
