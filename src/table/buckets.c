#include "table/buckets.h"

enum {
    PROBES_AT_ONCE = 32
};

/* A binary search, among `n` entries from `first`, for the first whose key is `key` or more. */
struct bisection {
    const struct cistern_filed *first;
    size_t n;
    uint64_t key;
};

static void halve(struct bisection *b)
{
    size_t half = b->n / 2;

    b->first += b->first[half - 1].key < b->key ? half : 0;
    b->n -= half;
}

static const struct cistern_filed *finish(struct bisection b)
{
    while (b.n > 1)
        halve(&b);
    return b.first + (b.n == 1 && b.first->key < b.key);
}

/* Halves all in step until each is within a cache line or two, so that their misses overlap. */
static void narrow_together(struct bisection *all, size_t n)
{
    struct bisection *wide[2 * PROBES_AT_ONCE];

    for (size_t i = 0; i < n; i++)
        wide[i] = &all[i];
    while (n) {
        size_t kept = 0;

        for (size_t i = 0; i < n; i++) {
            __builtin_prefetch(wide[i]->first + wide[i]->n / 2);
            wide[kept] = wide[i];
            kept += wide[i]->n > 8;
        }
        for (n = 0; n < kept; n++)
            halve(wide[n]);
    }
}

/* Where the entries from `key` + `past` on begin. */
static struct bisection start_bisection(const struct cistern_tables *tables, uint32_t table,
                                        uint32_t key, bool past)
{
    const uint32_t *slot = cistern_directory_slot(tables, table, key);

    return (struct bisection){ tables->entries + table * tables->n_entries + slot[0],
                               slot[1] - slot[0], (uint64_t)key + past };
}

void cistern_tables_locate(struct cistern_bucket *buckets, const struct cistern_tables *tables,
                           const struct cistern_probe *probes, size_t n_probes)
{
    struct bisection ends[2 * PROBES_AT_ONCE];

    for (size_t done = 0, n; done < n_probes; done += n) {
        n = CISTERN_MIN(n_probes - done, PROBES_AT_ONCE);
        for (size_t i = 0; i < n; i++) {
            struct cistern_probe probe = probes[done + i];
            uint32_t open = (uint32_t)(UINT64_C(0xffffffff) >> probe.bits);

            ends[2 * i] = start_bisection(tables, probe.table, probe.key & ~open, false);
            ends[2 * i + 1] = start_bisection(tables, probe.table, probe.key | open, true);
        }
        narrow_together(ends, 2 * n);
        for (size_t i = 0; i < n; i++)
            buckets[done + i] =
                (struct cistern_bucket){ finish(ends[2 * i]), finish(ends[2 * i + 1]) };
    }
}

const struct cistern_filed *cistern_bucket_seek(struct cistern_bucket bucket, uint64_t key)
{
    return finish((struct bisection){ bucket.begin, cistern_bucket_size(bucket), key });
}

struct cistern_bucket cistern_first_crowd(struct cistern_bucket coarse)
{
    for (; cistern_bucket_size(coarse) > CISTERN_CROWD; coarse.begin++)
        if (coarse.begin[CISTERN_CROWD].key == coarse.begin->key)
            return (struct cistern_bucket){
                coarse.begin, cistern_bucket_seek(coarse, coarse.begin->key + UINT64_C(1))
            };
    return (struct cistern_bucket){ coarse.end, coarse.end };
}

size_t cistern_count_entries(const struct cistern_bucket *buckets, size_t n_buckets)
{
    size_t n = 0;

    for (size_t i = 0; i < n_buckets; i++)
        n += cistern_bucket_size(buckets[i]);
    return n;
}

struct cistern_tally cistern_tally_rows(struct cistern_search *search,
                                        const struct cistern_bucket *buckets, size_t n_buckets)
{
    size_t n_entries = cistern_count_entries(buckets, n_buckets);
    size_t most = CISTERN_MIN(n_entries, search->target.rows->n) + 1;
    struct cistern_tally tally = {
        .rows = cistern_search_scratch(search, CISTERN_TALLIED_ROWS, most * sizeof *tally.rows),
        .votes = cistern_search_tallies(search, sizeof *tally.votes),
    };

    for (size_t i = 0; i < n_buckets && !search->failed; i++)
        for (const struct cistern_filed *entry = buckets[i].begin; entry < buckets[i].end;
             entry++) {
            tally.rows[tally.n] = entry->row;
            tally.n += tally.votes[entry->row]++ == 0;
        }
    search->touched += n_entries;
    return tally;
}
