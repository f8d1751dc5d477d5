#include "collection/classifier.h"

#include <stdio.h>

#include "collection/cluster.h"

enum {
    COPIES_TO_STORE = 3 /* The bytes, their row, and the database library's own. */
};

struct cistern_model *cistern_collection_forest(struct cistern_collection *collection)
{
    pthread_mutex_lock(&collection->lock);
    struct cistern_model *forest =
        collection->forest ? cistern_model_share(collection->forest) : nullptr;
    pthread_mutex_unlock(&collection->lock);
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

cistern_status cistern_classifier_save(struct cistern_buffer *out, struct cistern_charge *charge,
                                       const struct cistern_model *forest, size_t copies,
                                       cistern_error *err)
{
    CISTERN_TRY(cistern_charge_set(charge, copies * forest->bytes, err));
    cistern_model_save(forest, out);
    return out->failed ? cistern_no_memory(err) : CISTERN_OK;
}

static cistern_status install(struct cistern_collection *collection, struct cistern_model *forest,
                              cistern_text bytes, cistern_error *err)
{
    struct cistern_commit commit = { .classifier = bytes };
    struct cistern_model *old = nullptr;

    pthread_mutex_lock(&collection->writing);
    cistern_status status = atomic_load(&collection->dropped)
                                ? cistern_fail(err, CISTERN_ENOTFOUND, "the collection was deleted")
                                : cistern_collection_commit(collection, commit, err);
    if (status == CISTERN_OK) {
        pthread_mutex_lock(&collection->lock);
        old = collection->forest;
        collection->forest = cistern_model_share(forest);
        pthread_mutex_unlock(&collection->lock);
    }
    pthread_mutex_unlock(&collection->writing);
    cistern_model_free(old);
    return status;
}

cistern_status cistern_write_classifier(struct cistern_collection *collection,
                                        struct cistern_model *forest, cistern_error *err)
{
    cistern *db = collection->db;
    struct cistern_charge charge = { &db->budget };
    struct cistern_buffer saved = {};
    cistern_status status =
        db->store || db->cluster
            ? cistern_classifier_save(&saved, &charge, forest, COPIES_TO_STORE, err)
            : CISTERN_OK;
    struct cistern_amendment amendment = { .classifier = { saved.data, saved.size } };

    if (status == CISTERN_OK)
        status = db->cluster ? db->cluster->amend(collection, &amendment, err)
                             : install(collection, forest, amendment.classifier, err);
    cistern_buffer_free(&saved);
    cistern_charge_set(&charge, 0, nullptr);
    return status;
}

/* On success the forest takes over the charge. */
static cistern_status decode(struct cistern_model **out, struct cistern_charge *charge,
                             const struct cistern_collection *collection, cistern_text bytes,
                             cistern_error *err)
{
    cistern_settings settings = cistern_forest_settings(collection, 0, 0);

    CISTERN_TRY(cistern_charge_set(charge, 2 * bytes.size, err)); /* The bytes, and the forest. */
    cistern_status status =
        settings.type != CISTERN_DENSE
            ? CISTERN_EDAMAGED
            : cistern_model_load(out, &settings, &collection->shape, bytes, err);

    if (status == CISTERN_EDAMAGED)
        return cistern_fail(err, CISTERN_EINVAL, "its forest is damaged, or has a newer format");
    CISTERN_TRY(status);
    cistern_charge_set(charge, bytes.size, nullptr);
    (*out)->charge = *charge;
    charge->bytes = 0;
    return CISTERN_OK;
}

cistern_status cistern_learn(struct cistern_collection *collection, cistern_text bytes,
                             cistern_error *err)
{
    struct cistern_charge charge = { &collection->db->budget };
    struct cistern_model *forest = nullptr;
    cistern_status status = decode(&forest, &charge, collection, bytes, err);

    if (status == CISTERN_OK)
        status = cistern_is_copy(collection) ? install(collection, forest, bytes, err)
                                             : cistern_write_classifier(collection, forest, err);
    cistern_model_free(forest);
    cistern_charge_set(&charge, 0, nullptr);
    return status;
}
