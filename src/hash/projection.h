/* Signed random projection, as its probing and the OpenCL backend see it. A dense model's state is
 * a struct cistern_matrix with a column for each bit. A sparse model has none. */
#ifndef CISTERN_HASH_PROJECTION_H
#define CISTERN_HASH_PROJECTION_H

#include "hash/matrix.h"

enum {
    CISTERN_MAX_BITS = CISTERN_MAX_TABLES * CISTERN_MAX_HASHES
};

/* Hash h of table t is bit t * hashes + h. The last of a table leads its key. */
static inline uint32_t cistern_srp_bits(const struct cistern_model *model)
{
    return model->index.tables * model->index.hashes;
}

/* The 32-bit words that hold a point's signs: whole panels, and cistern_srp_key()'s spare. */
static inline uint32_t cistern_srp_words(const struct cistern_model *model)
{
    return (uint32_t)cistern_round_up(cistern_srp_bits(model), CISTERN_PANEL) / 32 + 1;
}

/* The `sampled` of cistern_sparse_weight(). */
static inline uint32_t cistern_srp_sampled(const struct cistern_model *model)
{
    return (uint32_t)(model->index.sparsity * UINT32_MAX);
}

/* Writes point->n terms. */
void cistern_srp_terms(struct cistern_srp_term *terms, const struct cistern_model *model,
                       const struct cistern_point *point);

/* A query's projections, and what rounding did to it. */
struct cistern_projection {
    float sums[CISTERN_MAX_BITS];
    uint32_t keys[CISTERN_MAX_TABLES];
    double spread; /* The standard deviation of a sum over every dimension. */
    double share;  /* Of the dimensions, that a bit samples. */
    double length; /* Of the query as hashed, in the units of the next two; 0 if unknown. */
    double step;
    double square_error;
};

bool cistern_srp_project(struct cistern_projection *out, const struct cistern_model *model,
                         const struct cistern_point *point, struct cistern_buffer *scratch);

/* The family's `levels`, `nearby` and `plan`. */
unsigned cistern_srp_levels(uint32_t bits[CISTERN_MAX_LEVELS], const struct cistern_model *model);
bool cistern_srp_nearby(uint32_t *keys, const struct cistern_model *model,
                        const struct cistern_point *point, uint32_t probes,
                        struct cistern_buffer *scratch);
size_t cistern_srp_plan(struct cistern_probe out[CISTERN_MAX_PROBES],
                        const struct cistern_model *model, const struct cistern_point *query,
                        double threshold, double recall, struct cistern_buffer *scratch);

#endif
