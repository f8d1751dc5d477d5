/* Searching weighted postings: lists are walked into a sum for each row, and a sweep adds the
 * columns. Those are rounded to bytes, so the sums give a shortlist, which is scored exactly. */
#include <float.h>

#include "table/postings.h"
#include "table/shortlist.h"

enum {
    TERMS,
    COLUMNS,
    WEIGHTS,
    SHORTLIST,
    BOUNDS
};

/* Walks the lists and collects the columns. Returns how far a row's sum may be from its cosine. */
static float gather_weights(const struct cistern_postings *postings, struct cistern_search *search,
                            const struct cistern_term **terms, struct cistern_weight_sweep *sweep)
{
    const struct cistern_point *query = &search->query;
    double scale = 1 / sqrt(query->square), error = (double)(query->n + 8) * FLT_EPSILON;

    cistern_postings_find(terms, postings, query);
    for (size_t i = 0; i < query->n; i++)
        if (terms[i] && terms[i]->count < postings->frequent)
            cistern_prefetch_list(postings, terms[i]);
    for (size_t i = 0; i < query->n; i++) {
        const struct cistern_term *term = terms[i];
        float weight = (float)(query->values[i] * scale);

        if (term && term->count >= postings->frequent) {
            weight *= postings->steps[term->at];
            error += fabsf(weight);
            ((const void **)sweep->columns)[sweep->n_columns] =
                cistern_postings_column(postings, term->at);
            ((float *)sweep->weights)[sweep->n_columns++] = weight;
            search->touched += postings->column_bytes / 8;
        } else if (term) {
            for (size_t at = term->at, end = at + term->count; at < end; at++)
                sweep->sums[postings->lists[at]] += weight * postings->weights[at];
            search->touched += term->count;
        }
    }
    return (float)error;
}

void cistern_postings_weigh(const struct cistern_postings *postings, struct cistern_search *search,
                            bool every_tie)
{
    size_t n = search->query.n, n_rows = search->target.rows->n;
    const struct cistern_term **terms = cistern_search_scratch(search, TERMS, n * sizeof(void *));
    struct cistern_weight_sweep sweep = {
        .sums = cistern_search_tallies(search, sizeof(float)),
        .columns = cistern_search_scratch(search, COLUMNS, n * sizeof(void *)),
        .weights = cistern_search_scratch(search, WEIGHTS, n * sizeof(float)),
    };
    struct cistern_shortlist shortlist = cistern_shortlist_begin(search, SHORTLIST, BOUNDS);
    struct cistern_hit hits[CISTERN_SWEEP_HITS];

    if (search->failed)
        return;
    float error = gather_weights(postings, search, terms, &sweep);

    shortlist.radius = -(float)search->floor;
    for (size_t row = 0; row < n_rows;) {
        /* k rows are as good as sharing nothing, or the threshold is above that. */
        bool past_zero = search->floor > 0 || shortlist.radius < 0 ||
                         (shortlist.n_bounds == search->k && shortlist.radius <= error);

        sweep.least = -shortlist.radius - error;
        if (past_zero && !every_tie)
            sweep.least = CISTERN_MAX(sweep.least, FLT_TRUE_MIN);
        size_t n_hits = search->scorer.kernels->sweep_weights(hits, &sweep, &row, n_rows);
        for (size_t i = 0; i < n_hits; i++)
            if (hits[i].at < n_rows && cistern_is_head(search->target.copies, hits[i].at) &&
                cistern_head_wanted(&search->target, hits[i].at))
                cistern_shortlist_add(&shortlist, hits[i].at, -hits[i].value, error);
    }
    cistern_shortlist_score(&shortlist);
}
