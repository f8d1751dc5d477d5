/* Growing, saving and reading forests, on each instruction set and on a real OpenCL device. */
#include "backend/backend.h"
#include "base/select.h"
#include "support/driver.h"
#include "support/hashing.h"
#include "unit/claims.h"

enum {
    MOST_ROWS = 1500
};

struct sizes {
    uint32_t n, dim, classes, trees, depth;
};

/* Row r has class r * classes / n, which moves one of its coordinates. */
struct garden {
    struct sizes sizes;
    struct batch batch;
    const float *vectors[MOST_ROWS];
    uint16_t classes[MOST_ROWS];
    struct cistern_buffer names;
    struct cistern_budget *budget;
};

static void lay_out(struct garden *garden, struct sizes sizes)
{
    *garden = (struct garden){ sizes, random_batch(CISTERN_DENSE, sizes.n, sizes.dim, 3) };
    cistern_buffer_append(&garden->names, "kind", sizeof "kind");
    for (uint32_t label = 0; label < sizes.classes; label++)
        cistern_buffer_printf(&garden->names, "%u%c", label, 0);
    for (size_t row = 0; row < sizes.n; row++) {
        size_t label = row * sizes.classes / sizes.n;

        garden->classes[row] = (uint16_t)label;
        garden->vectors[row] = garden->batch.values + row * sizes.dim;
        garden->batch.values[row * sizes.dim + label % sizes.dim] += 3;
    }
}

static void clear(struct garden *garden)
{
    free_batch(&garden->batch);
    cistern_buffer_free(&garden->names);
}

static cistern_settings settings_of(struct sizes sizes)
{
    return (cistern_settings){ CISTERN_DENSE, sizes.dim, CISTERN_EUCLIDEAN,
                               .index = { "forest", sizes.trees, sizes.depth } };
}

static struct cistern_backend *open_backend(const char *device)
{
    struct cistern_backend *backend;

    assert_int_equal(cistern_backend_new(&backend, device, nullptr, nullptr), CISTERN_OK);
    return backend;
}

static struct cistern_model *plant(const struct garden *garden, struct cistern_backend *backend,
                                   enum cistern_isa isa, bool *on_device)
{
    cistern_settings settings = settings_of(garden->sizes);
    struct cistern_shape shape = shape_of(&settings);
    struct cistern_planting planting = {
        nullptr,
        { garden->sizes.n,
          0,
          garden->vectors,
          garden->classes,
          garden->sizes.classes,
          { garden->names.data, garden->names.size } },
        .budget = garden->budget,
    };

    assert_int_equal(cistern_model_new(&planting.model, &settings, &shape, 0, nullptr), CISTERN_OK);
    planting.model->isa = isa;
    assert_int_equal(cistern_backend_plant(backend, &planting, on_device, nullptr), CISTERN_OK);
    cistern_planting_free(&planting);
    return planting.model;
}

static struct cistern_model *plant_on_cpu(const struct garden *garden, enum cistern_isa isa)
{
    struct cistern_backend *backend = open_backend("cpu");
    struct cistern_model *model = plant(garden, backend, isa, &(bool){ false });

    cistern_backend_free(backend);
    return model;
}

/* Says whether the device grew it. */
static bool assert_same_forest(const struct garden *garden, struct cistern_backend *backend,
                               enum cistern_isa isa, const struct cistern_model *expected)
{
    const struct cistern_points *points = &garden->batch.points;
    size_t bytes = points->n * expected->index.tables * sizeof(uint32_t);
    uint32_t *keys = hash_all(expected, points), *found = malloc(bytes);
    bool on_device;
    struct cistern_model *model = plant(garden, backend, isa, &on_device);

    assert_int_equal(model->id, expected->id);
    assert_int_equal(cistern_backend_hash(backend, found, nullptr, model, points, nullptr, nullptr),
                     CISTERN_OK);
    assert_memory_equal(found, keys, bytes);
    cistern_model_free(model);
    free(keys);
    free(found);
    return on_device;
}

