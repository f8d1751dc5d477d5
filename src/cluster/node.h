/* What the parts of a node share.
 *
 * Locks, in the order they may be taken:
 *   a name's lock in the database  held by a writer, even while it asks other nodes
 *   cistern_follower.lock, or `cataloguing`  held across reading the database, never across asking
 *   a collection's own; see collection/database.h
 * Answering another node takes no name's lock, so nodes cannot wait for each other in a ring. */
#ifndef CISTERN_CLUSTER_NODE_H
#define CISTERN_CLUSTER_NODE_H

#include "cluster/cluster.h"
#include "cluster/roster.h"
#include "collection/cluster.h"

struct cluster_node {
    struct cistern_cluster
        table; /* First, so that the handle's pointer to it is one to the node. */
    cistern *db;
    struct cistern_node_options options;
    struct cistern_postgres *postgres;
    struct cistern_roster roster;
    atomic_uint_least64_t turns; /* Numbers moments and restores. */

    pthread_mutex_t cataloguing; /* On a node, only its holder changes the catalog. */
    bool loading;                /* Changes only before the node is shared. */

    pthread_mutex_t lock; /* Guards what follows. Held briefly, and alone. */
    struct cistern_caller *idle_callers;
    struct cistern_pin *pins;
    pthread_cond_t leave_asked;
    atomic_bool leaving;

    pthread_t threads[2];
    size_t n_threads;
};

static inline struct cluster_node *cistern_node_of(const cistern *db)
{
    return (struct cluster_node *)db->cluster;
}

/* The table's functions: in amend.c, */
cistern_amender cistern_node_amend;

/* in naming.c, */
cistern_adopter cistern_node_adopt;
typeof(cistern_drop) cistern_node_drop;

/* in read.c, */
cistern_finder cistern_node_find;
typeof(cistern_list) cistern_node_list;
typeof(cistern_describe) cistern_node_describe;
typeof(cistern_search) cistern_node_search;
cistern_gatherer cistern_node_gather;
cistern_sampler cistern_node_sample;
cistern_asker cistern_node_ask;
void cistern_node_end_moment(struct cistern_moment *moment);

/* and in tour.c. */
cistern_tourer cistern_node_tour;

#endif
