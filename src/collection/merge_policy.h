/* Which segments are due for a merge. Call these with the collection's `lock` held. */
#ifndef CISTERN_COLLECTION_MERGE_POLICY_H
#define CISTERN_COLLECTION_MERGE_POLICY_H

#include "collection/merge.h"

/* Without a write, after which a collection counts as quiet. */
static constexpr double CISTERN_PAUSE_SECONDS = 0.2;

/* Rows whose full index is not left until writes pause. */
static constexpr size_t CISTERN_WORTH_FINISHING = 32768;

enum cistern_merge_policy {
    CISTERN_MERGE_TIDY,    /* What a writer can wait for. */
    CISTERN_MERGE_BUSY,    /* While writes go on: a little, and less still if nobody searches. */
    CISTERN_MERGE_QUIET,   /* Once they pause: all that makes searches quicker. */
    CISTERN_MERGE_THOROUGH /* All that memory allows. */
};

struct cistern_merge_job {
    struct cistern_run run;
    enum cistern_grade grade;
};

/* Looks among the first `n_parts` for the oldest run that is due. */
bool cistern_choose_merge(struct cistern_merge_job *job,
                          const struct cistern_collection *collection, size_t n_parts,
                          enum cistern_merge_policy which);

/* Whether so many segments wait that writers should help the background thread. */
bool cistern_merges_lag(const struct cistern_view *view);

#endif
