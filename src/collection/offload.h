/* Lets a device take the first part of a batch of searches: making each query's shortlist from each
 * large segment. cistern_ask() then scores those, and searches for itself where it has none. */
#ifndef CISTERN_COLLECTION_OFFLOAD_H
#define CISTERN_COLLECTION_OFFLOAD_H

#include "collection/ask.h"

struct cistern_questions {
    const struct cistern_scope *scope;
    const struct cistern_request *request;
    size_t n;

    /* Says what `step` will ask. False if nothing, or if it is going to fail. */
    bool (*foresee)(void *context, struct cistern_question *out, struct cistern_worker *worker,
                    size_t i);
    cistern_step *step;
    void *context;
    const cistern_cancel *cancel;
};

/* As cistern_for_each(), on the device too if it was asked for or will finish first. */
cistern_status cistern_ask_each(const struct cistern_questions *questions, cistern_error *err);

#endif
