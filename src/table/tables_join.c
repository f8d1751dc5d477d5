/* Joining one segment's tables with those of others. One search at a time misses the cache at every
 * bucket, and most searches for near-copies find nothing. A join reads the same buckets in order.
 *
 * It goes by slices of the keys. The asking keys of a slice set bits in a sieve that fits the first
 * cache, and every stored segment's slice runs through that. So the asking side is read once,
 * however many segments there are, and most stored entries cost one test of a bit. */
#include "table/tables.h"

enum {
    SIEVE_BITS = 18,
    SIEVE_WORDS = (1 << SIEVE_BITS) / 64,
    SPARSENESS_BITS = 7, /* About one bit in 128 is set. */
    SIFTED_AT_ONCE = 512
};

struct asker {
    struct cistern_parity parity;
    uint32_t bucket, row;
};

/* The rows of one slice that search at one depth. */
struct sieve {
    const struct cistern_join *join;
    unsigned open_bits, unsifted_bits; /* Of a key: past its bucket, and past its bit. */
    struct asker *askers;              /* In order of their buckets. */
    size_t n_askers;
    uint64_t words[SIEVE_WORDS];
    uint32_t firsts[SIEVE_WORDS]; /* For each word that is not zero, its first asker. */
};

static unsigned slice_bits(const struct cistern_join *join)
{
    unsigned bits = cistern_log2_ceil(join->asking->n_entries) + SPARSENESS_BITS;

    return CISTERN_MIN(CISTERN_MAX(bits, SIEVE_BITS), 32) - SIEVE_BITS;
}

static uint32_t bit_of(const struct sieve *sieve, uint32_t key)
{
    return (key >> sieve->unsifted_bits) % (1 << SIEVE_BITS);
}

static uint32_t bucket_of(const struct sieve *sieve, const struct cistern_filed *entry)
{
    return entry->key >> sieve->open_bits;
}

static void fill(struct sieve *sieve, struct cistern_bucket slice, uint32_t table, unsigned bits)
{
    const struct cistern_join *join = sieve->join;
    struct asker *askers = sieve->askers;
    size_t n = 0;

    sieve->open_bits = 32 - bits;
    sieve->unsifted_bits = 32 - CISTERN_MIN(bits, slice_bits(join) + SIEVE_BITS);
    for (const struct cistern_filed *entry = slice.begin; entry < slice.end; entry++) {
        const struct cistern_depth *depth = &join->depths[entry->row];

        askers[n].bucket = entry->key;
        askers[n].row = entry->row;
        n += (size_t)(depth->bits == bits) & (table < depth->tables);
    }
    memset(sieve->words, 0, sizeof sieve->words);
    for (sieve->n_askers = n; n-- > 0;) {
        uint32_t bit = bit_of(sieve, askers[n].bucket);

        cistern_bit_set(sieve->words, bit);
        sieve->firsts[bit / 64] = (uint32_t)n;
        askers[n].bucket >>= sieve->open_bits;
        askers[n].parity = join->asking->parities[askers[n].row];
    }
}

static void meet(const struct sieve *sieve, const struct asker *asker, size_t part)
{
    atomic_uint *met = &sieve->join->depths[asker->row].met;

    if (!(atomic_load_explicit(met, memory_order_relaxed) & cistern_part_bit(part)))
        atomic_fetch_or_explicit(met, cistern_part_bit(part), memory_order_relaxed);
}

/* Lists the entries that may share a bucket with an asker, and asks for their parities. */
static size_t sift(const struct cistern_filed **hits, const struct sieve *sieve,
                   const struct cistern_tables *stored, struct cistern_bucket some)
{
    size_t n = 0;

#pragma GCC unroll 4
    for (const struct cistern_filed *entry = some.begin; entry < some.end; entry++) {
        hits[n] = entry;
        n += cistern_bit(sieve->words, bit_of(sieve, entry->key));
    }
    for (size_t i = 0; i < n; i++)
        cistern_prefetch(&stored->parities[hits[i]->row], 1);
    return n;
}

