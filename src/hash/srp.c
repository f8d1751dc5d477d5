/* Signed random projection: a bit says on which side of a random hyperplane a vector lies, so two
 * vectors agree on it with probability 1 - angle / pi. Dense weights are drawn from the seed once;
 * sparse ones are worked out as each index is met. */
#include <assert.h>

#include "hash/projection.h"

enum {
    USUAL_TABLES = 16,
    SPARSE_LEVEL_BITS = 15,
    SPARSE_WEIGHT_SD = 148, /* Of cistern_sparse_weight(). */
    STATE_BYTES = 64        /* The weights follow, on a cache line. */
};

static void choose(struct cistern_model *model, const cistern_settings *, size_t n_rows)
{
    cistern_index *index = &model->index;
    /* Real data fills buckets unevenly, hence more bits than would number the rows. */
    uint32_t hashes = cistern_log2_ceil(n_rows) + 4;

    if (!index->tables)
        index->tables = USUAL_TABLES;
    if (!index->hashes)
        index->hashes = CISTERN_MAX(16, CISTERN_MIN(hashes, CISTERN_MAX_HASHES));
    if (!index->probes)
        index->probes = CISTERN_MAX_PROBES;
    if (index->sparsity == 0)
        index->sparsity = 1;
}

static uint32_t sampled_dims(const struct cistern_model *model)
{
    return (uint32_t)fmax(1, round(model->index.sparsity * model->shape.dim));
}

/* Samples by Knuth's selection method, so that every bit has the same number of dimensions. */
static void draw_column(int8_t *weights, const struct cistern_model *model, uint32_t bit)
{
    uint64_t stream = cistern_random(model->seed, bit);
    uint32_t dim = model->shape.dim, wanted = sampled_dims(model);

    for (uint32_t i = 0; i < dim; i++) {
        uint64_t random = cistern_random(stream, i);
        bool sampled = wanted == dim - i || cistern_below(cistern_mix(random), dim - i) < wanted;

        weights[i] = (int8_t)(sampled ? cistern_gaussian_weight(random) : 0);
        wanted -= sampled;
    }
}

static bool build(struct cistern_model *model)
{
    struct cistern_matrix matrix = cistern_matrix_of(cistern_srp_bits(model), model->shape.dim);
    int8_t weights[CISTERN_MAX_DIM] = {};

    if (model->shape.type != CISTERN_DENSE)
        return true;
    model->state = cistern_model_allocate(model, STATE_BYTES + cistern_matrix_bytes(&matrix));
    if (!model->state)
        return false;
    matrix.weights = (uint8_t *)model->state + STATE_BYTES;
    *(struct cistern_matrix *)model->state = matrix;
    for (uint32_t bit = 0; bit < cistern_srp_bits(model); bit++) {
        draw_column(weights, model, bit);
        cistern_matrix_put(&matrix, bit, weights);
    }
    return true;
}

static void store_signs(uint32_t *signs, uint32_t panel, uint64_t bits)
{
    signs[2 * panel] = (uint32_t)bits;
    signs[2 * panel + 1] = (uint32_t)(bits >> 32);
    signs[2 * panel + 2] = 0;
}

static void cut_keys(uint32_t *keys, const struct cistern_model *model, const uint32_t *signs)
{
    uint32_t tables = model->index.tables, hashes = model->index.hashes;

    for (uint32_t table = 0; table < tables; table++)
        keys[table] = cistern_srp_key(signs, table, hashes);
}

static void hash_block(uint32_t *keys, const struct cistern_model *model, const int8_t *codes,
                       const float *, size_t n)
{
    const struct cistern_matrix *matrix = model->state;
    uint32_t signs[CISTERN_BLOCK * (CISTERN_MAX_BITS / 32 + 1)], words = cistern_srp_words(model);
    struct cistern_product product;

    cistern_product_start(&product, matrix, model->isa, codes, n);
    for (uint32_t panel = 0; panel < matrix->panels; panel++) {
        cistern_product_panel(&product, panel);
        for (size_t row = 0; row < n; row++)
            store_signs(signs + row * words, panel,
                        product.kernels->signs(product.dots + row * CISTERN_PANEL));
    }
    for (size_t row = 0; row < n; row++)
        cut_keys(keys + row * model->index.tables, model, signs + row * words);
}

/* Floats that are zero or normal are positive exactly when their bits are, as integers. */
static void keys_of_sums(uint32_t *keys, const struct cistern_model *model, const float *sums)
{
    const struct cistern_hashing_kernels *kernels = cistern_hashing_for(model->isa);
    uint32_t signs[CISTERN_MAX_BITS / 32 + 1];
    int32_t bits[CISTERN_PANEL];

    for (uint32_t panel = 0; panel * CISTERN_PANEL < cistern_srp_bits(model); panel++) {
        memcpy(bits, sums + panel * CISTERN_PANEL, sizeof bits);
        store_signs(signs, panel, kernels->signs(bits));
    }
    cut_keys(keys, model, signs);
}

void cistern_srp_terms(struct cistern_srp_term *terms, const struct cistern_model *model,
                       const struct cistern_point *point)
{
    double largest = cistern_hashing_for(model->isa)->largest(point->values, point->n);
    double factor = largest > 0 ? (1 << SPARSE_LEVEL_BITS) / largest : 0;
    uint64_t seed = model->seed;

    assert(point->values && point->tokens);
    for (size_t i = 0; i < point->n; i++) {
        terms[i].salt = (uint32_t)cistern_random(seed, point->tokens[i]);
        terms[i].level = (float)rint(point->values[i] * factor);
    }
}

