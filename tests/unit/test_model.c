/* What every hash family promises: the same bits everywhere, checked settings, and saved state. */

#include "support/hashing.h"

static struct batch batch_for(const struct awkward *sizes)
{
    return random_batch(sizes->settings.type, sizes->n_rows, sizes->size, 7);
}

/* Trains on one instruction set, and sums up the model and its keys. */
static uint64_t outcome(const struct awkward *sizes, enum cistern_isa isa)
{
    struct batch batch = batch_for(sizes);
    struct cistern_model *model = new_model(sizes->settings, sizes->n_rows);
    uint64_t digest;
    uint32_t *keys;

    model->isa = isa;
    train(model, &batch.points);
    keys = hash_all(model, &batch.points);
    digest = model->id;
    for (size_t i = 0; i < (size_t)sizes->n_rows * model->index.tables; i++)
        digest = cistern_mix(digest + keys[i]);
    free(keys);
    cistern_model_free(model);
    free_batch(&batch);
    return digest;
}

static void every_instruction_set_gives_the_scalar_bits(void **)
{
    for (const struct awkward *sizes = awkward_cases; sizes->settings.type; sizes++) {
        uint64_t expected = outcome(sizes, CISTERN_SCALAR);

        for (enum cistern_isa isa = CISTERN_SCALAR + 1; isa < CISTERN_N_ISAS; isa++)
            if (cistern_isa_works(isa) && outcome(sizes, isa) != expected)
                fail_msg("case %td differs on %s", sizes - awkward_cases, cistern_isa_name(isa));
    }
}

/* Users keep keys and snapshots, so these never change. */
static void keys_are_the_known_answers(void **)
{
    static const float values[] = { 1.5F, -2, 0.25F, 7, -3 };
    static const uint64_t tokens[] = { 2, 3, 5, 7, 4000000000 };
    static const struct {
        cistern_settings settings;
        uint32_t keys[2];
    } known[] = {
        { { CISTERN_DENSE, 5, CISTERN_EUCLIDEAN, .index = { "srp", 2, 32 } },
          { 0x8a9a2415, 0x143c1026 } },
        { { CISTERN_SPARSE, 0, CISTERN_COSINE, .index = { "srp", 2, 32 } },
          { 0x0ab3b9b0, 0x7f76bc6a } },
        { { CISTERN_SET, 0, CISTERN_JACCARD, .index = { "minhash", 2, 8 } },
          { 0x5ac9af1c, 0x3a62970b } },
        { { CISTERN_DENSE, 5, CISTERN_EUCLIDEAN, .index = { "pooler", 1, 999 } }, { 133 } },
    };

    for (size_t i = 0; i < CISTERN_COUNT(known); i++) {
        struct cistern_model *model = new_model(known[i].settings, 1);
        uint32_t keys[2] = {};

        hash_one(keys, model, (struct cistern_point){ 5, values, tokens, 64.3125 });
        assert_memory_equal(keys, known[i].keys, sizeof keys);
        cistern_model_free(model);
    }
}

static void assert_probes_start_at(const uint32_t *own, const struct cistern_model *model,
                                   struct cistern_point point)
{
    uint32_t probes = CISTERN_MIN(cistern_model_most_probes(model), 9);
    uint32_t keys[CISTERN_MAX_TABLES * 9], *these = keys;
    struct cistern_buffer scratch = {};

    assert_true(model->family->nearby(keys, model, &point, probes, &scratch));
    for (uint32_t table = 0; table < model->index.tables; table++, these += probes) {
        assert_int_equal(these[0], own[table]);
        for (uint32_t i = 1; i < probes; i++)
            for (uint32_t j = 0; j < i; j++)
                assert_int_not_equal(these[i], these[j]);
    }
    cistern_buffer_free(&scratch);
}

static void probes_are_distinct_and_start_at_the_key_from_a_batch(void **)
{
    for (const struct awkward *sizes = awkward_cases; sizes->settings.type; sizes++) {
        struct batch batch = batch_for(sizes);
        struct cistern_model *model = new_model(sizes->settings, sizes->n_rows);
        uint32_t *keys;

        train(model, &batch.points);
        keys = hash_all(model, &batch.points);
        for (size_t row = 0; row < sizes->n_rows; row += 3)
            assert_probes_start_at(keys + row * model->index.tables, model,
                                   cistern_point_at(&batch.points, row));
        free(keys);
        cistern_model_free(model);
        free_batch(&batch);
    }
}

