/* What all collections share.
 *
 * Locks, in the order they may be taken:
 *   cistern.naming              creating, dropping and replacing; held across the disk
 *   cistern_collection.writing  from reading the view to publishing the next; held across the disk
 *   cistern_segment.filing      while searches by a forest wait for rows to be filed under it
 *   any other                   briefly, and alone. Other readers take only these. */
#ifndef CISTERN_COLLECTION_DATABASE_H
#define CISTERN_COLLECTION_DATABASE_H

#include <pthread.h>

#include "collection/segment.h"
#include "item/digest.h"
#include "store/store.h"

/* Scratch space for one thread's searches. */
struct cistern_worker {
    struct cistern_worker *next;
    struct cistern_search search;
    struct cistern_digester digester;
    struct cistern_plan plan;

    /* While it answers a query that went to a device: an errand for each part, and which query. */
    const struct cistern_errand *errands;
    size_t query;
};

struct cistern_upkeep {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t woken;
    bool started, wanted, closing;
};

struct cistern {
    struct cistern_log log;
    enum cistern_isa isa;
    struct cistern_budget budget;
    char *spill;
    struct cistern_team *team, *background_team;
    struct cistern_backend *backend;
    struct cistern_store *store;     /* NULL for memory only. */
    struct cistern_cluster *cluster; /* NULL on one machine. A node has no `store`. */
    struct cistern_upkeep upkeep;

    pthread_mutex_t naming, catalog_lock;
    struct cistern_buffer catalog; /* Pointers to collections, in order of name. */

    pthread_mutex_t workers_lock;
    struct cistern_worker *idle_workers;

    atomic_size_t live_bytes;
    atomic_uint_least64_t commits, merges;
};

/* The memory that live items and their indexes may take. The rest is to search and merge in. */
size_t cistern_item_room(const cistern *db);

/* Refuses if `bytes` of items, in place of `freed`, would not fit in that. */
cistern_status cistern_admit(cistern *db, size_t bytes, size_t freed, cistern_error *err);

/* NULL if out of memory. */
struct cistern_worker *cistern_worker_take(cistern *db);
void cistern_worker_give(cistern *db, struct cistern_worker *worker);

#endif
