/* The store on SQLite. One connection does everything, under `lock`.
 *
 * Waiting commits go in one transaction; if that fails, each is tried alone. A drop only marks the
 * catalog, which works however large or damaged the collection is. Removing its table and giving
 * disk back come after, and a failure there fails no commit.
 *
 * A damaged table may point into a sound one. Freeing or moving its pages would then destroy that
 * too, so while the file is suspect no table is removed and the file does not shrink. */
#include "store/store.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "base/combiner.h"
#include "base/util.h"
#include "store/rebuild.h"
#include "store/records.h"

enum {
    SECONDS_BETWEEN_FAILED_REBUILDS = 60
};

/* Space freed by deletes is left for later writes until it is this share of the file. */
static const double spare_share = 0.125;

struct cistern_store {
    struct cistern_log log;
    struct cistern_folder folder;
    struct cistern_combiner combiner;
    atomic_uint_least64_t last_collection;

    pthread_mutex_t lock; /* Guards what follows. */
    struct cistern_database db;
    bool dropped, deleted;          /* Since disk was last given back. */
    bool suspect;                   /* Damage has been found since the file was last rebuilt. */
    struct cistern_buffer unloaded; /* Of uint64_t: the collections that failed to load. */
    double next_rebuild;
};

struct request {
    struct cistern_turn turn;
    const struct cistern_commit *commit;
    cistern_status status;
    cistern_error *err;
};

/* The requests from `first` up to, not including, `end`. */
struct group {
    struct cistern_store *store;
    struct cistern_turn *first, *end;
};

/* ---- Transactions ---- */

static cistern_status ensure_open(struct cistern_store *store, cistern_error *err)
{
    return cistern_database_ensure(&store->db, &store->folder, &store->log, err);
}

/* Whether the last failure came from damaged pages, and the file is now free of them. */
static bool repaired(struct cistern_store *store)
{
    cistern_error err;

    if (!store->db.broken || !store->db.sqlite || cistern_now() < store->next_rebuild)
        return false;
    if (cistern_database_rebuild(&store->db, &store->folder, &store->log, &err) == CISTERN_OK) {
        store->suspect = false;
        return true;
    }
    cistern_log(&store->log, "the store was not rebuilt: %s", err.message);
    store->next_rebuild = cistern_now() + SECONDS_BETWEEN_FAILED_REBUILDS;
    return false;
}

static cistern_status transact(struct cistern_store *store, cistern_transaction *work,
                               void *context, cistern_error *err)
{
    CISTERN_TRY(ensure_open(store, err));
    store->db.broken = false;

    cistern_status status = cistern_database_transact(&store->db, work, context, err);
    if (status == CISTERN_EDAMAGED && repaired(store))
        status = cistern_database_transact(&store->db, work, context, err);
    return status;
}

static cistern_status read_catalog(struct cistern_store *store, struct cistern_entry **out,
                                   size_t *n, cistern_error *err)
{
    CISTERN_TRY(ensure_open(store, err));
    return cistern_catalog_all(&store->db, out, n, err);
}

/* ---- Giving disk back ---- */

static cistern_status remove_collection(struct cistern_database *db, void *entry,
                                        cistern_error *err)
{
    uint64_t collection = ((const struct cistern_entry *)entry)->collection;

    return cistern_sql_run(
        db, err, "DROP TABLE IF EXISTS items_%llu; DELETE FROM collections WHERE id = %lld",
        collection, collection);
}

/* Frees a sound table's pages for later writes, and moves no others. */
static cistern_status empty_collection(struct cistern_database *db, void *entry, cistern_error *err)
{
    return cistern_sql_run(db, err, "DELETE FROM items_%llu",
                           ((const struct cistern_entry *)entry)->collection);
}

static cistern_status sweep(struct cistern_store *store, bool unnamed_too, cistern_error *err)
{
    struct cistern_entry *entries;
    cistern_status status = CISTERN_OK;
    size_t n;

    store->db.broken = store->suspect;
    repaired(store);
    CISTERN_TRY(read_catalog(store, &entries, &n, err));
    for (size_t i = 0; i < n && status == CISTERN_OK; i++) {
        struct cistern_entry *entry = &entries[i];

        if (store->suspect && entry->standing == CISTERN_DROPPED)
            status = transact(store, empty_collection, entry, err);
        else if (!store->suspect && (unnamed_too ? !*entry->name.text : cistern_is_dropped(entry)))
            status = transact(store, remove_collection, entry, err);
    }
    free(entries);
    return status;
}

