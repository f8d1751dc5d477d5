/* What a collection is like now. */
#ifndef CISTERN_COLLECTION_DESCRIBE_H
#define CISTERN_COLLECTION_DESCRIBE_H

#include "collection/collection.h"

/* On a node, this is its share alone. */
cistern_status cistern_describe_collection(struct cistern_collection *collection, void *description,
                                           cistern_error *err);

#endif