/* How far the join with one stored slice has come. */
struct progress {
    size_t part;
    const struct cistern_filed *end;
    const struct asker *first;         /* Earlier ones have lower buckets. */
    const struct cistern_filed *crowd; /* In the last bucket that was crowded, or NULL. */
};

/* A search of its own is quicker in a crowded bucket, so its askers meet without a comparison. */
static void compare(const struct sieve *sieve, struct progress *progress,
                    const struct cistern_filed *hit)
{
    const struct cistern_tables *stored = sieve->join->stored[progress->part];
    const struct asker *asker = sieve->askers + sieve->firsts[bit_of(sieve, hit->key) / 64];
    const struct asker *end = sieve->askers + sieve->n_askers;
    uint32_t bucket = bucket_of(sieve, hit);
    uint32_t itself = stored == sieve->join->asking ? hit->row : CISTERN_NO_ROW;

    if (progress->crowd && bucket_of(sieve, progress->crowd) == bucket)
        return;
    for (asker = CISTERN_MAX(asker, progress->first); asker < end && asker->bucket < bucket;)
        asker++;
    progress->first = asker;
    if (progress->end - hit > CISTERN_CROWD && bucket_of(sieve, hit + CISTERN_CROWD) == bucket)
        progress->crowd = hit;
    for (; asker < end && asker->bucket == bucket; asker++)
        if (progress->crowd == hit ||
            (asker->row != itself &&
             cistern_may_reach(&asker->parity, &stored->parities[hit->row], sieve->join->floor)))
            meet(sieve, asker, progress->part);
}

static void run_through(const struct sieve *sieve, size_t part, const struct cistern_probe *slice)
{
    const struct cistern_tables *stored = sieve->join->stored[part];
    const struct cistern_filed *hits[SIFTED_AT_ONCE];
    struct cistern_bucket rest, some;

    cistern_tables_locate(&rest, stored, slice, 1);
    struct progress progress = { part, rest.end, sieve->askers };

    for (; rest.begin < rest.end; rest.begin = some.end) {
        some = (struct cistern_bucket){ rest.begin, rest.begin + CISTERN_MIN(rest.end - rest.begin,
                                                                             SIFTED_AT_ONCE) };
        size_t n = sift(hits, sieve, stored, some);

        for (size_t i = 0; i < n; i++)
            compare(sieve, &progress, hits[i]);
    }
}

/* A mask of the numbers of bits by which the slice's rows search this table. */
static uint64_t depths_in(const struct cistern_join *join, struct cistern_bucket slice,
                          uint32_t table)
{
    uint64_t mask = 0;

    for (const struct cistern_filed *entry = slice.begin; entry < slice.end; entry++)
        mask |= (uint64_t)(table < join->depths[entry->row].tables)
                << join->depths[entry->row].bits;
    return mask;
}

static cistern_status join_table(void *context, size_t table, size_t, cistern_error *err)
{
    const struct cistern_join *join = context;
    struct cistern_probe probe = { (uint32_t)table, .bits = slice_bits(join) };
    struct cistern_buffer room = {};
    struct sieve sieve = { join };
    struct cistern_bucket slice;

    for (uint64_t i = 0; i < UINT64_C(1) << probe.bits && !room.failed; i++) {
        probe.key = (uint32_t)(i << (32 - probe.bits));
        cistern_tables_locate(&slice, join->asking, &probe, 1);
        sieve.askers =
            cistern_buffer_reuse(&room, (cistern_bucket_size(slice) + 1) * sizeof *sieve.askers);
        CISTERN_EACH_BIT(bits, sieve.askers ? depths_in(join, slice, probe.table) : 0) {
            fill(&sieve, slice, probe.table, (unsigned)bits);
            for (size_t part = 0; part < join->n_stored; part++)
                run_through(&sieve, part, &probe);
        }
    }
    bool failed = room.failed;
    cistern_buffer_free(&room);
    return failed ? cistern_no_memory(err) : CISTERN_OK;
}

cistern_status cistern_tables_join(struct cistern_join *join, struct cistern_team *team,
                                   cistern_error *err)
{
    return cistern_parallel(team, join->asking->model->index.tables, 1, join_table, join, err);
}
