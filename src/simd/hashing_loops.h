/* The hashing kernels that a compiler vectorises well, written once. Each instruction set's file
 * defines KERNEL as its storage class and target, includes this, and adds multiply() and signs().
 * No loop reorders a floating-point sum, so the width of the vectors never changes a result. */
#ifndef CISTERN_SIMD_HASHING_LOOPS_H
#define CISTERN_SIMD_HASHING_LOOPS_H

#include <math.h>
#include <string.h>

#include "minhash.h"
#include "pooler.h"
#include "simd/hashing.h"

static inline int32_t four_codes(const int8_t *codes)
{
    int32_t word;

    memcpy(&word, codes, sizeof word);
    return word;
}

/* Magnitudes order as their bits do, and an integer maximum needs no care about NaN. */
static inline int32_t magnitude_bits(float value)
{
    int32_t bits;

    memcpy(&bits, &value, sizeof bits);
    return bits & INT32_MAX;
}

KERNEL float largest(const float *values, size_t n)
{
    int32_t most = 0;
    float result;

#pragma omp simd reduction(max : most)
    for (size_t i = 0; i < n; i++) {
        int32_t bits = magnitude_bits(values[i]);

        most = bits > most ? bits : most;
    }
    memcpy(&result, &most, sizeof result);
    return result;
}

KERNEL float centre(float *restrict out, const float *values, const float *middle, double scale,
                    double gain, size_t n)
{
#pragma omp simd
    for (size_t i = 0; i < n; i++)
        out[i] = (float)((values[i] * scale - middle[i]) * gain);
    return largest(out, n);
}

KERNEL void round_codes(int8_t *restrict codes, const float *values, float factor, size_t n)
{
#pragma omp simd
    for (size_t i = 0; i < n; i++)
        codes[i] = (int8_t)(int32_t)rintf(values[i] * factor);
}

KERNEL int32_t total(const int8_t *codes, size_t n)
{
    int32_t sum = 0;

#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < n; i++)
        sum += codes[i];
    return sum;
}

KERNEL void overlap(float *restrict out, const int32_t *dots, const float *scales, float step,
                    size_t n)
{
#pragma omp simd
    for (size_t i = 0; i < n; i++)
        out[i] = cistern_overlap(dots[i], scales[i], step);
}

KERNEL void compete(struct cistern_leaders *restrict leaders, const int32_t *dots,
                    const struct cistern_rivals *rivals, const float *steps, size_t n)
{
    const float *scales = rivals->scales, *biases = rivals->biases;

    for (size_t row = 0; row < n; row++, dots += CISTERN_PANEL) {
        float step = steps[row];

#pragma omp simd
        for (size_t lane = 0; lane < CISTERN_LANES; lane++) {
            float least = leaders[row].costs[lane];
            uint32_t leader = leaders[row].columns[lane];

#pragma GCC unroll 4
            for (size_t group = 0; group < CISTERN_PANEL; group += CISTERN_LANES) {
                size_t i = group + lane;
                float cost = cistern_column_cost(dots[i], scales[i], biases[i], step);
                uint32_t column = rivals->first + (uint32_t)i;

                leader = cost < least ? column : leader;
                least = cost < least ? cost : least;
            }
            leaders[row].costs[lane] = least;
            leaders[row].columns[lane] = leader;
        }
    }
}

KERNEL void accumulate(int64_t *restrict sums, const int8_t *codes, int32_t weight, size_t n)
{
#pragma omp simd
    for (size_t i = 0; i < n; i++) {
        int32_t product = codes[i] * weight;

        sums[i] += product;
    }
}

KERNEL void project(float *restrict sums, const struct cistern_srp_term *terms, size_t n_terms,
                    uint32_t n_bits, uint32_t sampled)
{
    for (size_t i = 0; i < n_terms; i++) {
        struct cistern_srp_term term = terms[i];

#pragma omp simd
        for (uint32_t bit = 0; bit < n_bits; bit++)
            sums[bit] += term.level * cistern_sparse_weight(term.salt, bit, sampled);
    }
}

static inline uint32_t lesser(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

/* Lenders come four at a time, which saves loads and stores. Repeating the last is harmless. */
KERNEL void densify(uint32_t *restrict out, const uint32_t *bins, const uint32_t *borrowers,
                    size_t n_bins, const uint32_t *lenders, size_t n_lenders)
{
    memset(out, 0xff, n_bins * sizeof *out);
    for (uint32_t i = 0, last = (uint32_t)n_lenders - 1; i <= last; i += 4) {
        uint32_t a = lenders[i], b = lenders[lesser(i + 1, last)];
        uint32_t c = lenders[lesser(i + 2, last)], d = lenders[lesser(i + 3, last)];

#pragma omp simd
        for (size_t bin = 0; bin < n_bins; bin++) {
            uint32_t borrower = borrowers[bin];
            uint32_t ab =
                lesser(cistern_lender_rank(a, borrower), cistern_lender_rank(b, borrower));
            uint32_t cd =
                lesser(cistern_lender_rank(c, borrower), cistern_lender_rank(d, borrower));

            out[bin] = lesser(out[bin], lesser(ab, cd));
        }
    }
#pragma omp simd
    for (size_t bin = 0; bin < n_bins; bin++) {
        uint32_t lender = out[bin] & CISTERN_BIN_MASK;

        out[bin] = bins[bin] == CISTERN_EMPTY_BIN ? lender : (uint32_t)bin;
    }
#pragma omp simd
    for (size_t bin = 0; bin < n_bins; bin++)
        out[bin] = bins[out[bin]];
}

KERNEL void fold(uint32_t *restrict keys, uint32_t *restrict digests, const uint32_t *bins,
                 uint32_t tables, uint32_t hashes)
{
    uint32_t field = 0;

#pragma omp simd
    for (size_t table = 0; table < tables; table++)
        keys[table] = digests[table] = 0;
    for (uint32_t hash = 1; hash <= hashes; hash++, bins += tables) {
        uint32_t mask = 0;

        while (field < CISTERN_KEY_FIELDS && cistern_field_hashes(field, hashes) == hash)
            mask |= cistern_field_mask(field++);
#pragma omp simd
        for (size_t table = 0; table < tables; table++) {
            digests[table] = cistern_digest_bin(digests[table], bins[table]);
            keys[table] |= digests[table] & mask;
        }
    }
}

/* The members of a table of kernels, in each instruction set's file. */
#define CISTERN_HASHING_KERNELS                                                                    \
    .centre = centre, .largest = largest, .round = round_codes, .total = total,                    \
    .multiply = multiply, .signs = signs, .overlap = overlap, .compete = compete,                  \
    .accumulate = accumulate, .project = project, .densify = densify, .fold = fold

#endif