static bool project_sparse(struct cistern_projection *out, const struct cistern_model *model,
                           const struct cistern_point *point, struct cistern_buffer *scratch)
{
    struct cistern_srp_term *terms = cistern_buffer_reuse(scratch, point->n * sizeof *terms);
    uint32_t bits = cistern_srp_bits(model);
    double square = 0;

    if (!terms)
        return false;
    cistern_srp_terms(terms, model, point);
    memset(out->sums, 0, cistern_round_up(bits, CISTERN_PANEL) * sizeof *out->sums);
    cistern_hashing_for(model->isa)
        ->project(out->sums, terms, point->n, (uint32_t)cistern_round_up(bits, CISTERN_LANES),
                  cistern_srp_sampled(model));
    for (size_t i = 0; i < point->n; i++)
        square += (double)terms[i].level * terms[i].level;
    out->length = sqrt(square);
    out->spread = SPARSE_WEIGHT_SD * out->length;
    out->share = model->index.sparsity;
    out->step = 1;
    out->square_error = (double)point->n / 4;
    return true;
}

/* Sums are kept by lane so that the loop vectorises, and rounds alike everywhere. */
static void measure_rounding(struct cistern_projection *out, const float *centred,
                             const int8_t *codes, size_t depth)
{
    float squares[CISTERN_LANES] = {}, errors[CISTERN_LANES] = {};
    float per_step = (float)(1 / out->step);
    double square = 0, error = 0;

    for (size_t i = 0; i < depth; i += CISTERN_LANES) {
#pragma omp simd
        for (size_t lane = 0; lane < CISTERN_LANES; lane++) {
            float exact = centred[i + lane] * per_step, off = exact - (float)codes[i + lane];

            squares[lane] += exact * exact;
            errors[lane] += off * off;
        }
    }
    for (size_t lane = 0; lane < CISTERN_LANES; lane++) {
        square += squares[lane];
        error += errors[lane];
    }
    out->spread = CISTERN_WEIGHT_SD * sqrt(square);
    out->length = sqrt(square) * out->step;
    out->square_error = error * out->step * out->step;
}

static void project_dense(struct cistern_projection *out, const struct cistern_model *model,
                          const struct cistern_point *point)
{
    const struct cistern_matrix *matrix = model->state;
    alignas(64) float centred[CISTERN_MAX_DIM];
    alignas(64) int8_t codes[CISTERN_MAX_DIM];
    struct cistern_product product;
    bool to_scale = cistern_dense_centre(centred, model, point);

    out->step = cistern_dense_quantise(codes, model, centred);
    out->share = (double)sampled_dims(model) / model->shape.dim;
    measure_rounding(out, centred, codes, matrix->depth);
    if (!to_scale)
        out->length = 0;
    cistern_product_start(&product, matrix, model->isa, codes, 1);
    for (uint32_t panel = 0; panel < matrix->panels; panel++) {
        cistern_product_panel(&product, panel);
        for (size_t i = 0; i < CISTERN_PANEL; i++)
            out->sums[(size_t)panel * CISTERN_PANEL + i] = (float)product.dots[i];
    }
}

bool cistern_srp_project(struct cistern_projection *out, const struct cistern_model *model,
                         const struct cistern_point *point, struct cistern_buffer *scratch)
{
    if (model->shape.type == CISTERN_DENSE)
        project_dense(out, model, point);
    else if (!project_sparse(out, model, point, scratch))
        return false;
    keys_of_sums(out->keys, model, out->sums);
    return true;
}

static bool hash(uint32_t *keys, const struct cistern_model *model,
                 const struct cistern_points *points, size_t begin, size_t end,
                 struct cistern_buffer *scratch)
{
    struct cistern_projection projection;

    if (model->shape.type == CISTERN_DENSE)
        return cistern_hash_blocks(keys, model, points, begin, end, scratch, hash_block);
    for (size_t i = begin; i < end; i++, keys += model->index.tables) {
        struct cistern_point point = cistern_point_at(points, i);

        if (!cistern_srp_project(&projection, model, &point, scratch))
            return false;
        memcpy(keys, projection.keys, model->index.tables * sizeof *keys);
    }
    return true;
}

static const cistern_parameter parameters[] = {
    { "tables", 1, CISTERN_MAX_TABLES, USUAL_TABLES },
    { "hashes", 1, CISTERN_MAX_HASHES, 0 },
    { "reservoir", 1, CISTERN_MAX_RESERVOIR, CISTERN_USUAL_RESERVOIR },
    { "probes", 1, CISTERN_MAX_PROBES, CISTERN_MAX_PROBES },
    { "sparsity", 0.001, 1, 1 },
};

const struct cistern_family cistern_srp = {
    .info = { "srp", 1 << CISTERN_DENSE | 1 << CISTERN_SPARSE, parameters,
              CISTERN_COUNT(parameters) },
    .metrics = 1 << CISTERN_COSINE | 1 << CISTERN_DOT | 1 << CISTERN_EUCLIDEAN,
    .file_id = 1,
    .choose = choose,
    .build = build,
    .levels = cistern_srp_levels,
    .hash = hash,
    .nearby = cistern_srp_nearby,
    .plan = cistern_srp_plan,
};
