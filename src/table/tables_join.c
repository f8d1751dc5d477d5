/* Joining one segment's tables with those of others. One search at a time misses the cache at every
 * bucket, and most searches for near-copies find nothing. A join reads the same buckets in order.
 *
 * It goes by slices of the keys. The asking keys of a slice set bits in a sieve that fits the first
 * cache, and every stored segment's slice runs through that. So the asking side is read once,
 * however many segments there are, and most stored entries cost one test of a bit. */
#include "table/tables_join.h"

#include "table/buckets.h"

enum {
    SIEVE_BITS = 18,
    SIEVE_WORDS = (1 << SIEVE_BITS) / 64,
    SPARSENESS_BITS = 7, /* About one bit in 128 is set. */
    SIFTED_AT_ONCE = 512
};

/* The rows of one slice that search at one depth. */
struct sieve {
    const struct cistern_join *join;
    uint8_t *bits;                     /* By asking row: its depth in this table, or 0. */
    unsigned open_bits, unsifted_bits; /* Of a key: past its bucket, and past its bit. */
    struct cistern_filed *askers;      /* In order of their keys. */
    size_t n_askers;
    uint64_t words[SIEVE_WORDS];
    uint32_t firsts[SIEVE_WORDS]; /* For each word that is not zero, its first asker. */
};

/* How far the join with one stored slice has come. */
struct progress {
    size_t part;
    const struct cistern_filed *end;
    struct cistern_bucket askers; /* Those of the last bucket that had any. */
    bool crowded;                 /* That bucket. */
};

/* A stored row, and the askers in its bucket. */
struct encounter {
    uint32_t row;
    struct cistern_bucket askers;
};

static_assert(32 - SIEVE_BITS <= 14, "slices go by a key's first field, so no bucket spans two");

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

static void fill(struct sieve *sieve, struct cistern_bucket slice, unsigned bits)
{
    size_t n = 0;

    sieve->open_bits = 32 - bits;
    sieve->unsifted_bits = 32 - CISTERN_MIN(bits, slice_bits(sieve->join) + SIEVE_BITS);
    for (const struct cistern_filed *entry = slice.begin; entry < slice.end; entry++) {
        sieve->askers[n] = *entry;
        n += sieve->bits[entry->row] == bits;
    }
    memset(sieve->words, 0, sizeof sieve->words);
    for (sieve->n_askers = n; n-- > 0;) {
        uint32_t bit = bit_of(sieve, sieve->askers[n].key);

        cistern_bit_set(sieve->words, bit);
        sieve->firsts[bit / 64] = (uint32_t)n;
    }
}

static void meet(const struct cistern_join *join, uint32_t row, size_t part)
{
    atomic_uint *met = &join->depths[row].met;

    if (!(atomic_load_explicit(met, memory_order_relaxed) & cistern_part_bit(part)))
        atomic_fetch_or_explicit(met, cistern_part_bit(part), memory_order_relaxed);
}

/* Lists the entries that may share a bucket with an asker. */
static size_t sift(const struct cistern_filed **hits, const struct sieve *sieve,
                   struct cistern_bucket some)
{
    size_t n = 0;

#pragma GCC unroll 4
    for (const struct cistern_filed *entry = some.begin; entry < some.end; entry++) {
        hits[n] = entry;
        n += cistern_bit(sieve->words, bit_of(sieve, entry->key));
    }
    return n;
}

/* Moves on to the hit's bucket, unless it has no askers. A search of its own is quicker in a
 * crowded one, so those askers meet without a comparison. */
static bool enter_bucket(const struct sieve *sieve, struct progress *progress,
                         const struct cistern_filed *hit)
{
    const struct cistern_filed *begin = sieve->askers + sieve->firsts[bit_of(sieve, hit->key) / 64];
    const struct cistern_filed *last = sieve->askers + sieve->n_askers, *end;
    uint32_t bucket = bucket_of(sieve, hit);

    if (progress->askers.begin && bucket_of(sieve, progress->askers.begin) == bucket)
        return true;
    begin = CISTERN_MAX(begin, progress->askers.end);
    while (begin < last && bucket_of(sieve, begin) < bucket)
        begin++;
    for (end = begin; end < last && bucket_of(sieve, end) == bucket;)
        end++;
    if (begin == end)
        return false;
    progress->askers = (struct cistern_bucket){ begin, end };
    progress->crowded =
        progress->end - hit > CISTERN_CROWD && bucket_of(sieve, hit + CISTERN_CROWD) == bucket;
    for (; begin < end && progress->crowded; begin++)
        meet(sieve->join, begin->row, progress->part);
    return true;
}

