/* Who merges. Writers tidy away small segments, and a background thread does the rest. A merge
 * claims its segments, so several may run at once. */
#ifndef CISTERN_COLLECTION_UPKEEP_H
#define CISTERN_COLLECTION_UPKEEP_H

#include "collection/collection.h"

cistern_status cistern_upkeep_start(cistern *db, cistern_error *err);
void cistern_upkeep_stop(cistern *db);

void cistern_upkeep_after_write(struct cistern_collection *collection);

/* Whether a merge is running or due. */
bool cistern_upkeep_due(struct cistern_collection *collection);

/* Logs a merge that failed. */
void cistern_upkeep_report(const struct cistern_collection *collection, const cistern_error *cause);

/* Merges and indexes all that has been written so far, on the caller's thread. */
cistern_status cistern_upkeep_finish(struct cistern_collection *collection, cistern_error *err);

/* The same if much is still scattered, as after a load. A walk keeps its view, and searches it for
 * every item, so it would gain nothing from the background thread. */
void cistern_upkeep_before_walk(struct cistern_collection *collection);

#endif
