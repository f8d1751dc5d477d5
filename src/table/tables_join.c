/* Merging two segments' tables. One search at a time misses the cache at every bucket, and most
 * searches for near-copies find nothing. A merge reads the same buckets in order. */
#include "table/tables.h"

enum {
    MOST_COMPARED = 48, /* On each side. A search of its own is quicker in a larger bucket. */
    PAIRS_AT_ONCE = 128
};

struct join {
    struct cistern_depth *depths;
    const struct cistern_tables *asking, *stored;
    double floor;
};

/* Rows that share a bucket. They wait while their parities are fetched. */
struct pairs {
    size_t n;
    struct {
        uint32_t asking, stored;
    } at[PAIRS_AT_ONCE + 2 * MOST_COMPARED];
};

static void meet(const struct join *join, uint32_t row)
{
    atomic_store_explicit(&join->depths[row].met, true, memory_order_relaxed);
}

static void compare_pairs(const struct join *join, struct pairs *pairs)
{
    for (size_t i = 0; i < pairs->n; i++)
        if (cistern_may_reach(&join->asking->parities[pairs->at[i].asking],
                              &join->stored->parities[pairs->at[i].stored], join->floor))
            meet(join, pairs->at[i].asking);
    pairs->n = 0;
}

/* Pairs `own` with the entries from `first` on, going by `step`, that are in its bucket. */
static void pair_along(const struct join *join, struct pairs *pairs,
                       const struct cistern_filed *own, const struct cistern_filed *entries,
                       ptrdiff_t first, ptrdiff_t step)
{
    unsigned open_bits = 32 - join->depths[own->row].bits;

    for (size_t at = (size_t)first, n = 0;
         at < join->stored->n_entries && !((entries[at].key ^ own->key) >> open_bits);
         at += (size_t)step, n++) {
        if (n == MOST_COMPARED) {
            meet(join, own->row);
            return;
        }
        __builtin_prefetch(&join->stored->parities[entries[at].row]);
        pairs->at[pairs->n].asking = own->row;
        pairs->at[pairs->n].stored = entries[at].row;
        pairs->n += &entries[at] != own;
    }
}

static cistern_status join_tables(void *context, size_t table, size_t, cistern_error *)
{
    const struct join *join = context;
    size_t n_asking = join->asking->n_entries, n_stored = join->stored->n_entries;
    const struct cistern_filed *own = join->asking->entries + table * n_asking;
    const struct cistern_filed *entries = join->stored->entries + table * n_stored;
    struct pairs pairs = {};

    for (size_t i = 0, at = 0; i < n_asking; i++) {
        const struct cistern_depth *depth = &join->depths[own[i].row];

        while (at < n_stored && entries[at].key < own[i].key)
            at++;
        if (table >= depth->tables || atomic_load_explicit(&depth->met, memory_order_relaxed))
            continue;
        size_t before = pairs.n;
        pair_along(join, &pairs, &own[i], entries, (ptrdiff_t)at - 1, -1);
        pair_along(join, &pairs, &own[i], entries, (ptrdiff_t)at, 1);
        if (pairs.n > before)
            __builtin_prefetch(&join->asking->parities[own[i].row]);
        if (pairs.n >= PAIRS_AT_ONCE)
            compare_pairs(join, &pairs);
    }
    compare_pairs(join, &pairs);
    return CISTERN_OK;
}

cistern_status cistern_tables_join(struct cistern_depth *depths,
                                   const struct cistern_tables *asking,
                                   const struct cistern_tables *stored, double floor,
                                   struct cistern_team *team, cistern_error *err)
{
    return cistern_parallel(team, asking->model->index.tables, 1, join_tables,
                            &(struct join){ depths, asking, stored, floor }, err);
}
