/* Lets a device take the first part of a batch of searches: making each query's shortlist from each
 * large segment. cistern_ask() then scores those, and searches for itself where it has none. */
#ifndef CISTERN_COLLECTION_OFFLOAD_H
#define CISTERN_COLLECTION_OFFLOAD_H

#include "collection/batch.h"

/* As cistern_for_each(), on the device too if it was asked for or will finish first. */
cistern_status cistern_ask_each(const struct cistern_questions *questions, cistern_error *err);

#endif