static void check_same_forests(bool on_device)
{
    static const struct sizes cases[] = {
        { 10, 1, 2, 3, 64 },  { 1500, 3, 2, 2, 64 },  { 700, 33, 300, 2, 64 },
        { 341, 70, 5, 5, 3 }, { 60, 1100, 3, 2, 64 },
    };
    struct cistern_backend *backend = open_backend(on_device ? "opencl" : "cpu");
    struct garden garden;

    for (size_t i = 0; i < CISTERN_COUNT(cases); i++) {
        lay_out(&garden, cases[i]);
        struct cistern_model *expected = plant_on_cpu(&garden, CISTERN_SCALAR);

        for (enum cistern_isa isa = 0; isa < CISTERN_N_ISAS; isa++)
            if (on_device ? isa == cistern_isa_best() : cistern_isa_works(isa))
                assert_int_equal(assert_same_forest(&garden, backend, isa, expected), on_device);
        cistern_model_free(expected);
        clear(&garden);
    }
    cistern_backend_free(backend);
}

CLAIM(every_instruction_set_grows_the_same_forest)
{
    check_same_forests(false);
}

CLAIM(a_forest_counts_against_the_budget_for_as_long_as_it_lives)
{
    struct cistern_budget budget = { .limit = SIZE_MAX };
    struct garden garden;

    lay_out(&garden, (struct sizes){ 1500, 3, 20, 20, 64 });
    garden.budget = &budget;

    struct cistern_model *model = plant_on_cpu(&garden, CISTERN_SCALAR);
    assert_in_range(budget.used, model->bytes * 9 / 10, model->bytes);
    cistern_model_free(model);
    assert_int_equal(budget.used, 0);
    clear(&garden);
}

CLAIM(a_device_grows_the_same_forest)
{
    check_same_forests(true);
}

CLAIM(a_small_device_grows_a_few_trees_at_a_time_and_a_failure_loses_none)
{
    struct garden garden;
    bool on_device = false;

    lay_out(&garden, (struct sizes){ 400, 5, 3, 9, 3 });
    struct cistern_model *expected = plant_on_cpu(&garden, CISTERN_SCALAR);

    driver.memory = 1 << 20;
    for (long call = 1; !on_device; call += 19) {
        struct cistern_backend *backend = open_backend("opencl");

        driver.fails_in = call;
        on_device = assert_same_forest(&garden, backend, CISTERN_SCALAR, expected);
        assert_true(on_device || driver.fails_in == 0);
        driver.fails_in = 0;
        cistern_backend_free(backend);
    }
    cistern_model_free(expected);
    clear(&garden);
}

static double accuracy_of(struct garden *garden)
{
    struct cistern_model *model = plant_on_cpu(garden, cistern_isa_best());
    struct cistern_forest_facts facts = ((const struct cistern_forest *)model->state)->facts;

    cistern_model_free(model);
    return (double)facts.correct / facts.held_out;
}

CLAIM(a_coordinate_may_be_far_out_tiny_long_tailed_or_wild)
{
    struct garden garden;

    for (int way = 0; way < 5; way++) {
        lay_out(&garden, (struct sizes){ 1000, 2, 2, 20, 64 });
        for (size_t i = 0; i < 2000; i++) {
            float x = garden.batch.values[i];
            const float ways[] = { x + 1e6F, x * 1e-36F, x * 4e37F, expf(3 * x),
                                   i % 701 ? x : -3e38F };

            garden.batch.values[i] = ways[way];
        }
        assert_between(accuracy_of(&garden), 0.95, 1);
        clear(&garden);
    }
}

CLAIM(a_rare_class_beyond_the_usual_values_is_told_from_their_tail)
{
    enum {
        RARE = 3
    };
    struct garden garden;

    for (int side = -1; side <= 1; side += 2) {
        lay_out(&garden, (struct sizes){ MOST_ROWS, 1, 2, 20, 64 });
        for (size_t row = 0; row < MOST_ROWS; row++) {
            garden.classes[row] = row >= MOST_ROWS - RARE;
            garden.batch.values[row] += (float)(100 * side * garden.classes[row]);
        }
        assert_between(accuracy_of(&garden), 1, 1);
        clear(&garden);
    }
}

