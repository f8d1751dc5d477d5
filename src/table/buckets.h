/* Runs of a table's entries: finding them, and counting their rows. For the tables' own files. */
#ifndef CISTERN_TABLE_BUCKETS_H
#define CISTERN_TABLE_BUCKETS_H

#include "table/tables.h"

enum {
    CISTERN_SLOT_ENTRIES = 8, /* A cache line: the most in a slot of a directory, on average. */
    CISTERN_CROWD = 256       /* A bucket with more entries is crowded. */
};

enum {
    CISTERN_TALLIED_ROWS /* The scratch that a tally takes. */
};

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

/* The first entry whose key is `key` or more, or the end. */
const struct cistern_filed *cistern_bucket_seek(struct cistern_bucket bucket, uint64_t key);

/* The first crowded bucket of whole keys within a coarser one; or an empty one at its end. */
struct cistern_bucket cistern_first_crowd(struct cistern_bucket coarse);

size_t cistern_count_entries(const struct cistern_bucket *buckets, size_t n_buckets);

struct cistern_tally {
    uint32_t *rows; /* Each once. */
    size_t n;
    uint16_t *votes; /* By row: how many buckets have it. The caller leaves them zero. */
};

/* Has no rows if the search has failed. */
struct cistern_tally cistern_tally_rows(struct cistern_search *search,
                                        const struct cistern_bucket *buckets, size_t n_buckets);

#endif
