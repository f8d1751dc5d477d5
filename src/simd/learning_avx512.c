/* The learning kernels for AVX-512, where a row of the table of entropies fits four registers. */
#include "simd/learning.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define KERNEL static __attribute__((target(CISTERN_AVX512_TARGET)))
#define BYTES 32
#define DOUBLES ((size_t)8)
#define TILE_ROWS ((size_t)8)
#define MULTIPLY_ADD _mm512_fmadd_pd
#define ADD_ENTROPIES

KERNEL inline void add_entropies(uint16_t *sums, const uint8_t *rights, const uint16_t *entropies,
                                 uint32_t n)
{
    const __m512i_u *row = (const void *)(entropies + cistern_entropy_place(n, 0));

#pragma GCC unroll 8
    for (size_t i = 0; i < CISTERN_SPLITS; i += 32) {
        __m512i right = _mm512_cvtepu8_epi16(_mm256_loadu_si256((const void *)(rights + i)));
        __m512i left = _mm512_sub_epi16(_mm512_set1_epi16((short)n), right);
        __m512i fewer = _mm512_min_epu16(left, right);
        __m512i found = _mm512_permutex2var_epi16(row[0], fewer, row[1]);

        if (n >= CISTERN_ENTROPY_ROW)
            found =
                _mm512_mask_mov_epi16(found, _mm512_test_epi16_mask(fewer, _mm512_set1_epi16(64)),
                                      _mm512_permutex2var_epi16(row[2], fewer, row[3]));
        _mm512_storeu_si512(sums + i, _mm512_add_epi16(_mm512_loadu_si512(sums + i), found));
    }
}

#include "simd/learning_loops.h"

const struct cistern_learning_kernels cistern_learning_avx512 = { CISTERN_LEARNING_KERNELS };
#endif
