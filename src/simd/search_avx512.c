/* Steps in AVX-512. See search_scalar.c for what each means. */
#include "simd/search.h"

#ifdef __x86_64__
#include <immintrin.h>

#define KERNEL static __attribute__((target(CISTERN_AVX512_TARGET)))
#define STEP KERNEL inline __attribute__((always_inline))
#define VECTOR_BYTES 64
#define MATCH_WIDTH 8

STEP void widen(float *out, const int8_t *bytes)
{
    __m512i wide = _mm512_cvtepi8_epi32(_mm_loadu_si128((const void *)bytes));

    _mm512_storeu_ps(out, _mm512_cvtepi32_ps(wide));
}

STEP __m512d widen_floats(const float *values)
{
    return _mm512_cvtps_pd(_mm256_loadu_ps(values));
}

STEP uint32_t at_most(const float *values, float limit)
{
    return _mm512_cmp_ps_mask(_mm512_loadu_ps(values), _mm512_set1_ps(limit), _CMP_LE_OQ);
}

#define HAS_COMPRESS
STEP void compress(void *to, const void *from, uint32_t mask)
{
    _mm512_storeu_si512(to, _mm512_maskz_compress_epi32((__mmask16)mask, _mm512_loadu_si512(from)));
}

STEP __m512i code_terms(__m512i query, __m256i codes, bool difference)
{
    __m512i wide = _mm512_cvtepi8_epi16(codes), gap = _mm512_sub_epi16(query, wide);

    return difference ? _mm512_madd_epi16(gap, gap) : _mm512_madd_epi16(wide, query);
}

STEP int32_t sum_codes(const int16_t *query, const int8_t *codes, size_t n, bool difference)
{
    __m512i sums = _mm512_setzero_si512();
    size_t i = 0;

    for (; i + 32 <= n; i += 32)
        sums = _mm512_add_epi32(sums, code_terms(_mm512_loadu_si512(query + i),
                                                 _mm256_loadu_si256((const void *)(codes + i)),
                                                 difference));
    if (i < n)
        sums = _mm512_add_epi32(sums,
                                code_terms(_mm512_maskz_loadu_epi16(0xffff, query + i),
                                           _mm256_maskz_loadu_epi8(0xffff, codes + i), difference));
    return _mm512_reduce_add_epi32(sums);
}

STEP __m128i fold_quarters(__m512i x)
{
    __m256i half = _mm256_add_epi16(_mm512_castsi512_si256(x), _mm512_extracti64x4_epi64(x, 1));

    return _mm_add_epi16(_mm256_castsi256_si128(half), _mm256_extracti128_si256(half, 1));
}

/* Bytes are never widened. `both` adds pairs of them as words and `odd` the upper ones alone; the
 * lower ones' sums are what is left over, modulo 2^16. */
STEP void sum_block(float *sums, const uint8_t *block, const uint8_t *lookup, size_t n_bytes,
                    const uint8_t *soon)
{
    const __m512i nibble = _mm512_set1_epi8(15);
    __m512i both = _mm512_setzero_si512(), odd = both;
    size_t size = n_bytes * CISTERN_LANES;

#pragma GCC unroll 4
    for (size_t at = 0; at < size; at += 64) {
        __m512i bytes = _mm512_loadu_si512(block + at);
        __m512i low = _mm512_and_si512(bytes, nibble);
        __m512i high = _mm512_and_si512(_mm512_srli_epi16(bytes, 4), nibble);
        __m512i found =
            _mm512_add_epi8(_mm512_shuffle_epi8(_mm512_loadu_si512(lookup + at), low),
                            _mm512_shuffle_epi8(_mm512_loadu_si512(lookup + size + at), high));

        __builtin_prefetch(soon + at);
        both = _mm512_add_epi16(both, found);
        odd = _mm512_add_epi16(odd, _mm512_srli_epi16(found, 8));
    }
    __m128i odds = fold_quarters(odd);
    __m128i evens = _mm_sub_epi16(fold_quarters(both), _mm_slli_epi16(odds, 8));
    __m256i all =
        _mm256_set_m128i(_mm_unpackhi_epi16(evens, odds), _mm_unpacklo_epi16(evens, odds));

    _mm512_storeu_ps(sums, _mm512_cvtepi32_ps(_mm512_cvtepu16_epi32(all)));
}

STEP uint32_t set_words(const uint64_t *words)
{
    __m512i all = _mm512_loadu_si512(words);

    return _mm512_test_epi64_mask(all, all);
}

STEP size_t count_common(const uint64_t *a, const uint64_t *b)
{
    __m512i left = _mm512_loadu_si512(a);
    __mmask8 absent = 0xff;

#pragma GCC unroll 8
    for (size_t i = 0; i < MATCH_WIDTH; i++)
        absent = _mm512_mask_cmpneq_epi64_mask(absent, left, _mm512_set1_epi64((long long)b[i]));
    return MATCH_WIDTH - (size_t)__builtin_popcount(absent);
}

#include "simd/search_loops.h"

const struct cistern_search_kernels cistern_search_avx512 = SEARCH_LOOPS;
#endif
