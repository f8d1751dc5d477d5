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
#include "table/parity.h"
#include "table/postings.h"

struct cistern_filed {
    uint32_t key, row;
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

void cistern_fill_count(cistern_fill *fill, uint64_t entries, uint64_t reservoir);
void cistern_fill_add(cistern_fill *total, const cistern_fill *part);

/* Threshold search: reads the probes' buckets whole. Declines, having offered nothing, if that
 * would mean scoring more than `most` rows. */
bool cistern_tables_search(const struct cistern_tables *tables, struct cistern_search *search,
                           const struct cistern_probe *probes, size_t n_probes, size_t most);

/* Offers each row that is in some of the probes' buckets, with the share of them as its merit. */
void cistern_tables_meet(const struct cistern_tables *tables, struct cistern_search *search,
                         const struct cistern_probe *probes, size_t n_probes);

enum {
    CISTERN_MOST_VOTE_EFFORT = 32
};

/* Top-k search: reads `effort` reservoirs' worth of each of the query's buckets, and scores the
 * rows seen most often. Declines, having offered nothing, if it sees fewer than k. */
bool cistern_tables_vote(const struct cistern_tables *tables, struct cistern_search *search,
                         double effort);

#endif
