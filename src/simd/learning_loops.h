/* The learning kernels, written once. Each instruction set's file defines these first:
 *   KERNEL               its storage class and target
 *   BYTES, DOUBLES       how many it takes in a vector
 *   TILE_ROWS            of sums in cross(), three vectors each, that its registers hold
 *   MULTIPLY_ADD(a,b,c)  on vectors of doubles
 * and either ADD_ENTROPIES or nothing. */
#ifndef CISTERN_SIMD_LEARNING_LOOPS_H
#define CISTERN_SIMD_LEARNING_LOOPS_H

#include "simd/learning.h"

typedef uint8_t bytes __attribute__((vector_size(BYTES), aligned(1), may_alias));
typedef double doubles __attribute__((vector_size(DOUBLES * 8), aligned(8), may_alias));

KERNEL void encode(uint8_t *restrict codes, const float *values, const float *scales, size_t dim)
{
    const float *middles = scales + CISTERN_MIDDLES * dim, *knees = scales + CISTERN_KNEES * dim;
    const float *gains = scales + CISTERN_GAINS * dim, *offsets = scales + CISTERN_OFFSETS * dim;

#pragma omp simd
    for (size_t i = 0; i < dim; i++) {
        float level = cistern_compress(values[i] - middles[i], knees[i]) * gains[i] + offsets[i];
        int32_t code = (int32_t)level;

        code = code < 0 ? 0 : code;
        codes[i] = (uint8_t)(code > UINT8_MAX ? UINT8_MAX : code);
    }
}

#ifndef ADD_ENTROPIES
/* Adds the entropy of each split of `n` rows. */
KERNEL void add_entropies(uint16_t *restrict sums, const uint8_t *rights, const uint16_t *entropies,
                          uint32_t n)
{
    uint8_t fewer[CISTERN_SPLITS];

    entropies += cistern_entropy_place(n, 0);
#pragma omp simd
    for (size_t i = 0; i < CISTERN_SPLITS; i++) {
        uint8_t left = (uint8_t)(n - rights[i]);

        fewer[i] = left < rights[i] ? left : rights[i];
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < CISTERN_SPLITS; i++)
        sums[i] += entropies[fewer[i]];
}
#endif

/* A vector of a witness's coordinates from `place` in the window, and one of its differences. */
KERNEL inline void features(bytes out[2], const struct cistern_jury *jury, struct cistern_draw draw,
                            uint32_t witness, size_t place)
{
    const uint8_t *row = jury->codes + jury->rows[witness] * jury->stride + place;
    bytes x = *(const bytes *)(row + draw.first), y = ~*(const bytes *)(row + draw.second);

    out[0] = x;
    out[1] = (x | y) - ((x ^ y) >> 1);
}

KERNEL inline void find_cuts(uint8_t *cuts, const struct cistern_jury *jury,
                             struct cistern_draw draw, size_t place)
{
#pragma GCC unroll 4
    for (uint32_t t = 0; t < CISTERN_THRESHOLDS; t++) {
        bytes one[2], other[2];

        features(one, jury, draw, cistern_pick(draw, t, 0, jury->n), place);
        features(other, jury, draw, cistern_pick(draw, t, 1, jury->n), place);
#pragma GCC unroll 2
        for (size_t kind = 0; kind < 2; kind++)
            *(bytes *)(cuts + (2 * t + kind) * CISTERN_WINDOW + place) =
                (one[kind] & other[kind]) + ((one[kind] ^ other[kind]) >> 1);
    }
}

/* Counts those that go right among the witnesses of one class, from `first`. Returns their end. */
KERNEL inline uint32_t count_class(uint8_t *restrict rights, const uint8_t *restrict cuts,
                                   const struct cistern_jury *jury, struct cistern_draw draw,
                                   uint32_t first, size_t place)
{
    enum {
        VECTORS = CISTERN_SPLITS / CISTERN_WINDOW
    };
    uint32_t label = jury->classes[jury->rows[first]], end = first;
    bytes counts[VECTORS] = {}, values[2];

    do {
        features(values, jury, draw, end, place);
#pragma GCC unroll 8
        for (size_t v = 0; v < VECTORS; v++)
            counts[v] -= values[v % 2] > *(const bytes *)(cuts + v * CISTERN_WINDOW + place);
    } while (++end < jury->n && jury->classes[jury->rows[end]] == label);
#pragma GCC unroll 8
    for (size_t v = 0; v < VECTORS; v++)
        *(bytes *)(rights + v * CISTERN_WINDOW + place) = counts[v];
    return end;
}

KERNEL uint32_t score(uint8_t cuts[restrict CISTERN_SPLITS], const struct cistern_jury *jury,
                      struct cistern_draw draw)
{
    alignas(64) uint8_t rights[CISTERN_SPLITS], totals[CISTERN_SPLITS] = {};
    alignas(64) uint16_t of_classes[CISTERN_SPLITS] = {}, of_node[CISTERN_SPLITS] = {};
    uint32_t best = 0;

    for (size_t place = 0; place < CISTERN_WINDOW; place += BYTES)
        find_cuts(cuts, jury, draw, place);
    for (uint32_t first = 0, end = 0; first < jury->n; first = end) {
        for (size_t place = 0; place < CISTERN_WINDOW; place += BYTES)
            end = count_class(rights, cuts, jury, draw, first, place);
        if (end - first > 1)
            add_entropies(of_classes, rights, jury->entropies, end - first);
#pragma GCC unroll 16
        for (size_t i = 0; i < CISTERN_SPLITS; i += BYTES)
            *(bytes *)(totals + i) += *(const bytes *)(rights + i);
    }
    add_entropies(of_node, totals, jury->entropies, jury->n);
#pragma omp simd reduction(max : best)
    for (uint32_t i = 0; i < CISTERN_SPLITS; i++) {
        uint32_t rank = cistern_split_rank(i, of_node[i], of_classes[i]);

        best = rank > best ? rank : best;
    }
    return best;
}

KERNEL inline void cross_tile(double *out, const double *a, const double *b, size_t n)
{
    doubles sums[3 * TILE_ROWS];

#pragma GCC unroll 24
    for (size_t s = 0; s < 3 * TILE_ROWS; s++)
        sums[s] = *(doubles *)(out + s / 3 * CISTERN_BAND + s % 3 * DOUBLES);
    for (size_t row = 0; row < n; row++, a += CISTERN_BAND, b += CISTERN_BAND) {
#pragma GCC unroll 24
        for (size_t s = 0; s < 3 * TILE_ROWS; s++)
            sums[s] = MULTIPLY_ADD(a[s / 3] - (doubles){}, *(const doubles *)(b + s % 3 * DOUBLES),
                                   sums[s]);
    }
#pragma GCC unroll 24
    for (size_t s = 0; s < 3 * TILE_ROWS; s++)
        *(doubles *)(out + s / 3 * CISTERN_BAND + s % 3 * DOUBLES) = sums[s];
}

KERNEL void cross(double *out, const double *a, const double *b, size_t n)
{
    for (size_t j = 0; j < CISTERN_BAND; j += 3 * DOUBLES)
        for (size_t i = 0; i < CISTERN_BAND; i += TILE_ROWS)
            cross_tile(out + i * CISTERN_BAND + j, a + i, b + j, n);
}

#define CISTERN_LEARNING_KERNELS encode, score, cross

#endif
