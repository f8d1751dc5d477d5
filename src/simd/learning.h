/* The inner loops of the forest and of statistics, one table for each instruction set. */
#ifndef CISTERN_SIMD_LEARNING_H
#define CISTERN_SIMD_LEARNING_H

#include <math.h>
#include <stddef.h>
#include <string.h>

#include "forest.h"
#include "simd/isa.h"

/* How a coordinate becomes a byte. Each of these is a run of `dim` floats in one array. */
enum {
    CISTERN_MIDDLES,
    CISTERN_KNEES,
    CISTERN_GAINS,
    CISTERN_OFFSETS,
    CISTERN_SCALE_PARTS
};

/* Even up to the knee, which is positive, and logarithmic past it, so that a long tail leaves codes
 * for the rest. A float's bits are such a function of its value. */
static inline float cistern_compress(float gap, float knee)
{
    float raised = fabsf(gap) + knee;
    int32_t high, low;

    memcpy(&high, &raised, sizeof high);
    memcpy(&low, &knee, sizeof low);
    return copysignf((float)(high - low), gap);
}

/* The rows that judge a node's splits, in order of class. */
struct cistern_jury {
    const uint32_t *rows;
    uint32_t n;
    const uint8_t *codes; /* Of all rows, */
    size_t stride;
    const uint16_t *classes; /* and so are these. */
    const uint16_t *entropies;
};

enum {
    CISTERN_BAND = 24 /* Dimensions: three vectors of doubles at the widest. */
};

struct cistern_learning_kernels {
    void (*encode)(uint8_t *codes, const float *values, const float *scales, size_t dim);

    /* Returns the best cistern_split_rank() of a draw, and writes every split's threshold. */
    uint32_t (*score)(uint8_t cuts[CISTERN_SPLITS], const struct cistern_jury *jury,
                      struct cistern_draw draw);

    /* out[i * CISTERN_BAND + j] += a[row][i] * b[row][j], over `n` rows of CISTERN_BAND. Only this
     * may differ between instruction sets, in the last bits, as it fuses where it can. */
    void (*cross)(double *out, const double *a, const double *b, size_t n);
};

extern const struct cistern_learning_kernels cistern_learning_portable, cistern_learning_avx2,
    cistern_learning_avx512;

/* The instruction set must work on this machine. */
const struct cistern_learning_kernels *cistern_learning_for(enum cistern_isa isa);

#endif
