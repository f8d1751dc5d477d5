/* Reading the tables: whole buckets for a threshold, and bounded samples that vote for top-k. */
#include "base/util.h"
#include "table/glance.h"
#include "table/tables.h"

enum {
    BUCKETS,
    CANDIDATES,
    PROBES,
    KEYS,
    HASHING,
    GLANCES
};

enum {
    PROBES_AT_ONCE = 32,
    ENTRIES_A_SCORE = 16 /* So many are read in the time that one is scored. */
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

static size_t count_entries(const struct cistern_bucket *buckets, size_t n_buckets)
{
    size_t n = 0;

    for (size_t i = 0; i < n_buckets; i++)
        n += cistern_bucket_size(buckets[i]);
    return n;
}

/* Counts how often each row is in the buckets, and lists each once. NULL if out of memory. */
static uint32_t *tally(struct cistern_search *search, size_t *n_rows, uint16_t *votes,
                       const struct cistern_bucket *buckets, size_t n_buckets)
{
    size_t n_entries = count_entries(buckets, n_buckets);
    size_t most = CISTERN_MIN(n_entries, search->target.rows->n) + 1;
    uint32_t *rows = cistern_search_scratch(search, CANDIDATES, most * sizeof *rows);
    size_t n = 0;

    if (!rows || !votes)
        return nullptr;
    for (size_t i = 0; i < n_buckets; i++)
        for (const struct cistern_filed *entry = buckets[i].begin; entry < buckets[i].end;
             entry++) {
            rows[n] = entry->row;
            n += votes[entry->row]++ == 0;
        }
    search->touched += n_entries;
    *n_rows = n;
    return rows;
}

static size_t keep_plausible(const struct cistern_tables *tables, struct cistern_search *search,
                             uint32_t *rows, size_t n)
{
    enum {
        AHEAD = 8
    };
    struct cistern_parity own = cistern_parity_of(&search->query);
    size_t kept = 0;

    for (size_t i = 0; i < n; i++) {
        __builtin_prefetch(&tables->parities[rows[CISTERN_MIN(i + AHEAD, n - 1)]]);
        rows[kept] = rows[i];
        kept += cistern_may_reach(&own, &tables->parities[rows[i]], search->floor);
    }
    return kept;
}

/* Cuts the crowded buckets out of coarser ones. Gives how many pieces are left, or 0 if there was
 * nothing to cut; and writes them unless `pieces` is NULL. */
static size_t cut_out_crowds(struct cistern_bucket *pieces, const struct cistern_bucket *buckets,
                             size_t n_buckets)
{
    size_t n = 0;

    for (size_t i = 0; i < n_buckets; i++) {
        struct cistern_bucket rest = buckets[i];

        for (const struct cistern_filed *at = rest.begin; rest.end - at > CISTERN_CROWD;) {
            if (at[CISTERN_CROWD].key != at->key) {
                at++;
                continue;
            }
            if (pieces)
                pieces[n] = (struct cistern_bucket){ rest.begin, at };
            n++;
            rest.begin = at =
                finish((struct bisection){ at, (size_t)(rest.end - at), (uint64_t)at->key + 1 });
        }
        if (pieces)
            pieces[n] = rest;
        n++;
    }
    return n > n_buckets ? n : 0;
}

/* Scores the rows of the buckets, but for those in `left_out`. False if they are over `most`. */
static bool score_buckets(const struct cistern_tables *tables, struct cistern_search *search,
                          const struct cistern_bucket *buckets, size_t n_buckets,
                          const uint64_t *left_out, size_t most)
{
    size_t n_entries = count_entries(buckets, n_buckets), n = 0, kept = 0;

    if (n_entries == 0)
        return true;
    if (n_entries / ENTRIES_A_SCORE > most)
        return false;

    uint16_t *votes = cistern_search_tallies(search, sizeof *votes);
    uint32_t *rows = tally(search, &n, votes, buckets, n_buckets);
    if (!rows)
        return true;
    for (size_t i = 0; i < n; i++) {
        votes[rows[i]] = 0;
        rows[kept] = rows[i];
        kept += cistern_head_wanted(&search->target, rows[i]) &&
                !(left_out && cistern_bit(left_out, rows[i]));
    }
    if (tables->parities && kept)
        kept = keep_plausible(tables, search, rows, kept);
    else if (search->target.rows->type == CISTERN_DENSE && kept / CISTERN_GLANCES_A_SCORE <= most)
        kept = cistern_glance(search, rows, kept, GLANCES);
    if (kept <= most)
        cistern_search_score(search, rows, kept);
    return kept <= most;
}

/* By the directory alone, since finding the ends of large buckets takes long. */
static size_t estimate_entries(const struct cistern_tables *tables,
                               const struct cistern_probe *probes, size_t n_probes)
{
    size_t n = 0;

    for (size_t i = 0; i < n_probes; i++) {
        const uint32_t *slot = cistern_directory_slot(tables, probes[i].table, probes[i].key);

        n += CISTERN_MAX(slot[1] - slot[0], CISTERN_SLOT_ENTRIES) - CISTERN_SLOT_ENTRIES;
    }
    return n;
}

bool cistern_tables_search(const struct cistern_tables *tables, struct cistern_search *search,
                           const struct cistern_probe *probes, size_t n_probes, size_t most)
{
    struct cistern_bucket buckets[CISTERN_MAX_PROBES];

    if (estimate_entries(tables, probes, n_probes) / ENTRIES_A_SCORE > most)
        return false;
    cistern_tables_locate(buckets, tables, probes, n_probes);
    size_t n_pieces = tables->crowd ? cut_out_crowds(nullptr, buckets, n_probes) : 0;

    if (!n_pieces)
        return score_buckets(tables, search, buckets, n_probes, nullptr, most);
    struct cistern_bucket *pieces =
        cistern_search_scratch(search, BUCKETS, n_pieces * sizeof *pieces);

    if (!pieces)
        return true;
    cut_out_crowds(pieces, buckets, n_probes);
    score_buckets(tables, search, pieces, n_pieces, tables->crowded, SIZE_MAX);
    cistern_postings_count(tables->crowd, search);
    return true;
}

void cistern_tables_meet(const struct cistern_tables *tables, struct cistern_search *search,
                         const struct cistern_probe *probes, size_t n_probes)
{
    struct cistern_bucket buckets[CISTERN_MAX_TABLES];
    size_t n = 0;

    cistern_tables_locate(buckets, tables, probes, n_probes);

    uint16_t *votes = cistern_search_tallies(search, sizeof *votes);
    const uint32_t *rows = tally(search, &n, votes, buckets, n_probes);
    for (size_t i = 0; i < n; i++) {
        double merit = votes[rows[i]] / (double)n_probes;

        votes[rows[i]] = 0;
        if (merit >= search->floor)
            cistern_search_offer(search, rows[i], merit);
    }
}

/* Of an overfull coarse bucket, the entries nearest the query's place, which share the most further
 * hashes with it. Where its finest bucket is overfull too, that one's reservoir. */
static struct cistern_bucket narrow(struct cistern_bucket coarse, uint32_t key, size_t window)
{
    if (cistern_bucket_size(coarse) <= window)
        return coarse;
    const struct cistern_filed *first =
        finish((struct bisection){ coarse.begin, cistern_bucket_size(coarse), key });
    size_t ahead = CISTERN_MIN(window, (size_t)(coarse.end - first));
    size_t equal = (size_t)(finish((struct bisection){ first, ahead, (uint64_t)key + 1 }) - first);

