/* A collection enters the catalog empty, and loading it is only its first catching up. That can
 * stop anywhere and go on later. One that the log no longer leads on from is dropped and entered
 * again. So is one that outgrows the node, which then stays empty until it would fit. */
#include "cluster/follow.h"

#include <stdlib.h>

#include "collection/catalog.h"
#include "collection/load.h"
#include "collection/write.h"

enum {
    FEW_KEYS = 4096 /* They load in about the time that it takes to ask a replica. */
};

/* ---- The catalog ---- */

static bool is_of(const struct cistern_collection *collection, const struct cistern_head *head)
{
    return collection && collection->number == head->version.collection &&
           !atomic_load(&collection->dropped);
}

static cistern_status enter(struct cluster_node *node, struct cistern_collection *collection,
                            struct cistern_visit *visit, size_t row_bytes, cistern_error *err)
{
    struct cistern_loader loader = cistern_loader_for(collection);

    if (!(collection->follower = malloc(sizeof *collection->follower)))
        return cistern_no_memory(err);
    *collection->follower =
        (struct cistern_follower){ .lock = PTHREAD_MUTEX_INITIALIZER, .row_bytes = row_bytes };
    cistern_combiner_init(&collection->follower->amenders);
    collection->number = visit->head.version.collection;
    collection->phase = node->loading ? CISTERN_LOADING : CISTERN_SERVING;
    CISTERN_TRY(cistern_visit_settings(visit, &loader, node->loading, err));
    CISTERN_TRY(cistern_catalog_make_room(node->db, err));
    cistern_catalog_add(node->db, collection);
    return CISTERN_OK;
}

/* With `cataloguing` held. The caller frees *out even on failure. */
static cistern_status mirror(struct cluster_node *node, struct cistern_collection **out,
                             struct cistern_visit *visit, cistern_error *err)
{
    const char *name = visit->head.name.text;
    size_t row_bytes = 0;

    *out = cistern_catalog_peek(node->db, name);
    if (is_of(*out, &visit->head))
        return CISTERN_OK;
    if (*out) {
        if ((*out)->number == visit->head.version.collection)
            row_bytes = (*out)->follower->row_bytes;
        atomic_store(&(*out)->dropped, true);
        cistern_catalog_remove(node->db, name);
        cistern_collection_free(*out);
        *out = nullptr;
    }
    if (!visit->head.version.collection)
        return cistern_no_such_collection(name, err);
    CISTERN_TRY(cistern_collection_new(out, node->db, name, err));
    return enter(node, *out, visit, row_bytes, err);
}

cistern_status cistern_follower_find(struct cluster_node *node, struct cistern_collection **out,
                                     const struct cistern_head *head, cistern_error *err)
{
    struct cistern_collection *collection = cistern_catalog_peek(node->db, head->name.text);
    cistern_status status = CISTERN_OK;
    struct cistern_visit visit;

    if (!collection && !head->version.collection)
        return cistern_no_such_collection(head->name.text, err);
    if (!is_of(collection, head)) {
        cistern_collection_free(collection);
        collection = nullptr;
        pthread_mutex_lock(&node->cataloguing);
        status = cistern_visit_begin(&visit, node->postgres, head->name.text, CISTERN_TO_READ, err);
        if (status == CISTERN_OK)
            status = mirror(node, &collection, &visit, err);
        cistern_visit_end(&visit);
        pthread_mutex_unlock(&node->cataloguing);
    }
    if (status == CISTERN_OK)
        *out = collection;
    else
        cistern_collection_free(collection);
    return cistern_word_damage(status, head->name.text, err);
}

/* ---- Catching up ---- */

bool cistern_view_reach(const struct cistern_view *view, struct cistern_place *out, uint64_t key)
{
    uint32_t part = (uint32_t)view->n_parts;

    while (part > 0 && view->parts[part - 1].segment->rows->keys[0] > key)
        part--;
    if (part == 0)
        return false;

    const struct cistern_rows *rows = view->parts[part - 1].segment->rows;
    size_t first = 0;
    for (size_t n = rows->n; n > 1; n -= n / 2)
        first += rows->keys[first + n / 2] <= key ? n / 2 : 0;
    *out = (struct cistern_place){ part - 1, (uint32_t)first };
    return true;
}

