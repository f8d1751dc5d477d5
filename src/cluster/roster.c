#include "cluster/roster.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/util.h"

#define LAPSED "now() - interval '5 seconds'"
static constexpr double SHUN_SECONDS = 2.0;

/* With `lock` held. */
static struct cistern_peer *find(const struct cistern_roster *roster, uint64_t id)
{
    struct cistern_peer *peers = (struct cistern_peer *)roster->peers.data;

    for (size_t i = 0; i < roster->peers.size / sizeof *peers; i++)
        if (peers[i].id == id)
            return &peers[i];
    return nullptr;
}

static cistern_status read_peers(struct cistern_roster *roster, struct cistern_session *session,
                                 cistern_error *err)
{
    struct cistern_buffer peers = {};

    CISTERN_TRY(cistern_session_query(session, CISTERN_WITH({ 0 }), err,
                                      "SELECT id, shard, (seen > " LAPSED
                                      ")::int::bigint, url, coalesce(room, -1) "
                                      "FROM cistern_nodes WHERE shards = %u AND shard < shards "
                                      "AND id <> %" PRIu64 " ORDER BY shard, id",
                                      roster->n_shards, roster->self.id));
    pthread_mutex_lock(&roster->lock);
    for (int row = 0; row < cistern_session_rows(session); row++) {
        struct cistern_peer peer = { cistern_session_number(session, row, 0),
                                     (uint32_t)cistern_session_number(session, row, 1),
                                     cistern_session_number(session, row, 2),
                                     cistern_session_number(session, row, 4) };
        const struct cistern_peer *known = find(roster, peer.id);

        peer.shunned_until = known ? known->shunned_until : 0;
        snprintf(peer.url, sizeof peer.url, "%s", cistern_session_bytes(session, row, 3).data);
        cistern_buffer_append(&peers, &peer, sizeof peer);
    }
    bool failed = peers.failed;
    cistern_buffer_free(failed ? &peers : &roster->peers);
    if (!failed)
        roster->peers = peers;
    pthread_mutex_unlock(&roster->lock);
    return failed ? cistern_no_memory(err) : CISTERN_OK;
}

/* One statement, so that a pause cannot leave the beat itself holding a lock. An address has one
 * node, so a dead one that had this address is struck off at once, and any other in ten minutes. */
static cistern_status beat(const struct cistern_roster *roster, struct cistern_session *session,
                           size_t room, cistern_error *err)
{
    const struct cistern_peer *self = &roster->self;

    return cistern_session_query(
        session, CISTERN_WITH(cistern_text_of(self->url)), err,
        "WITH beat AS (INSERT INTO cistern_nodes VALUES (%" PRIu64 ", $1, %u, %u, now(), %zu)"
        "  ON CONFLICT (id) DO UPDATE SET seen = now(), room = excluded.room),"
        "struck AS (DELETE FROM cistern_nodes WHERE id IN (SELECT id FROM cistern_nodes"
        "  WHERE id <> %" PRIu64 " AND (seen < now() - interval '10 minutes'"
        "  OR url = $1 AND seen < " LAPSED ") FOR UPDATE SKIP LOCKED))"
        "SELECT set_config('synchronous_commit', 'off', true), (SELECT "
        "count(pg_terminate_backend(pid))"
        "  FROM cistern_nodes JOIN pg_stat_activity ON application_name = 'cistern ' || id"
        "  WHERE id <> %" PRIu64 " AND seen < " LAPSED " AND xact_start < " LAPSED
        "  AND usename = current_user AND wait_event IS DISTINCT FROM 'SyncRep')",
        self->id, self->shard, roster->n_shards, room, self->id, self->id);
}

cistern_status cistern_roster_beat(struct cistern_roster *roster, size_t room, cistern_error *err)
{
    struct cistern_session *session;

    CISTERN_TRY(cistern_session_take(roster->postgres, &session, CISTERN_PULSE_LANE, err));
    cistern_status status = beat(roster, session, room, err);
    if (status == CISTERN_OK)
        status = read_peers(roster, session, err);
    cistern_session_give(session);
    return status;
}

void cistern_roster_leave(struct cistern_roster *roster)
{
    struct cistern_session *session = nullptr;

    if (cistern_session_take(roster->postgres, &session, CISTERN_PULSE_LANE, nullptr) == CISTERN_OK)
        cistern_session_run(session, nullptr, "DELETE FROM cistern_nodes WHERE id = %" PRIu64,
                            roster->self.id);
    cistern_session_give(session);
}

void cistern_roster_refresh(struct cistern_roster *roster)
{
    struct cistern_session *session = nullptr;

    if (cistern_session_take(roster->postgres, &session, CISTERN_QUICK_LANE, nullptr) == CISTERN_OK)
        read_peers(roster, session, nullptr);
    cistern_session_give(session);
}

bool cistern_roster_copy(struct cistern_roster *roster, struct cistern_buffer *out)
{
    cistern_buffer_clear(out);
    pthread_mutex_lock(&roster->lock);
    bool copied = cistern_buffer_append(out, roster->peers.data, roster->peers.size);
    pthread_mutex_unlock(&roster->lock);
    return copied;
}

cistern_status cistern_roster_admit(struct cistern_roster *roster, size_t bytes, cistern_error *err)
{
    cistern_status status = CISTERN_OK;

    pthread_mutex_lock(&roster->lock);
    const struct cistern_peer *peers = (const struct cistern_peer *)roster->peers.data;
    for (size_t i = 0; i < roster->peers.size / sizeof *peers && status == CISTERN_OK; i++)
        if (peers[i].alive && bytes > peers[i].room)
            status = cistern_fail(
                err, CISTERN_ENOMEM,
                "the node %s has no room for more items; delete items or raise its max-memory",
                peers[i].url);
    pthread_mutex_unlock(&roster->lock);
    return status;
}

bool cistern_roster_is_alive(struct cistern_roster *roster, uint64_t id)
{
    pthread_mutex_lock(&roster->lock);
    const struct cistern_peer *peer = find(roster, id);
    bool alive = peer && peer->alive;
    pthread_mutex_unlock(&roster->lock);
    return alive;
}

void cistern_roster_shun(struct cistern_roster *roster, uint64_t id)
{
    pthread_mutex_lock(&roster->lock);
    struct cistern_peer *peer = find(roster, id);
    if (peer)
        peer->shunned_until = cistern_now() + SHUN_SECONDS;
    pthread_mutex_unlock(&roster->lock);
}
