/* The mathematics of signed random projection, and the recall that its plans promise. */
#include "support/hashing.h"

enum {
    MOST_DIM = 300
};

/* Two unit vectors at a given angle, unless moved since. */
struct pair {
    float values[2][MOST_DIM];
    uint64_t indices[MOST_DIM];
    uint32_t dim;
};

static double dot(const double *a, const double *b, size_t dim)
{
    double sum = 0;

    for (size_t i = 0; i < dim; i++)
        sum += a[i] * b[i];
    return sum;
}

/* With `along_axis`, the whole difference is in one dimension. */
static struct pair pair_at(double angle, uint32_t dim, bool along_axis, uint64_t *stream)
{
    double x[MOST_DIM] = {}, y[MOST_DIM] = {}, shared, x_length, y_length;
    size_t axis = (size_t)(uniform(stream) * dim);
    struct pair pair = { .dim = dim };

    for (size_t i = 0; i < dim; i++) {
        x[i] = along_axis && i == axis ? 0 : gaussian(stream);
        y[i] = along_axis ? i == axis : gaussian(stream);
        pair.indices[i] = (*stream >> 54) + 1024 * i;
    }
    shared = dot(x, y, dim) / dot(x, x, dim);
    for (size_t i = 0; i < dim; i++)
        y[i] -= shared * x[i];
    x_length = sqrt(dot(x, x, dim));
    y_length = sqrt(dot(y, y, dim));
    for (size_t i = 0; i < dim; i++) {
        pair.values[0][i] = (float)(x[i] / x_length);
        pair.values[1][i] = (float)(cos(angle) * x[i] / x_length + sin(angle) * y[i] / y_length);
    }
    return pair;
}

static struct cistern_point side(const struct pair *pair, size_t which)
{
    return (struct cistern_point){ pair->dim, pair->values[which], pair->indices, 1 };
}

static double collision_rate(cistern_type type, const struct pair *pair)
{
    cistern_settings settings = { type, type == CISTERN_DENSE ? pair->dim : 0, CISTERN_COSINE,
                                  .index = { "srp", 8, 32 } };
    uint32_t a[8], b[8], agreed = 0;

    for (settings.seed = 0; settings.seed < 80; settings.seed++) {
        struct cistern_model *model = new_model(settings, 1);

        hash_one(a, model, side(pair, 0));
        hash_one(b, model, side(pair, 1));
        for (size_t i = 0; i < 8; i++)
            agreed += (uint32_t)__builtin_popcount(~(a[i] ^ b[i]));
        cistern_model_free(model);
    }
    return agreed / (80.0 * 256);
}

static void bits_collide_at_one_minus_angle_over_pi(void **)
{
    static const uint32_t dims[] = { 2, 3, 30, MOST_DIM };
    static const double angles[] = { 0.1, 0.6, 1.5, 2.8 };
    uint64_t stream = 1;

    for (size_t i = 0; i < 16; i++) {
        struct pair pair = pair_at(angles[i % 4], dims[i / 4], false, &stream);
        double expected = 1 - angles[i % 4] / M_PI;

        assert_between(collision_rate(CISTERN_DENSE, &pair), expected - 0.015, expected + 0.015);
        assert_between(collision_rate(CISTERN_SPARSE, &pair), expected - 0.015, expected + 0.015);
    }
}

struct trial {
    cistern_settings settings;
    double angle;
    bool along_axis;
    float offset;  /* Added to every value, and learned as the centre. */
    float stretch; /* Put in the first dimension of both vectors, if not zero. */
};

static double threshold_for(const struct trial *trial, struct pair *pair)
{
    double square = 0;

    if (trial->settings.metric == CISTERN_COSINE)
        return cos(trial->angle);
    if (trial->stretch != 0)
        pair->values[0][0] = pair->values[1][0] = trial->stretch;
    for (size_t i = 0; i < pair->dim; i++) {
        pair->values[0][i] += trial->offset;
        pair->values[1][i] += trial->offset;
        square += pow((double)pair->values[0][i] - pair->values[1][i], 2);
    }
    return sqrt(square);
}

/* For neighbours that only just pass the threshold. A query without a plan counts as a miss. */
static double planned_recall(struct trial trial, double recall)
{
    uint32_t dim = trial.settings.dim ? trial.settings.dim : 5, found = 0;
    uint64_t stream = 2;

    for (trial.settings.seed = 0; trial.settings.seed < 20; trial.settings.seed++) {
        struct cistern_model *model = new_model(trial.settings, 100000);

        for (size_t i = 0; i < trial.settings.dim; i++)
            model->centre[i] = trial.offset;
        for (size_t i = 0; i < 100; i++) {
            struct pair pair = pair_at(trial.angle, dim, trial.along_axis, &stream);
            double threshold = threshold_for(&trial, &pair);

            found += plan_finds(model, side(&pair, 0), side(&pair, 1), threshold, recall) > 0;
        }
        cistern_model_free(model);
    }
    return found / 2000.0;
}

