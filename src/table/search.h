/* One query on its way through the segments of a collection: what it asks, the best so far, and
 * scratch space. Every index ends by offering rows here. One thread at a time.
 *
 * Running out of memory sets `failed` and cuts the search short; the caller checks it at the end.
 */
#ifndef CISTERN_TABLE_SEARCH_H
#define CISTERN_TABLE_SEARCH_H

#include "base/buffer.h"
#include "item/score.h"
#include "table/copies.h"

struct cistern_found {
    double merit;
    const struct cistern_rows *rows;
    uint32_t row;
    uint32_t rank;     /* As in struct cistern_target; else 0. */
    uint64_t id_start; /* The id's first bytes as a number, once a tie has needed them; else 0. */
};

/* The rows of one segment that a search may return. */
struct cistern_target {
    const struct cistern_rows *rows;
    const struct cistern_copies *copies;
    const uint64_t *skip; /* Deleted or filtered out. May be NULL. */
    size_t n_unskipped;
    size_t first;          /* Earlier rows are left out, */
    size_t excluded;       /* and so is this one. */
    const uint32_t *ranks; /* Of the ids, from 1; 0 where unknown. Some may be equal. */
};

enum {
    CISTERN_BATCH_SCRATCH = 6, /* Those before it are for one index at a time. */
    CISTERN_SCRATCHES
};

/* A query's overlaps with the columns of a pooler, and the step of the codes that gave them. */
struct cistern_overlaps {
    const struct cistern_model *model;
    float *values;
    float step;
};

/* Start it zeroed. */
struct cistern_search {
    struct cistern_scorer scorer;
    struct cistern_point query;
    size_t k;
    double floor; /* No lower merit can be in the answer. It rises once k rows are found. */
    struct cistern_target target;
    struct cistern_overlaps known; /* Worked out ahead by a batch, if it has a model. */

    struct cistern_buffer best; /* A heap of struct cistern_found, the worst on top. */
    uint64_t touched;
    bool failed;

    struct cistern_buffer scratch[CISTERN_SCRATCHES];
    void *tallies;
    size_t tally_bytes;
};

void cistern_search_begin(struct cistern_search *search, const struct cistern_scorer *scorer,
                          const struct cistern_point *query, size_t k, double floor);

/* Sorts the rows found, best first and ties in id order. They last until the next search. */
const struct cistern_found *cistern_search_end(struct cistern_search *search, size_t *n);
void cistern_search_free(struct cistern_search *search);

static inline size_t cistern_search_count(const struct cistern_search *search)
{
    return search->best.size / sizeof(struct cistern_found);
}

/* Scratch number `which`, aligned to a cache line; or NULL. */
void *cistern_search_scratch(struct cistern_search *search, size_t which, size_t bytes);

/* A zero for each row of the target, and some beyond; or NULL. The caller leaves them zero. */
void *cistern_search_tallies(struct cistern_search *search, size_t bytes_each);

static inline bool cistern_row_wanted(const struct cistern_target *target, size_t row)
{
    return row >= target->first && row != target->excluded &&
           !(target->skip && cistern_bit(target->skip, row));
}

/* Whether the search may return the head or any of its copies. */
static inline bool cistern_head_wanted(const struct cistern_target *target, uint32_t head)
{
    while (head != CISTERN_NO_ROW && !cistern_row_wanted(target, head))
        head = cistern_next_copy(target->copies, head);
    return head != CISTERN_NO_ROW;
}

/* Offers a head and its copies, with their exact merit. */
void cistern_search_offer(struct cistern_search *search, uint32_t head, double merit);

/* Scores heads exactly, and offers them. */
void cistern_search_score(struct cistern_search *search, const uint32_t *heads, size_t n);

/* The same for every row that is wanted. */
void cistern_search_scan(struct cistern_search *search);

#endif