    first -= CISTERN_MIN((window - equal) / 2, (size_t)(first - coarse.begin));
    first = CISTERN_MIN(first, coarse.end - window);
    return (struct cistern_bucket){ first, first + window };
}

static struct cistern_bucket *sample_buckets(const struct cistern_tables *tables,
                                             struct cistern_search *search, size_t *n_buckets,
                                             size_t window)
{
    const struct cistern_model *model = tables->model;
    /* Votes are counted in 16 bits. */
    uint32_t each = CISTERN_MIN(cistern_model_most_probes(model), UINT16_MAX / model->index.tables);
    each = CISTERN_MAX(1, CISTERN_MIN(each, model->index.probes));

    size_t n = (size_t)each * model->index.tables;
    uint32_t *keys = cistern_search_scratch(search, KEYS, n * sizeof *keys);
    struct cistern_probe *probes = cistern_search_scratch(search, PROBES, n * sizeof *probes);
    struct cistern_bucket *buckets = cistern_search_scratch(search, BUCKETS, n * sizeof *buckets);
    uint32_t bits[CISTERN_MAX_LEVELS];
    unsigned n_levels = model->family->levels(bits, model);

    search->failed = search->failed || !model->family->nearby(keys, model, &search->query, each,
                                                              &search->scratch[HASHING]);
    if (search->failed)
        return nullptr;
    /* Probes of one table differ only in whole keys. */
    for (uint32_t i = 0; i < n; i++)
        probes[i] = (struct cistern_probe){ i / each, keys[i], bits[each > 1 ? n_levels - 1 : 0] };
    cistern_tables_locate(buckets, tables, probes, n);
    for (size_t i = 0; i < n; i++)
        buckets[i] = narrow(buckets[i], keys[i], window);
    *n_buckets = n;
    return buckets;
}

/* Keeps the `most` wanted rows with the most votes, and zeroes the votes. */
static size_t elect(const struct cistern_target *target, uint32_t *rows, size_t n, uint16_t *votes,
                    size_t most)
{
    size_t histogram[256] = {}, bar = CISTERN_COUNT(histogram) - 1, above = 0, kept = 0;

    for (size_t i = 0; i < n; i++) {
        uint16_t *own = &votes[rows[i]];

        *own = cistern_head_wanted(target, rows[i]) ? CISTERN_MIN(*own, bar) : 0;
        histogram[*own]++;
    }
    for (; bar > 1 && above + histogram[bar] < most; bar--)
        above += histogram[bar];
    for (size_t i = 0, ties = most - above; i < n; i++) {
        uint32_t row = rows[i];
        bool tie = votes[row] == bar && ties > 0;

        rows[kept] = row;
        kept += tie || votes[row] > bar;
        ties -= tie;
        votes[row] = 0;
    }
    return kept;
}

bool cistern_tables_vote(const struct cistern_tables *tables, struct cistern_search *search,
                         double effort)
{
    size_t window = (size_t)(tables->model->index.reservoir * effort);
    size_t shortlist = (size_t)((double)(3 * search->k + 20) * effort);
    size_t n_buckets = 0, n = 0;
    const struct cistern_bucket *buckets = sample_buckets(tables, search, &n_buckets, window);
    uint16_t *votes = cistern_search_tallies(search, sizeof *votes);
    uint32_t *rows = tally(search, &n, votes, buckets, n_buckets);
    if (!rows)
        return true;
    n = elect(&search->target, rows, n, votes, shortlist);
    if (n >= search->k)
        cistern_search_score(search, rows, n);
    return n >= search->k;
}
