/* A block of queries on their way to one segment's indexes on a device, and the shortlists that
 * come back. A shortlist holds every head that a search at the same effort could return, so scoring
 * it on the CPU stands in for that search. A query that the device could not serve has none.
 *
 * Threads may ask and score different queries at once. */
#ifndef CISTERN_BACKEND_ERRAND_H
#define CISTERN_BACKEND_ERRAND_H

#include "base/combiner.h"
#include "quest.h"
#include "table/cells.h"
#include "table/postings.h"

/* What a device can search of a segment: cells, or else postings. All borrowed. */
struct cistern_indexes {
    const struct cistern_rows *rows;
    const struct cistern_copies *copies;
    const struct cistern_cells *cells;
    const struct cistern_postings *postings;
};

/* About how many bytes they take on a device. */
size_t cistern_indexes_bytes(const struct cistern_indexes *indexes);

/* Fill in from `indexes` to `team`, and zero the rest. */
struct cistern_errand {
    struct cistern_turn turn;
    struct cistern_indexes indexes;
    struct cistern_target target; /* But each query has its own `first` and `excluded`. */
    struct cistern_effort effort;
    size_t n, k;
    bool containment;
    struct cistern_team *team;

    struct cistern_quest *quests;
    char *bodies;          /* The queries' codes or terms. */
    atomic_size_t n_units; /* Of 16 bytes, in `bodies`. */
    size_t most_units;
    atomic_bool asked, long_queries; /* Those have more than CISTERN_FEW_TERMS. */

    const struct cistern_resident *resident;
    struct cistern_errand *companion; /* The next on its trip. */
    bool booked;

    size_t n_answered;
    uint32_t *places; /* Of each query's shortlist in `lists`. */
    struct cistern_buffer lists;
};

/* False if memory is short. cistern_errand_free() may follow either way. */
bool cistern_errand_start(struct cistern_errand *errand, struct cistern_budget *budget);
void cistern_errand_free(struct cistern_errand *errand);

/* Makes query `i` that of a search that has begun and has its target. */
void cistern_errand_ask(struct cistern_errand *errand, size_t i, struct cistern_search *search);

/* Offers the shortlist of query `i` to its search. False if it has none. */
bool cistern_errand_score(const struct cistern_errand *errand, size_t i,
                          struct cistern_search *search);

#endif
