/* The loops of search.h, compiled once for each instruction set.
 *
 * Floating-point sums run in 16 lanes that are folded in one fixed order, so the width of the real
 * registers never changes a result. The including file defines:
 *
 *   KERNEL, STEP    how to declare a loop, and a function that is inlined into one
 *   VECTOR_BYTES    the width of a register
 *   widen           16 bytes as floats
 *   widen_floats    a register of doubles, from floats
 *   at_most         a mask of which of 16 floats are at most a limit
 *   compress        with HAS_COMPRESS: copies those of 16 words that a mask names; may write 16
 *   sum_codes       the sum of a query's products with codes, or of their squared differences
 *   sum_block       the 16 lookup sums of a block of sketches, while it asks for a later one
 *   set_words       a mask of which 64-bit words of a register are not zero
 *   count_common    how many of MATCH_WIDTH tokens are among MATCH_WIDTH others
 */
#ifdef KERNEL

#include <math.h>
#include <string.h>

#include "base/util.h"

#define EACH_LANE(lane) for (size_t lane = 0; (lane) < CISTERN_LANES; (lane)++)

#define FOLD_HALF(lanes, half)                                                                     \
    for (size_t lane = 0; lane < (half); lane++)                                                   \
    (lanes)[lane] += (lanes)[lane + (half)]

STEP float fold(float lanes[CISTERN_LANES])
{
    FOLD_HALF(lanes, 8);
    FOLD_HALF(lanes, 4);
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]);
}

/* ---- Exact scores. In double, float products are exact and no sum overflows. ---- */

typedef typeof(widen_floats(nullptr)) doubles;

enum {
    PARTS = CISTERN_LANES * sizeof(double) / sizeof(doubles)
};

STEP double sum_terms(const float *a, const float *b, size_t n, bool difference)
{
    doubles parts[PARTS] = {};
    double lanes[CISTERN_LANES], rest = 0;
    size_t i = 0;

    for (; i + CISTERN_LANES <= n; i += CISTERN_LANES)
#pragma GCC unroll 16
        for (size_t part = 0; part < PARTS; part++) {
            doubles x = widen_floats(a + i + part * CISTERN_LANES / PARTS),
                    y = widen_floats(b + i + part * CISTERN_LANES / PARTS);

            parts[part] += difference ? (x - y) * (x - y) : x * y;
        }
    for (; i < n; i++)
        rest += difference ? ((double)a[i] - b[i]) * ((double)a[i] - b[i]) : (double)a[i] * b[i];
    memcpy(lanes, parts, sizeof lanes);
    FOLD_HALF(lanes, 8);
    FOLD_HALF(lanes, 4);
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]) + rest;
}

KERNEL double dot(const float *a, const float *b, size_t n)
{
    return sum_terms(a, b, n, false);
}

KERNEL double squared_distance(const float *a, const float *b, size_t n)
{
    return sum_terms(a, b, n, true);
}

KERNEL size_t intersect(const uint64_t *a, size_t n_a, const uint64_t *b, size_t n_b)
{
    size_t i = 0, j = 0, common = 0;

    while (i + MATCH_WIDTH <= n_a && j + MATCH_WIDTH <= n_b) {
        uint64_t last_a = a[i + MATCH_WIDTH - 1], last_b = b[j + MATCH_WIDTH - 1];

        common += count_common(a + i, b + j);
        i += (size_t)(last_a <= last_b) * MATCH_WIDTH;
        j += (size_t)(last_b <= last_a) * MATCH_WIDTH;
    }
    while (i < n_a && j < n_b) {
        uint64_t x = a[i], y = b[j];

        common += x == y;
        i += x <= y;
        j += y <= x;
    }
    return common;
}

#include "simd/cells_loops.h"
#include "simd/postings_loops.h"

#define SEARCH_LOOPS                                                                               \
    { .dot = dot,                                                                                  \
      .squared_distance = squared_distance,                                                        \
      .intersect = intersect,                                                                      \
      CELLS_LOOPS,                                                                                 \
      POSTINGS_LOOPS }

#endif
