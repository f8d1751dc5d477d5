#include "support/hashing.h"

const struct awkward awkward_cases[] = {
    { { CISTERN_DENSE, 1, CISTERN_EUCLIDEAN, .index = { "srp", 1, 1 } }, 1, 1 },
    { { CISTERN_DENSE, 17, CISTERN_COSINE, .index = { "srp", 3, 32 } }, 17, 131 },
    { { CISTERN_DENSE, 100, CISTERN_DOT, .index = { "srp", 7, 19, .sparsity = 0.3 } }, 100, 57 },
    { { CISTERN_DENSE, 16384, CISTERN_EUCLIDEAN, .index = { "srp", 2, 9 } }, 16384, 7 },
    { { CISTERN_DENSE, 5, CISTERN_EUCLIDEAN, .index = { "srp", 256, 32 } }, 5, 49 },
    { { CISTERN_SPARSE, 0, CISTERN_COSINE, .index = { "srp", 5, 13 } }, 70, 67 },
    { { CISTERN_SPARSE, 0, CISTERN_COSINE, .index = { "srp", 2, 32, .sparsity = 0.5 } }, 3000, 9 },
    { { CISTERN_SPARSE, 0, CISTERN_JACCARD, .index = { "minhash", 1, 1 } }, 4, 65 },
    { { CISTERN_SET, 0, CISTERN_JACCARD, .index = { "minhash", 17, 5 } }, 600, 129 },
    { { CISTERN_TEXT, 0, CISTERN_JACCARD, .index = { "minhash", 131, 3 } }, 20, 63 },
    { { CISTERN_SET, 0, CISTERN_JACCARD, .index = { "minhash", 256, 32 } }, 300, 3 },
    { { CISTERN_DENSE, 1, CISTERN_EUCLIDEAN, .index = { "pooler", 1, 3 } }, 1, 1 },
    { { CISTERN_DENSE, 33, CISTERN_COSINE, .index = { "pooler", 1, 65 } }, 33, 811 },
    { { CISTERN_DENSE, 130, CISTERN_DOT, .index = { "pooler", 1, 150 } }, 130, 99 },
    { { CISTERN_NO_TYPE } },
};

double uniform(uint64_t *stream)
{
    *stream = cistern_random(*stream, 0);
    return ((double)(*stream >> 12) + 0.5) * 0x1p-52;
}

double gaussian(uint64_t *stream)
{
    double radius = sqrt(-2 * log(uniform(stream)));

    return radius * cos(2 * M_PI * uniform(stream));
}

static void *zeroed(size_t count, size_t size)
{
    void *array = calloc(count + 1, size);

    if (!array)
        abort();
    return array;
}

struct batch random_batch(cistern_type type, size_t n, uint32_t size, uint64_t seed)
{
    bool dense = type == CISTERN_DENSE;
    struct batch batch = { .values = zeroed(n * size, sizeof(float)),
                           .tokens = zeroed(n * size, sizeof(uint64_t)),
                           .offsets = zeroed(n + 1, sizeof(uint64_t)),
                           .squares = zeroed(n, sizeof(double)) };

    for (size_t row = 0, i = 0; row < n; row++) {
        batch.offsets[row + 1] = i + (dense ? size : 1 + (size_t)(uniform(&seed) * size));
        for (uint64_t token = 0; i < batch.offsets[row + 1]; i++) {
            token += 1 + (uint64_t)(uniform(&seed) * 9);
            batch.tokens[i] = token;
            batch.values[i] = (float)gaussian(&seed);
        }
    }
    batch.points = (struct cistern_points){ n,
                                            dense ? size : 0,
                                            dense ? nullptr : batch.offsets,
                                            batch.values,
                                            dense ? nullptr : batch.tokens,
                                            batch.squares };
    sum_squares(&batch);
    return batch;
}

void sum_squares(struct batch *batch)
{
    for (size_t row = 0; row < batch->points.n; row++) {
        batch->squares[row] = 0;
        for (size_t i = batch->offsets[row]; i < batch->offsets[row + 1]; i++)
            batch->squares[row] += (double)batch->values[i] * batch->values[i];
    }
}

void free_batch(struct batch *batch)
{
    free(batch->values);
    free(batch->tokens);
    free(batch->offsets);
    free(batch->squares);
}

struct cistern_shape shape_of(const cistern_settings *settings)
{
    return (struct cistern_shape){ settings->type, settings->metric, settings->dim };
}

struct cistern_model *new_model(cistern_settings settings, size_t n_rows)
{
    struct cistern_shape shape = shape_of(&settings);
    struct cistern_model *model = nullptr;

    assert_int_equal(cistern_check_index(&settings, nullptr), CISTERN_OK);
    if (cistern_model_new(&model, &settings, &shape, n_rows, nullptr) != CISTERN_OK)
        abort();
    return model;
}

void train(struct cistern_model *model, const struct cistern_points *points)
{
    assert_int_equal(cistern_model_train(&(struct cistern_training){ model, points }, nullptr),
                     CISTERN_OK);
}

uint32_t *hash_all(const struct cistern_model *model, const struct cistern_points *points)
{
    uint32_t *keys = zeroed(points->n * model->index.tables, sizeof *keys);
    struct cistern_buffer scratch = {};

    assert_true(model->family->hash(keys, model, points, 0, points->n, &scratch));
    cistern_buffer_free(&scratch);
    return keys;
}

void hash_one(uint32_t *keys, const struct cistern_model *model, struct cistern_point point)
{
    struct cistern_buffer scratch = {};

    assert_true(model->family->nearby(keys, model, &point, 1, &scratch));
    cistern_buffer_free(&scratch);
}

int plan_finds(const struct cistern_model *model, struct cistern_point query,
               struct cistern_point item, double threshold, double recall)
{
    struct cistern_probe probes[CISTERN_MAX_PROBES];
    struct cistern_buffer scratch = {};
    size_t n = model->family->plan(probes, model, &query, threshold, recall, &scratch);
    uint32_t keys[CISTERN_MAX_TABLES];

    cistern_buffer_free(&scratch);
    hash_one(keys, model, item);
    for (size_t i = 0; i < n; i++)
        if ((keys[probes[i].table] ^ probes[i].key) >> (32 - probes[i].bits) == 0)
            return 1;
    return n ? 0 : -1;
}
