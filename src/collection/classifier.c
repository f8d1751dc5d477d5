#include "collection/classifier.h"

#include <stdlib.h>

struct cistern_classifier *cistern_collection_classifier(struct cistern_collection *collection)
{
    pthread_mutex_lock(&collection->lock);
    struct cistern_classifier *classifier = collection->classifier;
    if (classifier)
        cistern_ref(&classifier->refs);
    pthread_mutex_unlock(&collection->lock);
    return classifier;
}

void cistern_classifier_free(struct cistern_classifier *classifier)
{
    if (!classifier || !cistern_unref(&classifier->refs))
        return;
    cistern_array_free(classifier->bytes);
    free(classifier);
}

cistern_status cistern_classifier_new(struct cistern_classifier **out,
                                      const struct cistern_collection *collection,
                                      cistern_text bytes, cistern_error *err)
{
    struct cistern_classifier *classifier = malloc(sizeof *classifier);

    if (!classifier)
        return cistern_no_memory(err);
    *classifier = (struct cistern_classifier){
        .refs = 1,
        .size = bytes.size,
        .bytes = cistern_array_new(&collection->db->budget, bytes.size, 1, err),
    };
    if (!classifier->bytes) {
        cistern_classifier_free(classifier);
        return CISTERN_ENOMEM;
    }
    memcpy(classifier->bytes, bytes.data, bytes.size);
    *out = classifier;
    return CISTERN_OK;
}