static void plans_reach_their_recall(void **)
{
    static const struct trial trials[] = {
        { { CISTERN_DENSE, 64, CISTERN_COSINE, .index = { "srp" } }, 0.3 },
        { { CISTERN_DENSE, 64, CISTERN_COSINE, .index = { "srp" } }, 0.8 },
        { { CISTERN_DENSE, 3, CISTERN_COSINE, .index = { "srp" } }, 0.01 },
        { { CISTERN_DENSE, 64, CISTERN_COSINE, .index = { "srp" } }, 0.2, .offset = 0.05F },
        { { CISTERN_DENSE, 64, CISTERN_COSINE, .index = { "srp", 1, 24 } }, 0.1 },
        { { CISTERN_DENSE, 64, CISTERN_COSINE, .index = { "srp", .probes = 1 } }, 0.15 },
        { { CISTERN_DENSE, 64, CISTERN_COSINE, .index = { .sparsity = 0.1 } }, 0.3 },
        { { CISTERN_DENSE, 64, CISTERN_COSINE, .index = { .sparsity = 0.1 } }, 0.3, true },
        { { CISTERN_DENSE, 64, CISTERN_EUCLIDEAN, .index = { "srp" } }, 0.3, .offset = 50000 },
        { { CISTERN_DENSE, 64, CISTERN_EUCLIDEAN, .index = { "srp", 2, 32 } }, 0.1, .stretch = 30 },
        { { CISTERN_SPARSE, 0, CISTERN_COSINE }, 0.45 },
        { { CISTERN_SPARSE, 0, CISTERN_COSINE, .index = { .sparsity = 0.5 } }, 0.2 },
    };

    for (size_t i = 0; i < CISTERN_COUNT(trials); i++) {
        double high = planned_recall(trials[i], 0.99), low = planned_recall(trials[i], 0.8);

        if (high < 0.99 || low < 0.8)
            fail_msg("trial %zu has recalls of %g and %g", i, high, low);
    }
    /* Where nothing needs an allowance, the misses are about half of those allowed. */
    assert_between(planned_recall(trials[0], 0.8), 0.87, 0.94);
}

static void probes_never_overlap_or_pass_the_stated_cap(void **)
{
    struct cistern_model *model = new_model(
        (cistern_settings){ CISTERN_DENSE, 40, CISTERN_COSINE, .index = { .probes = 5 } }, 1);
    struct cistern_probe probes[CISTERN_MAX_PROBES];
    struct cistern_buffer scratch = {};
    uint64_t stream = 3;
    struct pair pair = pair_at(0, 40, false, &stream);
    struct cistern_point query = side(&pair, 0);
    size_t n = cistern_srp.plan(probes, model, &query, 0.85, 0.99, &scratch);

    assert_true(n > model->index.tables);
    for (size_t i = 0; i < n; i++) {
        size_t earlier = 0;

        for (size_t j = 0; j < i; j++) {
            earlier += probes[j].table == probes[i].table;
            assert_true(probes[j].table != probes[i].table ||
                        (probes[j].key ^ probes[i].key) >> (32 - probes[i].bits));
        }
        assert_true(earlier < 5);
    }
    cistern_buffer_free(&scratch);
    cistern_model_free(model);
}

static void no_plan_is_made_where_angles_promise_nothing(void **)
{
    static const struct {
        cistern_metric metric;
        double threshold, recall;
    } hopeless[] = {
        { CISTERN_DOT, 0.99, 0.9 },
        { CISTERN_COSINE, -0.5, 0.9 },
        { CISTERN_COSINE, 0.99, 1 },
        { CISTERN_EUCLIDEAN, 1.01, 0.9 }, /* The ball holds the centre. */
    };
    uint64_t stream = 4;
    struct pair pair = pair_at(0, 8, false, &stream);

    for (size_t i = 0; i < CISTERN_COUNT(hopeless); i++) {
        struct cistern_model *model =
            new_model((cistern_settings){ CISTERN_DENSE, 8, hopeless[i].metric }, 1);

        assert_int_equal(plan_finds(model, side(&pair, 0), side(&pair, 1), hopeless[i].threshold,
                                    hopeless[i].recall),
                         -1);
        cistern_model_free(model);
    }
}

static void a_bit_samples_the_stated_share_of_dimensions(void **)
{
    struct cistern_model *model =
        new_model((cistern_settings){ CISTERN_DENSE, 40, CISTERN_DOT,
                                      .index = { "srp", 1, 32, .sparsity = 0.25 } },
                  1);
    unsigned seen = 0;

    for (size_t i = 0; i < 80; i++) { /* A weight sets its bit for one of the two directions. */
        float axis[40] = {};
        uint32_t key;

        axis[i / 2] = i % 2 ? 1 : -1;
        hash_one(&key, model, (struct cistern_point){ 40, axis });
        seen += (unsigned)__builtin_popcount(key);
    }
    assert_in_range(seen, 300, 320); /* A few weights round to zero. */
    cistern_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bits_collide_at_one_minus_angle_over_pi),
        cmocka_unit_test(plans_reach_their_recall),
        cmocka_unit_test(probes_never_overlap_or_pass_the_stated_cap),
        cmocka_unit_test(no_plan_is_made_where_angles_promise_nothing),
        cmocka_unit_test(a_bit_samples_the_stated_share_of_dimensions),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
