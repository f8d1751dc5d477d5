/* Keeps this node's share of each collection up with the database. */
#ifndef CISTERN_CLUSTER_FOLLOW_H
#define CISTERN_CLUSTER_FOLLOW_H

#include "cluster/node.h"

/* Every collection in a node's catalog has one. */
struct cistern_follower {
    pthread_mutex_t lock;
    /* Its deletes are done, and its rows below `next_key` are in. If `whole`, all its rows are. */
    struct cistern_version version;
    bool whole;

    atomic_bool loaded;             /* It has been whole. */
    atomic_size_t row_bytes;        /* Not 0 once the share has been found too large. */
    atomic_uint_least64_t taught;   /* The head's, from before that classifier is in use. */
    _Atomic cistern_status failure; /* Of the last try. */
    struct cistern_combiner amenders;
    bool replacing; /* Their last large batch replaced items. */
};

/* The collection that has the head's name, for the caller to free. It is that of the head or a
 * later one, and may be behind. */
cistern_status cistern_follower_find(struct cluster_node *node, struct cistern_collection **out,
                                     const struct cistern_head *head, cistern_error *err);

enum {
    /* A share that is past the head has most likely seen a later commit, but a failover may have
     * lost that one. This asks the database. */
    FOLLOW_SURELY = 1,
    FOLLOW_UNLESS_LOADING = 2 /* Leaves that to the background thread. */
};

/* The same, but not behind the head. If `view` is not NULL, it gets the share at exactly that
 * version, for the caller to free, or else NULL. */
cistern_status cistern_follow(struct cluster_node *node, struct cistern_collection **out,
                              struct cistern_view **view, const struct cistern_head *head,
                              unsigned manner, cistern_error *err);

/* Whether the share has yet to be read from its start, and that may take a while. */
bool cistern_is_loading(const struct cistern_collection *collection,
                        const struct cistern_head *head);

/* Goes on past a collection that is damaged or too large, and once the node has loaded, past any
 * failure. */
cistern_status cistern_follow_all(struct cluster_node *node, cistern_error *err);

/* Finds the last row, live or not, whose key is at most `key`. */
bool cistern_view_reach(const struct cistern_view *view, struct cistern_place *out, uint64_t key);

static inline uint64_t cistern_key_at(const struct cistern_view *view, struct cistern_place place)
{
    return view->parts[place.part].segment->rows->keys[place.row];
}

#endif