/* Most keys are other shards', and some were deleted before this node saw them. */
static cistern_status kill_keys(struct cistern_edit *edit, void *context, cistern_error *err)
{
    const struct cistern_buffer *list = context;
    const uint64_t *keys = (const uint64_t *)list->data;
    struct cistern_place place;

    for (size_t i = 0; i < list->size / sizeof *keys; i++) {
        if (!cistern_view_reach(edit->draft, &place, keys[i]) ||
            cistern_key_at(edit->draft, place) != keys[i])
            continue;
        const uint64_t *dead = cistern_dead_rows(&edit->draft->parts[place.part]);

        if (!dead || !cistern_bit(dead, place.row))
            CISTERN_TRY(cistern_view_kill(edit->draft, place, err));
    }
    return CISTERN_OK;
}

static cistern_status replay_deletes(struct cistern_collection *collection,
                                     struct cistern_visit *visit, cistern_error *err)
{
    struct cistern_buffer keys = {};
    bool connected;
    cistern_status status =
        cistern_visit_log(visit, &keys, &connected, collection->follower->version, err);

    if (status == CISTERN_OK && !connected) {
        cistern_log(&collection->db->log,
                    "loading collection \"%s\" again, as the log does not reach back to this node",
                    collection->name.text);
        status = CISTERN_ENOTFOUND;
    }
    if (status == CISTERN_OK && keys.size)
        status = cistern_write(collection, nullptr, kill_keys, &keys, err);
    cistern_buffer_free(&keys);
    return status;
}

/* Whether the other collections leave room for the share, of which `held` bytes are in. */
static bool would_fit(const struct cistern_collection *collection, const struct cistern_head *head,
                      size_t row_bytes, size_t held)
{
    const cistern *db = collection->db;
    size_t share = head->count * row_bytes / cistern_node_of(db)->options.n_shards;

    return atomic_load(&db->live_bytes) + share <= db->budget.limit / 5 * 4 + held;
}

/* After memory ran out: whether the share is to blame, and not a passing request. */
static bool is_too_large(struct cistern_collection *collection, const struct cistern_head *head)
{
    struct cistern_view *view = cistern_collection_view(collection);
    size_t held = cistern_view_live_bytes(view), n = cistern_view_count(view);
    bool too_large = n && !would_fit(collection, head, held / n, held);

    cistern_view_free(view);
    if (too_large)
        collection->follower->row_bytes = held / n;
    return too_large;
}

static cistern_status replay(struct cistern_collection *collection, struct cistern_visit *visit,
                             cistern_error *err)
{
    const struct cluster_node *node = cistern_node_of(collection->db);
    struct cistern_follower *follower = collection->follower;
    struct cistern_loader loader = cistern_loader_for(collection);
    struct cistern_selection news = { .first_key = atomic_load(&collection->next_key),
                                      .share = { node->options.shard, node->options.n_shards } };

    if (!is_of(collection, &visit->head))
        return CISTERN_ENOTFOUND;
    if (follower->row_bytes && !would_fit(collection, &visit->head, follower->row_bytes, 0))
        return cistern_fail(
            err, CISTERN_ENOMEM,
            "collection \"%s\" does not fit in the memory of %s; its items are safe in the "
            "database: restart that node with a higher max-memory, add shards, or delete items by "
            "id",
            collection->name.text, node->options.url);
    follower->row_bytes = 0;
    follower->whole = false;
    if (follower->version.collection)
        CISTERN_TRY(replay_deletes(collection, visit, err));
    atomic_store(&follower->taught, visit->head.taught);
    if (visit->head.taught > follower->version.position)
        CISTERN_TRY(cistern_visit_classifier(visit, &loader, err));
    follower->version = visit->head.version;
    CISTERN_TRY(cistern_visit_select(visit, news, err));
    while (visit->reading) {
        if (node->leaving)
            return cistern_fail(err, CISTERN_ECANCELLED, "the node is stopping");
        CISTERN_TRY(cistern_visit_page(visit, &loader, err));
    }
    atomic_store(&collection->next_key, follower->version.position + 1);
    follower->whole = follower->loaded = true;
    return CISTERN_OK;
}

