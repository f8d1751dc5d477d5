/* Sets of rows, as arrays of 64-bit words. Bits past the last row are zero. */
#ifndef CISTERN_BASE_BITSET_H
#define CISTERN_BASE_BITSET_H

#include <stddef.h>
#include <stdint.h>

static inline size_t cistern_bitset_words(size_t n_bits)
{
    return (n_bits + 63) / 64;
}

static inline bool cistern_bit(const uint64_t *bits, size_t i)
{
    return bits[i / 64] >> (i % 64) & 1;
}

static inline void cistern_bit_set(uint64_t *bits, size_t i)
{
    bits[i / 64] |= (uint64_t)1 << (i % 64);
}

static inline void cistern_bit_clear(uint64_t *bits, size_t i)
{
    bits[i / 64] &= ~((uint64_t)1 << (i % 64));
}

static inline void cistern_bitset_or(uint64_t *bits, const uint64_t *other, size_t n_words)
{
#pragma omp simd
    for (size_t i = 0; i < n_words; i++)
        bits[i] |= other[i];
}

static inline void cistern_bitset_and(uint64_t *bits, const uint64_t *other, size_t n_words)
{
#pragma omp simd
    for (size_t i = 0; i < n_words; i++)
        bits[i] &= other[i];
}

/* Adds up pairs, nibbles and then bytes: every instruction set does that in vectors, and a build
 * for any x86-64 would call a function for each word's popcount. */
static inline size_t cistern_bitset_count(const uint64_t *bits, size_t n_words)
{
    uint64_t count = 0;

#pragma omp simd reduction(+ : count)
    for (size_t i = 0; i < n_words; i++) {
        uint64_t sums = bits[i] - (bits[i] >> 1 & 0x5555555555555555);

        sums = (sums & 0x3333333333333333) + (sums >> 2 & 0x3333333333333333);
        sums = (sums + (sums >> 4)) & 0x0f0f0f0f0f0f0f0f;
        sums += sums >> 8;
        sums += sums >> 16;
        count += (sums + (sums >> 32)) & 0x7f;
    }
    return count;
}

static inline bool cistern_bitset_any(const uint64_t *bits, size_t n_words)
{
    for (size_t i = 0; i < n_words; i++)
        if (bits[i])
            return true;
    return false;
}

/* The first clear bit from `i` on, or `n_bits`. NULL stands for a set with every bit clear. */
static inline size_t cistern_next_clear(const uint64_t *bits, size_t i, size_t n_bits)
{
    for (; bits && i < n_bits; i = (i | 63) + 1) {
        uint64_t clear = ~bits[i / 64] >> (i % 64);

        if (clear) {
            i += (size_t)__builtin_ctzll(clear);
            break;
        }
    }
    return i < n_bits ? i : n_bits;
}

#endif