static cistern_status load(struct cistern_model **out, const cistern_settings *settings,
                           const char *bytes, size_t size)
{
    struct cistern_shape shape = shape_of(settings);

    return cistern_model_load(out, settings, &shape, (cistern_text){ bytes, size }, nullptr);
}

static void a_loaded_model_gives_the_same_keys(void **)
{
    for (const struct awkward *sizes = awkward_cases; sizes->settings.type; sizes++) {
        struct batch batch = batch_for(sizes);
        struct cistern_model *model = new_model(sizes->settings, sizes->n_rows), *loaded;
        cistern_settings unstated = sizes->settings;
        struct cistern_buffer saved = {};
        uint32_t *before, *after;

        train(model, &batch.points);
        cistern_model_save(model, &saved);
        unstated.index = (cistern_index){ .sparsity = unstated.index.sparsity };
        assert_int_equal(load(&loaded, &unstated, saved.data, saved.size), CISTERN_OK);
        assert_int_equal(loaded->id, model->id);
        assert_int_equal(loaded->trained_on, model->trained_on);
        before = hash_all(model, &batch.points);
        after = hash_all(loaded, &batch.points);
        assert_memory_equal(before, after, sizeof *after * sizes->n_rows * model->index.tables);
        free(before);
        free(after);
        cistern_buffer_free(&saved);
        cistern_model_free(loaded);
        cistern_model_free(model);
        free_batch(&batch);
    }
}

static void damaged_state_is_refused_or_still_hashes_within_range(void **)
{
    cistern_settings settings = { CISTERN_DENSE, 3, CISTERN_EUCLIDEAN,
                                  .index = { "pooler", 1, 4 } };
    struct batch batch = random_batch(CISTERN_DENSE, 50, 3, 1);
    struct cistern_model *model = new_model(settings, 50), *loaded;
    struct cistern_buffer saved = {};
    uint32_t key;

    train(model, &batch.points);
    cistern_model_save(model, &saved);
    for (size_t size = 0; size < saved.size; size++)
        assert_int_equal(load(&loaded, &settings, saved.data, size), CISTERN_EDAMAGED);
    for (size_t bit = 0; bit < 8 * saved.size; bit++) {
        ((uint8_t *)saved.data)[bit / 8] ^= 1 << bit % 8;
        if (load(&loaded, &settings, saved.data, saved.size) == CISTERN_OK) {
            hash_one(&key, loaded, cistern_point_at(&batch.points, 0));
            assert_true(key < 4 && bit >= 32);
            cistern_model_free(loaded);
        }
        ((uint8_t *)saved.data)[bit / 8] ^= 1 << bit % 8;
    }
    settings.index.hashes = 5;
    assert_int_equal(load(&loaded, &settings, saved.data, saved.size), CISTERN_EDAMAGED);
    cistern_buffer_free(&saved);
    cistern_model_free(model);
    free_batch(&batch);
}

static void a_bad_index_is_refused_by_name(void **)
{
    static const struct {
        cistern_settings settings;
        const char *says;
    } bad[] = {
        { { CISTERN_DENSE, .index = { "hnsw" } }, "\"hnsw\"" },
        { { CISTERN_DENSE, .index = { "minhash" } }, "use srp" },
        { { CISTERN_SPARSE, .index = { "minhash" } }, "under cosine" },
        { { CISTERN_SPARSE, 0, CISTERN_JACCARD, .index = { "srp" } }, "use minhash" },
        { { CISTERN_SPARSE, .index = { "pooler" } }, "sparse items" },
        { { CISTERN_TEXT, .index = { .sparsity = 0.5 } }, "no index.sparsity" },
        { { CISTERN_DENSE, .index = { .hashes = 33 } }, "1 to 32" },
        { { CISTERN_SET, .index = { .tables = 257 } }, "1 to 256" },
        { { CISTERN_DENSE, .index = { .sparsity = NAN } }, "index.sparsity" },
        { { CISTERN_DENSE, .index = { "pooler", 2 } }, "index.tables" },
    };
    cistern_error err;

    for (size_t i = 0; i < CISTERN_COUNT(bad); i++) {
        assert_int_equal(cistern_check_index(&bad[i].settings, &err), CISTERN_EINVAL);
        if (!strstr(err.message, bad[i].says))
            fail_msg("case %zu says: %s", i, err.message);
    }
}

