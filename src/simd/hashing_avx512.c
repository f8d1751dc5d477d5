/* The hashing kernels for AVX-512 with VNNI. A batch is bound by vpdpbusd, 64 products each, and a
 * single input by the cache that holds the weights. */
#include "simd/hashing.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define KERNEL static __attribute__((target(CISTERN_AVX512_TARGET)))
#include "simd/hashing_loops.h"

enum {
    VECTORS = CISTERN_PANEL / 16,
    ROWS = 6 /* 24 sums, 4 vectors of weights and the codes fill 29 of the 32 registers. */
};

/* `rows` is a constant at each call, so the loops unroll and the sums stay in registers. */
KERNEL inline __attribute__((always_inline)) void tile(int32_t *dots, const uint8_t *panel,
                                                       const int8_t *codes, const int32_t *starts,
                                                       size_t rows, size_t depth)
{
    __m512i sums[ROWS * VECTORS];

#pragma GCC unroll 24
    for (size_t s = 0; s < rows * VECTORS; s++)
        sums[s] = _mm512_set1_epi32(starts[s / VECTORS]);
    for (size_t i = 0; i < depth; i += 4, panel += 4 * CISTERN_PANEL) {
#pragma GCC unroll 24
        for (size_t s = 0; s < rows * VECTORS; s++) {
            __m512i four = _mm512_set1_epi32(four_codes(codes + s / VECTORS * depth + i));
            __m512i weights = _mm512_loadu_si512(panel + s % VECTORS * 64);

            sums[s] = _mm512_dpbusd_epi32(sums[s], weights, four);
        }
    }
#pragma GCC unroll 24
    for (size_t s = 0; s < rows * VECTORS; s++)
        _mm512_storeu_si512(dots + s * 16, sums[s]);
}

KERNEL void multiply(int32_t *dots, const uint8_t *panel, const int8_t *codes,
                     const int32_t *starts, size_t n, size_t depth)
{
    size_t row = 0;

    for (; row + ROWS <= n; row += ROWS)
        tile(dots + row * CISTERN_PANEL, panel, codes + row * depth, starts + row, ROWS, depth);
    for (; row + 2 <= n; row += 2)
        tile(dots + row * CISTERN_PANEL, panel, codes + row * depth, starts + row, 2, depth);
    if (row < n)
        tile(dots + row * CISTERN_PANEL, panel, codes + row * depth, starts + row, 1, depth);
}

KERNEL uint64_t signs(const int32_t *dots)
{
    uint64_t bits = 0;

#pragma GCC unroll 4
    for (unsigned i = 0; i < CISTERN_PANEL; i += 16) {
        __m512i some = _mm512_loadu_si512(dots + i);

        bits |= (uint64_t)_mm512_cmpgt_epi32_mask(some, _mm512_setzero_si512()) << i;
    }
    return bits;
}

const struct cistern_hashing_kernels cistern_hashing_avx512 = { CISTERN_HASHING_KERNELS };
#endif
