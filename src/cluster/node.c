#include "cluster/node.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include "cluster/call.h"
#include "cluster/follow.h"
#include "cluster/pins.h"
#include "collection/catalog.h"
#include "collection/describe.h"

static constexpr double BEAT_SECONDS = 1.0;
static constexpr double FOLLOW_SECONDS = 0.2;

enum {
    ROUNDS_BETWEEN_SWEEPS = 10
};

/* ---- In the background ---- */

/* False once the node is leaving. */
static bool rest(struct cluster_node *node, double seconds)
{
    double until = cistern_now() + seconds;
    struct timespec deadline = { (time_t)until, (long)((until - floor(until)) * 1e9) };

    pthread_mutex_lock(&node->lock);
    while (!node->leaving &&
           pthread_cond_clockwait(&node->leave_asked, &node->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    bool staying = !node->leaving;
    pthread_mutex_unlock(&node->lock);
    return staying;
}

/* Others judge by their own shards, so a node that has filled well ahead of them offers no room. */
static cistern_status beat(struct cluster_node *node, cistern_error *err)
{
    size_t room = cistern_item_room(node->db);

    return cistern_roster_beat(
        &node->roster, atomic_load(&node->db->live_bytes) > room + room / 6 ? 0 : room, err);
}

/* A thread of its own, so that a long load does not make the node look dead. */
static void *keep_beating(void *context)
{
    struct cluster_node *node = context;
    cistern_error err;

    for (bool was_sound = true; rest(node, BEAT_SECONDS);) {
        bool sound = beat(node, &err) == CISTERN_OK;

        if (sound != was_sound)
            cistern_log(&node->db->log, "%s", sound ? "PostgreSQL is back" : err.message);
        was_sound = sound;
        cistern_unpin_idle(node, false);
    }
    cistern_roster_leave(&node->roster);
    return nullptr;
}

/* Reads do not depend on this. It only leaves them less to catch up on. */
static void *keep_following(void *context)
{
    struct cluster_node *node = context;

    for (unsigned round = 1; rest(node, FOLLOW_SECONDS); round++)
        if (cistern_follow_all(node, nullptr) == CISTERN_OK && round % ROUNDS_BETWEEN_SWEEPS == 0)
            cistern_ledger_sweep(node->postgres, nullptr);
    return nullptr;
}

/* ---- Joining and leaving ---- */

static void save_state(struct cistern_collection *collection, cistern_text state)
{
    if (collection->phase == CISTERN_SERVING)
        cistern_ledger_save_state(cistern_node_of(collection->db)->postgres, collection->number,
                                  state, nullptr);
}

static void leave(cistern *db)
{
    struct cluster_node *node = cistern_node_of(db);

    pthread_mutex_lock(&node->lock);
    node->leaving = true;
    pthread_cond_broadcast(&node->leave_asked);
    pthread_mutex_unlock(&node->lock);
    for (size_t i = 0; i < node->n_threads; i++)
        pthread_join(node->threads[i], nullptr);
    cistern_unpin_idle(node, true);
    cistern_callers_free(node);
    cistern_postgres_free(node->postgres);
    cistern_buffer_free(&node->roster.peers);
    free(node);
    db->cluster = nullptr;
}

/* A load may take longer than the log is kept, and would then have to start over without end. */
static cistern_status load(struct cluster_node *node, cistern_error *err)
{
    struct cistern_session *keeper = nullptr;
    cistern_status status = cistern_ledger_keep_log(node->postgres, &keeper, err);

    if (status == CISTERN_OK)
        status = cistern_follow_all(node, err);
    node->loading = false;
    if (status == CISTERN_OK)
        status = cistern_follow_all(node, err);
    cistern_session_give(keeper);
    return status;
}

static cistern_status start(struct cluster_node *node, cistern_error *err)
{
    void *(*const jobs[])(void *) = { keep_beating, keep_following };
    struct cistern_peer *self = &node->roster.self;

    if (strlen(node->options.url) >= sizeof self->url)
        return cistern_fail(err, CISTERN_EINVAL, "the address to advertise is over %zu bytes long",
                            sizeof self->url - 1);
    snprintf(self->url, sizeof self->url, "%s", node->options.url);
    node->options.url = self->url;
    if (getrandom(&self->id, sizeof self->id, 0) < 0 || curl_global_init(CURL_GLOBAL_DEFAULT))
        return cistern_fail(err, CISTERN_EIO, "cannot get random numbers, or start libcurl");
    self->id = self->id >> 1 | 1;
    CISTERN_TRY(cistern_postgres_new(&node->postgres, node->options.store, self->id, err));
    node->roster.postgres = node->postgres;
    CISTERN_TRY(cistern_ledger_prepare(node->postgres, err));
    CISTERN_TRY(load(node, err));
    CISTERN_TRY(beat(node, err));
    for (; node->n_threads < CISTERN_COUNT(jobs); node->n_threads++)
        if (pthread_create(&node->threads[node->n_threads], nullptr, jobs[node->n_threads], node) !=
            0)
            return cistern_fail(err, CISTERN_ENOMEM, "cannot start a thread");
    return CISTERN_OK;
}

cistern_status cistern_join(cistern *db, const struct cistern_node_options *options,
                            cistern_error *err)
{
    struct cluster_node *node = malloc(sizeof *node);

    if (!node)
        return cistern_no_memory(err);
    *node = (struct cluster_node){
        .table = { .find = cistern_node_find,
                   .list = cistern_node_list,
                   .describe = cistern_node_describe,
                   .search = cistern_node_search,
                   .gather = cistern_node_gather,
                   .tour = cistern_node_tour,
                   .sample = cistern_node_sample,
                   .ask = cistern_node_ask,
                   .end_moment = cistern_node_end_moment,
                   .amend = cistern_node_amend,
                   .adopt = cistern_node_adopt,
                   .drop = cistern_node_drop,
                   .save_state = save_state,
                   .leave = leave },
        .db = db,
        .options = *options,
        .roster = { .self.shard = options->shard,
                    .n_shards = options->n_shards,
                    .lock = PTHREAD_MUTEX_INITIALIZER },
        .cataloguing = PTHREAD_MUTEX_INITIALIZER,
        .loading = true,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .leave_asked = PTHREAD_COND_INITIALIZER,
    };
    db->cluster = &node->table;
    return start(node, err);
}

cistern_status cistern_list_held(cistern *db, cistern_name **out, size_t *n, cistern_error *err)
{
    return cistern_catalog_list(db, out, n, err);
}

cistern_status cistern_describe_held(cistern *db, cistern_description *out, const char *name,
                                     cistern_error *err)
{
    if (!db->cluster)
        return cistern_describe(db, out, name, err);

    struct cistern_collection *collection = cistern_catalog_peek(db, name);
    if (!collection)
        return cistern_no_such_collection(name, err);

    cistern_status status = collection->follower->failure;
    if (status == CISTERN_EDAMAGED || (status == CISTERN_ENOMEM && collection->follower->row_bytes))
        cistern_error_set(err, "the collection is not loaded");
    else
        status = cistern_describe_collection(collection, out, err);
    cistern_collection_free(collection);
    return status;
}
