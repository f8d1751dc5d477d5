/* The walks that users can start: export, graph, pairs and groups. */
#ifndef CISTERN_COLLECTION_JOINS_H
#define CISTERN_COLLECTION_JOINS_H

#include "collection/collection.h"

/* See cluster.h for failures. */
cistern_status cistern_export_collection(struct cistern_collection *collection,
                                         cistern_cursor **out, cistern_error *err);

#endif
