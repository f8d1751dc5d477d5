/* The spatial pooler's columns, as its training and the OpenCL backend see them. */
#ifndef CISTERN_HASH_COLUMNS_H
#define CISTERN_HASH_COLUMNS_H

#include "hash/matrix.h"

/* A model's state. A column is its weights times its scale. Those that only fill the last panel
 * have an infinite bias, and never win. */
struct cistern_columns {
    struct cistern_matrix matrix;
    float *scales;
    float *biases; /* Half of each column's squared length. They follow the scales directly. */
};

/* Moves a column to a point in centred space, as nearly as its weights allow. */
void cistern_pooler_place(struct cistern_model *model, uint32_t column, const float *centred);

/* Overlap and inhibition: the nearest column to each of `n` quantised inputs, ties to the lowest.
 */
void cistern_pooler_inhibit(uint32_t *winners, const struct cistern_model *model,
                            const int8_t *codes, const float *steps, size_t n);

#endif
