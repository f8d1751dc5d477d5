/* The specification of each step, in plain C. */
#include "simd/search.h"

#define KERNEL static
#define STEP static inline __attribute__((always_inline))
#define VECTOR_BYTES 8
#define MATCH_WIDTH 1

STEP void widen(float *out, const int8_t *bytes)
{
    for (size_t lane = 0; lane < CISTERN_LANES; lane++)
        out[lane] = bytes[lane];
}

STEP double widen_floats(const float *values)
{
    return *values;
}

STEP uint32_t at_most(const float *values, float limit)
{
    uint32_t mask = 0;

    for (size_t lane = 0; lane < CISTERN_LANES; lane++)
        mask |= (uint32_t)(values[lane] <= limit) << lane;
    return mask;
}

STEP int32_t sum_codes(const int16_t *query, const int8_t *codes, size_t n, bool difference)
{
    int32_t sum = 0;

    for (size_t i = 0; i < n; i++)
        sum += difference ? (query[i] - codes[i]) * (query[i] - codes[i]) : query[i] * codes[i];
    return sum;
}

STEP void sum_block(float *sums, const uint8_t *block, const uint8_t *lookup, size_t n_bytes,
                    const uint8_t *soon)
{
    size_t size = n_bytes * CISTERN_LANES;

    cistern_prefetch(soon, size);
    for (size_t lane = 0; lane < CISTERN_LANES; lane++) {
        unsigned sum = 0;

        for (size_t at = 0; at < size; at += CISTERN_LANES)
            sum += lookup[at + block[at + lane] % 16] + lookup[size + at + block[at + lane] / 16];
        sums[lane] = (float)sum;
    }
}

STEP uint32_t set_words(const uint64_t *words)
{
    return *words != 0;
}

STEP size_t count_common(const uint64_t *a, const uint64_t *b)
{
    return *a == *b;
}

#include "simd/search_loops.h"

const struct cistern_search_kernels cistern_search_scalar = SEARCH_LOOPS;