static cistern_status shrink(struct cistern_store *store, cistern_error *err)
{
    CISTERN_TRY(ensure_open(store, err));
    store->db.broken = false;

    cistern_status status =
        cistern_database_shrink(&store->db, store->dropped ? 0 : spare_share, err);
    return status == CISTERN_EDAMAGED && repaired(store) ? CISTERN_OK : status;
}

/* What fails here is tried again after the next commit. */
static void tidy(struct cistern_store *store, bool unnamed_too)
{
    cistern_error err;
    cistern_status status = store->dropped ? sweep(store, unnamed_too, &err) : CISTERN_OK;

    if (status == CISTERN_OK && !store->suspect && (store->dropped || store->deleted))
        status = shrink(store, &err);
    if (status == CISTERN_OK)
        store->dropped = store->deleted = false;
    else
        cistern_log(&store->log, "disk was not given back yet: %s", err.message);
}

/* ---- Committing ---- */

static bool failed_to_load(const struct cistern_store *store, uint64_t collection)
{
    const uint64_t *unloaded = (const uint64_t *)store->unloaded.data;

    for (size_t i = 0; i < store->unloaded.size / sizeof *unloaded; i++)
        if (unloaded[i] == collection)
            return true;
    return store->unloaded.failed;
}

static cistern_status drop(struct cistern_store *store, uint64_t collection, cistern_error *err)
{
    struct cistern_entry entry = { .collection = collection, .standing = CISTERN_DROPPED };

    if (store->suspect && failed_to_load(store, collection))
        entry.standing = CISTERN_CONDEMNED;
    store->dropped = true;
    return cistern_catalog_write(&store->db, &entry, err);
}

static cistern_status take_name(struct cistern_store *store, struct cistern_entry *entry,
                                const char *name, cistern_error *err)
{
    struct cistern_entry *others;
    cistern_status status = CISTERN_OK;
    size_t n;

    CISTERN_TRY(cistern_catalog_all(&store->db, &others, &n, err));
    for (size_t i = 0; i < n && status == CISTERN_OK; i++)
        if (others[i].collection != entry->collection && strcmp(others[i].name.text, name) == 0)
            status = drop(store, others[i].collection, err);
    free(others);
    sqlite3_snprintf(sizeof entry->name.text, entry->name.text, "%s", name);
    return status;
}

static cistern_status check_live(const struct cistern_entry *entry, cistern_error *err)
{
    if (entry->standing == CISTERN_LIVE)
        return CISTERN_OK;
    if (entry->standing == CISTERN_UNREADABLE)
        return cistern_fail(err, CISTERN_EDAMAGED, "its stored settings fail their checksum");
    return cistern_fail(err, CISTERN_ENOTFOUND, "the collection has been dropped");
}

static cistern_status apply(struct cistern_store *store, const struct cistern_commit *commit,
                            cistern_error *err)
{
    struct cistern_entry entry;

    if (commit->drop)
        return drop(store, commit->collection, err);
    CISTERN_TRY(cistern_catalog_read(&store->db, &entry, commit->collection, err));
    if (entry.standing == CISTERN_ABSENT && commit->settings) {
        CISTERN_TRY(cistern_records_create(&store->db, commit->collection, err));
        entry.standing = CISTERN_LIVE;
    }
    CISTERN_TRY(check_live(&entry, err));
    if (commit->settings)
        entry.settings = *commit->settings;
    if (commit->name && strcmp(commit->name, entry.name.text) != 0)
        CISTERN_TRY(take_name(store, &entry, commit->name, err));
    CISTERN_TRY(cistern_records_write(&store->db, &entry, commit, err));
    store->deleted |= commit->n_deletes > 0;
    return cistern_catalog_write(&store->db, &entry, err);
}

static cistern_status apply_group(struct cistern_database *, void *context, cistern_error *err)
{
    const struct group *group = context;

    for (struct cistern_turn *turn = group->first; turn != group->end; turn = turn->next)
        CISTERN_TRY(apply(group->store, ((struct request *)turn)->commit, err));
    return CISTERN_OK;
}

