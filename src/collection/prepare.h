/* The part of a write that needs no lock: checks the items, and makes a segment of them. */
#ifndef CISTERN_COLLECTION_PREPARE_H
#define CISTERN_COLLECTION_PREPARE_H

#include "collection/collection.h"

/* Row i is item i. Items lie `stride` bytes apart, and there is at least one. */
cistern_status cistern_prepare(struct cistern_collection *collection, struct cistern_segment **out,
                               const cistern_item *items, size_t stride, size_t n,
                               enum cistern_grade grade, cistern_error *err);

/* The memory that live items and their indexes may take. The rest is to search and merge in. */
size_t cistern_item_room(const cistern *db);

/* Refuses if `bytes` of items, in place of `freed`, would not fit in that. */
cistern_status cistern_admit(cistern *db, size_t bytes, size_t freed, cistern_error *err);

#endif
