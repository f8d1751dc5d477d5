/* Searching weighted postings: lists are walked into a sum for each row, and a sweep adds the
 * columns. Those are rounded to bytes, so the sums give a shortlist, which is scored exactly.
 * Frequent terms tend to weigh little, so the sweep passes most rows over by their sums alone.
 *
 * A high floor allows a shorter way. Query and rows have length 1, so a row that lacks the query's
 * rarest terms scores at most the length of the rest. Only the lists of those terms are read. */
#include <float.h>

#include "base/sort.h"
#include "table/postings.h"
#include "table/shortlist.h"

enum {
    TERMS,
    COLUMNS,
    WEIGHTS,
    SHORTLIST,
    BOUNDS,
    BY_RARITY = COLUMNS
};

enum {
    SWEPT_ROWS_A_SCORE = 128 /* So many rows are swept in the time that one is scored. */
};

/* More than a weight's, or its square's. */
static constexpr float ROUNDING = 1e-5F;

/* ---- By the rarest terms ---- */

/* Orders the terms that any row has, with their weights, and gives how many those are. */
static size_t order_by_rarity(struct cistern_pair *order, const struct cistern_term **terms,
                              const struct cistern_point *query)
{
    double scale = 1 / sqrt(query->square);
    size_t n = 0;

    for (uint32_t i = 0; i < query->n; i++)
        if (terms[i]->count)
            order[n++] =
                (struct cistern_pair){ terms[i]->count, i, (float)(query->values[i] * scale) };
    cistern_sort_pairs(order, order + n, n);
    return n;
}

struct picking {
    float floor;
    float *seen; /* By row. */
    uint32_t *heads;
    size_t n, most;
};

/* Picks the rows that could reach the floor if this were the first term that they share. `rest` is
 * the squared length of the query's later terms. False if they are too many. */
static bool pick_rows(struct picking *picking, const struct cistern_postings *postings,
                      const struct cistern_term *term, float weight, float rest)
{
    for (size_t at = term->at, end = at + term->count; at < end; at++) {
        float own = postings->weights[at], lacking = picking->floor - weight * own;
        uint32_t head = postings->lists[at];

        if ((lacking > 0 && lacking * lacking > rest * (1 + ROUNDING - own * own)) ||
            picking->seen[head] != 0)
            continue;
        if (picking->n == picking->most)
            return false;
        picking->seen[head] = 1;
        picking->heads[picking->n++] = head;
    }
    return true;
}

/* False if a sweep is needed, or cheaper. */
static bool search_rare_terms(const struct cistern_postings *postings,
                              struct cistern_search *search, const struct cistern_term **terms)
{
    struct picking picking = { (float)search->floor - ROUNDING,
                               cistern_search_tallies(search, sizeof(float)),
                               .most = search->target.rows->n / SWEPT_ROWS_A_SCORE + 8 };
    struct cistern_pair *order =
        cistern_search_scratch(search, BY_RARITY, 2 * search->query.n * sizeof *order);

    picking.heads = cistern_search_scratch(search, SHORTLIST, picking.most * sizeof(uint32_t));
    if (search->failed)
        return true;
    size_t n = order_by_rarity(order, terms, &search->query), n_wanted = 0;
    double rest = 0, least = (double)picking.floor * picking.floor;

    for (; n && rest + order[n - 1].value * order[n - 1].value < least; n--)
        rest += order[n - 1].value * order[n - 1].value;

    bool few = !n || order[n - 1].key < postings->frequent;
    for (; few && n; n--) {
        struct cistern_pair term = order[n - 1];

        few = pick_rows(&picking, postings, terms[term.row], term.value, (float)rest);
        rest += term.value * term.value;
        search->touched += term.key;
    }
    for (size_t i = 0; i < picking.n; i++) {
        picking.seen[picking.heads[i]] = 0;
        picking.heads[n_wanted] = picking.heads[i];
        n_wanted += cistern_head_wanted(&search->target, picking.heads[i]);
    }
    if (few)
        cistern_search_score(search, picking.heads, n_wanted);
    return few;
}

/* ---- By a sweep ---- */

/* Walks the lists and collects the columns. Returns how far a row's sum may be from its cosine. */
static float gather_weights(const struct cistern_postings *postings, struct cistern_search *search,
                            const struct cistern_term **terms, struct cistern_weight_sweep *sweep)
{
    const struct cistern_point *query = &search->query;
    double scale = 1 / sqrt(query->square), error = (double)(query->n + 8) * FLT_EPSILON,
           square = 0;

    for (size_t i = 0; i < query->n; i++)
        if (terms[i]->count < postings->frequent) {
            size_t bytes = CISTERN_MIN(terms[i]->count, 128) * sizeof(float);

            cistern_prefetch(postings->lists + terms[i]->at, bytes);
            cistern_prefetch(postings->weights + terms[i]->at, bytes);
        }
    for (size_t i = 0; i < query->n; i++) {
        const struct cistern_term *term = terms[i];
        float weight = (float)(query->values[i] * scale);

        if (term->count >= postings->frequent) {
            square += (double)weight * weight;
            weight *= postings->steps[term->at];
            error += fabsf(weight);
            ((const void **)sweep->columns)[sweep->n_columns] =
                cistern_postings_column(postings, term->at);
            ((float *)sweep->weights)[sweep->n_columns++] = weight;
            search->touched += postings->column_bytes / 8;
        } else {
            for (size_t at = term->at, end = at + term->count; at < end; at++)
                sweep->sums[postings->lists[at]] += weight * postings->weights[at];
            search->touched += term->count;
        }
    }
    sweep->reach = (float)(sqrt(square) / 127);
    return (float)error;
}

/* False if that may have left out rows whose sum is not above 0. */
static bool sweep_rows(const struct cistern_postings *postings, struct cistern_shortlist *out,
                       struct cistern_search *search, const struct cistern_term **terms,
                       bool every_tie)
{
    size_t n = search->query.n, n_rows = search->target.rows->n;
    struct cistern_weight_sweep sweep = {
        .sums = cistern_search_tallies(search, sizeof(float)),
        .columns = cistern_search_scratch(search, COLUMNS, n * sizeof(void *)),
        .weights = cistern_search_scratch(search, WEIGHTS, n * sizeof(float)),
        .lengths = postings->lengths,
    };
    struct cistern_shortlist shortlist = cistern_shortlist_begin(search, SHORTLIST, BOUNDS);
    struct cistern_hit hits[CISTERN_SWEEP_HITS];

    *out = shortlist;
    if (search->failed)
        return true;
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
    *out = shortlist;
    return -shortlist.radius > error;
}

void cistern_postings_weigh(const struct cistern_postings *postings, struct cistern_search *search,
                            bool every_tie)
{
    const struct cistern_term **terms =
        cistern_search_scratch(search, TERMS, search->query.n * sizeof(void *));
    struct cistern_shortlist shortlist;

    if (search->failed)
        return;
    cistern_postings_find(terms, postings, &search->query);
    if (search->floor > ROUNDING && search_rare_terms(postings, search, terms))
        return;

    if (!sweep_rows(postings, &shortlist, search, terms, false) && every_tie)
        sweep_rows(postings, &shortlist, search, terms, true);
    cistern_shortlist_score(&shortlist);
}
