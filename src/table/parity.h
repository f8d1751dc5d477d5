/* A set's size, and the parity of its tokens in each of 224 bins. Two sets differ in at least as
 * many tokens as bins, which rules out most candidates without reading them. */
#ifndef CISTERN_TABLE_PARITY_H
#define CISTERN_TABLE_PARITY_H

#include <assert.h>

#include "base/util.h"
#include "item/point.h"
#include "mix.h"

struct cistern_parity {
    uint32_t size, bins[7];
};

static inline struct cistern_parity cistern_parity_of(const struct cistern_point *set)
{
    struct cistern_parity parity = { .size = (uint32_t)set->n };

    assert(set->tokens);

    for (size_t i = 0; i < set->n; i++) {
        uint32_t bin = cistern_below(set->tokens[i] * 0x9e3779b97f4a7c15U, 8 * sizeof parity.bins);

        parity.bins[bin / 32] ^= 1U << bin % 32;
    }
    return parity;
}

/* False only if the two sets' Jaccard score is under `floor`. */
static inline bool cistern_may_reach(const struct cistern_parity *a, const struct cistern_parity *b,
                                     double floor)
{
    uint32_t total = a->size + b->size, gap = CISTERN_MAX(a->size, b->size) * 2 - total;
    uint32_t differing = (uint32_t)__builtin_popcount(a->bins[0] ^ b->bins[0]);
    uint64_t x[3], y[3];

    memcpy(x, a->bins + 1, sizeof x);
    memcpy(y, b->bins + 1, sizeof y);
#pragma GCC unroll 3
    for (size_t i = 0; i < 3; i++)
        differing += (uint32_t)__builtin_popcountll(x[i] ^ y[i]);
    differing = CISTERN_MAX(differing, gap);
    return (double)(total - differing) >= floor * (1 - 1e-12) * (double)(total + differing);
}

#endif
