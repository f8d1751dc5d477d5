#include "table/glance.h"

#include "base/util.h"

enum {
    SLICES = 4, /* Read in turn, each of the rows that are left. */
    ROWS_AHEAD = 12
};

/* Coordinates from `first` on. */
struct slice {
    size_t first, n;
    double square; /* Of the query's, if that is scaled to length 1. */
};

/* The slice's part of the squared distance; under cosine, between vectors of length 1. */
static double gap_in(const struct cistern_search *search, struct slice slice, uint32_t row)
{
    const struct cistern_search_kernels *kernels = search->scorer.kernels;
    struct cistern_point item = cistern_point_at(&search->target.rows->points, row);
    const float *a = search->query.values + slice.first, *b = item.values + slice.first;

    if (search->scorer.metric == CISTERN_EUCLIDEAN)
        return kernels->squared_distance(a, b, slice.n);
    return slice.square + kernels->dot(b, b, slice.n) / item.square -
           2 * kernels->dot(a, b, slice.n) / sqrt(search->query.square * item.square);
}

static void fetch_slice(const struct cistern_points *points, struct slice slice, size_t row)
{
    cistern_prefetch(points->values + row * points->dim + slice.first, slice.n * sizeof(float));
    if (points->squares)
        __builtin_prefetch(points->squares + row);
}

/* `room` has, for each row, the squared distance that it may yet use up. */
static size_t read_slice(const struct cistern_search *search, struct slice slice, uint32_t *rows,
                         double *room, size_t n)
{
    size_t kept = 0;

    for (size_t i = 0, fetched = 0; i < n; i++) {
        for (; fetched < CISTERN_MIN(i + ROWS_AHEAD, n); fetched++)
            fetch_slice(&search->target.rows->points, slice, rows[fetched]);
        room[kept] = room[i] - gap_in(search, slice, rows[i]);
        rows[kept] = rows[i];
        kept += room[kept] >= 0;
    }
    return kept;
}

size_t cistern_glance(struct cistern_search *search, uint32_t *rows, size_t n, size_t scratch)
{
    const struct cistern_point *query = &search->query;
    bool cosine = search->scorer.metric == CISTERN_COSINE;
    size_t width = query->n / CISTERN_GLANCES_A_SCORE / SLICES / CISTERN_LANES * CISTERN_LANES;
    double *room = cistern_search_scratch(search, scratch, n * sizeof *room);
    /* With more to spare than sums of doubles can lose. */
    double most =
        cosine ? 2 - 2 * search->floor + 1e-9 : search->floor * search->floor * (1 + 1e-9);

    if (!room || !width)
        return n;
    for (size_t i = 0; i < n; i++)
        room[i] = most;
    /* From the middle, since the edges of an image are often blank. */
    for (size_t i = 0; i < SLICES; i++) {
        struct slice slice = { query->n / 2 / CISTERN_LANES * CISTERN_LANES + i * width, width };
        const float *values = query->values + slice.first;

        if (cosine)
            slice.square = search->scorer.kernels->dot(values, values, width) / query->square;
        n = read_slice(search, slice, rows, room, n);
    }
    return n;
}
