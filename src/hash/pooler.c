/* The spatial pooler: columns compete for each input, and the winner is its bucket. Under every
 * metric the winner is the nearest column in centred space. pooler_train.c places the columns. */
#include "pooler.h"

#include <stdlib.h>

#include "hash/columns.h"
#include "hash/train.h"
#include "hash/words.h"

enum {
    MAX_COLUMNS = 65536,
    STATE_BYTES = 64 /* The arrays follow, on a cache line. */
};

static constexpr float LARGEST_SCALE = 0x1p40F;

/* A query reads every column and a few buckets, so columns grow as the root of the rows. Long ones
 * would crowd all else out of the cache, so there are fewer of those. */
static uint32_t columns_for(size_t n_rows, uint32_t dim)
{
    double factor = fmax(0.8, fmin(640.0 / dim, 2));
    size_t columns = CISTERN_MIN((size_t)(factor * sqrt((double)n_rows)), n_rows / 16);

    if (columns > CISTERN_PANEL)
        columns -= columns % CISTERN_PANEL;
    return (uint32_t)CISTERN_MAX(1, CISTERN_MIN(columns, MAX_COLUMNS));
}

static void choose(struct cistern_model *model, const cistern_settings *, size_t n_rows)
{
    cistern_index *index = &model->index;

    index->tables = 1;
    if (!index->hashes)
        index->hashes = columns_for(n_rows, model->shape.dim);
    if (!index->probes)
        index->probes = index->hashes;
}

static void set_column(struct cistern_columns *columns, uint32_t column, const int8_t *weights,
                       float scale)
{
    int32_t square = 0;

#pragma omp simd reduction(+ : square)
    for (size_t i = 0; i < columns->matrix.depth; i++)
        square += weights[i] * weights[i];
    cistern_matrix_put(&columns->matrix, column, weights);
    columns->scales[column] = scale;
    columns->biases[column] = (float)((double)scale * scale * square / 2);
}

void cistern_pooler_place(struct cistern_model *model, uint32_t column, const float *centred)
{
    int8_t weights[CISTERN_MAX_DIM];
    float scale = cistern_matrix_round(weights, model, centred);

    set_column(model->state, column, weights, scale);
}

void cistern_pooler_column(float *centred, const struct cistern_model *model, uint32_t column)
{
    const struct cistern_columns *columns = model->state;
    float scale = columns->scales[column];
    int8_t weights[CISTERN_MAX_DIM];

    cistern_matrix_get(weights, &columns->matrix, column);
#pragma omp simd
    for (size_t i = 0; i < columns->matrix.depth; i++)
        centred[i] = (float)weights[i] * scale;
}

/* Untrained columns are short and point anywhere, so they divide any data by direction. */
static void scatter_columns(struct cistern_model *model)
{
    float scale = 0.125F / CISTERN_WEIGHT_SD / sqrtf((float)model->shape.dim);
    int8_t weights[CISTERN_MAX_DIM] = {};

    for (uint32_t column = 0; column < model->index.hashes; column++) {
        uint64_t stream = cistern_random(model->seed, column);

        for (uint32_t i = 0; i < model->shape.dim; i++)
            weights[i] = cistern_gaussian_weight(cistern_random(stream, i));
        set_column(model->state, column, weights, scale);
    }
}

static bool build(struct cistern_model *model)
{
    struct cistern_matrix matrix = cistern_matrix_of(model->index.hashes, model->shape.dim);
    size_t padded = (size_t)matrix.panels * CISTERN_PANEL;
    struct cistern_columns *columns = cistern_model_allocate(
        model, STATE_BYTES + 2 * padded * sizeof(float) + cistern_matrix_bytes(&matrix));

    if (!columns)
        return false;
    columns->scales = (float *)columns + STATE_BYTES / sizeof(float);
    columns->biases = columns->scales + padded;
    columns->matrix = matrix;
    columns->matrix.weights = (uint8_t *)(columns->biases + padded);
    for (size_t column = model->index.hashes; column < padded; column++)
        columns->biases[column] = INFINITY;
    model->state = columns;
    scatter_columns(model);
    return true;
}

void cistern_pooler_overlap(float *overlaps, const struct cistern_model *model, const int8_t *codes,
                            const float *steps, size_t n)
{
    const struct cistern_columns *columns = model->state;
    cistern_matrix_overlap(overlaps, &columns->matrix, columns->scales, model->index.hashes,
                           model->isa, codes, steps, n);
}

static uint32_t overall_leader(const struct cistern_leaders *leaders)
{
    float least = INFINITY;
    uint32_t leader = UINT32_MAX;

    for (size_t lane = 0; lane < CISTERN_LANES; lane++)
        least = CISTERN_MIN(least, leaders->costs[lane]);
    for (size_t lane = 0; lane < CISTERN_LANES; lane++) {
        uint32_t column = leaders->columns[lane] | -(uint32_t)(leaders->costs[lane] > least);

        leader = CISTERN_MIN(leader, column);
    }
    return leader;
}