static void a_large_dense_collection_gets_the_pooler_unless_told_otherwise(void **)
{
    cistern_settings dense = { CISTERN_DENSE, 8 };

    assert_ptr_equal(cistern_family_for(&dense, 100), &cistern_srp);
    assert_ptr_equal(cistern_family_for(&dense, 100000), &cistern_pooler);
    dense.index.tables = 4;
    assert_ptr_equal(cistern_family_for(&dense, 100000), &cistern_srp);
    assert_ptr_equal(cistern_family_for(&(cistern_settings){ CISTERN_SPARSE }, 100000),
                     &cistern_srp);
    assert_ptr_equal(cistern_family_for(&(cistern_settings){ CISTERN_TEXT }, 1), &cistern_minhash);
}

static void outliers_move_neither_centre_nor_gain(void **)
{
    struct batch batch = random_batch(CISTERN_DENSE, 1000, 16, 3);
    struct cistern_model *model =
        new_model((cistern_settings){ CISTERN_DENSE, 16, CISTERN_EUCLIDEAN }, 1000);
    struct cistern_point far = cistern_point_at(&batch.points, 0);
    int8_t codes[16];
    float centred[16];

    for (size_t i = 0; i < 16000; i++)
        batch.values[i] = i % 320 == 0 ? -3e38F : batch.values[i] + 50000;
    train(model, &batch.points);
    for (size_t i = 0; i < 16; i++)
        assert_between(model->centre[i], 49999.8, 50000.2);
    assert_true(model->gain == 0.25);
    assert_false(cistern_dense_centre(centred, model, &far));
    assert_true(isfinite(cistern_dense_quantise(codes, model, centred)));
    assert_true(codes[0] == -127 && codes[1] == 0);
    cistern_model_free(model);
    free_batch(&batch);
}

static void codes_are_within_half_a_step_at_every_length_and_scale(void **)
{
    static const float scales[] = { 1e-42F, 1e-20F, 1, 1e10F };
    alignas(64) float centred[65];
    int8_t codes[65];

    for (uint32_t dim = 1; dim <= 64; dim++) {
        struct batch batch = random_batch(CISTERN_DENSE, 1, dim, dim);
        struct cistern_model *model =
            new_model((cistern_settings){ CISTERN_DENSE, dim, CISTERN_DOT }, 1);
        struct cistern_point point = cistern_point_at(&batch.points, 0);
        double step;

        for (size_t i = 0; i < dim; i++)
            batch.values[i] *= scales[dim % 4];
        assert_true(cistern_dense_centre(centred + 1, model, &point));
        step = cistern_dense_quantise(codes + 1, model, centred + 1);
        for (size_t i = 0; i < cistern_padded_dim(dim); i++)
            assert_between((i < dim ? batch.values[i] : 0) / step - codes[i + 1], -0.5001, 0.5001);
        cistern_model_free(model);
        free_batch(&batch);
    }
}

static void every_row_is_as_likely_in_every_place_of_a_sample(void **)
{
    unsigned counts[3][10] = {};
    uint32_t rows[3];

    for (uint64_t seed = 0; seed < 20000; seed++) {
        cistern_sample_rows(rows, 3, 10, seed);
        assert_true(rows[0] != rows[1] && rows[1] != rows[2] && rows[0] != rows[2]);
        for (size_t place = 0; place < 3; place++)
            counts[place][rows[place]]++;
    }
    for (size_t i = 0; i < 30; i++)
        assert_in_range(counts[i / 10][i % 10], 1830, 2170);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_set_gives_the_scalar_bits),
        cmocka_unit_test(keys_are_the_known_answers),
        cmocka_unit_test(probes_are_distinct_and_start_at_the_key_from_a_batch),
        cmocka_unit_test(a_loaded_model_gives_the_same_keys),
        cmocka_unit_test(damaged_state_is_refused_or_still_hashes_within_range),
        cmocka_unit_test(a_bad_index_is_refused_by_name),
        cmocka_unit_test(a_large_dense_collection_gets_the_pooler_unless_told_otherwise),
        cmocka_unit_test(outliers_move_neither_centre_nor_gain),
        cmocka_unit_test(codes_are_within_half_a_step_at_every_length_and_scale),
        cmocka_unit_test(every_row_is_as_likely_in_every_place_of_a_sample),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
