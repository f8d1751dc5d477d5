/* Writing a view out as a snapshot, and restoring one under a name. */
#include "store/snapshot.h"

#include <stdlib.h>

#include "collection/catalog.h"
#include "collection/classifier.h"
#include "collection/cluster.h"
#include "collection/joins.h"
#include "collection/load.h"
#include "collection/upkeep.h"

enum {
    PIECE_BYTES = 256 << 10
};

struct cistern_snapshot {
    cistern_cursor *items;
    struct cistern_snapshot_writer *writer;
    struct cistern_buffer piece;
    struct cistern_charge charge; /* For a forest in the piece. */
    bool begun, ended;
};

static cistern_status add_forest(cistern_snapshot *snapshot, struct cistern_collection *collection,
                                 cistern_error *err)
{
    struct cistern_model *forest = cistern_collection_forest(collection);
    struct cistern_buffer saved = {};

    if (!forest)
        return CISTERN_OK;
    cistern_status status = cistern_classifier_save(&saved, &snapshot->charge, forest, 2, err);
    if (status == CISTERN_OK) {
        cistern_snapshot_write_classifier(snapshot->writer, &snapshot->piece,
                                          (cistern_text){ saved.data, saved.size });
        cistern_charge_set(&snapshot->charge, forest->bytes, nullptr);
    }
    cistern_buffer_free(&saved);
    cistern_model_free(forest);
    return status;
}

static cistern_status begin_snapshot(struct cistern_collection *collection, void *context,
                                     cistern_error *err)
{
    cistern_snapshot *snapshot = context;
    struct cistern_buffer state = {};

    CISTERN_TRY(cistern_export_collection(collection, &snapshot->items, err));

    struct cistern_view *view = cistern_collection_view(collection);
    cistern_save_state(view, &state);
    cistern_view_free(view);
    if (!state.failed)
        snapshot->writer = cistern_snapshot_writer_new(&snapshot->piece, &collection->settings,
                                                       (cistern_text){ state.data, state.size });
    cistern_buffer_free(&state);
    if (!snapshot->writer)
        return cistern_no_memory(err);

    snapshot->charge.budget = &collection->db->budget;
    return add_forest(snapshot, collection, err);
}

cistern_status cistern_snapshot_new(cistern *db, cistern_snapshot **out, const char *name,
                                    cistern_error *err)
{
    cistern_snapshot *snapshot = calloc(1, sizeof *snapshot);
    cistern_status status = snapshot ? cistern_catalog_use(db, name, begin_snapshot, snapshot, err)
                                     : cistern_no_memory(err);

    if (status == CISTERN_OK)
        *out = snapshot;
    else
        cistern_snapshot_free(snapshot);
    return status;
}

cistern_status cistern_snapshot_read(cistern_snapshot *snapshot, cistern_text *piece,
                                     cistern_error *err)
{
    struct cistern_buffer *out = &snapshot->piece;

    out->size = snapshot->begun ? 0 : out->size;
    snapshot->begun = true;
    while (!snapshot->ended && !out->failed && out->size < PIECE_BYTES) {
        const cistern_answer *answer;

        CISTERN_TRY(cistern_next(snapshot->items, &answer, err));
        snapshot->ended = !answer;
        if (snapshot->ended) {
            cistern_snapshot_write_end(snapshot->writer, out);
        } else {
            cistern_item item = cistern_match_item(&answer->subject);

            cistern_snapshot_write_item(snapshot->writer, out, &item);
        }
    }
    if (out->failed)
        return cistern_no_memory(err);
    *piece = (cistern_text){ out->data, out->size };
    return CISTERN_OK;
}

void cistern_snapshot_free(cistern_snapshot *snapshot)
{
    if (!snapshot)
        return;
    cistern_snapshot_writer_free(snapshot->writer);
    cistern_buffer_free(&snapshot->piece);
    cistern_charge_set(&snapshot->charge, 0, nullptr);
    cistern_cursor_free(snapshot->items);
    free(snapshot);
}

struct cistern_restore {
    struct cistern_collection *collection;
    struct cistern_snapshot_reader *reader;
    cistern_name name;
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
        restore->name = restore->collection->name;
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
        return in_use(restore->name.text, err);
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
    cistern_status status = collection->db->cluster->adopt(collection, count, restore->name.text,
                                                           restore->replace, err);

    if (status == CISTERN_OK)
        collection->phase = CISTERN_SERVING;
    return status == CISTERN_ECONFLICT ? in_use(restore->name.text, err) : status;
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
