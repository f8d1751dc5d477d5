/* Fills integer matrices, and multiplies blocks of codes by them. */
#include "hash/matrix.h"

#include "pooler.h"

void cistern_matrix_put(const struct cistern_matrix *matrix, uint32_t column, const int8_t *weights)
{
    for (uint32_t i = 0; i < matrix->depth; i += 4) {
        uint8_t *four = matrix->weights + cistern_weight_place(column, i, matrix->depth);

        for (uint32_t j = 0; j < 4; j++)
            four[j] = (uint8_t)(weights[i + j] + CISTERN_WEIGHT_OFFSET);
    }
}

void cistern_matrix_get(int8_t *weights, const struct cistern_matrix *matrix, uint32_t column)
{
    for (uint32_t i = 0; i < matrix->depth; i += 4) {
        const uint8_t *four = matrix->weights + cistern_weight_place(column, i, matrix->depth);

        for (uint32_t j = 0; j < 4; j++)
            weights[i + j] = (int8_t)(four[j] - CISTERN_WEIGHT_OFFSET);
    }
}

float cistern_matrix_round(int8_t *weights, const struct cistern_model *model, const float *centred)
{
    const struct cistern_hashing_kernels *kernels = cistern_hashing_for(model->isa);
    size_t depth = cistern_padded_dim(model->shape.dim);
    float scale =
        fmaxf(kernels->largest(centred, depth) / CISTERN_MOST_WEIGHT, CISTERN_LEAST_SCALE);

    kernels->round(weights, centred, 1 / scale, depth);
    return scale;
}

/* The sum of eight random bytes has mean 1020 and standard deviation 209. */
int8_t cistern_gaussian_weight(uint64_t random)
{
    uint64_t pairs = (random & 0x00ff00ff00ff00ff) + (random >> 8 & 0x00ff00ff00ff00ff);
    int32_t sum = (int32_t)(pairs * 0x0001000100010001 >> 48) - 1020;
    int32_t weight = (sum * CISTERN_WEIGHT_SD + (sum < 0 ? -104 : 104)) / 209;

    return (int8_t)CISTERN_MAX(-CISTERN_MOST_WEIGHT, CISTERN_MIN(weight, CISTERN_MOST_WEIGHT));
}

void cistern_product_start(struct cistern_product *product, const struct cistern_matrix *matrix,
                           enum cistern_isa isa, const int8_t *codes, size_t n)
{
    product->kernels = cistern_hashing_for(isa);
    product->matrix = matrix;
    product->codes = codes;
    product->n = n;
    /* Each sum starts by cancelling the offset in the stored weights. */
    for (size_t row = 0; row < n; row++, codes += matrix->depth)
        product->starts[row] =
            -CISTERN_WEIGHT_OFFSET * product->kernels->total(codes, matrix->depth);
}

void cistern_product_panel(struct cistern_product *product, uint32_t panel)
{
    const struct cistern_matrix *matrix = product->matrix;
    const uint8_t *weights = matrix->weights + (size_t)panel * CISTERN_PANEL * matrix->depth;

    product->kernels->multiply(product->dots, weights, product->codes, product->starts, product->n,
                               matrix->depth);
}

void cistern_matrix_overlap(float *out, const struct cistern_matrix *matrix, const float *scales,
                            size_t n_columns, enum cistern_isa isa, const int8_t *codes,
                            const float *steps, size_t n)
{
    size_t stride = cistern_round_up(n_columns, CISTERN_LANES);
    struct cistern_product product;

    for (size_t first = 0; first < n; first += CISTERN_BLOCK) {
        cistern_product_start(&product, matrix, isa, codes + first * matrix->depth,
                              CISTERN_MIN(n - first, CISTERN_BLOCK));
        for (uint32_t column = 0; column < stride; column += CISTERN_PANEL) {
            cistern_product_panel(&product, column / CISTERN_PANEL);
            for (size_t row = 0; row < product.n; row++)
                product.kernels->overlap(out + (first + row) * stride + column,
                                         product.dots + row * CISTERN_PANEL, scales + column,
                                         steps[first + row],
                                         CISTERN_MIN(stride - column, CISTERN_PANEL));
        }
    }
}

bool cistern_hash_blocks(uint32_t *keys, const struct cistern_model *model,
                         const struct cistern_points *points, size_t begin, size_t end,
                         struct cistern_buffer *scratch, cistern_block_hash *hash)
{
    size_t rows = CISTERN_MIN(end - begin, CISTERN_BLOCK);
    int8_t *codes = cistern_buffer_reuse(scratch, rows * cistern_padded_dim(model->shape.dim));
    float steps[CISTERN_BLOCK];

    if (!codes)
        return false;
    for (size_t first = begin; first < end; first += rows) {
        size_t n = CISTERN_MIN(end - first, rows);

        cistern_dense_encode_all(codes, steps, model, points, first, first + n);
        hash(keys + (first - begin) * model->index.tables, model, codes, steps, n);
    }
    return true;
}
