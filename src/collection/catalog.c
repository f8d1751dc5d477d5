#include "collection/catalog.h"

#include <stdlib.h>

#include "collection/cluster.h"
#include "collection/settings.h"

#define LETTERS_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

cistern_status cistern_check_name(const char *name, cistern_error *err)
{
    size_t size = strspn(name, LETTERS_AND_DIGITS "_-");

    if (size && !name[size] && size <= CISTERN_MAX_NAME && *name != '_' && *name != '-')
        return CISTERN_OK;
    return cistern_fail(
        err, CISTERN_EINVAL,
        "\"%.80s\" is not a collection name; use up to %d letters, digits, _ and -, "
        "starting with a letter or a digit",
        name, CISTERN_MAX_NAME);
}

static size_t size_of(const cistern *db)
{
    return db->catalog.size / sizeof(struct cistern_collection *);
}

static struct cistern_collection **entries_of(const cistern *db)
{
    return (struct cistern_collection **)db->catalog.data;
}

/* Whether the name is there; *at is where it is, or belongs. */
static bool locate(const cistern *db, size_t *at, const char *name)
{
    size_t end = size_of(db);

    for (*at = 0; *at < end;) {
        size_t middle = (*at + end) / 2;

        if (strcmp(entries_of(db)[middle]->name.text, name) < 0)
            *at = middle + 1;
        else
            end = middle;
    }
    return *at < size_of(db) && strcmp(entries_of(db)[*at]->name.text, name) == 0;
}

struct cistern_collection *cistern_catalog_peek(cistern *db, const char *name)
{
    size_t at;

    pthread_mutex_lock(&db->catalog_lock);
    struct cistern_collection *collection = locate(db, &at, name) ? entries_of(db)[at] : nullptr;
    if (collection)
        cistern_ref(&collection->refs);
    pthread_mutex_unlock(&db->catalog_lock);
    return collection;
}

/* A node need not be `current` to write, as its writes go to the database alone. */
static cistern_status find(cistern *db, struct cistern_collection **out, const char *name,
                           bool current, cistern_error *err)
{
    if (db->cluster)
        return db->cluster->find(db, out, name, current, err);

    struct cistern_collection *collection = cistern_catalog_peek(db, name);

    if (!collection)
        return cistern_no_such_collection(name, err);
    if (collection->set_aside != CISTERN_OK) {
        cistern_status status = collection->set_aside;

        if (err)
            *err = collection->why;
        cistern_collection_free(collection);
        return status;
    }
    *out = collection;
    return CISTERN_OK;
}

cistern_status cistern_catalog_find(cistern *db, struct cistern_collection **out, const char *name,
                                    cistern_error *err)
{
    return find(db, out, name, true, err);
}

cistern_status cistern_catalog_use(cistern *db, const char *name, cistern_change *use,
                                   void *context, cistern_error *err)
{
    for (;;) {
        struct cistern_collection *collection;

        CISTERN_TRY(find(db, &collection, name, true, err));
        cistern_status status = use(collection, context, err);
        bool again = status == CISTERN_ENOTFOUND && atomic_load(&collection->dropped);

        cistern_collection_free(collection);
        if (!again)
            return status;
    }
}

cistern_status cistern_catalog_make_room(cistern *db, cistern_error *err)
{
    pthread_mutex_lock(&db->catalog_lock);
    bool room = cistern_buffer_room(&db->catalog, sizeof(struct cistern_collection *)) != nullptr;
    db->catalog.failed = false;
    pthread_mutex_unlock(&db->catalog_lock);
    return room ? CISTERN_OK : cistern_no_memory(err);
}

/* Puts `collection`, or nothing, under the name. */
static void rename_entry(cistern *db, const char *name, struct cistern_collection *collection)
{
    size_t at;

    pthread_mutex_lock(&db->catalog_lock);
    struct cistern_collection **entries = entries_of(db);
    struct cistern_collection *old = locate(db, &at, name) ? entries[at] : nullptr;
    size_t from = at + (old != nullptr), to = at + (collection != nullptr),
           n_later = size_of(db) - from;

    memmove(entries + to, entries + from, n_later * sizeof *entries);
    if (collection)
        entries[at] = collection;
    db->catalog.size = (to + n_later) * sizeof *entries;
    pthread_mutex_unlock(&db->catalog_lock);
    cistern_collection_free(old);
}

void cistern_catalog_add(cistern *db, struct cistern_collection *collection)
{
    cistern_ref(&collection->refs);
    rename_entry(db, collection->name.text, collection);
}

void cistern_catalog_remove(cistern *db, const char *name)
{
    rename_entry(db, name, nullptr);
}

void cistern_catalog_clear(cistern *db)
{
    for (size_t i = 0; i < size_of(db); i++)
        cistern_collection_free(entries_of(db)[i]);
    cistern_buffer_free(&db->catalog);
}

cistern_status cistern_catalog_list(cistern *db, cistern_name **out, size_t *n, cistern_error *err)
{
    pthread_mutex_lock(&db->catalog_lock);
    size_t size = size_of(db);
    cistern_name *names = malloc((size + 1) * sizeof *names);
    for (size_t i = 0; names && i < size; i++)
        names[i] = entries_of(db)[i]->name;
    pthread_mutex_unlock(&db->catalog_lock);
    if (!names)
        return cistern_no_memory(err);
    *out = names;
    *n = size;
    return CISTERN_OK;
}

