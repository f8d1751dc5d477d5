/* One-permutation MinHash: the arithmetic that the host and a device share.
 *
 * Each token falls in one bin, which keeps its least value. Hash h of table t is bin
 * h * tables + t. An empty bin borrows from the first filled one in a random order of its own,
 * which is Shrivastava's optimal densification. The order is given by ranks, not by a sequence of
 * tries, so the work is a few vector instructions for each filled bin however few those are. */
#ifndef CISTERN_CL_MINHASH_H
#define CISTERN_CL_MINHASH_H

#include "mix.h"

#define CISTERN_EMPTY_BIN 0xffffffffU
#define CISTERN_BIN_MASK 0x1fffU /* Holds the number of any bin. */

enum {
    CISTERN_KEY_FIELDS = 4
};

static inline uint64_t cistern_token_hash(uint64_t token, uint64_t salt)
{
    return cistern_mix(token ^ salt);
}

/* Never CISTERN_EMPTY_BIN, and independent of the bin, which comes from the upper half. */
static inline uint32_t cistern_token_value(uint64_t hash)
{
    return (uint32_t)hash >> 1;
}

/* A bin's `lender` is random, with the bin's number in its low bits; its `borrower` is random and
 * odd. The least rank names the bin to borrow from. */
static inline uint32_t cistern_lender_rank(uint32_t lender, uint32_t borrower)
{
    return (lender * borrower & ~CISTERN_BIN_MASK) | (lender & CISTERN_BIN_MASK);
}

/* A key has fields of 14, 6, 6 and 6 bits. Each is cut from a digest of the table's hashes so far,
 * so keys that differ in one field are unrelated in the later ones. */
static inline uint32_t cistern_field_end(uint32_t field)
{
    return 14 + 6 * field;
}

static inline uint32_t cistern_field_mask(uint32_t field)
{
    return (field ? 0x3fU : 0x3fffU) << (32 - cistern_field_end(field));
}

/* How many of a table's hashes a field covers. */
static inline uint32_t cistern_field_hashes(uint32_t field, uint32_t hashes)
{
    return (hashes * (field + 1) + CISTERN_KEY_FIELDS - 1) / CISTERN_KEY_FIELDS;
}

static inline uint32_t cistern_digest_bin(uint32_t digest, uint32_t value)
{
    return cistern_mix32(digest + value);
}

#endif
