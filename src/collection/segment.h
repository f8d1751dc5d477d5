/* A run of rows with the indexes that suit it. Immutable once shared, and counted. Each segment has
 * its own model, so a retrained one takes over by a merge, without a pause. */
#ifndef CISTERN_COLLECTION_SEGMENT_H
#define CISTERN_COLLECTION_SEGMENT_H

#include <pthread.h>

#include "backend/backend.h"
#include "collection/curve.h"
#include "filter/filter.h"
#include "table/cells.h"
#include "table/postings.h"
#include "table/tables.h"

enum cistern_grade {
    CISTERN_UNINDEXED, /* While loading. */
    CISTERN_PASSING,   /* Soon to be merged: one index, the cheapest. */
    CISTERN_QUICK,     /* What a writer can wait for: no training or calibration. */
    CISTERN_FINISHED
};

enum {
    CISTERN_BATCH_SIZES = 16
};

/* Any index may be missing. With none, the rows are scanned. */
struct cistern_segment {
    atomic_size_t refs;
    struct cistern_rows *rows;
    struct cistern_fields *fields;
    struct cistern_copies copies;
    struct cistern_model *model;
    struct cistern_tables *tables;
    struct cistern_postings *postings;
    struct cistern_cells *cells;
    struct cistern_curve *curve; /* Of the pooler's cells; else of the tables' votes. */

    enum cistern_grade grade;
    size_t bytes;
    double born;
    bool claimed;     /* By a merge. Under the collection's lock. */
    atomic_bool read; /* By a search, so that merging it would make searches quicker. */

    /* See leaves.h. */
    pthread_mutex_t filing;
    struct cistern_leaves *leaves;
    atomic_size_t leaf_bytes;

    /* Any thread may change these; see offload.c. */
    struct cistern_lodging lodging;
    _Atomic double cpu_seconds; /* Spent on batches that a device could take. */
    _Atomic double device_time[CISTERN_BATCH_SIZES]; /* Over the CPU's, for batches of up to 2^i. */
    atomic_uint n_racing;                            /* Such batches that are under way. */
};

struct cistern_blueprint {
    const cistern_settings *settings;
    const struct cistern_shape *shape;
    enum cistern_grade grade;
    struct cistern_backend *backend;
    struct cistern_model
        *trained; /* Used instead of training, if it suits the size. May be NULL. */
    struct cistern_workshop shop;
};

/* Takes over the caller's count on `rows`, even on failure. */
cistern_status cistern_segment_new(struct cistern_segment **out, struct cistern_rows *rows,
                                   const struct cistern_blueprint *blueprint, cistern_error *err);
void cistern_segment_free(struct cistern_segment *segment);

/* The model whose keys file the rows, or NULL. */
const struct cistern_model *cistern_segment_model(const struct cistern_segment *segment);

/* What a search asks, beyond its query. */
struct cistern_request {
    struct cistern_scorer scorer;
    size_t k;
    bool has_threshold;
    double threshold;
    double recall;
};

/* Beyond this recall only exact search can make the promise. */
static constexpr double CISTERN_MOST_APPROXIMATE = 0.999;

static inline bool cistern_request_is_exact(const struct cistern_request *request)
{
    return request->recall > CISTERN_MOST_APPROXIMATE || request->scorer.containment;
}

/* The least merit that can be in the answer. */
static inline double cistern_request_floor(const struct cistern_request *request)
{
    return request->has_threshold ? cistern_merit_of(request->scorer.metric, request->threshold)
                                  : -INFINITY;
}

/* A query's probes, kept for the next segment that has the same model. */
struct cistern_plan {
    bool made;
    uint64_t model;
    size_t n_probes;
    struct cistern_probe probes[CISTERN_MAX_PROBES];
};

/* Searches search->target, which lies in this segment, the cheapest way that keeps the recall.
 * Returns the name of that way. */
const char *cistern_segment_search(const struct cistern_segment *segment,
                                   struct cistern_search *search, struct cistern_plan *plan,
                                   const struct cistern_request *request);
void cistern_segment_search_exactly(const struct cistern_segment *segment,
                                    struct cistern_search *search);

/* For a search of the cells or postings elsewhere: the effort that keeps the recall. False if so
 * few rows pass that a scan is cheaper, or if the cells to read are limited. It needs no query. */
bool cistern_segment_effort(const struct cistern_segment *segment, struct cistern_effort *out,
                            const struct cistern_search *search,
                            const struct cistern_request *request);

#endif
