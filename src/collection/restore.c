/* Filling a nameless collection from a snapshot. It takes its name in one commit, when it is whole.
 */
#include <stdlib.h>

#include "collection/catalog.h"
#include "collection/cluster.h"
#include "collection/load.h"
#include "collection/upkeep.h"
#include "store/snapshot.h"

struct cistern_restore {
    struct cistern_collection *collection;
    struct cistern_snapshot_reader *reader;
    bool replace;
    cistern_status status; /* A failure sticks, and so does success. */
};

static cistern_status in_use(const char *name, cistern_error *err)
{
    return cistern_fail(err, CISTERN_ECONFLICT,
                        "collection \"%s\" exists; choose another name, or ask to replace it",
                        name);
}

static cistern_status check_unused(cistern *db, const char *name, cistern_error *err)
{
    struct cistern_collection *existing = nullptr;
    cistern_status status = cistern_catalog_find(db, &existing, name, err);

    if (!existing && !db->cluster)
        existing = cistern_catalog_peek(db, name); /* It may be set aside. */
    bool used = existing || status == CISTERN_EDAMAGED;

    cistern_collection_free(existing);
    if (used)
        return in_use(name, err);
    return status == CISTERN_ENOTFOUND ? CISTERN_OK : status;
}

cistern_status cistern_restore_new(cistern *db, cistern_restore **out, const char *name,
                                   bool replace, cistern_error *err)
{
    CISTERN_TRY(cistern_check_name(name, err));
    if (!replace)
        CISTERN_TRY(check_unused(db, name, err));

    cistern_restore *restore = calloc(1, sizeof *restore);
    if (restore && cistern_collection_new(&restore->collection, db, name, nullptr) == CISTERN_OK) {
        struct cistern_loader loader = cistern_loader_for(restore->collection);

        restore->collection->phase = CISTERN_RESTORING;
        restore->collection->final_name = restore->collection->name;
        restore->replace = replace;
        restore->reader = cistern_snapshot_reader_new(&loader, &db->budget);
    }
    if (!restore || !restore->reader) {
        cistern_restore_free(restore);
        return cistern_no_memory(err);
    }
    *out = restore;
    return CISTERN_OK;
}

static cistern_status check_open(const cistern_restore *restore, cistern_error *err)
{
    if (restore->status == CISTERN_OK && restore->collection->phase == CISTERN_RESTORING)
        return CISTERN_OK;
    return cistern_fail(err, CISTERN_EINVAL, "this restore has already ended");
}

cistern_status cistern_restore_write(cistern_restore *restore, const void *bytes, size_t size,
                                     cistern_error *err)
{
    CISTERN_TRY(check_open(restore, err));
    return restore->status = cistern_snapshot_feed(restore->reader, bytes, size, err);
}

/* With `naming` held, and the `writing` of the collection that is replaced, if any. */
static cistern_status swap(cistern_restore *restore, struct cistern_collection *existing,
                           cistern_error *err)
{
    struct cistern_collection *collection = restore->collection;

    if (existing && !restore->replace)
        return in_use(restore->collection->final_name.text, err);
    CISTERN_TRY(cistern_catalog_make_room(collection->db, err));
    CISTERN_TRY(cistern_collection_commit(
        collection, (struct cistern_commit){ .name = collection->name.text }, err));
    collection->phase = CISTERN_SERVING;
    if (existing)
        atomic_store(&existing->dropped, true);
    cistern_catalog_add(collection->db, collection);
    return CISTERN_OK;
}

/* The nodes load it from the database, once it has its name. */
static cistern_status finish_on_node(cistern_restore *restore, uint64_t *count, cistern_error *err)
{
    struct cistern_collection *collection = restore->collection;
    cistern_status status = collection->db->cluster->adopt(
        collection, count, restore->collection->final_name.text, restore->replace, err);

    if (status == CISTERN_OK)
        collection->phase = CISTERN_SERVING;
    return status == CISTERN_ECONFLICT ? in_use(restore->collection->final_name.text, err) : status;
}

static cistern_status finish(cistern_restore *restore, uint64_t *count, cistern_error *err)
{
    cistern *db = restore->collection->db;

    CISTERN_TRY(cistern_snapshot_feed_end(restore->reader, err));
    if (db->cluster)
        return finish_on_node(restore, count ? count : &(uint64_t){}, err);
    /* There may be no room for the index until the replaced collection has gone. */
    cistern_status indexed = cistern_load_finish(restore->collection, err);
    if (indexed != CISTERN_OK && indexed != CISTERN_ENOMEM)
        return indexed;
    size_t restored = cistern_view_count(restore->collection->view);

    pthread_mutex_lock(&db->naming);
    struct cistern_collection *existing = cistern_catalog_peek(db, restore->collection->name.text);
    if (existing)
        pthread_mutex_lock(&existing->writing);
    cistern_status status = swap(restore, existing, err);
    if (existing)
        pthread_mutex_unlock(&existing->writing);
    pthread_mutex_unlock(&db->naming);
    cistern_collection_free(existing);
    if (status == CISTERN_OK && indexed != CISTERN_OK &&
        cistern_upkeep_finish(restore->collection, nullptr) != CISTERN_OK)
        cistern_upkeep_after_write(restore->collection);
    if (status == CISTERN_OK && count)
        *count = restored;
    return status;
}

cistern_status cistern_restore_finish(cistern_restore *restore, uint64_t *count, cistern_error *err)
{
    CISTERN_TRY(check_open(restore, err));
    return restore->status = finish(restore, count, err);
}

void cistern_restore_free(cistern_restore *restore)
{
    if (!restore)
        return;
    struct cistern_collection *collection = restore->collection;

    bool abandoned = collection && collection->phase == CISTERN_RESTORING && collection->number;

    /* If this fails, the store removes the nameless rows later. */
    if (abandoned && collection->db->cluster)
        collection->db->cluster->drop(collection->db, collection->name.text, nullptr);
    else if (abandoned && collection->committed)
        cistern_collection_commit(collection, (struct cistern_commit){ .drop = true }, nullptr);
    cistern_snapshot_reader_free(restore->reader);
    cistern_collection_free(collection);
    free(restore);
}
