/* One collection: its settings and its current view. Counted. See database.h for the locks. */
#ifndef CISTERN_COLLECTION_COLLECTION_H
#define CISTERN_COLLECTION_COLLECTION_H

#include "base/combiner.h"
#include "base/util.h"
#include "collection/database.h"
#include "collection/view.h"

enum cistern_phase {
    CISTERN_SERVING,
    CISTERN_LOADING,  /* From the store: rows keep their keys, and nothing is committed. */
    CISTERN_RESTORING /* From a snapshot: rows are committed, but under no name yet. */
};

struct cistern_collection {
    atomic_size_t refs;
    cistern *db;
    cistern_name name;
    cistern_name final_name;   /* Of a restore, which on a node has a hidden one meanwhile. */
    uint64_t number;           /* In the store. */
    cistern_settings settings; /* With defaults filled in, except in `index`. */
    struct cistern_shape shape;
    struct cistern_scorer scorer;
    cistern_status set_aside; /* Unless this is CISTERN_OK, only `name`, `number` and `why` hold. */
    cistern_error why;

    /* These change only before the collection is in the catalog. */
    enum cistern_phase phase;
    struct cistern_model *trained;     /* Stored state, until loading ends. */
    struct cistern_follower *follower; /* Set if this is a node's share of a collection. */

    struct cistern_combiner writers;
    pthread_mutex_t writing;
    bool committed; /* The store has the settings. */
    atomic_bool dropped;
    atomic_uint_least64_t next_key;

    pthread_mutex_t lock;
    pthread_cond_t merge_ended;
    struct cistern_view *view;    /* Changed with both locks held. */
    struct cistern_model *forest; /* Likewise. May be NULL. */
    double written_at, rest_until;
};

/* Empty, and known to neither the catalog nor the store. Its settings come next. */
cistern_status cistern_collection_new(struct cistern_collection **out, cistern *db,
                                      const char *name, cistern_error *err);
cistern_status cistern_collection_configure(struct cistern_collection *collection,
                                            const cistern_settings *settings, cistern_error *err);
void cistern_collection_free(struct cistern_collection *collection);

/* The current view, for the caller to free. */
struct cistern_view *cistern_collection_view(struct cistern_collection *collection);

/* With `writing` held. Takes over the draft. */
void cistern_collection_publish(struct cistern_collection *collection, struct cistern_view *draft,
                                bool written);

/* With `writing` held, or before the collection is shared. Adds its number and, the first time, its
 * settings and name. */
cistern_status cistern_collection_commit(struct cistern_collection *collection,
                                         struct cistern_commit commit, cistern_error *err);

struct cistern_blueprint cistern_blueprint_for(struct cistern_collection *collection,
                                               enum cistern_grade grade, struct cistern_team *team);

/* Whether its rows are in a store already, with their keys. */
static inline bool cistern_is_copy(const struct cistern_collection *collection)
{
    return collection->phase == CISTERN_LOADING || collection->follower;
}

/* Appends the trained state of the view's main segment, if it has any. */
void cistern_save_state(const struct cistern_view *view, struct cistern_buffer *out);

/* With `writing` held. The state is only a shortcut for the next start, so a failure loses nothing.
 */
void cistern_store_state(struct cistern_collection *collection);

#endif
