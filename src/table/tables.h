/* Reservoir-sampled hash tables.
 *
 * A table is every head's key, sorted, with a directory on the leading bits. A bucket is a run of
 * equal keys, and a shorter prefix is a coarser bucket, so one order serves every threshold.
 *
 * An overfull bucket is in order of a seeded priority of each id. Its first entries, the reservoir,
 * are thus a uniform sample that depends on neither arrival order nor threads, and refills after a
 * delete. The rest stay behind it: a reservoir bounds work, never what is stored.
 *
 * Sets that share boilerplate crowd into a few buckets, where a threshold search must rule out each
 * of them. Postings do that by the rarer tokens, so the rows of such buckets may have those too. */
#ifndef CISTERN_TABLE_TABLES_H
#define CISTERN_TABLE_TABLES_H

#include "base/util.h"
#include "hash/family.h"
#include "table/postings.h"

enum {
    CISTERN_SLOT_ENTRIES = 8, /* A cache line: the most in a slot of a directory, on average. */
    CISTERN_CROWD = 256       /* A bucket with more entries is crowded. */
};

struct cistern_filed {
    uint32_t key, row;
};

/* A set's size, and the parity of its tokens in each of 224 bins. Two sets differ in at least as
 * many tokens as bins, which rules out most candidates without reading them. */
struct cistern_parity {
    uint32_t size, bins[7];
};

struct cistern_tables {
    const struct cistern_model *model; /* Borrowed. */
    size_t n_entries;                  /* In each table. */
    unsigned directory_bits;
    struct cistern_filed *entries;
    uint32_t *directories;           /* For each table, 2^directory_bits + 1 positions. */
    struct cistern_parity *parities; /* By row; only under Jaccard. */
    uint64_t *crowded;               /* A bitset of rows, */
    struct cistern_postings *crowd;  /* and their postings. Both may be NULL. */
    cistern_fill fill;
    struct cistern_holdings holdings;
};

/* `keys` is what the model's family gave for the rows. */
cistern_status cistern_tables_new(struct cistern_tables **out, const struct cistern_model *model,
                                  const uint32_t *keys, const struct cistern_rows *rows,
                                  const struct cistern_copies *copies,
                                  const struct cistern_workshop *shop, cistern_error *err);
void cistern_tables_free(struct cistern_tables *tables);

/* For Jaccard tables of rows that have no postings: gives some to those in crowded buckets. */
cistern_status cistern_tables_index_crowds(struct cistern_tables *tables,
                                           const struct cistern_rows *rows,
                                           const struct cistern_copies *copies,
                                           const struct cistern_workshop *shop, cistern_error *err);

static inline size_t cistern_tables_bytes(const struct cistern_tables *tables)
{
    return tables->holdings.bytes + (tables->crowd ? tables->crowd->holdings.bytes : 0);
}

struct cistern_parity cistern_parity_of(const struct cistern_point *set);

/* False only if the two sets' Jaccard score is under `floor`. */
static inline bool cistern_may_reach(const struct cistern_parity *a, const struct cistern_parity *b,
                                     double floor)
{
    uint32_t total = a->size + b->size, gap = CISTERN_MAX(a->size, b->size) * 2 - total;
    uint32_t differing = (uint32_t)__builtin_popcount(a->bins[0] ^ b->bins[0]);
    uint64_t x[3], y[3];

    memcpy(x, a->bins + 1, sizeof x);
    memcpy(y, b->bins + 1, sizeof y);
#pragma GCC unroll 3
    for (size_t i = 0; i < 3; i++)
        differing += (uint32_t)__builtin_popcountll(x[i] ^ y[i]);
    differing = CISTERN_MAX(differing, gap);
    return (double)(total - differing) >= floor * (1 - 1e-12) * (double)(total + differing);
}

void cistern_fill_count(cistern_fill *fill, uint64_t entries, uint64_t reservoir);
void cistern_fill_add(cistern_fill *total, const cistern_fill *part);

static inline const uint32_t *cistern_directory_slot(const struct cistern_tables *tables,
                                                     uint32_t table, uint32_t key)
{
    size_t slots = ((size_t)1 << tables->directory_bits) + 1;

    return tables->directories + table * slots + (key >> (32 - tables->directory_bits));
}

struct cistern_bucket {
    const struct cistern_filed *begin, *end;
};

static inline size_t cistern_bucket_size(struct cistern_bucket bucket)
{
    return (size_t)(bucket.end - bucket.begin);
}

void cistern_tables_locate(struct cistern_bucket *buckets, const struct cistern_tables *tables,
                           const struct cistern_probe *probes, size_t n_probes);

/* Threshold search: reads the probes' buckets whole. Declines, having offered nothing, if that
 * would mean scoring more than `most` rows. */
bool cistern_tables_search(const struct cistern_tables *tables, struct cistern_search *search,
                           const struct cistern_probe *probes, size_t n_probes, size_t most);

/* Offers each row that is in some of the probes' buckets, with the share of them as its merit. */
void cistern_tables_meet(const struct cistern_tables *tables, struct cistern_search *search,
                         const struct cistern_probe *probes, size_t n_probes);

/* How far a row's threshold search goes: into so many tables, by so many bits of its own keys. */
struct cistern_depth {
    uint16_t tables;
    uint8_t bits;
    atomic_uint met; /* Has the bit of each stored segment in which it may find something. */
};

static inline unsigned cistern_part_bit(size_t part)
{
    return 1U << part % 32;
}

/* All have the same MinHash model, and `asking` may be among the stored. */
struct cistern_join {
    const struct cistern_tables *asking, **stored;
    size_t n_stored;
    struct cistern_depth *depths; /* By asking row. */
    size_t n_asking;
    double floor;
};

/* Does the first part of the threshold searches of all the asking heads at once, and adds to `met`
 * wherever a search would have anything to score. */
cistern_status cistern_tables_join(struct cistern_join *join, struct cistern_team *team,
                                   cistern_error *err);

enum {
    CISTERN_MOST_VOTE_EFFORT = 32
};

/* Top-k search: reads `effort` reservoirs' worth of each of the query's buckets, and scores the
 * rows seen most often. Declines, having offered nothing, if it sees fewer than k. */
bool cistern_tables_vote(const struct cistern_tables *tables, struct cistern_search *search,
                         double effort);

#endif
