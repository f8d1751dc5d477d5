/* The inner loops of search. search_loops.h holds each loop once; the file for an instruction set
 * supplies the few steps that a compiler cannot vectorise. All give the same bits. */
#ifndef CISTERN_SIMD_SEARCH_H
#define CISTERN_SIMD_SEARCH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "simd/isa.h"
#include "simd/tile.h"

enum {
    CISTERN_ROTATIONS = 3,   /* Rounds of a random rotation. */
    CISTERN_SWEEP_STEP = 32, /* Rows in a step of a sweep. */
    CISTERN_SWEEP_HITS = 64, /* Room that a sweep needs for its hits. */
};

struct cistern_hit {
    uint32_t at;
    float value;
};

/* Positions with a value each. Kernels may write up to 16 past the end of either array. */
struct cistern_picks {
    uint32_t *at;
    float *values;
    size_t n;
};

/* A block holds 16 sketches of `n_bytes` each: byte j of sketch i is at j * 16 + i. Then come the
 * terms of each. */
static inline size_t cistern_block_bytes(size_t n_bytes)
{
    return CISTERN_LANES * (n_bytes + sizeof(uint32_t));
}

static inline uint32_t *cistern_block_terms(const uint8_t *block, size_t n_bytes)
{
    return (uint32_t *)(block + CISTERN_LANES * n_bytes);
}

union cistern_float_word {
    float value;
    uint32_t bits;
};

/* A sketch's terms are the upper halves of two floats. Its base is rounded down, as it is a bound.
 */
static inline uint32_t cistern_sketch_terms(float base, float factor)
{
    union cistern_float_word high = { base }, low = { factor };

    return ((high.bits + (base < 0 ? 0xffff : 0)) & 0xffff0000) | (low.bits + 0x8000) >> 16;
}

static inline float cistern_sketch_base(uint32_t terms)
{
    return (union cistern_float_word){ .bits = terms & 0xffff0000 }.value;
}

static inline float cistern_sketch_factor(uint32_t terms)
{
    return (union cistern_float_word){ .bits = terms << 16 }.value;
}

/* A block to scan, whose sketches are numbered from `first`. */
struct cistern_block_visit {
    uint32_t block, first;
    float offset, error;
};

/* A sketch's value is base + offset - factor * (sum * slope + zero + sigmas * error), where `sum`
 * adds one entry of the lookup tables for each of its nibbles. */
struct cistern_sketch_scan {
    const uint8_t *blocks;
    size_t n_bytes;        /* A multiple of 4. */
    const uint8_t *lookup; /* 16 entries for each low nibble, then for each high one. */
    float slope, zero, sigmas;
    float limit;
    size_t ahead; /* A block is asked for this many visits before it is scanned. */
};

/* A row's sum is sums[row] plus its byte of each column times that column's weight. The columns
 * are not read where they cannot take any sum to `least`. */
struct cistern_weight_sweep {
    float *sums; /* Zeroed as they are read. */
    const int8_t *const *columns;
    const float *weights;
    size_t n_columns;
    const int8_t *lengths; /* By row. The columns add at most this times `reach`. */
    float reach, least;
};

struct cistern_search_kernels {
    /* Exact scores. */
    double (*dot)(const float *a, const float *b, size_t n);
    double (*squared_distance)(const float *a, const float *b, size_t n);
    size_t (*intersect)(const uint64_t *a, size_t n_a, const uint64_t *b, size_t n_b);

    /* From here on, counts of elements are multiples of 16. The product must fit 32 bits. */
    int32_t (*code_dot)(const int16_t *query, const int8_t *codes, size_t n);

    /* Rounds x * factor, which must fit, to the nearest. */
    void (*round_wide)(int16_t *out, const float *x, float factor, size_t n);

    /* The squared distance, where the query's values are within 255 of zero. */
    int32_t (*code_distance)(const int16_t *query, const int8_t *codes, size_t n);

    /* out = (x - origin) * gain, for any n. True if each x is a whole number within 255 of the
     * origin, which is whole. */
    bool (*shift)(float *out, const float *x, float origin, float gain, size_t n);

