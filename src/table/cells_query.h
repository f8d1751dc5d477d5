/* A query as cells see it. It lives in a search's scratch, and lasts until the next search. */
#ifndef CISTERN_TABLE_CELLS_QUERY_H
#define CISTERN_TABLE_CELLS_QUERY_H

#include "base/util.h"
#include "table/cells.h"

/* The scratches that a search of cells takes. */
enum {
    CISTERN_CELLS_QUERY,
    CISTERN_CELLS_PICKS,
    CISTERN_CELLS_POOL,
    CISTERN_CELLS_SUMMARIES,
    CISTERN_CELLS_SHORTLIST,
    CISTERN_CELLS_BOUNDS
};

enum {
    CISTERN_MOST_AHEAD = 32 /* See struct cistern_sketch_scan. */
};

/* Rounding to whole steps is off by this many, as a standard error. */
static constexpr float CISTERN_ROUNDING_ERROR = 0.2887F;

struct cistern_cells_query {
    const struct cistern_cells *cells;
    const struct cistern_search_kernels *kernels;
    bool by_dot;
    double scale, shift; /* From merit to cost. */
    double yardstick;
    float *centred, *spare;
    double square; /* Of the centred query. */
    float length;

    /* Once rounded: what to multiply the items' codes by. */
    int16_t *wide;
    float wide_step, wide_square; /* The square is 0 under dot. */
    bool exact;                   /* It and the codes are the very vectors, less the origin. */

    /* Once ranked. Keys are by cell, and the lowest is `nearest`: the squared distance, or under
     * dot a hopeful cost. */
    int8_t *codes;
    float *overlaps, *keys;
    float step, nearest;

    struct cistern_sketch_scan scan; /* Once tabulated. It has no limit and no sigmas. */
};

/* NULL if the query is an outlier, or the search has failed. */
struct cistern_cells_query *cistern_query_new(const struct cistern_cells *cells,
                                              struct cistern_search *search);

static inline struct cistern_cells_query *cistern_query_of(const struct cistern_search *search)
{
    char *room = search->scratch[CISTERN_CELLS_QUERY].data;

    return (struct cistern_cells_query *)(room + -(uintptr_t)room % 64);
}

void cistern_query_round(struct cistern_cells_query *query, const struct cistern_search *search);
void cistern_query_rank(struct cistern_cells_query *query, const struct cistern_search *search);
void cistern_query_tabulate(struct cistern_cells_query *query);

float cistern_query_cost(const struct cistern_cells_query *query, double merit);

/* The visit to a cell's first block, */
struct cistern_block_visit cistern_query_visit(const struct cistern_cells_query *query,
                                               uint32_t cell);

/* and to the block that is `n` further on. */
static inline struct cistern_block_visit cistern_visit_after(struct cistern_block_visit visit,
                                                             size_t n)
{
    visit.block += (uint32_t)n;
    visit.first += (uint32_t)n * CISTERN_LANES;
    return visit;
}

static inline float cistern_root(float square)
{
    return square > 0 ? sqrtf(square) : 0;
}

/* Takes room for `capacity` picks from *room. */
static inline struct cistern_picks cistern_picks_in(uint32_t **room, size_t capacity)
{
    uint32_t *at = *room;

    *room += 2 * capacity;
    return (struct cistern_picks){ at, (float *)(at + capacity) };
}

#endif
