/* What a collection has learnt from its labels: a forest. Unlike an index's trained state it cannot
 * be made again from the items, so it is written like them: durably, in order, and to every node.
 */
#ifndef CISTERN_COLLECTION_CLASSIFIER_H
#define CISTERN_COLLECTION_CLASSIFIER_H

#include "collection/collection.h"

/* The current one, for the caller to free; or NULL. */
struct cistern_model *cistern_collection_forest(struct cistern_collection *collection);

/* Those of a forest for this collection. Zeros are defaults. */
cistern_settings cistern_forest_settings(const struct cistern_collection *collection,
                                         uint32_t trees, uint32_t depth);
cistern_forest_summary cistern_forest_summary_of(const struct cistern_model *forest);

/* Fills `out` with the forest as it is stored, once `charge` has room for that many copies. */
cistern_status cistern_classifier_save(struct cistern_buffer *out, struct cistern_charge *charge,
                                       const struct cistern_model *forest, size_t copies,
                                       cistern_error *err);

/* Replaces the collection's forest, and shares it. CISTERN_ENOTFOUND if that has been dropped. */
cistern_status cistern_write_classifier(struct cistern_collection *collection,
                                        struct cistern_model *forest, cistern_error *err);

/* The same from stored bytes, which it checks. */
cistern_status cistern_learn(struct cistern_collection *collection, cistern_text bytes,
                             cistern_error *err);

#endif