cistern_status cistern_list(cistern *db, cistern_name **out, size_t *n, cistern_error *err)
{
    return (db->cluster ? db->cluster->list : cistern_catalog_list)(db, out, n, err);
}

/* With `naming` held. On a node, CISTERN_ENOTFOUND means that another has taken the name. */
static cistern_status found(cistern *db, const char *name, const cistern_settings *settings,
                            cistern_change *change, void *context, cistern_error *err)
{
    struct cistern_collection *collection;

    CISTERN_TRY(cistern_catalog_make_room(db, err));
    CISTERN_TRY(cistern_collection_new(&collection, db, name, err));
    cistern_status status = cistern_collection_configure(collection, settings, err);
    if (status == CISTERN_OK)
        status = change(collection, context, err);
    if (collection->committed)
        cistern_catalog_add(db, collection);
    cistern_collection_free(collection);
    return status;
}

/* A node's write learns under its lock whether the name has passed on, so it need not ask first.
 * Only a refusal may come from settings that are out of date. */
static bool change_unasked(cistern *db, cistern_status *status, const char *name,
                           cistern_change *change, void *context, cistern_error *err)
{
    struct cistern_collection *collection = db->cluster ? cistern_catalog_peek(db, name) : nullptr;

    *status = collection ? change(collection, context, err) : CISTERN_ENOTFOUND;
    cistern_collection_free(collection);
    return *status != CISTERN_ENOTFOUND && *status != CISTERN_EINVAL;
}

cistern_status cistern_catalog_change(cistern *db, const char *name, const cistern_item *first,
                                      cistern_change *change, void *context, cistern_error *err)
{
    cistern_status status;

    if (change_unasked(db, &status, name, change, context, err))
        return status;
    for (;;) {
        struct cistern_collection *collection = nullptr;
        bool again;

        status = find(db, &collection, name, false, err);
        if (status == CISTERN_ENOTFOUND && first) {
            cistern_settings settings;

            CISTERN_TRY(cistern_blame(err, cistern_settings_from(&settings, first, err), 0));
            pthread_mutex_lock(&db->naming);
            again = (collection = cistern_catalog_peek(db, name)) != nullptr;
            if (!again)
                status = found(db, name, &settings, change, context, err);
            pthread_mutex_unlock(&db->naming);
            again |= status == CISTERN_ENOTFOUND;
        } else {
            CISTERN_TRY(status);
            status = change(collection, context, err);
            again = status == CISTERN_ENOTFOUND && atomic_load(&collection->dropped);
        }
        cistern_collection_free(collection);
        if (!again)
            return status;
    }
}

static cistern_status commit_empty(struct cistern_collection *collection, void *,
                                   cistern_error *err)
{
    if (collection->db->cluster)
        return collection->db->cluster->amend(collection, &(struct cistern_amendment){}, err);
    return cistern_collection_commit(collection, (struct cistern_commit){}, err);
}

cistern_status cistern_create(cistern *db, bool *created, const char *name,
                              const cistern_settings *settings, cistern_error *err)
{
    cistern_settings settled = *settings;
    struct cistern_shape shape;
    struct cistern_collection *existing = nullptr;

    CISTERN_TRY(cistern_settle(&settled, &shape, err));
    pthread_mutex_lock(&db->naming);
    cistern_status status = CISTERN_ENOTFOUND;
    while (status == CISTERN_ENOTFOUND &&
           (status = find(db, &existing, name, false, err)) == CISTERN_ENOTFOUND)
        status = found(db, name, &settled, commit_empty, nullptr, err);
    pthread_mutex_unlock(&db->naming);

    const char *other =
        existing ? cistern_disagreement(&existing->settings, settings, &settled) : nullptr;
    if (other)
        status = cistern_fail(
            err, CISTERN_ECONFLICT,
            "collection \"%s\" exists with another %s; delete it or choose another name", name,
            other);
    if (status == CISTERN_OK && created)
        *created = !existing;
    cistern_collection_free(existing);
    return status;
}

cistern_status cistern_drop(cistern *db, const char *name, cistern_error *err)
{
    CISTERN_TRY(cistern_check_name(name, err));
    if (db->cluster)
        return db->cluster->drop(db, name, err);
    pthread_mutex_lock(&db->naming);
    struct cistern_collection *collection = cistern_catalog_peek(db, name);
    cistern_status status = collection ? CISTERN_OK : cistern_no_such_collection(name, err);

    if (collection) {
        pthread_mutex_lock(&collection->writing);
        status =
            cistern_collection_commit(collection, (struct cistern_commit){ .drop = true }, err);
        if (status == CISTERN_OK) {
            atomic_store(&collection->dropped, true);
            cistern_catalog_remove(db, name);
        }
        pthread_mutex_unlock(&collection->writing);
    }
    pthread_mutex_unlock(&db->naming);
    cistern_collection_free(collection);
    return status;
}
