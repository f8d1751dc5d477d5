/* Dense vectors as hashing sees them: centred, scaled, and rounded to bytes. */
#ifndef CISTERN_HASH_DENSE_H
#define CISTERN_HASH_DENSE_H

#include <math.h>

#include "hash/family.h"

/* Arrays here have this many elements; those past `dim` are zero. */
static inline size_t cistern_padded_dim(uint32_t dim)
{
    return ((size_t)dim + 15) / 16 * 16;
}

/* What a point is multiplied by before the centre is taken away. */
static inline double cistern_dense_scale(const struct cistern_model *model,
                                         const struct cistern_point *point)
{
    return model->shape.metric == CISTERN_COSINE ? 1 / sqrt(point->square) : 1;
}

/* Writes x' (see struct cistern_model), worked out in double and rounded to float once. False if
 * the point is too far from the centre for float arithmetic, some |x'[i]| being over 2^40; then it
 * writes the right direction at a smaller scale. */
bool cistern_dense_centre(float *centred, const struct cistern_model *model,
                          const struct cistern_point *point);

/* Rounds to codes in [-127, 127] and returns the step: centred[i] is codes[i] * step, to within
 * half a step. */
float cistern_dense_quantise(int8_t *codes, const struct cistern_model *model,
                             const float *centred);

/* Both steps for one point. */
float cistern_dense_encode(int8_t *codes, const struct cistern_model *model,
                           const struct cistern_point *point);

/* And for the points in [begin, end), from codes[0] and steps[0]. */
void cistern_dense_encode_all(int8_t *codes, float *steps, const struct cistern_model *model,
                              const struct cistern_points *points, size_t begin, size_t end);

/* The pooler's columns, as points in centred space. There are index.hashes of them. */
void cistern_pooler_column(float *centred, const struct cistern_model *model, uint32_t column);

/* For a block of at most 48 quantised inputs: the nearest of the first `n_rivals` columns, or of
 * the few more that fill a panel. */
void cistern_pooler_nearest(uint32_t *winners, const struct cistern_model *model, size_t n_rivals,
                            const int8_t *codes, const float *steps, size_t n);

/* For each of `n` quantised inputs, its overlap with every column: the dot product of codes * step
 * with the column. Input i's start at overlaps[i * cistern_padded_dim(index.hashes)]. */
void cistern_pooler_overlap(float *overlaps, const struct cistern_model *model, const int8_t *codes,
                            const float *steps, size_t n);

#endif
