/* An exact inverted index for Jaccard and for sparse cosine: the peer that set search must beat.
 *
 * The caller numbers tokens from rarest to commonest, sorts each row's tokens, and orders rows by
 * size. Cosine rows have unit length and positive values.
 *
 * A query adds its tokens' postings into the narrowest counters that hold its size, and then visits
 * either the rows it touched or, if they are many, all counters a block at a time. With `prune`,
 * it first scores a few rows that share its rarest tokens. That floor rules out rows by size and
 * lets it skip its commonest tokens (MaxScore), which are then checked only in rows that can still
 * win. With `bitmaps`, common tokens are added 64 rows at a time.
 *
 * Each thread has its own scratch, which is all zeros between queries. */

#include <math.h>
#include <omp.h>
#include <stdint.h>
#include <string.h>
#ifdef __AVX2__
#include <immintrin.h>
#endif

/* Each caller passes a constant counter kind, so inlining makes a loop for each kind. */
#define SPECIALISED static inline __attribute__((always_inline))

enum {
    BLOCK = 64,
    MOST_K = 32,
    SEED_POSTINGS = 512,
    LONG_LIST = 256,
    SWEEP_SHARE = 12
};
enum counter {
    BYTE,
    SHORT,
    FLOAT
};
static const float slack = 0.99999F; /* Keeps a bound a bound, despite rounding. */

struct matrix {
    const int64_t *offsets;
    const uint32_t *columns;
    const float *values; /* NULL for sets. */
    int64_t n_rows;
};

struct index {
    struct matrix rows, postings;
    const uint32_t *sizes;   /* Of each row, padded to whole blocks. */
    const float *heaviest;   /* Cosine: each token's greatest value. */
    const uint64_t *bitmaps; /* A word a block, for each token from first_bitmap on. */
    int64_t first_bitmap, n_blocks;
    float *counters;   /* Scratch: n_blocks x BLOCK a thread. */
    uint32_t *touched; /* Scratch: (n_blocks + 1) x BLOCK a thread. */
    float *weights;    /* Scratch: one a token a thread. */
};

struct options {
    int k, threads;
    float threshold;
    float prune; /* The share of the floor that skipped tokens may be worth, from 0 to 1. */
    bool bitmaps;
};

struct search {
    const struct index *index;
    const uint32_t *tokens;
    const float *values;
    uint32_t size;
    void *counters;
    uint32_t *touched, n_touched;
    float *weights;
    uint32_t first_row, end_row; /* Rows outside are too small or too large to win. */
    uint32_t first_skipped;      /* Tokens with this id or more are not in the counters. */
    float skipped;               /* The most that they can add to an overlap. */
    float floor;                 /* The least score that is still of use. */
    int k, n_best;
    float scores[MOST_K];
    uint32_t best[MOST_K];
};

SPECIALISED float count_of(const struct search *s, size_t row, enum counter kind)
{
    if (kind == FLOAT)
        return ((const float *)s->counters)[row];
    return (float)(kind == BYTE ? ((const uint8_t *)s->counters)[row]
                                : ((const uint16_t *)s->counters)[row]);
}

SPECIALISED void clear(struct search *s, size_t row, size_t n, enum counter kind)
{
    memset((char *)s->counters + (row << kind), 0, n << kind);
}

/* Adds to a row's counter, and says whether that was zero. */
SPECIALISED bool add(void *counters, uint32_t row, float amount, enum counter kind)
{
    if (kind == BYTE)
        return ((uint8_t *)counters)[row]++ == 0;
    if (kind == SHORT)
        return ((uint16_t *)counters)[row]++ == 0;
    float before = ((float *)counters)[row];
    ((float *)counters)[row] = before + amount;
    return before == 0;
}

static int64_t first_at_least(const uint32_t *sorted, int64_t begin, int64_t end, uint32_t value)
{
    while (begin < end) {
        int64_t middle = (begin + end) / 2;
        bool below = sorted[middle] < value;

        begin = below ? middle + 1 : begin;
        end = below ? end : middle;
    }
    return begin;
}

static int64_t n_postings(const struct search *s, uint32_t i)
{
    const int64_t *offset = s->index->postings.offsets + s->tokens[i];

    return offset[1] - offset[0];
}

