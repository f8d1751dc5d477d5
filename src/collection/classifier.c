#include "collection/classifier.h"

#include <stdio.h>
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
    cistern_charge_set(&classifier->charge, 0, NULL);
    cistern_model_free(classifier->forest);
    cistern_array_free(classifier->bytes);
    free(classifier);
}

struct cistern_model *cistern_collection_forest(struct cistern_collection *collection)
{
    struct cistern_classifier *classifier = cistern_collection_classifier(collection);
    struct cistern_model *forest = classifier ? cistern_model_share(classifier->forest) : NULL;

    cistern_classifier_free(classifier);
    return forest;
}

cistern_settings cistern_forest_settings(const struct cistern_collection *collection,
                                         uint32_t trees, uint32_t depth)
{
    cistern_settings settings = collection->settings;

    settings.index = (cistern_index){ "forest", trees, depth };
    return settings;
}

cistern_forest_summary cistern_forest_summary_of(const struct cistern_model *forest)
{
    const struct cistern_forest *state = forest->state;
    const struct cistern_forest_facts *facts = &state->facts;
    cistern_forest_summary summary = {
        .trees = forest->index.tables,
        .depth = forest->index.hashes,
        .classes = facts->n_classes,
        .leaves = (facts->n_nodes + (uint64_t)forest->index.tables) / 2,
        .items = facts->items,
        .skipped = facts->skipped,
        .held_out = facts->held_out,
        .accuracy = (double)facts->correct / CISTERN_MAX(facts->held_out, 1),
        .model = forest->id,
    };

    snprintf(summary.label, sizeof summary.label, "%s", state->names);
    return summary;
}

static cistern_status decode(struct cistern_classifier *classifier,
                             const struct cistern_collection *collection, cistern_text bytes,
                             cistern_error *err)
{
    cistern_settings settings = cistern_forest_settings(collection, 0, 0);
    cistern_status status =
        settings.type != CISTERN_DENSE
            ? CISTERN_EDAMAGED
            : cistern_model_load(&classifier->forest, &settings, &collection->shape, bytes, err);

    if (status == CISTERN_EDAMAGED)
        return cistern_fail(err, CISTERN_EINVAL, "its forest is damaged, or has a newer format");
    CISTERN_TRY(status);
    return cistern_charge_set(&classifier->charge, classifier->forest->bytes, err);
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
        .charge.budget = &collection->db->budget,
    };
    cistern_status status =
        classifier->bytes ? decode(classifier, collection, bytes, err) : CISTERN_ENOMEM;

    if (status != CISTERN_OK) {
        cistern_classifier_free(classifier);
        return status;
    }
    memcpy(classifier->bytes, bytes.data, bytes.size);
    *out = classifier;
    return CISTERN_OK;
}