void cistern_pooler_nearest(uint32_t *winners, const struct cistern_model *model, size_t n_rivals,
                            const int8_t *codes, const float *steps, size_t n)
{
    const struct cistern_columns *columns = model->state;
    alignas(64) struct cistern_leaders leaders[CISTERN_BLOCK];
    struct cistern_product product;

    for (size_t row = 0; row < n; row++) {
        for (size_t lane = 0; lane < CISTERN_LANES; lane++) {
            leaders[row].costs[lane] = INFINITY;
            leaders[row].columns[lane] = 0;
        }
    }
    cistern_product_start(&product, &columns->matrix, model->isa, codes, n);
    for (uint32_t first = 0; first < CISTERN_MIN(n_rivals, model->index.hashes);
         first += CISTERN_PANEL) {
        struct cistern_rivals rivals = { columns->scales + first, columns->biases + first, first };

        cistern_product_panel(&product, first / CISTERN_PANEL);
        product.kernels->compete(leaders, product.dots, &rivals, steps, n);
    }
    for (size_t row = 0; row < n; row++)
        winners[row] = overall_leader(&leaders[row]);
}

void cistern_pooler_inhibit(uint32_t *winners, const struct cistern_model *model,
                            const int8_t *codes, const float *steps, size_t n)
{
    size_t depth = cistern_padded_dim(model->shape.dim);

    for (size_t first = 0; first < n; first += CISTERN_BLOCK)
        cistern_pooler_nearest(winners + first, model, SIZE_MAX, codes + first * depth,
                               steps + first, CISTERN_MIN(n - first, CISTERN_BLOCK));
}

static bool hash(uint32_t *keys, const struct cistern_model *model,
                 const struct cistern_points *points, size_t begin, size_t end,
                 struct cistern_buffer *scratch)
{
    return cistern_hash_blocks(keys, model, points, begin, end, scratch, cistern_pooler_inhibit);
}

struct ranked {
    float cost;
    uint32_t column;
};

static int by_cost(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;

    if (a->cost != b->cost)
        return a->cost < b->cost ? -1 : 1;
    return a->column < b->column ? -1 : 1;
}

static bool nearby(uint32_t *keys, const struct cistern_model *model,
                   const struct cistern_point *point, uint32_t probes,
                   struct cistern_buffer *scratch)
{
    const struct cistern_columns *columns = model->state;
    uint32_t n = model->index.hashes;
    struct ranked *ranked = cistern_buffer_reuse(scratch, n * sizeof *ranked);
    int8_t codes[CISTERN_MAX_DIM];
    float step = cistern_dense_encode(codes, model, point);
    struct cistern_product product;

    if (!ranked)
        return false;
    cistern_product_start(&product, &columns->matrix, model->isa, codes, 1);
    for (uint32_t i = 0; i < n; i++) {
        if (i % CISTERN_PANEL == 0)
            cistern_product_panel(&product, i / CISTERN_PANEL);
        ranked[i].column = i;
        ranked[i].cost = cistern_column_cost(product.dots[i % CISTERN_PANEL], columns->scales[i],
                                             columns->biases[i], step);
    }
    qsort(ranked, n, sizeof *ranked, by_cost);
    for (uint32_t i = 0; i < probes; i++)
        keys[i] = ranked[i].column;
    return true;
}

/* Each column's scale, then its weights. */
static void save(const struct cistern_model *model, struct cistern_buffer *out)
{
    const struct cistern_columns *columns = model->state;
    int8_t weights[CISTERN_MAX_DIM];

    for (uint32_t column = 0; column < model->index.hashes; column++) {
        cistern_matrix_get(weights, &columns->matrix, column);
        cistern_put_words(out, &columns->scales[column], 1);
        cistern_buffer_append(out, weights, model->shape.dim);
    }
}

static bool load(struct cistern_model *model, cistern_text state)
{
    int8_t weights[CISTERN_MAX_DIM] = {};
    size_t dim = model->shape.dim;
    float scale = 0;

    if (state.size != model->index.hashes * (sizeof scale + dim))
        return false;
    for (uint32_t column = 0; column < model->index.hashes; column++) {
        cistern_take_words(&scale, &state, 1);
        memcpy(weights, state.data, dim);
        state = (cistern_text){ state.data + dim, state.size - dim };
        if (!(scale >= CISTERN_LEAST_SCALE && scale <= LARGEST_SCALE))
            return false;
        for (size_t i = 0; i < dim; i++)
            if (abs(weights[i]) > CISTERN_MOST_WEIGHT)
                return false;
        set_column(model->state, column, weights, scale);
    }
    return true;
}

static const cistern_parameter parameters[] = {
    { "tables", 1, 1, 1 },
    { "hashes", 1, MAX_COLUMNS, 0 },
    { "reservoir", 1, CISTERN_MAX_RESERVOIR, CISTERN_USUAL_RESERVOIR },
    { "probes", 1, MAX_COLUMNS, 0 },
};

const struct cistern_family cistern_pooler = {
    .info = { "pooler", 1 << CISTERN_DENSE, parameters, CISTERN_COUNT(parameters) },
    .metrics = 1 << CISTERN_COSINE | 1 << CISTERN_DOT | 1 << CISTERN_EUCLIDEAN,
    .file_id = 3,
    .choose = choose,
    .build = build,
    .train = cistern_pooler_train,
    .save = save,
    .load = load,
    .hash = hash,
    .nearby = nearby,
};
