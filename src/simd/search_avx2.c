/* Steps in AVX2. See search_scalar.c for what each means, and search_avx512.c for the tricks. */
#include "simd/search.h"

#ifdef __x86_64__
#include <immintrin.h>

#define KERNEL static __attribute__((target(CISTERN_AVX2_TARGET)))
#define STEP KERNEL inline __attribute__((always_inline))
#define VECTOR_BYTES 32
#define MATCH_WIDTH 4

STEP __m256i load(const void *bytes)
{
    return _mm256_loadu_si256(bytes);
}

STEP void widen(float *out, const int8_t *bytes)
{
    __m256i low = _mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)bytes));
    __m256i high = _mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)(bytes + 8)));

    _mm256_storeu_ps(out, _mm256_cvtepi32_ps(low));
    _mm256_storeu_ps(out + 8, _mm256_cvtepi32_ps(high));
}

STEP void narrow(uint8_t *out, const float *values)
{
    __m256i packed = _mm256_packs_epi32(_mm256_cvttps_epi32(_mm256_loadu_ps(values)),
                                        _mm256_cvttps_epi32(_mm256_loadu_ps(values + 8)));

    packed = _mm256_permute4x64_epi64(packed, 0xd8);
    _mm_storeu_si128((void *)out, _mm_packus_epi16(_mm256_castsi256_si128(packed),
                                                   _mm256_extracti128_si256(packed, 1)));
}

STEP __m256d widen_floats(const float *values)
{
    return _mm256_cvtps_pd(_mm_loadu_ps(values));
}

STEP uint32_t at_most(const float *values, float limit)
{
    __m256 low = _mm256_cmp_ps(_mm256_loadu_ps(values), _mm256_set1_ps(limit), _CMP_LE_OQ);
    __m256 high = _mm256_cmp_ps(_mm256_loadu_ps(values + 8), _mm256_set1_ps(limit), _CMP_LE_OQ);

    return (uint32_t)(_mm256_movemask_ps(low) | _mm256_movemask_ps(high) << 8);
}

STEP int32_t sum_codes(const int16_t *query, const int8_t *codes, size_t n, bool difference)
{
    __m256i sums = _mm256_setzero_si256();

    for (size_t i = 0; i < n; i += 16) {
        __m256i wide = _mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)(codes + i)));
        __m256i x = load(query + i), gap = _mm256_sub_epi16(x, wide);

        sums = _mm256_add_epi32(sums, difference ? _mm256_madd_epi16(gap, gap)
                                                 : _mm256_madd_epi16(wide, x));
    }
    __m128i half = _mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256(sums, 1));
    half = _mm_add_epi32(half, _mm_unpackhi_epi64(half, half));
    return _mm_cvtsi128_si32(half) + _mm_extract_epi32(half, 1);
}

STEP __m128i fold_halves(__m256i x)
{
    return _mm_add_epi16(_mm256_castsi256_si128(x), _mm256_extracti128_si256(x, 1));
}

STEP void sum_block(float *sums, const uint8_t *block, const uint8_t *lookup, size_t n_bytes,
                    const uint8_t *soon)
{
    const __m256i nibble = _mm256_set1_epi8(15);
    __m256i both = _mm256_setzero_si256(), odd = both;
    size_t size = n_bytes * CISTERN_LANES;

#pragma GCC unroll 4
    for (size_t at = 0; at < size; at += 32) {
        __m256i low = _mm256_and_si256(load(block + at), nibble);
        __m256i high = _mm256_and_si256(_mm256_srli_epi16(load(block + at), 4), nibble);
        __m256i found = _mm256_add_epi8(_mm256_shuffle_epi8(load(lookup + at), low),
                                        _mm256_shuffle_epi8(load(lookup + size + at), high));

        __builtin_prefetch(soon + at);
        both = _mm256_add_epi16(both, found);
        odd = _mm256_add_epi16(odd, _mm256_srli_epi16(found, 8));
    }
    __m128i odds = fold_halves(odd);
    __m128i evens = _mm_sub_epi16(fold_halves(both), _mm_slli_epi16(odds, 8));
    __m256i first = _mm256_cvtepu16_epi32(_mm_unpacklo_epi16(evens, odds));
    __m256i second = _mm256_cvtepu16_epi32(_mm_unpackhi_epi16(evens, odds));

    _mm256_storeu_ps(sums, _mm256_cvtepi32_ps(first));
    _mm256_storeu_ps(sums + 8, _mm256_cvtepi32_ps(second));
}

STEP uint32_t set_words(const uint64_t *words)
{
    __m256i clear = _mm256_cmpeq_epi64(load(words), _mm256_setzero_si256());

    return (uint32_t)_mm256_movemask_pd(_mm256_castsi256_pd(clear)) ^ 15;
}

STEP size_t count_common(const uint64_t *a, const uint64_t *b)
{
    __m256i found = _mm256_setzero_si256();

#pragma GCC unroll 4
    for (size_t i = 0; i < MATCH_WIDTH; i++)
        found |= _mm256_cmpeq_epi64(load(a), _mm256_set1_epi64x((long long)b[i]));
    return (size_t)__builtin_popcount((unsigned)_mm256_movemask_pd(_mm256_castsi256_pd(found)));
}

#include "simd/search_loops.h"

const struct cistern_search_kernels cistern_search_avx2 = SEARCH_LOOPS;
#endif