/* With the follower's lock held. CISTERN_ENOTFOUND means that the collection is now dropped. */
static cistern_status catch_up(struct cluster_node *node, struct cistern_collection *collection,
                               cistern_error *err)
{
    struct cistern_visit visit;
    cistern_error cause;
    cistern_status status =
        cistern_visit_begin(&visit, node->postgres, collection->name.text, CISTERN_TO_READ, &cause);

    if (status == CISTERN_OK)
        status = replay(collection, &visit, &cause);
    cistern_visit_end(&visit);
    if (status == CISTERN_ENOMEM && is_too_large(collection, &visit.head))
        status = CISTERN_ENOTFOUND;
    if (status == CISTERN_ENOTFOUND)
        atomic_store(&collection->dropped, true);
    if (status == CISTERN_OK || status == CISTERN_ENOTFOUND) {
        atomic_store(&collection->follower->failure, CISTERN_OK);
        return status;
    }
    status = cistern_word_damage(status == CISTERN_EINVAL ? CISTERN_EDAMAGED : status,
                                 collection->name.text, &cause);
    if (atomic_exchange(&collection->follower->failure, status) != status)
        cistern_log(&node->db->log, "cannot follow collection \"%s\": %s", collection->name.text,
                    cause.message);
    return cistern_fail(err, status, "%s", cause.message);
}

static cistern_status reach(struct cluster_node *node, struct cistern_collection *collection,
                            struct cistern_view **view, struct cistern_version wanted, bool sure,
                            cistern_error *err)
{
    struct cistern_follower *follower = collection->follower;

    pthread_mutex_lock(&follower->lock);
    bool there = follower->version.stamp == wanted.stamp;
    bool past = !sure && follower->version.collection == wanted.collection &&
                follower->version.position > wanted.position;
    cistern_status status =
        follower->whole && (there || past) ? CISTERN_OK : catch_up(node, collection, err);

    if (view && status == CISTERN_OK)
        *view =
            follower->version.stamp == wanted.stamp ? cistern_collection_view(collection) : nullptr;
    pthread_mutex_unlock(&follower->lock);
    return status;
}

bool cistern_is_loading(const struct cistern_collection *collection,
                        const struct cistern_head *head)
{
    return !collection->follower->loaded && head->version.position > FEW_KEYS;
}

cistern_status cistern_follow(struct cluster_node *node, struct cistern_collection **out,
                              struct cistern_view **view, const struct cistern_head *head,
                              unsigned manner, cistern_error *err)
{
    for (;;) {
        struct cistern_collection *collection;

        CISTERN_TRY(cistern_follower_find(node, &collection, head, err));
        if (view)
            *view = nullptr;

        cistern_status status =
            manner & FOLLOW_UNLESS_LOADING && cistern_is_loading(collection, head)
                ? CISTERN_OK
                : reach(node, collection, view, head->version, manner & FOLLOW_SURELY, err);
        if (status == CISTERN_OK)
            *out = collection;
        else
            cistern_collection_free(collection);
        if (status != CISTERN_ENOTFOUND)
            return status;
    }
}

/* ---- Every collection ---- */

static int by_name(const void *name, const void *head)
{
    return strcmp(name, ((const struct cistern_head *)head)->name.text);
}

static void forget_unlisted(struct cluster_node *node, const struct cistern_head *heads, size_t n)
{
    cistern_name *names = nullptr;
    size_t n_names = 0;

    cistern_catalog_list(node->db, &names, &n_names, nullptr);
    for (size_t i = 0; i < n_names; i++) {
        struct cistern_collection *collection = nullptr;

        if (!bsearch(names[i].text, heads, n, sizeof *heads, by_name))
            cistern_follower_find(node, &collection, &(struct cistern_head){ .name = names[i] },
                                  nullptr);
        cistern_collection_free(collection);
    }
    free(names);
}

/* Nothing else sees the collection yet. If it was not loaded whole, it goes on like any other. */
static void end_loading(struct cluster_node *node, const char *name)
{
    struct cistern_collection *collection = cistern_catalog_peek(node->db, name);

    if (collection) {
        cistern_load_finish(collection, nullptr);
        collection->phase = CISTERN_SERVING;
    }
    cistern_collection_free(collection);
}

cistern_status cistern_follow_all(struct cluster_node *node, cistern_error *err)
{
    cistern_status status = CISTERN_OK;
    struct cistern_head *heads;
    size_t n;

    CISTERN_TRY(cistern_ledger_list(node->postgres, &heads, &n, err));
    forget_unlisted(node, heads, n);
    for (size_t i = 0; i < n && status == CISTERN_OK; i++) {
        struct cistern_collection *collection = nullptr;

        status = cistern_follow(node, &collection, nullptr, &heads[i], FOLLOW_SURELY, err);
        cistern_collection_free(collection);
        if (node->loading)
            end_loading(node, heads[i].name.text);
        if (!node->loading || status == CISTERN_EDAMAGED || status == CISTERN_ENOMEM ||
            status == CISTERN_ENOTFOUND)
            status = CISTERN_OK;
    }
    free(heads);
    return status;
}
