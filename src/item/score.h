/* Exact scores.
 *
 * Inside the engine higher is always better: a merit is the score, negated if that is a distance.
 */
#ifndef CISTERN_ITEM_SCORE_H
#define CISTERN_ITEM_SCORE_H

#include <math.h>

#include "item/point.h"
#include "simd/search.h"

struct cistern_scorer {
    const struct cistern_search_kernels *kernels;
    cistern_metric metric;
    bool containment;
};

/* Turns a score into a merit, and back. */
static inline double cistern_merit_of(cistern_metric metric, double score)
{
    return metric == CISTERN_EUCLIDEAN ? -score : score;
}

/* Whether merit is a matter of shared tokens. Then a merit of 0 is no match. */
static inline bool cistern_counts_tokens(const struct cistern_scorer *scorer)
{
    return scorer->metric == CISTERN_JACCARD;
}

static inline double cistern_overlap_merit(const struct cistern_scorer *scorer, size_t common,
                                           size_t n_query, size_t n_item)
{
    return (double)common / (double)(scorer->containment ? n_query : n_query + n_item - common);
}

/* Fills in point->square. */
void cistern_measure_point(const struct cistern_scorer *scorer, struct cistern_point *point);

double cistern_merit(const struct cistern_scorer *scorer, const struct cistern_point *query,
                     const struct cistern_point *item);

/* The first of `n` ascending tokens that is `token` or more. */
size_t cistern_find_token(const uint64_t *tokens, size_t n, uint64_t token);

#endif