SPECIALISED void add_postings(struct search *s, uint32_t i, bool track, enum counter kind)
{
    const struct matrix *postings = &s->index->postings;
    const uint32_t *restrict rows = postings->columns;
    const float *values = kind == FLOAT && s->values ? postings->values : nullptr;
    int64_t begin = postings->offsets[s->tokens[i]], end = begin + n_postings(s, i);
    uint32_t *touched = s->touched, n_touched = s->n_touched;
    float weight = values ? s->values[i] : 1;
    void *counters = s->counters;

    if (end - begin > LONG_LIST && s->end_row - s->first_row < s->index->rows.n_rows) {
        begin = first_at_least(rows, begin, end, s->first_row);
        end = first_at_least(rows, begin, end, s->end_row);
    }
#pragma GCC unroll 4
    for (int64_t at = begin; at < end; at++) {
        uint32_t row = rows[at];
        bool first = add(counters, row, values ? weight * values[at] : 1, kind);

        if (track) {
            touched[n_touched] = row;
            n_touched += first;
        }
    }
    s->n_touched = n_touched;
}

SPECIALISED void add_bits(void *counters, size_t block, uint64_t bits, enum counter kind)
{
#ifdef __AVX512BW__
    __m512i *at = (__m512i *)counters + (block << kind), minus_one = _mm512_set1_epi8(-1);

    if (kind == BYTE) {
        at[0] = _mm512_mask_sub_epi8(at[0], bits, at[0], minus_one);
    } else {
        at[0] = _mm512_mask_sub_epi16(at[0], (__mmask32)bits, at[0], minus_one);
        at[1] = _mm512_mask_sub_epi16(at[1], (__mmask32)(bits >> 32), at[1], minus_one);
    }
#elifdef __AVX2__
    __m256i *at = (__m256i *)counters + (2 * block << kind);
    __m256i byte_of =
        _mm256_setr_epi64x(0, 0x0101010101010101, 0x0202020202020202, 0x0303030303030303);
    __m256i bit_of = kind == BYTE ? _mm256_set1_epi64x((long long)0x8040201008040201)
                                  : _mm256_setr_epi16(1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024,
                                                      2048, 4096, 8192, 16384, INT16_MIN);

    for (int i = 0; kind == BYTE && i < 2; i++) {
        __m256i own = _mm256_shuffle_epi8(_mm256_set1_epi32((int)(bits >> 32 * i)), byte_of);

        at[i] = _mm256_sub_epi8(at[i], _mm256_cmpeq_epi8(own & bit_of, bit_of));
    }
    for (int i = 0; kind == SHORT && i < 4; i++) {
        __m256i own = _mm256_set1_epi16((short)(bits >> 16 * i));

        at[i] = _mm256_sub_epi16(at[i], _mm256_cmpeq_epi16(own & bit_of, bit_of));
    }
#else
    for (; bits; bits &= bits - 1)
        add(counters, (uint32_t)(block * BLOCK) + (uint32_t)__builtin_ctzll(bits), 1, kind);
#endif
}

SPECIALISED void add_bitmap(struct search *s, uint32_t token, enum counter kind)
{
    const struct index *index = s->index;
    const uint64_t *bitmap = index->bitmaps + (token - index->first_bitmap) * index->n_blocks;
    size_t end = (s->end_row + BLOCK - 1) / BLOCK;
    void *counters = s->counters;

    for (size_t block = s->first_row / BLOCK; block < end; block++)
        add_bits(counters, block, bitmap[block], kind);
}

static float score_of(const struct search *s, uint32_t row, float overlap)
{
    return s->values ? overlap : overlap / ((float)(s->size + s->index->sizes[row]) - overlap);
}

/* The least count with which a row of this size, or a larger one, can reach the floor. */
static float count_needed(const struct search *s, uint32_t size)
{
    float overlap = s->values ? s->floor : s->floor / (1 + s->floor) * (float)(s->size + size);

    return overlap * slack - s->skipped;
}

/* The row's overlap with those of the query's tokens whose ids are `first` or more. */
static float overlap_from(const struct search *s, uint32_t row, uint32_t first)
{
    const struct matrix *rows = &s->index->rows;
    int64_t begin = rows->offsets[row];
    float sum = 0;

    for (int64_t at = rows->offsets[row + 1] - 1; at >= begin && rows->columns[at] >= first; at--)
        sum += s->weights[rows->columns[at]] * (rows->values ? rows->values[at] : 1);
    return sum;
}

static void offer(struct search *s, uint32_t row, float score)
{
    if (score < s->floor || (s->n_best == s->k && score <= s->scores[s->k - 1]))
        return;
    int at = s->n_best < s->k ? s->n_best++ : s->k - 1;

    for (; at > 0 && s->scores[at - 1] < score; at--) {
        s->scores[at] = s->scores[at - 1];
        s->best[at] = s->best[at - 1];
    }
    s->scores[at] = score;
    s->best[at] = row;
    if (s->n_best == s->k)
        s->floor = s->scores[s->k - 1];
}