static void compare(const struct cistern_join *join, size_t part, struct encounter encounter)
{
    const struct cistern_parity *stored = &join->stored[part]->parities[encounter.row];

    for (const struct cistern_filed *at = encounter.askers.begin; at < encounter.askers.end; at++) {
        const struct cistern_parity *asking = &join->asking->parities[at->row];

        if (asking != stored && cistern_may_reach(asking, stored, join->floor))
            meet(join, at->row, part);
    }
}

/* All the parities are asked for before any is read. */
static void join_some(const struct sieve *sieve, struct progress *progress,
                      struct cistern_bucket some)
{
    const struct cistern_join *join = sieve->join;
    const struct cistern_filed *hits[SIFTED_AT_ONCE];
    struct encounter encounters[SIFTED_AT_ONCE];
    size_t n_hits = sift(hits, sieve, some), n = 0;

    for (size_t i = 0; i < n_hits; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.*): it cannot tell that sift() wrote so many. */
        if (!enter_bucket(sieve, progress, hits[i]) || progress->crowded)
            continue;
        const struct cistern_parity *stored = &join->stored[progress->part]->parities[hits[i]->row];
        const struct cistern_parity *first = &join->asking->parities[progress->askers.begin->row];

        if (first == stored && cistern_bucket_size(progress->askers) == 1)
            continue;
        __builtin_prefetch(stored);
        __builtin_prefetch(first);
        __builtin_prefetch(&join->asking->parities[progress->askers.end[-1].row]);
        encounters[n++] = (struct encounter){ hits[i]->row, progress->askers };
    }
    for (size_t i = 0; i < n; i++)
        compare(join, progress->part, encounters[i]);
}

static void run_through(const struct sieve *sieve, size_t part, const struct cistern_probe *slice)
{
    struct cistern_bucket rest, some;

    cistern_tables_locate(&rest, sieve->join->stored[part], slice, 1);
    struct progress progress = { part, rest.end, .askers.end = sieve->askers };

    for (; rest.begin < rest.end; rest.begin = some.end) {
        some.begin = rest.begin;
        some.end = rest.begin + CISTERN_MIN(cistern_bucket_size(rest), SIFTED_AT_ONCE);
        join_some(sieve, &progress, some);
    }
}

/* A mask of the depths at which the slice's rows search. */
static uint64_t depths_in(const struct sieve *sieve, struct cistern_bucket slice)
{
    uint64_t mask = 0;

    for (const struct cistern_filed *entry = slice.begin; entry < slice.end; entry++)
        mask |= UINT64_C(1) << sieve->bits[entry->row];
    return mask & ~UINT64_C(1);
}

static void join_slices(struct sieve *sieve, struct cistern_buffer *room, uint32_t table)
{
    const struct cistern_join *join = sieve->join;
    struct cistern_probe probe = { table, .bits = slice_bits(join) };
    struct cistern_bucket slice;

    for (uint64_t i = 0; i < UINT64_C(1) << probe.bits; i++) {
        probe.key = (uint32_t)(i << (32 - probe.bits));
        cistern_tables_locate(&slice, join->asking, &probe, 1);
        sieve->askers =
            cistern_buffer_reuse(room, (cistern_bucket_size(slice) + 1) * sizeof *sieve->askers);
        if (!sieve->askers)
            return;
        CISTERN_EACH_BIT(bits, depths_in(sieve, slice)) {
            fill(sieve, slice, (unsigned)bits);
            for (size_t part = 0; part < join->n_stored; part++)
                run_through(sieve, part, &probe);
        }
    }
}

static cistern_status join_table(void *context, size_t table, size_t, cistern_error *err)
{
    const struct cistern_join *join = context;
    /* Rows come in no order, and a byte for each stays in the cache where their depths do not. */
    struct sieve sieve = { join, cistern_array_new(nullptr, join->n_asking, 1, err) };
    struct cistern_buffer room = {};

    if (!sieve.bits)
        return CISTERN_ENOMEM;
    for (size_t row = 0; row < join->n_asking; row++)
        sieve.bits[row] = (uint8_t)(join->depths[row].bits * (table < join->depths[row].tables));
    join_slices(&sieve, &room, (uint32_t)table);

    bool failed = room.failed;
    cistern_buffer_free(&room);
    cistern_array_free(sieve.bits);
    return failed ? cistern_no_memory(err) : CISTERN_OK;
}

cistern_status cistern_tables_join(struct cistern_join *join, struct cistern_team *team,
                                   cistern_error *err)
{
    return cistern_parallel(team, join->asking->model->index.tables, 1, join_table, join, err);
}
