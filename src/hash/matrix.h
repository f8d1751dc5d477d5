/* The integer matrix behind SRP's bits and the pooler's overlaps. cl/panel.h gives its layout. */
#ifndef CISTERN_HASH_MATRIX_H
#define CISTERN_HASH_MATRIX_H

#include "base/util.h"
#include "hash/dense.h"
#include "simd/hashing.h"

enum {
    CISTERN_BLOCK = 48,     /* Rows that share one pass over the weights. */
    CISTERN_WEIGHT_SD = 20, /* Of cistern_gaussian_weight(). */
};

struct cistern_matrix {
    uint8_t *weights;
    uint32_t panels, depth;
};

/* Without its weights, for which the caller finds cistern_matrix_bytes(). */
static inline struct cistern_matrix cistern_matrix_of(uint32_t columns, uint32_t dim)
{
    return (struct cistern_matrix){ .panels = (uint32_t)cistern_groups_of(columns, CISTERN_PANEL),
                                    .depth = (uint32_t)cistern_padded_dim(dim) };
}

static inline size_t cistern_matrix_bytes(const struct cistern_matrix *matrix)
{
    return (size_t)matrix->panels * CISTERN_PANEL * matrix->depth;
}

/* A column has `depth` weights, each within CISTERN_MOST_WEIGHT. */
void cistern_matrix_put(const struct cistern_matrix *matrix, uint32_t column,
                        const int8_t *weights);
void cistern_matrix_get(int8_t *weights, const struct cistern_matrix *matrix, uint32_t column);

/* Rounds a point in centred space to a column's weights, and gives their scale. */
float cistern_matrix_round(int8_t *weights, const struct cistern_model *model,
                           const float *centred);

/* The products of `n` rows of codes, each times its step, with the first columns, each times its
 * scale. Rows of `out`, and the scales, are padded to a multiple of 16. */
void cistern_matrix_overlap(float *out, const struct cistern_matrix *matrix, const float *scales,
                            size_t n_columns, enum cistern_isa isa, const int8_t *codes,
                            const float *steps, size_t n);

int8_t cistern_gaussian_weight(uint64_t random);

/* Up to CISTERN_BLOCK rows of codes, on their way through a matrix. */
struct cistern_product {
    alignas(64) int32_t dots[CISTERN_BLOCK * CISTERN_PANEL]; /* With the latest panel, by row. */
    int32_t starts[CISTERN_BLOCK];
    const struct cistern_hashing_kernels *kernels;
    const struct cistern_matrix *matrix;
    const int8_t *codes;
    size_t n;
};

void cistern_product_start(struct cistern_product *product, const struct cistern_matrix *matrix,
                           enum cistern_isa isa, const int8_t *codes, size_t n);
void cistern_product_panel(struct cistern_product *product, uint32_t panel);

/* Makes the keys of up to CISTERN_BLOCK quantised inputs. */
typedef void cistern_block_hash(uint32_t *keys, const struct cistern_model *model,
                                const int8_t *codes, const float *steps, size_t n);

/* A family's `hash`, given what it does with a block. */
bool cistern_hash_blocks(uint32_t *keys, const struct cistern_model *model,
                         const struct cistern_points *points, size_t begin, size_t end,
                         struct cistern_buffer *scratch, cistern_block_hash *hash);

#endif
