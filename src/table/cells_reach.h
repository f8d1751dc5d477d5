/* The rule of struct cistern_effort, by which a search reads cells and blocks; and what it would
 * have taken to read a given one. */
#ifndef CISTERN_TABLE_CELLS_REACH_H
#define CISTERN_TABLE_CELLS_REACH_H

#include "table/cells_query.h"

/* Gaps are counted from the cost `base`, in `unit`s: of distance, or under dot of cost. */
struct cistern_ruler {
    float base, unit;
    bool by_dot;
};

/* Rounding to bytes moves the query, and moved each item when it was given its cell. */
static inline struct cistern_ruler cistern_cell_ruler(const struct cistern_cells_query *query,
                                                      float nearest, float radius)
{
    return query->by_dot
               ? (struct cistern_ruler){ radius, query->cells->widest + query->step, true }
               : (struct cistern_ruler){ nearest, cistern_root(radius) + 2 * query->step };
}

/* A vector is in the cell of its nearest column, but not always in the block of its nearest
 * summary. So for blocks, the unit does not vanish with the radius. */
static inline struct cistern_ruler cistern_block_ruler(const struct cistern_cells_query *query,
                                                       float nearest, float radius)
{
    struct cistern_ruler ruler =
        cistern_cell_ruler(query, nearest, CISTERN_MAX(radius, query->nearest));

    ruler.base = nearest;
    return ruler;
}

static inline float cistern_cost_at(struct cistern_ruler ruler, float gap)
{
    float root = cistern_root(ruler.base) + gap * ruler.unit;

    return ruler.by_dot ? ruler.base + gap * ruler.unit : CISTERN_MAX(root * root, ruler.base);
}

static inline float cistern_gap_to(struct cistern_ruler ruler, float cost)
{
    float gap = ruler.by_dot ? cost - ruler.base : cistern_root(cost) - cistern_root(ruler.base);

    return gap > 0 ? gap / ruler.unit : 0;
}

/* The reach that it takes to cross a gap of 1 to the n-th nearest. */
static inline float cistern_toll(float n)
{
    return sqrtf(sqrtf(n));
}

#endif
