/* What makes `recall` a promise where no collision formula does: the effort that a segment's own
 * rows, taken as queries, needed to find their true neighbours. */
#ifndef CISTERN_COLLECTION_CURVE_H
#define CISTERN_COLLECTION_CURVE_H

#include "table/cells.h"

/* The effort differs with k. At the edge, each neighbour lies right on the search's threshold.
 * Apart, the rows of most cells are hidden, as by a filter that goes with the vectors. */
enum cistern_demand {
    CISTERN_TOP_1,
    CISTERN_TOP_10,
    CISTERN_TOP_100,
    CISTERN_EDGE,
    CISTERN_APART,
    CISTERN_DEMANDS
};

/* At rung r, a share 2^(-r / 2) of the neighbours needed more. */
enum {
    CISTERN_RUNGS = 25
};

struct cistern_curve {
    float reach[CISTERN_DEMANDS][CISTERN_RUNGS]; /* For votes, their effort. May be INFINITY. */
    float sigmas[CISTERN_DEMANDS][CISTERN_RUNGS];
    float block_reach[CISTERN_DEMANDS][CISTERN_RUNGS];
    double horizon; /* For cells, the mean merit of the furthest neighbour that was measured. */
    double usual[CISTERN_TOP_100 + 1]; /* An ordinary sample's k-th merit was this or better. */
};

struct cistern_segment;

/* `homes` has each row's cell if the segment is the pooler's; otherwise votes are calibrated. */
cistern_status cistern_calibrate(struct cistern_curve *out, const struct cistern_segment *segment,
                                 const uint32_t *homes, const struct cistern_workshop *shop,
                                 cistern_error *err);

/* The effort that misses at most `misses` of the k nearest, and of those at the edge if asked. */
double cistern_curve_read(const float rungs[CISTERN_DEMANDS][CISTERN_RUNGS], double misses,
                          double k, bool edge);

/* The same for a query whose neighbours are farther than the samples' were, which is to say
 * that its k-th merit is below cistern_curve_usual(). */
double cistern_curve_read_apart(const float rungs[CISTERN_DEMANDS][CISTERN_RUNGS], double misses);
double cistern_curve_usual(const struct cistern_curve *curve, double k);

#endif
