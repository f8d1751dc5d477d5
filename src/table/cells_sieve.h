/* From blocks to answers, in three stages: sketches, codes and exact scores.
 *
 * Cache misses and mispredicted branches are the bounds. So sketches that pass go to a pool without
 * a branch, and only the likeliest few have their codes checked along the way, to shrink the
 * radius; most of the rest then need no check at all. Each stage asks for its data while the one
 * before is working. */
#ifndef CISTERN_TABLE_CELLS_SIEVE_H
#define CISTERN_TABLE_CELLS_SIEVE_H

#include "table/cells_query.h"
#include "table/shortlist.h"

enum {
    CISTERN_SIEVE_RUN = 24 /* Blocks scanned against one radius. */
};

struct cistern_sieve {
    const struct cistern_cells *cells;
    const struct cistern_cells_query *query;
    struct cistern_search *search;
    bool picky; /* Some rows are not wanted. */
    float sigmas, usual_radius, far_sigmas;
    float code_error;                   /* In steps, for each unit of distance. */
    struct cistern_shortlist shortlist; /* Of entries. */

    struct cistern_picks pool;    /* Entries and the lower bounds on their costs. */
    struct cistern_picks chosen;  /* From the pool: their codes are on the way. */
    size_t codes_ahead;           /* Or so many of them. */
    size_t n_scanned, next_check; /* In blocks. */

    struct cistern_block_visit *visits; /* Waiting to be scanned. The first few are on the way. */
    size_t n_visits;
};

/* False if the search has failed. The query must be rounded before any code is checked. */
bool cistern_sieve_begin(struct cistern_sieve *sieve, const struct cistern_cells_query *query,
                         struct cistern_search *search, struct cistern_effort effort);

/* Whether the query's neighbours are, so far, farther than calibration saw. */
static inline bool cistern_sieve_is_far(const struct cistern_sieve *sieve)
{
    return sieve->shortlist.radius > sieve->usual_radius;
}

/* Scans the first `n` visits that wait. */
void cistern_sieve_scan(struct cistern_sieve *sieve, size_t n);

static inline void cistern_sieve_add(struct cistern_sieve *sieve, struct cistern_block_visit visit)
{
    const struct cistern_sketch_scan *scan = &sieve->query->scan;

    if (sieve->n_visits < scan->ahead)
        cistern_prefetch(cistern_cells_block(sieve->cells, visit.block),
                         cistern_block_bytes(scan->n_bytes));
    sieve->visits[sieve->n_visits++] = visit;
    if (sieve->n_visits == CISTERN_SIEVE_RUN + scan->ahead)
        cistern_sieve_scan(sieve, CISTERN_SIEVE_RUN);
}

/* Checks the codes that are on the way, which may shrink the radius. */
void cistern_sieve_check(struct cistern_sieve *sieve);

/* Takes all that waits as far as the shortlist. */
void cistern_sieve_drain(struct cistern_sieve *sieve);

/* Takes every entry there, without its sketch. */
void cistern_sieve_every_code(struct cistern_sieve *sieve);

/* Scores the shortlist exactly, and offers it to the search. */
void cistern_sieve_end(struct cistern_sieve *sieve);

/* A limit in (low, high] with from `wanted` to a quarter more values at or under it, not counting
 * the `passed` that are at or under `low`. Ties may make it more, and `high` fewer. */
float cistern_limit_for(const struct cistern_search_kernels *kernels,
                        const struct cistern_picks *all, size_t passed, size_t wanted, float low,
                        float high);

#endif
