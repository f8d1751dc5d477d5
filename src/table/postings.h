/* Postings: a table keyed by the token itself, which gives exact answers.
 *
 * A few frequent tokens hold most of the entries of any real text, and walking their lists is what
 * makes an inverted index slow. Here such a token has a column instead, with room for every row:
 * a bit when tokens are counted, a byte of weight under cosine. Vector instructions add columns
 * hundreds of rows at a time.
 *
 * Lists and columns go by place. Where tokens are counted, places are in order of the rows' sizes,
 * so that neighbours need about the same count to reach a score. Under cosine, a place is a row. */
#ifndef CISTERN_TABLE_POSTINGS_H
#define CISTERN_TABLE_POSTINGS_H

#include "base/util.h"
#include "table/search.h"

struct cistern_term {
    uint64_t key;   /* The token, mixed. */
    uint32_t count; /* How many heads have it. 0 marks an empty slot. */
    union {
        uint32_t at; /* Its column, or where its list begins. */
        struct {
            uint16_t tally, tile;
        } only; /* An unweighted term that has one place needs no list. */
    };
};

enum {
    CISTERN_HOME_TERMS = 64 / sizeof(struct cistern_term)
};

/* The part of an unweighted list that lies in one tile. */
struct cistern_stretch {
    uint16_t tile, n;
};

struct cistern_postings {
    bool weighted;
    uint32_t frequent; /* A term with this count or more has a column. */
    size_t n_entries;  /* The sum of the terms' counts. */

    /* In key order, each in or after the cache line that its key scales to. The last is empty. */
    struct cistern_term *terms;
    uint32_t n_homes;

    /* Weighted, a list is its rows. Unweighted, it is 16-bit tallies, and its stretches stand
     * before it, the first one nearest. */
    uint32_t *lists;
    float *weights; /* Beside the lists. Each row is scaled to length 1. */

    char *columns; /* The first is all zeros. */
    size_t column_bytes;
    float *steps;    /* For each weighted column, what one unit stands for. */
    int8_t *lengths; /* By row: of its weights that are in columns, in 127ths, rounded up. */

    /* Unweighted, by place: the row, and its tokens or UINT16_MAX for that many or more. */
    uint32_t *rows;
    uint16_t *sizes;
    uint32_t *line_sizes; /* Of the first place in each line, and then of the last place. */

    /* Unweighted, by row: its place in id order, from 1. Thousands of sets may tie, and this
     * settles it without reading their ids. Ids that differ only late share a rank, and rows that
     * have no place have 0. */
    uint32_t *ranks;

    struct cistern_holdings holdings;
};

/* Unweighted postings may hold `only` the rows of a bitset, which is not empty. NULL means all. */
cistern_status cistern_postings_new(struct cistern_postings **out, const struct cistern_rows *rows,
                                    const struct cistern_copies *copies, const uint64_t *only,
                                    const struct cistern_workshop *shop, cistern_error *err);
void cistern_postings_free(struct cistern_postings *postings);

/* As cistern_rows_evict(). */
void cistern_postings_evict(const struct cistern_postings *postings);

static inline size_t cistern_term_home(const struct cistern_postings *postings, uint64_t key)
{
    return (size_t)cistern_below(key, postings->n_homes) * CISTERN_HOME_TERMS;
}

/* Writes the term of each of the query's tokens. Its count is 0 if no row has the token. */
void cistern_postings_find(const struct cistern_term **terms,
                           const struct cistern_postings *postings,
                           const struct cistern_point *query);

/* Writes the places of an unweighted term that has no column. */
void cistern_postings_places(uint32_t *places, const struct cistern_postings *postings,
                             const struct cistern_term *term);

static inline const struct cistern_stretch *
cistern_first_stretch(const struct cistern_postings *postings, const struct cistern_term *term)
{
    return (const struct cistern_stretch *)(postings->lists + term->at) - 1;
}

static inline const void *cistern_postings_column(const struct cistern_postings *postings,
                                                  size_t column)
{
    return postings->columns + column * postings->column_bytes;
}

/* These find every row that beats the k-th. Unless `every_tie`, rows that share nothing with a
 * weighted query are not sifted for the lowest ids. */
void cistern_postings_count(const struct cistern_postings *postings, struct cistern_search *search);
void cistern_postings_weigh(const struct cistern_postings *postings, struct cistern_search *search,
                            bool every_tie);

#endif
