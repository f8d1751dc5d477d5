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
    free(classifier->bytes);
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

cistern_status cistern_classifier_of(struct cistern_classifier **out,
                                     const struct cistern_collection *collection,
                                     struct cistern_model *forest, cistern_error *err)
{
    struct cistern_classifier *classifier = malloc(sizeof *classifier);
    struct cistern_buffer saved = { 0 };

    if (!classifier)
        return cistern_no_memory(err);
    cistern_model_save(forest, &saved);
    *classifier = (struct cistern_classifier){
        .refs = 1,
        .size = saved.size,
        .bytes = saved.data,
        .forest = cistern_model_share(forest),
        .charge.budget = &collection->db->budget,
    };
    cistern_status status =
        saved.failed ? cistern_no_memory(err)
                     : cistern_charge_set(&classifier->charge, saved.size + forest->bytes, err);

    if (status == CISTERN_OK)
        *out = classifier;
    else
        cistern_classifier_free(classifier);
    return status;
}

cistern_status cistern_classifier_new(struct cistern_classifier **out,
                                      const struct cistern_collection *collection,
                                      cistern_text bytes, cistern_error *err)
{
    cistern_settings settings = cistern_forest_settings(collection, 0, 0);
    struct cistern_model *forest;
    cistern_status status =
        settings.type != CISTERN_DENSE
            ? CISTERN_EDAMAGED
            : cistern_model_load(&forest, &settings, &collection->shape, bytes, err);

    if (status == CISTERN_EDAMAGED)
        return cistern_fail(err, CISTERN_EINVAL, "its forest is damaged, or has a newer format");
    CISTERN_TRY(status);
    status = cistern_classifier_of(out, collection, forest, err);
    cistern_model_free(forest);
    return status;
}
