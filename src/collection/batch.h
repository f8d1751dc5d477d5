/* A batch of searches on the CPU. */
#ifndef CISTERN_COLLECTION_BATCH_H
#define CISTERN_COLLECTION_BATCH_H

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

/* Takes the steps from `first` on, in whatever order reads the least. */
cistern_status cistern_ask_together(const struct cistern_questions *questions, size_t first,
                                    cistern_error *err);

#endif
