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

/* For each mask of 8 lanes, the numbers of those that it names, in a nibble each. */
#define PLACE(m, lane)                                                                             \
    (((m) >> (lane) & 1U) * (lane) << 4 * __builtin_popcount((m) % (1U << (lane))))
#define PLACES(m)                                                                                  \
    (PLACE(m, 1) | PLACE(m, 2) | PLACE(m, 3) | PLACE(m, 4) | PLACE(m, 5) | PLACE(m, 6) |           \
     PLACE(m, 7))
#define PLACES_4(m) PLACES(m), PLACES((m) + 1), PLACES((m) + 2), PLACES((m) + 3)
#define PLACES_16(m) PLACES_4(m), PLACES_4((m) + 4), PLACES_4((m) + 8), PLACES_4((m) + 12)
#define PLACES_64(m) PLACES_16(m), PLACES_16((m) + 16), PLACES_16((m) + 32), PLACES_16((m) + 48)
static const uint32_t places[] = { PLACES_64(0), PLACES_64(64), PLACES_64(128), PLACES_64(192) };

STEP __m256i compressed(__m256i words, uint32_t mask)
{
    return _mm256_permutevar8x32_epi32(
        words, _mm256_srlv_epi32(_mm256_set1_epi32((int)places[mask]),
                                 _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28)));
}

#define HAS_COMPRESS
STEP void compress(void *to, const void *from, uint32_t mask)
{
    __m256i low = load(from), high = load((const uint32_t *)from + 8);

    _mm256_storeu_si256(to, compressed(low, mask & 0xff));
    _mm256_storeu_si256((void *)((uint32_t *)to + __builtin_popcount(mask & 0xff)),
                        compressed(high, mask >> 8));
}

STEP int32_t sum_codes(const int16_t *query, const int8_t *codes, size_t n, bool difference)
{
    __m256i sums = _mm256_setzero_si256();

#pragma GCC unroll 2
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

STEP __m256i look_up(const uint8_t *bytes, const uint8_t *lookup, size_t size)
{
    const __m256i nibble = _mm256_set1_epi8(15);
    __m256i low = _mm256_and_si256(load(bytes), nibble);
    __m256i high = _mm256_and_si256(_mm256_srli_epi16(load(bytes), 4), nibble);

    return _mm256_add_epi8(_mm256_shuffle_epi8(load(lookup), low),
                           _mm256_shuffle_epi8(load(lookup + size), high));
}

STEP void sum_block(float *sums, const uint8_t *block, const uint8_t *lookup, size_t n_bytes,
                    const uint8_t *soon)
{
    __m256i both = _mm256_setzero_si256(), odd = both;
    size_t size = n_bytes * CISTERN_LANES;

    for (size_t at = 0; at < size; at += 64) {
        __m256i first = look_up(block + at, lookup + at, size),
                second = look_up(block + at + 32, lookup + at + 32, size);

        __builtin_prefetch(soon + at);
        both = _mm256_add_epi16(both, _mm256_add_epi16(first, second));
        odd = _mm256_add_epi16(
            odd, _mm256_add_epi16(_mm256_srli_epi16(first, 8), _mm256_srli_epi16(second, 8)));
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
