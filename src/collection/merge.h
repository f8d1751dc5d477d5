/* Making one segment of several, without their deleted rows, while reads and writes go on. */
#ifndef CISTERN_COLLECTION_MERGE_H
#define CISTERN_COLLECTION_MERGE_H

#include "collection/collection.h"

/* Neighbouring parts of a view. Only neighbours merge, so rows stay in the order written. */
struct cistern_run {
    struct cistern_view *view;
    size_t begin, end;
};

/* A segment of the run's live rows; NULL if there are none. */
cistern_status cistern_merge_rows(struct cistern_segment **out, const struct cistern_run *run,
                                  const struct cistern_blueprint *blueprint, cistern_error *err);

/* Replaces the run, which the caller has claimed, in the collection's current view. */
cistern_status cistern_merge(struct cistern_collection *collection, const struct cistern_run *run,
                             enum cistern_grade grade, struct cistern_team *team,
                             cistern_error *err);

#endif