CLAIM(a_class_too_rare_for_a_sample_of_the_node_is_still_split_off)
{
    struct garden garden;

    for (size_t rare = 0; rare < 2; rare++) {
        lay_out(&garden, (struct sizes){ MOST_ROWS, 1, 2, 8, 64 });
        for (size_t row = 0; row < MOST_ROWS; row++) {
            garden.classes[row] = row >= (rare ? MOST_ROWS - 2 : 2);
            garden.batch.values[row] = garden.classes[row];
        }
        assert_between(accuracy_of(&garden), 1, 1);
        clear(&garden);
    }
}

CLAIM(the_one_coordinate_that_varies_is_found)
{
    struct garden garden;

    lay_out(&garden, (struct sizes){ 40, 3000, 2, 8, 1 });
    memset(garden.batch.values, 0, sizeof(float) * 40 * 3000);
    for (size_t row = 20; row < 40; row++)
        garden.batch.values[row * 3000 + 1234] = 1;
    assert_between(accuracy_of(&garden), 1, 1);
    clear(&garden);
}

static void vote_on_all(const struct cistern_model *model, const struct cistern_points *points)
{
    uint32_t *keys = hash_all(model, points);
    struct cistern_poll poll;

    cistern_poll_init(&poll, model->state);
    for (size_t row = 0; row < points->n; row++) {
        cistern_poll_add(&poll, model->state, keys + row * model->index.tables, 0,
                         model->index.tables);
        assert_between((double)poll.n, 1, 3);
        cistern_poll_clear(&poll);
    }
    free(keys);
}

CLAIM(a_saved_forest_loads_the_same_and_damage_is_refused_or_harmless)
{
    struct cistern_buffer saved = {};
    struct cistern_model *loaded;
    struct garden garden;
    size_t refused = 0;

    lay_out(&garden, (struct sizes){ 40, 2, 3, 2, 3 });
    struct cistern_model *model = plant_on_cpu(&garden, CISTERN_SCALAR);
    cistern_settings settings = settings_of((struct sizes){ .dim = 2 }),
                     plain = { CISTERN_DENSE, 2 };

    settings.seed = model->seed;
    cistern_model_save(model, &saved);
    cistern_text bytes = { saved.data, saved.size };
    assert_int_equal(cistern_model_load(&loaded, &plain, &model->shape, bytes, nullptr),
                     CISTERN_EDAMAGED);
    assert_int_equal(cistern_model_load(&loaded, &settings, &model->shape, bytes, nullptr),
                     CISTERN_OK);
    assert_int_equal(loaded->id, model->id);
    cistern_model_free(loaded);
    for (size_t bit = 0; bit < 8 * saved.size; bit++) {
        saved.data[bit / 8] ^= (char)(1 << bit % 8);
        if (cistern_model_load(&loaded, &settings, &model->shape, bytes, nullptr) == CISTERN_OK) {
            vote_on_all(loaded, &garden.batch.points);
            cistern_model_free(loaded);
        } else {
            refused++;
        }
        saved.data[bit / 8] ^= (char)(1 << bit % 8);
    }
    assert_true(refused > 2 * saved.size);
    while (bytes.size--)
        assert_int_equal(cistern_model_load(&loaded, &settings, &model->shape, bytes, nullptr),
                         CISTERN_EDAMAGED);
    cistern_buffer_free(&saved);
    cistern_model_free(model);
    clear(&garden);
}

