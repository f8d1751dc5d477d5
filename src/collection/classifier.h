/* What a collection has learnt from its labels. Unlike an index's trained state it cannot be made
 * again from the items, so it is written like them: durably, in order, and to every node. */
#ifndef CISTERN_COLLECTION_CLASSIFIER_H
#define CISTERN_COLLECTION_CLASSIFIER_H

#include "collection/collection.h"

/* Immutable, and counted. */
struct cistern_classifier {
    atomic_size_t refs;
    size_t size;
    char *bytes; /* As stored. */
    struct cistern_model *forest;
    struct cistern_charge charge; /* For both. */
};

/* The current one, for the caller to free; or NULL. */
struct cistern_classifier *cistern_collection_classifier(struct cistern_collection *collection);
void cistern_classifier_free(struct cistern_classifier *classifier);

/* Its forest, in the same way. */
struct cistern_model *cistern_collection_forest(struct cistern_collection *collection);

/* Those of a forest for this collection. Zeros are defaults. */
cistern_settings cistern_forest_settings(const struct cistern_collection *collection,
                                         uint32_t trees, uint32_t depth);
cistern_forest_summary cistern_forest_summary_of(const struct cistern_model *forest);

/* Of a forest that has just been trained, which it shares. */
cistern_status cistern_classifier_of(struct cistern_classifier **out,
                                     const struct cistern_collection *collection,
                                     struct cistern_model *forest, cistern_error *err);

/* Checks `bytes`, which may come from a snapshot, and makes their classifier. */
cistern_status cistern_classifier_new(struct cistern_classifier **out,
                                      const struct cistern_collection *collection,
                                      cistern_text bytes, cistern_error *err);

#endif
