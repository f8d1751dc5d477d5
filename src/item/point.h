/* Items in the form that hashing and scoring read. Everything here borrows. */
#ifndef CISTERN_ITEM_POINT_H
#define CISTERN_ITEM_POINT_H

#include <cistern.h>
#include <string.h>

struct cistern_shingle {
    bool by_char; /* Else by word. */
    uint32_t least, most;
};

/* What all items of a collection have in common. */
struct cistern_shape {
    cistern_type type;
    cistern_metric metric; /* Never CISTERN_DEFAULT_METRIC. */
    uint32_t dim;          /* 0 unless dense. */
    struct cistern_shingle shingle;
};

struct cistern_point {
    size_t n;               /* At least 1. */
    const float *values;    /* Dense and sparse: as given, never rescaled. */
    const uint64_t *tokens; /* Ascending and distinct: fingerprints, or sparse indices. */
    double square;          /* The sum of the squared values. Only under cosine, where it is > 0. */
};

/* Bit for bit, for points of one shape. */
static inline bool cistern_same_point(const struct cistern_point *a, const struct cistern_point *b)
{
    return a->n == b->n &&
           (!a->tokens || memcmp(a->tokens, b->tokens, a->n * sizeof(uint64_t)) == 0) &&
           (!a->values || memcmp((const void *)a->values, b->values, a->n * sizeof(float)) == 0);
}

/* Many points in flat arrays, which go to a device as they are. */
struct cistern_points {
    size_t n;
    uint32_t dim;            /* Dense: point i starts at i * dim. */
    const uint64_t *offsets; /* Others: point i runs from offsets[i] to offsets[i + 1]. */
    const float *values;
    const uint64_t *tokens;
    const double *squares; /* NULL unless under cosine. */
};

static inline struct cistern_point cistern_point_at(const struct cistern_points *points, size_t i)
{
    size_t begin = points->offsets ? points->offsets[i] : i * points->dim;

    return (struct cistern_point){
        .n = points->offsets ? points->offsets[i + 1] - begin : points->dim,
        .values = points->values ? points->values + begin : nullptr,
        .tokens = points->tokens ? points->tokens + begin : nullptr,
        .square = points->squares ? points->squares[i] : 0,
    };
}

static inline struct cistern_points cistern_points_slice(const struct cistern_points *points,
                                                         size_t begin, size_t end)
{
    struct cistern_points slice = *points;

    slice.n = end - begin;
    if (slice.offsets)
        slice.offsets += begin;
    else
        slice.values += begin * slice.dim;
    if (slice.squares)
        slice.squares += begin;
    return slice;
}

#endif
