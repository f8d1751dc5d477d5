/* The part of a write that needs no lock: checks the items, and makes a segment of them. */
#ifndef CISTERN_COLLECTION_PREPARE_H
#define CISTERN_COLLECTION_PREPARE_H

#include "collection/collection.h"

/* Row i is item i. Items lie `stride` bytes apart, and there is at least one. */
cistern_status cistern_prepare(struct cistern_collection *collection, struct cistern_segment **out,
                               const cistern_item *items, size_t stride, size_t n,
                               enum cistern_grade grade, cistern_error *err);

#endif
