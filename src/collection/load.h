/* Filling a collection from a store or from a snapshot. */
#ifndef CISTERN_COLLECTION_LOAD_H
#define CISTERN_COLLECTION_LOAD_H

#include "collection/collection.h"

struct cistern_loader cistern_loader_for(struct cistern_collection *collection);

/* A segment of the records, with their keys. */
cistern_status cistern_prepare_records(struct cistern_collection *collection,
                                       struct cistern_segment **out,
                                       const struct cistern_record *records, size_t n,
                                       enum cistern_grade grade, cistern_error *err);

/* Builds the indexes, so that the recall holds and searches are quick from the first. */
cistern_status cistern_load_finish(struct cistern_collection *collection, cistern_error *err);

cistern_status cistern_load_all(cistern *db, cistern_error *err);

#endif