static void consider(struct search *s, uint32_t row, float count)
{
    if (count < count_needed(s, s->index->sizes[row]))
        return;
    if (s->skipped > 0)
        count += overlap_from(s, row, s->first_skipped);
    offer(s, row, score_of(s, row, count));
}

SPECIALISED void visit_touched(struct search *s, enum counter kind)
{
    float needed = count_needed(s, 0);

    for (uint32_t i = 0; i < s->n_touched; i++) {
        uint32_t row = s->touched[i];
        float count = count_of(s, row, kind);

        clear(s, row, 1, kind);
        if (count >= needed) {
            consider(s, row, count);
            needed = count_needed(s, 0);
        }
    }
    s->n_touched = 0;
}

/* Gives a bit for each counter of a block that is positive and at least `needed`. */
SPECIALISED uint64_t reaching(const struct search *s, size_t block, float needed, enum counter kind)
{
    uint64_t bits = 0;
    float least = kind == FLOAT ? needed : ceilf(needed);

    if (least <= 0)
        least = kind == FLOAT ? 1e-30F : 1;
#ifdef __AVX512BW__
    const __m512i *at = (const __m512i *)s->counters + (block << kind);

    if (kind == BYTE)
        return least > UINT8_MAX ? 0
                                 : _mm512_cmpge_epu8_mask(*at, _mm512_set1_epi8((char)(int)least));
    for (int i = 0; kind == SHORT && least <= UINT16_MAX && i < 2; i++)
        bits |= (uint64_t)_mm512_cmpge_epu16_mask(at[i], _mm512_set1_epi16((short)(int)least))
                << 32 * i;
    for (int i = 0; kind == FLOAT && i < 4; i++)
        bits |= (uint64_t)_mm512_cmple_ps_mask(_mm512_set1_ps(least), (__m512)at[i]) << 16 * i;
#elifdef __AVX2__
    const __m256i *at = (const __m256i *)s->counters + (2 * block << kind);
    __m256i bytes = _mm256_set1_epi8((char)(int)least),
            shorts = _mm256_set1_epi16((short)(int)least);

    for (int i = 0; kind == BYTE && least <= UINT8_MAX && i < 2; i++) {
        __m256i reach = _mm256_cmpeq_epi8(_mm256_max_epu8(at[i], bytes), at[i]);

        bits |= (uint64_t)(uint32_t)_mm256_movemask_epi8(reach) << 32 * i;
    }
    for (int i = 0; kind == SHORT && least <= UINT16_MAX && i < 4; i++) {
        __m256i reach = _mm256_cmpeq_epi16(_mm256_max_epu16(at[i], shorts), at[i]);

        bits |= (uint64_t)_pext_u32((uint32_t)_mm256_movemask_epi8(reach), 0x55555555) << 16 * i;
    }
    for (int i = 0; kind == FLOAT && i < 8; i++)
        bits |= (uint64_t)_mm256_movemask_ps((__m256)((__m256)at[i] >= least)) << 8 * i;
#else
    for (size_t i = 0; i < BLOCK; i++)
        bits |= (uint64_t)(count_of(s, block * BLOCK + i, kind) >= least) << i;
#endif
    return bits;
}

SPECIALISED void sweep_blocks(struct search *s, size_t block, size_t end, enum counter kind)
{
    for (; block < end; block++) {
        uint64_t bits = reaching(s, block, count_needed(s, s->index->sizes[block * BLOCK]), kind);

        for (; bits; bits &= bits - 1) {
            uint32_t row = (uint32_t)(block * BLOCK) + (uint32_t)__builtin_ctzll(bits);

            consider(s, row, count_of(s, row, kind));
        }
        clear(s, block * BLOCK, BLOCK, kind);
    }
}

/* Starts among rows of the query's own size, where the floor rises soonest. */
SPECIALISED void sweep(struct search *s, enum counter kind)
{
    const struct index *index = s->index;
    size_t start = (size_t)first_at_least(index->sizes, 0, index->rows.n_rows, s->size) / BLOCK;

    sweep_blocks(s, start, (size_t)index->n_blocks, kind);
    sweep_blocks(s, 0, start, kind);
}