static void commit_waiting(void *context, struct cistern_turn *turns)
{
    struct cistern_store *store = context;
    struct group all = { store, turns, nullptr };

    pthread_mutex_lock(&store->lock);
    bool together = turns->next && transact(store, apply_group, &all, nullptr) == CISTERN_OK;
    bool any = together;

    for (struct cistern_turn *turn = turns; turn && !together; turn = turn->next) {
        struct request *request = (struct request *)turn;
        struct group alone = { store, turn, turn->next };

        request->status = transact(store, apply_group, &alone, request->err);
        any |= request->status == CISTERN_OK;
    }
    if (any)
        tidy(store, false);
    pthread_mutex_unlock(&store->lock);
}

cistern_status cistern_store_commit(struct cistern_store *store,
                                    const struct cistern_commit *commit, cistern_error *err)
{
    struct request request = { .commit = commit, .status = CISTERN_OK, .err = err };

    cistern_combine(&store->combiner, &request.turn, commit_waiting, store);
    return request.status;
}

uint64_t cistern_store_new_collection(struct cistern_store *store)
{
    return atomic_fetch_add(&store->last_collection, 1) + 1;
}

/* ---- Reading ---- */

cistern_status cistern_store_list(struct cistern_store *store, struct cistern_stored **out,
                                  size_t *n, cistern_error *err)
{
    struct cistern_entry *entries;
    size_t n_entries;

    pthread_mutex_lock(&store->lock);
    cistern_status status = read_catalog(store, &entries, &n_entries, err);
    pthread_mutex_unlock(&store->lock);
    CISTERN_TRY(status);

    struct cistern_stored *named = calloc(n_entries + 1, sizeof *named);
    if (named) {
        *out = named;
        *n = 0;
        for (size_t i = 0; i < n_entries; i++)
            if (*entries[i].name.text)
                named[(*n)++] = (struct cistern_stored){ entries[i].collection, entries[i].name };
    }
    free(entries);
    return named ? CISTERN_OK : cistern_no_memory(err);
}

static cistern_status load(struct cistern_store *store, uint64_t collection,
                           const struct cistern_loader *loader, cistern_error *err)
{
    struct cistern_entry entry;

    CISTERN_TRY(ensure_open(store, err));
    CISTERN_TRY(cistern_catalog_read(&store->db, &entry, collection, err));
    if (entry.standing == CISTERN_ABSENT)
        return cistern_fail(err, CISTERN_EDAMAGED, "its name and settings are lost");
    CISTERN_TRY(check_live(&entry, err));
    return cistern_records_load(&store->db, &entry, loader, err);
}

cistern_status cistern_store_load(struct cistern_store *store, uint64_t collection,
                                  const struct cistern_loader *loader, cistern_error *err)
{
    pthread_mutex_lock(&store->lock);
    cistern_status status = load(store, collection, loader, err);
    store->suspect |= status == CISTERN_EDAMAGED;
    if (status != CISTERN_OK)
        cistern_buffer_append(&store->unloaded, &collection, sizeof collection);
    pthread_mutex_unlock(&store->lock);
    return status;
}

/* ---- Opening ---- */

static cistern_status start(struct cistern_store *store, const char *folder, cistern_error *err)
{
    struct cistern_entry *entries;
    size_t n;

    CISTERN_TRY(cistern_folder_open(&store->folder, folder, &store->log, err));
    CISTERN_TRY(read_catalog(store, &entries, &n, err));
    for (size_t i = 0; i < n; i++) {
        store->last_collection = CISTERN_MAX(store->last_collection, entries[i].collection);
        store->dropped |= !*entries[i].name.text;
        store->suspect |= entries[i].standing == CISTERN_CONDEMNED;
    }
    free(entries);
    tidy(store, true);
    return CISTERN_OK;
}

cistern_status cistern_store_open(struct cistern_store **out, const char *folder,
                                  const struct cistern_log *log, cistern_error *err)
{
    struct cistern_store *store = calloc(1, sizeof *store);

    if (!store)
        return cistern_no_memory(err);
    store->log = log ? *log : (struct cistern_log){};
    pthread_mutex_init(&store->lock, nullptr);
    cistern_combiner_init(&store->combiner);

    cistern_status status = start(store, folder, err);
    if (status == CISTERN_OK)
        *out = store;
    else
        cistern_store_close(store);
    return status;
}

void cistern_store_close(struct cistern_store *store)
{
    if (!store)
        return;
    cistern_database_close(&store->db);
    cistern_folder_close(&store->folder);
    cistern_buffer_free(&store->unloaded);
    cistern_combiner_destroy(&store->combiner);
    pthread_mutex_destroy(&store->lock);
    free(store);
}
