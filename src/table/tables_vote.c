/* Ranking rows by how many of a query's buckets have them. */
#include "table/buckets.h"

enum {
    BUCKETS = CISTERN_TALLIED_ROWS + 1,
    PROBES,
    KEYS,
    HASHING
};

void cistern_tables_meet(const struct cistern_tables *tables, struct cistern_search *search,
                         const struct cistern_probe *probes, size_t n_probes)
{
    struct cistern_bucket buckets[CISTERN_MAX_TABLES];

    cistern_tables_locate(buckets, tables, probes, n_probes);
    struct cistern_tally tally = cistern_tally_rows(search, buckets, n_probes);

    for (size_t i = 0; i < tally.n; i++) {
        uint32_t row = tally.rows[i];
        double merit = tally.votes[row] / (double)n_probes;

        tally.votes[row] = 0;
        if (merit >= search->floor)
            cistern_search_offer(search, row, merit);
    }
}

/* Of an overfull coarse bucket, the entries nearest the query's place, which share the most further
 * hashes with it. Where its finest bucket is overfull too, that one's reservoir. */
static struct cistern_bucket narrow(struct cistern_bucket coarse, uint32_t key, size_t window)
{
    if (cistern_bucket_size(coarse) <= window)
        return coarse;
    const struct cistern_filed *first = cistern_bucket_seek(coarse, key);
    struct cistern_bucket ahead = { first,
                                    first + CISTERN_MIN(window, (size_t)(coarse.end - first)) };
    size_t equal = (size_t)(cistern_bucket_seek(ahead, key + UINT64_C(1)) - first);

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
    size_t n_buckets = 0;
    const struct cistern_bucket *buckets = sample_buckets(tables, search, &n_buckets, window);
    struct cistern_tally tally = cistern_tally_rows(search, buckets, n_buckets);

    if (search->failed)
        return true;
    size_t n = elect(&search->target, tally.rows, tally.n, tally.votes, shortlist);

    if (n >= search->k)
        cistern_search_score(search, tally.rows, n);
    return n >= search->k;
}
