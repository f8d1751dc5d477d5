/* The inner loops of hashing, one table for each instruction set. All give the same bits.
 * A `depth` is a multiple of 16. No pointer needs to be aligned. */
#ifndef CISTERN_SIMD_HASHING_H
#define CISTERN_SIMD_HASHING_H

#include <stddef.h>

#include "panel.h"
#include "simd/isa.h"
#include "srp.h"

/* One input's cheapest column so far, among those whose number leaves each remainder. */
struct cistern_leaders {
    float costs[CISTERN_LANES];
    uint32_t columns[CISTERN_LANES];
};

/* The pooler's columns in one panel. */
struct cistern_rivals {
    const float *scales, *biases;
    uint32_t first;
};

struct cistern_hashing_kernels {
    /* out[i] = (values[i] * scale - centre[i]) * gain, in double. Returns the largest |out[i]|. */
    float (*centre)(float *out, const float *values, const float *centre, double scale, double gain,
                    size_t n);
    float (*largest)(const float *values, size_t n);

    /* Rounds values[i] * factor, which must fit, to the nearest code; ties to even. */
    void (*round)(int8_t *codes, const float *values, float factor, size_t n);
    int32_t (*total)(const int8_t *codes, size_t n);

    /* For each of `n` rows of codes, CISTERN_PANEL sums: the row's start, plus its dot product
     * with each column's stored bytes. */
    void (*multiply)(int32_t *dots, const uint8_t *panel, const int8_t *codes,
                     const int32_t *starts, size_t n, size_t depth);

    /* Bit i is set if dots[i] > 0, for one row of a panel. */
    uint64_t (*signs)(const int32_t *dots);

    void (*overlap)(float *out, const int32_t *dots, const float *scales, float step, size_t n);

    /* Lets one panel's columns take the lead, for `n` rows, where they are strictly cheaper. */
    void (*compete)(struct cistern_leaders *leaders, const int32_t *dots,
                    const struct cistern_rivals *rivals, const float *steps, size_t n);

    /* sums[i] += codes[i] * weight, where the weight is under 2^24. */
    void (*accumulate)(int64_t *sums, const int8_t *codes, int32_t weight, size_t n);

    /* Adds each term, in order, to the projections of `n_bits` bits. */
    void (*project)(float *sums, const struct cistern_srp_term *terms, size_t n_terms,
                    uint32_t n_bits, uint32_t sampled);

    /* Copies the bins, filling the empty ones from those that `lenders` names. */
    void (*densify)(uint32_t *out, const uint32_t *bins, const uint32_t *borrowers, size_t n_bins,
                    const uint32_t *lenders, size_t n_lenders);

    /* Makes each table's key from full bins. `digests` is scratch space, one for each table. */
    void (*fold)(uint32_t *keys, uint32_t *digests, const uint32_t *bins, uint32_t tables,
                 uint32_t hashes);
};

extern const struct cistern_hashing_kernels cistern_hashing_scalar, cistern_hashing_neon,
    cistern_hashing_avx2, cistern_hashing_avx512;

/* The instruction set must work on this machine. */
const struct cistern_hashing_kernels *cistern_hashing_for(enum cistern_isa isa);

#endif
