/* Filling a collection that nobody sees yet, from the store or from a snapshot. */
#ifndef CISTERN_COLLECTION_LOAD_H
#define CISTERN_COLLECTION_LOAD_H

#include "collection/collection.h"

struct cistern_loader cistern_loader_for(struct cistern_collection *collection);

/* Builds the indexes, so that the recall holds and searches are quick from the first. */
cistern_status cistern_load_finish(struct cistern_collection *collection, cistern_error *err);

cistern_status cistern_load_all(cistern *db, cistern_error *err);

#endif
