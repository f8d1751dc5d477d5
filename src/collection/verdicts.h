/* The memory behind verdicts, and the two ways of reaching them. */
#ifndef CISTERN_COLLECTION_VERDICTS_H
#define CISTERN_COLLECTION_VERDICTS_H

#include "collection/classifier.h"
#include "collection/results.h"

/* What cistern_verdicts_free() frees. */
struct cistern_owned_verdicts {
    cistern_verdicts public;
    cistern_verdict *verdicts;
    struct cistern_shelf shelf;
    struct cistern_model *forest; /* Keeps its labels alive. May be NULL. */
};

/* What cistern_classify() was asked. */
struct cistern_hearing {
    cistern *db;
    const char *name, *label;
    const cistern_item *queries;
    size_t n;
    cistern_search_options options;
    struct cistern_owned_verdicts *out;
};

/* Each gives the verdicts on queries [begin, end). */
cistern_status cistern_ask_forest(const struct cistern_hearing *hearing, size_t begin, size_t end,
                                  cistern_error *err);
cistern_status cistern_ask_neighbours(const struct cistern_hearing *hearing, size_t begin,
                                      size_t end, cistern_error *err);

#endif
