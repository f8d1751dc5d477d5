/* A query on its way to a shortlist, as the host and a device both see it.
 *
 * The device works in rounds. Each round starts afresh, and offers as candidates the rows that may
 * lie inside the query's radius; the k lowest upper bounds among them then give a smaller radius.
 * Early rounds read only a little, to find a good radius cheaply. The shortlist comes from the
 * first round that read all that it had to and had room for every candidate. */
#ifndef CISTERN_CL_QUEST_H
#define CISTERN_CL_QUEST_H

#include "portable.h"

enum {
    CISTERN_CANDIDATES = 1024,  /* Room for a query in one round. */
    CISTERN_MOST_BOUNDS = 128,  /* With a larger k, the radius stays as it is. */
    CISTERN_FEW_TERMS = 255,    /* A count of so many fits eight bit planes, */
    CISTERN_MOST_TERMS = 32767, /* and of so many, fifteen. */

    CISTERN_GROUP = 64, /* Work items, in any kernel. With no fixed size, PoCL compiles again for
                           each launch. */
    CISTERN_AIMERS = 8, /* Items that choose one query's cells. */
    CISTERN_WEAVE = 32, /* Entries whose codes are interleaved, 16 bytes at a time. */
    CISTERN_VISITORS = 4096,  /* Queries that one group matches against a piece of a cell. */
    CISTERN_COUNTED = 16384,  /* Rows whose counts of few terms one group keeps, */
    CISTERN_WEIGHED = 4096,   /* and rows whose weights it adds. */
    CISTERN_WHOLE = 1 << 30,  /* A cosine of 1, as a sum of weights. */
    CISTERN_JACCARD_BITS = 31 /* A Jaccard cost is one less the score, with so many bits. */
};

/* A shortlist is these words, and then its heads. Lists have one width, and an annex follows the
 * last, whose first word counts what is taken of it. A longer list says where its heads are there.
 */
enum {
    CISTERN_LIST_LENGTH, /* CISTERN_NO_LIST if the CPU must search. */
    CISTERN_LIST_TOUCHED,
    CISTERN_LIST_HEADS
};

#define CISTERN_NO_LIST 0xffffffffU

enum cistern_stage {
    CISTERN_CLOSED, /* Finished, or never asked. */
    CISTERN_SCOUTING,
    CISTERN_COVERING /* This round reads all that the query has to. */
};

struct cistern_quest {
    float step, square; /* Of a dense query's codes. */
    float usual;        /* Past this radius, a dense query reaches further. */
    float error;        /* Of a sparse query's sums. */
    uint32_t radius;    /* A cost, and for rows of just that cost, */
    uint32_t last_rank; /* the last place in id order that can be in the answer. */
    uint32_t blind;     /* From this cost on, some rows are never offered. */

    uint32_t first, excluded; /* As in struct cistern_target. */
    uint32_t begin;           /* Of its codes or its terms, in units of 16 bytes. */
    uint32_t size, n_terms, n_columns;
    uint32_t home; /* Of a set: the place around which to look first. */

    uint32_t stage, n_candidates, touched;
};

/* A query's terms that have columns come before those that have lists. */
struct cistern_quest_term {
    uint32_t at, count; /* As in struct cistern_term. */
    float weight;
    uint32_t unused;
};

/* Costs are compared as integers. This turns a float's bits into one that sorts as the float does.
 */
static inline uint32_t cistern_float_order(uint32_t bits)
{
    return bits >> 31 ? ~bits : bits | 0x80000000U;
}

#endif
