#include "collection/load.h"

#include <stdlib.h>

#include "collection/catalog.h"
#include "collection/classifier.h"
#include "collection/prepare.h"
#include "collection/upkeep.h"
#include "collection/write.h"

static cistern_status begin(void *context, const cistern_settings *settings, cistern_text state,
                            cistern_error *err)
{
    struct cistern_collection *collection = context;

    CISTERN_TRY(cistern_collection_configure(collection, settings, err));
    /* Without it the collection trains again, which only takes longer. */
    if (state.size)
        cistern_model_load(&collection->trained, &collection->settings, &collection->shape, state,
                           nullptr);
    return CISTERN_OK;
}

cistern_status cistern_prepare_records(struct cistern_collection *collection,
                                       struct cistern_segment **out,
                                       const struct cistern_record *records, size_t n,
                                       enum cistern_grade grade, cistern_error *err)
{
    CISTERN_TRY(cistern_prepare(collection, out, &records->item, sizeof *records, n, grade, err));
    for (size_t i = 0; i < n; i++)
        (*out)->rows->keys[i] = records[i].key;
    return CISTERN_OK;
}

static cistern_status take(void *context, const struct cistern_record *records, size_t n,
                           cistern_error *err)
{
    struct cistern_collection *collection = context;
    struct cistern_segment *segment;

    if (n == 0)
        return CISTERN_OK;
    CISTERN_TRY(cistern_prepare_records(collection, &segment, records, n, CISTERN_QUICK, err));
    return cistern_is_copy(collection) ? cistern_write(collection, segment, nullptr, nullptr, err)
                                       : cistern_write_rows(collection, segment, err);
}

static cistern_status learn(void *collection, cistern_text classifier, cistern_error *err)
{
    return cistern_learn(collection, classifier, err);
}

struct cistern_loader cistern_loader_for(struct cistern_collection *collection)
{
    return (struct cistern_loader){ begin, take, collection, learn };
}

cistern_status cistern_load_finish(struct cistern_collection *collection, cistern_error *err)
{
    cistern_status status = cistern_upkeep_finish(collection, err);

    cistern_model_free(collection->trained);
    collection->trained = nullptr;
    return status;
}

static cistern_status set_aside(struct cistern_collection *collection, cistern_status status,
                                const cistern_error *cause, cistern_error *err)
{
    struct cistern_view *empty = cistern_view_splice(nullptr, 0, 0, nullptr);

    if (!empty)
        return cistern_no_memory(err);
    cistern_collection_publish(collection, empty, false);
    cistern_model_free(collection->trained);
    collection->trained = nullptr;
    collection->set_aside = status;
    collection->why = *cause;
    if (status == CISTERN_ENOMEM)
        cistern_error_set(&collection->why,
                          "collection \"%s\" did not fit in memory at start-up; its items are safe "
                          "on disk: restart with a higher max-memory, or delete it",
                          collection->name.text);
    cistern_word_damage(status, collection->name.text, &collection->why);
    cistern_log(&collection->db->log, "%s", collection->why.message);
    return CISTERN_OK;
}

static cistern_status load(struct cistern_collection *collection, cistern_error *err)
{
    struct cistern_loader loader = cistern_loader_for(collection);
    const struct cistern_budget *budget = &collection->db->budget;
    size_t refusals = atomic_load(&budget->refusals);
    cistern_error cause;
    cistern_status status =
        cistern_store_load(collection->db->store, collection->number, &loader, &cause);

    /* Without all of its indexes a collection is only slower, and items can still be deleted. */
    if (status == CISTERN_OK && cistern_load_finish(collection, &cause) != CISTERN_OK)
        cistern_upkeep_report(collection, &cause);
    if (status == CISTERN_EDAMAGED || status == CISTERN_EINVAL)
        return set_aside(collection, CISTERN_EDAMAGED, &cause, err);
    /* The limit, and not the system, refused it. */
    if (status == CISTERN_ENOMEM && atomic_load(&budget->refusals) != refusals)
        return set_aside(collection, status, &cause, err);
    if (status != CISTERN_OK)
        return cistern_fail(err, status, "cannot load collection \"%s\": %s", collection->name.text,
                            cause.message);
    return CISTERN_OK;
}

static cistern_status load_stored(cistern *db, const struct cistern_stored *stored,
                                  cistern_error *err)
{
    struct cistern_collection *collection;

    CISTERN_TRY(cistern_catalog_make_room(db, err));
    CISTERN_TRY(cistern_collection_new(&collection, db, stored->name.text, err));
    collection->number = stored->collection;
    collection->committed = true;
    collection->phase = CISTERN_LOADING;
    cistern_status status = load(collection, err);

    collection->phase = CISTERN_SERVING;
    if (status == CISTERN_OK)
        cistern_catalog_add(db, collection);
    cistern_collection_free(collection);
    return status;
}

cistern_status cistern_load_all(cistern *db, cistern_error *err)
{
    struct cistern_stored *stored;
    cistern_status status = CISTERN_OK;
    size_t n;

    CISTERN_TRY(cistern_store_list(db->store, &stored, &n, err));
    for (size_t i = 0; i < n && status == CISTERN_OK; i++)
        status = load_stored(db, &stored[i], err);
    free(stored);
    return status;
}