    /* An orthogonal map, given CISTERN_ROTATIONS * n signs. n is a multiple of 32. */
    void (*rotate)(float *x, const float *signs, size_t n);

    /* Writes the sign bits of x - origin to every 16th byte. sums: its squared length, its sum of
     * magnitudes, and the dot product of `origin` with the signs. */
    void (*sketch)(uint8_t *bytes, float sums[3], const float *x, const float *origin, size_t n);

    /* Fills n * 4 bytes so that the dot product of `x` with a sketch's signs is about
     * sum * *step + *zero. No sum passes 65,535. */
    void (*make_lookup)(uint8_t *lookup, float *step, float *zero, const float *x, size_t n);

    /* Appends the sketches of `n` visits whose value is at most the limit. Of the visits, which
     * go on to `n_planned`, the caller has asked for the first scan->ahead. */
    void (*scan_sketches)(struct cistern_picks *picks, const struct cistern_sketch_scan *scan,
                          const struct cistern_block_visit *visits, size_t n, size_t n_planned);

    /* These take any n, and read up to 16 past it. */
    size_t (*count_at_most)(const float *values, size_t n, float limit);

    /* Narrows [*low, *high] to the span of the values. */
    void (*clamp)(float *low, float *high, const float *values, size_t n);

    /* Sets `to` to those of `from` whose value is in (above, limit]. The two may be the same. */
    void (*pick)(struct cistern_picks *to, const struct cistern_picks *from, float above,
                 float limit);

    /* Sets `to` to `from` in ascending order. Quadratic, but without a branch: for a few dozen. */
    void (*order)(struct cistern_picks *to, const struct cistern_picks *from);

    /* out = scale * a - 2 * b + shift. Returns the least. */
    float (*combine)(float *out, const float *a, float scale, const float *b, float shift,
                     size_t n);

    /* Adds the tallies of the tile's lines to their counts, and leaves zeros. */
    void (*add_tallies)(const struct cistern_tile *tile, uint8_t *tallies);

    /* Adds a group of bitmaps from word `begin` on. The caller has asked for its lead, and this
     * asks for that of the `next` group. add_tallies() must have come first. */
    void (*add_bitmaps)(const struct cistern_tile *tile, const uint64_t *const *maps,
                        const uint64_t *const *next, size_t begin);

    /* Writes the highest count of each line in use. */
    void (*find_peaks)(uint32_t peaks[CISTERN_TILE_LINES], const struct cistern_tile *tile);

    /* Gives the lines in use that have a count of their `least` or more, and writes for each a mask
     * of the words that have one. */
    uint64_t (*sift_lines)(uint8_t masks[CISTERN_TILE_LINES], const struct cistern_tile *tile,
                           const int32_t least[CISTERN_TILE_LINES]);

    /* Writes the rows that reach the bar, and returns how many. It stops early, having moved *row,
     * once it has a few, so that the caller can raise the bar. */
    size_t (*sweep_weights)(struct cistern_hit *hits, const struct cistern_weight_sweep *sweep,
                            size_t *row, size_t end);
};

extern const struct cistern_search_kernels cistern_search_scalar, cistern_search_neon,
    cistern_search_avx2, cistern_search_avx512;

static inline const struct cistern_search_kernels *cistern_search_kernels(enum cistern_isa isa)
{
#if defined(__x86_64__)
    if (isa == CISTERN_AVX512)
        return &cistern_search_avx512;
    if (isa == CISTERN_AVX2)
        return &cistern_search_avx2;
#elif defined(__aarch64__)
    if (isa == CISTERN_NEON)
        return &cistern_search_neon;
#endif
    (void)isa;
    return &cistern_search_scalar;
}

/* Asks for the cache lines that hold the bytes. GCC takes a function that only prefetches to have
 * no effect, and drops the calls to it; the empty statement prevents that. */
static inline void cistern_prefetch(const void *bytes, size_t size)
{
    const char *at = bytes, *end = at + size;

    __asm__ volatile("");
    for (at -= (uintptr_t)at % 64; at < end; at += 64)
        __builtin_prefetch(at);
}

#endif
