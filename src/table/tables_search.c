/* Threshold search: every row of the probes' buckets is ruled out cheaply, or scored. */
#include "table/buckets.h"
#include "table/glance.h"

enum {
    PIECES = CISTERN_TALLIED_ROWS + 1,
    GLANCES
};

enum {
    ENTRIES_A_SCORE = 16 /* So many are read in the time that one is scored. */
};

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
        struct cistern_bucket rest = buckets[i], crowd;

        do {
            crowd = cistern_first_crowd(rest);
            if (pieces)
                pieces[n] = (struct cistern_bucket){ rest.begin, crowd.begin };
            n++;
            rest.begin = crowd.end;
        } while (crowd.begin < crowd.end);
    }
    return n > n_buckets ? n : 0;
}

/* Scores the rows of the buckets, but for those in `left_out`. False if they are over `most`. */
static bool score_buckets(const struct cistern_tables *tables, struct cistern_search *search,
                          const struct cistern_bucket *buckets, size_t n_buckets,
                          const uint64_t *left_out, size_t most)
{
    size_t n_entries = cistern_count_entries(buckets, n_buckets), kept = 0;

    if (n_entries == 0)
        return true;
    if (n_entries / ENTRIES_A_SCORE > most)
        return false;

    struct cistern_tally tally = cistern_tally_rows(search, buckets, n_buckets);
    uint32_t *rows = tally.rows;

    for (size_t i = 0; i < tally.n; i++) {
        tally.votes[rows[i]] = 0;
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
        cistern_search_scratch(search, PIECES, n_pieces * sizeof *pieces);

    if (!pieces)
        return true;
    cut_out_crowds(pieces, buckets, n_probes);
    score_buckets(tables, search, pieces, n_pieces, tables->crowded, SIZE_MAX);
    cistern_postings_count(tables->crowd, search);
    return true;
}
