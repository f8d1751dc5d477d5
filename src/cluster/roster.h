/* The nodes of this set, as the database lists them. Safe from any thread.
 *
 * A node shows that it lives by a beat every second. One that misses several is passed over, and
 * its transactions are ended, so that it cannot keep a lock while it is paused or cut off. */
#ifndef CISTERN_CLUSTER_ROSTER_H
#define CISTERN_CLUSTER_ROSTER_H

#include <pthread.h>

#include "store/ledger.h"

struct cistern_peer {
    uint64_t id;
    uint32_t shard;
    bool alive;
    uint64_t room;        /* The bytes that its items may take. */
    double shunned_until; /* It has failed or lagged, so its replicas go first. */
    char url[256];
};

struct cistern_roster {
    struct cistern_postgres *postgres;
    struct cistern_peer self;
    uint32_t n_shards;

    pthread_mutex_t lock;
    struct cistern_buffer peers; /* The others, in order of shard. */
};

cistern_status cistern_roster_beat(struct cistern_roster *roster, size_t room, cistern_error *err);
void cistern_roster_leave(struct cistern_roster *roster);

/* Reads the list again, between beats. */
void cistern_roster_refresh(struct cistern_roster *roster);

/* Replaces what `out` holds. */
bool cistern_roster_copy(struct cistern_roster *roster, struct cistern_buffer *out);

/* CISTERN_ENOMEM unless every living node has room for so many bytes of items. */
cistern_status cistern_roster_admit(struct cistern_roster *roster, size_t bytes,
                                    cistern_error *err);

bool cistern_roster_is_alive(struct cistern_roster *roster, uint64_t id);
void cistern_roster_shun(struct cistern_roster *roster, uint64_t id);

#endif