/* Raises the floor to the k-th best whole score among rows that do best on the rarest tokens. */
SPECIALISED void seed_floor(struct search *s, enum counter kind)
{
    struct search seed = *s;
    int64_t volume = 0;

    seed.k = MOST_K < 2 * s->k ? MOST_K : 2 * s->k;
    seed.floor = 0;
    for (uint32_t i = 0; i < s->size && volume < SEED_POSTINGS; i++) {
        volume += n_postings(s, i);
        add_postings(&seed, i, true, kind);
    }
    visit_touched(&seed, kind);
    for (int i = 0; i < seed.n_best; i++)
        offer(s, seed.best[i], score_of(s, seed.best[i], overlap_from(s, seed.best[i], 0)));
    s->floor *= s->n_best == s->k ? slack : 1;
    s->n_best = 0;
}

static void bound_sizes(struct search *s)
{
    const struct index *index = s->index;
    float least = (float)s->size * s->floor * slack, most = (float)s->size / (s->floor * slack);

    s->first_row = (uint32_t)first_at_least(index->sizes, 0, s->end_row, (uint32_t)ceilf(least));
    s->end_row =
        (uint32_t)first_at_least(index->sizes, 0, s->end_row, (uint32_t)fminf(most + 1, 1e9F));
}

/* Skips the commonest tokens while they alone stay under `limit`. Gives how many are left. */
static uint32_t skip_common(struct search *s, float limit)
{
    float squares = 0, products = 0;
    uint32_t n = s->size;

    for (; n > 0; n--) {
        float worth = (float)(s->size - n + 1);

        if (s->values) {
            squares += s->values[n - 1] * s->values[n - 1];
            products += s->values[n - 1] * s->index->heaviest[s->tokens[n - 1]];
            worth = fminf(sqrtf(squares), products);
        }
        if (worth >= limit * slack * (s->values ? 1 : (float)s->size))
            break;
        s->skipped = worth;
        s->first_skipped = s->tokens[n - 1];
    }
    return n;
}

SPECIALISED void search_with(struct search *s, const struct options *options, enum counter kind)
{
    if (options->prune > 0 && options->threshold == 0)
        seed_floor(s, kind);
    if (s->floor > 0 && !s->values)
        bound_sizes(s);
    uint32_t n = skip_common(s, options->prune * s->floor);
    int64_t volume = 0;

    for (uint32_t i = 0; i < n; i++)
        volume += n_postings(s, i);
    if (volume * SWEEP_SHARE < s->index->rows.n_rows) {
        for (uint32_t i = 0; i < n; i++)
            add_postings(s, i, true, kind);
        visit_touched(s, kind);
        return;
    }
    for (uint32_t i = 0; i < n; i++) {
        if (kind != FLOAT && options->bitmaps && s->tokens[i] >= s->index->first_bitmap)
            add_bitmap(s, s->tokens[i], kind);
        else
            add_postings(s, i, false, kind);
    }
    sweep(s, kind);
}

static void search(struct search *s, const struct options *options)
{
    for (uint32_t i = 0; options->prune > 0 && i < s->size; i++)
        s->weights[s->tokens[i]] = s->values ? s->values[i] : 1;
    if (s->values || s->size > UINT16_MAX)
        search_with(s, options, FLOAT);
    else if (s->size > UINT8_MAX)
        search_with(s, options, SHORT);
    else
        search_with(s, options, BYTE);
    for (uint32_t i = 0; options->prune > 0 && i < s->size; i++)
        s->weights[s->tokens[i]] = 0;
}

void inverted_search(const struct index *index, int64_t *found, const struct matrix *queries,
                     const struct options *options);

/* Writes the k best rows of each query to `found`, best first and then -1. k is at most MOST_K. */
void inverted_search(const struct index *index, int64_t *found, const struct matrix *queries,
                     const struct options *options)
{
#pragma omp parallel for schedule(dynamic, 64) num_threads(options->threads)
    for (int64_t q = 0; q < queries->n_rows; q++) {
        int64_t thread = omp_get_thread_num(), begin = queries->offsets[q];
        struct search s = {
            .index = index,
            .tokens = queries->columns + begin,
            .values = queries->values ? queries->values + begin : nullptr,
            .size = (uint32_t)(queries->offsets[q + 1] - begin),
            .counters = index->counters + thread * index->n_blocks * BLOCK,
            .touched = index->touched + thread * (index->n_blocks + 1) * BLOCK,
            .weights = index->weights + thread * index->postings.n_rows,
            .end_row = (uint32_t)index->rows.n_rows,
            .floor = options->threshold,
            .k = options->k,
        };

        search(&s, options);
        for (int i = 0; i < s.k; i++)
            found[q * s.k + i] = i < s.n_best ? (int64_t)s.best[i] : -1;
    }
}
