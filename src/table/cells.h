/* Dense vectors in cells: one cell for each of a pooler's columns, or a single one without.
 *
 * A cell holds each vector twice over. Its sketch is a signed random projection: the sign bits of
 * its randomly rotated residual from the column, with two numbers that make an unbiased estimate of
 * distance from them (the estimator of RaBitQ, Gao and Long 2024). Its code is a byte for each
 * dimension. Sketches lie in blocks of 16 vectors that are near each other, and a block's summary
 * is the sketch of their mean.
 *
 * A search scans the summaries of the nearest cells and then the nearest blocks, checks hopeful
 * sketches against their codes, and scores exactly only those that the codes cannot rule out.
 *
 * All of it works on costs in the model's centred space: the squared distance, or under dot minus
 * twice the product with the query scaled to length 1. */
#ifndef CISTERN_TABLE_CELLS_H
#define CISTERN_TABLE_CELLS_H

#include "hash/family.h"
#include "table/search.h"

struct cistern_coded {
    uint32_t row;
    float step;
    float square; /* Of the code times the step; 0 under dot. */
};

struct cistern_cells {
    const struct cistern_model *model; /* Borrowed. */
    size_t n_cells, n_entries;
    size_t code_bytes, sketch_bits;
    float *signs; /* Of the rotation. */

    uint32_t *numbers;                       /* 0, 1, 2 and so on, for picking among cells. */
    uint32_t *starts;                        /* Cell c is entries starts[c] up to starts[c + 1]. */
    uint32_t *block_starts, *summary_starts; /* The same for its blocks of each kind. */
    float *extents; /* Each column's squared length; under dot, its longest residual. */
    float widest;   /* The largest extent. */

    uint8_t *blocks;
    struct cistern_coded *coded; /* By entry, like the codes. */
    int8_t *codes;

    /* Where distances are between whole numbers that span a byte, such as pixels, a code is the
     * vector less `origin`, and loses nothing. Other codes are of the centred vector. */
    bool lossless;
    float origin;

    uint32_t *outliers; /* Heads too far out for float arithmetic, which are always scored. */
    size_t n_outliers;

    cistern_fill fill;
    struct cistern_holdings holdings;
};

/* `homes` has each row's column, or is NULL for a single cell. */
cistern_status cistern_cells_new(struct cistern_cells **out, const struct cistern_model *model,
                                 const uint32_t *homes, const struct cistern_rows *rows,
                                 const struct cistern_copies *copies,
                                 const struct cistern_workshop *shop, cistern_error *err);
void cistern_cells_free(struct cistern_cells *cells);

static inline uint8_t *cistern_cells_block(const struct cistern_cells *cells, size_t block)
{
    return cells->blocks + block * cistern_block_bytes(cells->sketch_bits / 8);
}

/* Past this many times the k-th distance, the triangle inequality rules a cell out. */
static constexpr float CISTERN_FULL_REACH = 2.0F;

/* How a cell's extent counts in its rank. Under dot, that is by a residual that leans two standard
 * errors towards the query. */
static inline float cistern_extent_weight(const struct cistern_cells *cells)
{
    const struct cistern_shape *shape = &cells->model->shape;

    return shape->metric == CISTERN_DOT ? -fminf(4 / sqrtf((float)shape->dim), CISTERN_FULL_REACH)
                                        : 1;
}

struct cistern_effort {
    /* Read the n-th nearest cell if its column is farther than the nearest by at most reach /
     * n^(1/4) times the k-th distance. A hard query thus reads more than an easy one, but not
     * without bound. At INFINITY, read every cell that the triangle inequality cannot rule out. */
    double reach;

    /* Pass over a sketch only if its estimate misses by this many standard errors. At INFINITY the
     * search is exact. */
    double sigmas;

    /* While the k-th merit is below `usual` yardsticks, these hold instead, where they are more. */
    double usual, far_reach, far_sigmas;

    size_t most_cells; /* Once k rows are found. 0 for no limit. */

    /* Past the nearest cell, read only the blocks whose summaries pass the rule of `reach`, with
     * this number. 0 reads whole cells. */
    double block_reach;

    /* If not 0, the caller vouches that only cells whose numbers are multiples of this have wanted
     * rows, which spares looking. */
    uint32_t cell_stride;
};

/* What makes merits comparable between queries: under dot the query's length, else 1. */
double cistern_cells_yardstick(const struct cistern_search *search);

/* False if it declines, as it does a query that is an outlier. A failure is in the search. */
bool cistern_cells_search(const struct cistern_cells *cells, struct cistern_search *search,
                          struct cistern_effort effort);

/* For a search elsewhere: the query in centred space, in the search's scratch, and the costs of its
 * floor and of the merit `usual`. NULL if it is an outlier. */
const float *cistern_cells_centre(const struct cistern_cells *cells, struct cistern_search *search,
                                  float *radius, float *usual_radius, double usual);

/* Rounds the query as a search of a pooler's cells does, and gives the step; 0 for an outlier. */
float cistern_cells_encode(const struct cistern_cells *cells, int8_t *codes,
                           struct cistern_search *search);

struct cistern_need {
    uint32_t cell, row;           /* A true neighbour, */
    double merit;                 /* the k-th merit, */
    struct cistern_effort effort; /* and the least that is sure to find the neighbour. */
};

/* Straight after a search of sketches: fills in each effort. */
void cistern_cells_needs(const struct cistern_cells *cells, struct cistern_need *needs, size_t n,
                         struct cistern_search *search);

#endif
