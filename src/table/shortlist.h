/* Rows whose cost is known only roughly, where a lower cost is a higher merit. The k lowest upper
 * bounds give a radius; only the rows that may lie inside it are scored exactly, at the end. */
#ifndef CISTERN_TABLE_SHORTLIST_H
#define CISTERN_TABLE_SHORTLIST_H

#include "table/search.h"

struct cistern_shortlist {
    struct cistern_search *search;
    float radius;                /* No row in the answer costs more. The caller may lower it. */
    struct cistern_buffer *rows; /* struct cistern_hit: a head and its lower bound. */
    struct cistern_hit *bounds;  /* A heap of negated upper bounds. NULL if k cannot be reached. */
    size_t n_bounds;
};

/* Takes two of the search's scratches. */
struct cistern_shortlist cistern_shortlist_begin(struct cistern_search *search, size_t scratch,
                                                 size_t other_scratch);

/* `at` stands for a head that is wanted. */
void cistern_shortlist_add(struct cistern_shortlist *shortlist, uint32_t at, float cost,
                           float error);

/* Those that may lie inside the radius. */
uint32_t *cistern_shortlist_end(struct cistern_shortlist *shortlist, size_t *n);

/* Scores those exactly, where they are the heads themselves. */
void cistern_shortlist_score(struct cistern_shortlist *shortlist);

#endif