CLAIM(a_tree_larger_than_any_bag_could_grow_is_refused)
{
    struct garden garden;

    lay_out(&garden, (struct sizes){ 10, 1, 2, 1, 1 });
    struct cistern_model *model = plant_on_cpu(&garden, CISTERN_SCALAR);
    const struct cistern_forest *grown = model->state;
    cistern_settings settings = settings_of(garden.sizes);

    for (uint32_t excess = 0; excess < 2; excess++) {
        struct cistern_forest_facts facts = grown->facts;
        struct cistern_buffer saved = {};
        struct cistern_model *large, *loaded = nullptr;

        facts.n_nodes = 2 * CISTERN_LARGEST_BAG - 1 + excess;
        assert_int_equal(cistern_model_new(&large, &settings, &model->shape, 0, nullptr),
                         CISTERN_OK);
        struct cistern_forest *forest = cistern_forest_make(large, &facts);

        forest->roots[1] = facts.n_nodes;
        memcpy(forest->scales, grown->scales, CISTERN_SCALE_PARTS * sizeof(float));
        memcpy(forest->names, grown->names, facts.name_bytes);
        large->trained_on = model->trained_on;
        assert_int_equal(cistern_model_identify(large, nullptr), CISTERN_OK);
        cistern_model_save(large, &saved);
        assert_int_equal(cistern_model_load(&loaded, &settings, &model->shape,
                                            (cistern_text){ saved.data, saved.size }, nullptr),
                         excess ? CISTERN_EDAMAGED : CISTERN_OK);
        cistern_model_free(loaded);
        cistern_model_free(large);
        cistern_buffer_free(&saved);
    }
    cistern_model_free(model);
    clear(&garden);
}

CLAIM(selection_finds_each_rank_among_ties)
{
    float values[100], spare[100];

    for (size_t n = 1; n <= 100; n += 11) {
        for (size_t i = 0; i < n; i++)
            values[i] = (float)cistern_below(cistern_random(n, i), 20) - 10;
        for (size_t rank = 0; rank < n; rank++) {
            float found = cistern_select(values, spare, n, rank);
            size_t below = 0, reached = 0;

            for (size_t i = 0; i < n; i++) {
                below += values[i] < found;
                reached += values[i] <= found;
            }
            assert_true(below <= rank && rank < reached);
        }
    }
}

/* Small whole numbers leave nothing to round. */
CLAIM(every_instruction_set_sums_products_alike)
{
    enum {
        ROWS = 7,
        BAND = CISTERN_BAND
    };
    double a[ROWS][BAND], b[ROWS][BAND], expected[BAND][BAND] = {};

    for (size_t row = 0; row < ROWS; row++)
        for (size_t i = 0; i < BAND; i++) {
            a[row][i] = cistern_below(cistern_random(row, i), 1000);
            b[row][i] = cistern_below(cistern_random(~row, i), 1000);
        }
    for (size_t row = 0; row < ROWS; row++)
        for (size_t cell = 0; cell < (size_t)BAND * BAND; cell++)
            expected[cell / BAND][cell % BAND] += 2 * a[row][cell / BAND] * b[row][cell % BAND];
    for (enum cistern_isa isa = 0; isa < CISTERN_N_ISAS; isa++) {
        double sums[BAND * BAND] = {};

        if (!cistern_isa_works(isa))
            continue;
        for (int twice = 0; twice < 2; twice++)
            cistern_learning_for(isa)->cross(sums, (const double *)a, (const double *)b, ROWS);
        assert_memory_equal(sums, expected, sizeof sums);
    }
}

/* An argument is a pattern of the tests to skip. */
int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_set_grows_the_same_forest),
        cmocka_unit_test(a_forest_counts_against_the_budget_for_as_long_as_it_lives),
        cmocka_unit_test(a_device_grows_the_same_forest),
        cmocka_unit_test_teardown(
            a_small_device_grows_a_few_trees_at_a_time_and_a_failure_loses_none, mend_driver),
        cmocka_unit_test(a_coordinate_may_be_far_out_tiny_long_tailed_or_wild),
        cmocka_unit_test(a_rare_class_beyond_the_usual_values_is_told_from_their_tail),
        cmocka_unit_test(a_class_too_rare_for_a_sample_of_the_node_is_still_split_off),
        cmocka_unit_test(the_one_coordinate_that_varies_is_found),
        cmocka_unit_test(a_saved_forest_loads_the_same_and_damage_is_refused_or_harmless),
        cmocka_unit_test(a_tree_larger_than_any_bag_could_grow_is_refused),
        cmocka_unit_test(selection_finds_each_rank_among_ties),
        cmocka_unit_test(every_instruction_set_sums_products_alike),
    };

    if (argc > 1)
        cmocka_set_skip_filter(argv[1]);
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
