#include "item/score.h"

#include "base/util.h"

/* From this ratio of sizes on, looking each token up beats merging. */
enum {
    LOPSIDED = 64
};

size_t cistern_find_token(const uint64_t *tokens, size_t n, uint64_t token)
{
    size_t first = 0;

    for (; n > 1; n -= n / 2)
        first += tokens[first + n / 2 - 1] < token ? n / 2 : 0;
    return first + (n == 1 && tokens[first] < token);
}

static size_t count_shared(const struct cistern_scorer *scorer, const struct cistern_point *a,
                           const struct cistern_point *b)
{
    const struct cistern_point *few = a->n < b->n ? a : b, *many = a->n < b->n ? b : a;
    size_t common = 0;

    if (many->n / LOPSIDED < few->n)
        return scorer->kernels->intersect(a->tokens, a->n, b->tokens, b->n);
    for (size_t i = 0; i < few->n; i++) {
        size_t at = cistern_find_token(many->tokens, many->n, few->tokens[i]);

        common += at < many->n && many->tokens[at] == few->tokens[i];
    }
    return common;
}

static double sparse_dot(const struct cistern_point *a, const struct cistern_point *b)
{
    double sum = 0;

    for (size_t i = 0, j = 0; i < a->n && j < b->n;) {
        uint64_t x = a->tokens[i], y = b->tokens[j];

        if (x == y)
            sum += (double)a->values[i] * b->values[j];
        i += x <= y;
        j += y <= x;
    }
    return sum;
}

static double dot(const struct cistern_scorer *scorer, const struct cistern_point *a,
                  const struct cistern_point *b)
{
    return a->tokens ? sparse_dot(a, b) : scorer->kernels->dot(a->values, b->values, a->n);
}

/* The same sum as in a score, so that identical items score exactly 1. */
void cistern_measure_point(const struct cistern_scorer *scorer, struct cistern_point *point)
{
    point->square = scorer->metric == CISTERN_COSINE ? dot(scorer, point, point) : 0;
}

double cistern_merit(const struct cistern_scorer *scorer, const struct cistern_point *query,
                     const struct cistern_point *item)
{
    if (cistern_counts_tokens(scorer))
        return cistern_overlap_merit(scorer, count_shared(scorer, query, item), query->n, item->n);
    if (scorer->metric == CISTERN_EUCLIDEAN)
        return -sqrt(scorer->kernels->squared_distance(query->values, item->values, query->n));
    if (scorer->metric == CISTERN_DOT)
        return dot(scorer, query, item);

    double cosine = dot(scorer, query, item) / sqrt(query->square * item->square);
    return CISTERN_MAX(-1, CISTERN_MIN(cosine, 1));
}
