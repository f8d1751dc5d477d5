/* The hashing kernels for AVX2. Multiplying is bound by vpmaddubsw and vpmaddwd, which together
 * make 32 products. The first would saturate if stored weights passed 127. */
#include "simd/hashing.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define KERNEL static __attribute__((target(CISTERN_AVX2_TARGET)))
#include "simd/hashing_loops.h"

enum {
    SUMS = 8 /* Of the 16 registers. */
};

/* Does `rows` rows by SUMS / rows vectors of 8 columns. `rows` is a constant at each call, so the
 * loops unroll and the sums stay in registers. */
KERNEL inline __attribute__((always_inline)) void tile(int32_t *dots, const uint8_t *panel,
                                                       const int8_t *codes, const int32_t *starts,
                                                       size_t rows, size_t depth)
{
    const size_t vectors = SUMS / rows;
    __m256i sums[SUMS];

#pragma GCC unroll 8
    for (size_t s = 0; s < SUMS; s++)
        sums[s] = _mm256_set1_epi32(starts[s / vectors]);
    for (size_t i = 0; i < depth; i += 4, panel += 4 * CISTERN_PANEL) {
#pragma GCC unroll 8
        for (size_t s = 0; s < SUMS; s++) {
            __m256i four = _mm256_set1_epi32(four_codes(codes + s / vectors * depth + i));
            __m256i weights = _mm256_loadu_si256((const void *)(panel + s % vectors * 32));
            __m256i pairs = _mm256_maddubs_epi16(weights, four);

            sums[s] = _mm256_add_epi32(sums[s], _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
        }
    }
#pragma GCC unroll 8
    for (size_t s = 0; s < SUMS; s++)
        _mm256_storeu_si256((void *)(dots + s / vectors * CISTERN_PANEL + s % vectors * 8),
                            sums[s]);
}

KERNEL void multiply(int32_t *dots, const uint8_t *panel, const int8_t *codes,
                     const int32_t *starts, size_t n, size_t depth)
{
    size_t row = 0;

    for (; row + 4 <= n; row += 4)
        for (size_t column = 0; column < CISTERN_PANEL; column += 16)
            tile(dots + row * CISTERN_PANEL + column, panel + column * 4, codes + row * depth,
                 starts + row, 4, depth);
    for (; row < n; row++)
        tile(dots + row * CISTERN_PANEL, panel, codes + row * depth, starts + row, 1, depth);
}

KERNEL uint64_t signs(const int32_t *dots)
{
    uint64_t bits = 0;

#pragma GCC unroll 8
    for (unsigned i = 0; i < CISTERN_PANEL; i += 8) {
        __m256i some = _mm256_loadu_si256((const void *)(dots + i));
        __m256i positive = _mm256_cmpgt_epi32(some, _mm256_setzero_si256());

        bits |= (uint64_t)_mm256_movemask_ps(_mm256_castsi256_ps(positive)) << i;
    }
    return bits;
}

const struct cistern_hashing_kernels cistern_hashing_avx2 = { CISTERN_HASHING_KERNELS };
#endif
