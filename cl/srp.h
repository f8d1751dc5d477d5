/* Signed random projection: the arithmetic that the host and a device share. */
#ifndef CISTERN_CL_SRP_H
#define CISTERN_CL_SRP_H

#include "mix.h"

/* One non-zero of a sparse vector. The level is a whole number of at most 2^15, so its product
 * with a weight is exact, and sums taken in order round alike everywhere and never overflow. */
struct cistern_srp_term {
    uint32_t salt; /* A hash of the seed and the index. */
    float level;
};

/* The sum of four random bytes is near enough to a Gaussian for the collision formula, which +-1
 * is not when there are few terms. A share `sampled` / 2^32 of the weights is kept. */
static inline float cistern_sparse_weight(uint32_t salt, uint32_t bit, uint32_t sampled)
{
    uint32_t random = cistern_mix32(salt + bit * 0x9e3779b9U);
    uint32_t pairs = (random & 0x00ff00ffU) + (random >> 8 & 0x00ff00ffU);
    int32_t weight = (int32_t)((pairs & 0xffffU) + (pairs >> 16)) - 510;

    /* A mask, because gcc does not vectorise a choice here. */
    return (float)(weight & -(int32_t)(random * 0x2c1b3c6dU <= sampled));
}

/* A table's key is its run of the sign bits, left-aligned. A spare word follows the signs. */
static inline uint32_t cistern_srp_key(CISTERN_GLOBAL const uint32_t *signs, uint32_t table,
                                       uint32_t hashes)
{
    uint32_t first = table * hashes;
    uint64_t window = (uint64_t)signs[first / 32 + 1] << 32 | signs[first / 32];

    return (uint32_t)(window >> first % 32) << (32 - hashes);
}

#endif
