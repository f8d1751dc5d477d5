/* Makes a handle one node of a cluster on PostgreSQL. All of cistern.h then means the whole
 * cluster, and may also fail with CISTERN_EUNAVAILABLE. docs/cluster.md has the design.
 *
 *     node.c     joining, leaving, and the background threads
 *     follow.c   keeps this node's share of each collection up with the database
 *     amend.c    writes, which go to the database alone; inquest.c decides dedups
 *     naming.c   drops and restores
 *     read.c     searches and other short reads; tour.c, those that walk a whole collection
 *     moment.c   gets every shard to answer from one version
 *     inquire.c  asks the shards and merges their answers; call.c carries it; shard.c answers
 *     roster.c   which nodes there are */
#ifndef CISTERN_CLUSTER_CLUSTER_H
#define CISTERN_CLUSTER_CLUSTER_H

#include "base/buffer.h"
#include "base/error.h"

#define CISTERN_SHARD_PATH "/v1/shard"

enum {
    CISTERN_MAX_SHARDS = 1024
};

/* The strings, but for `url`, must outlive the handle. */
struct cistern_node_options {
    const char *store; /* A libpq URL. */
    uint32_t shard, n_shards;
    const char *url;     /* Where other nodes reach this one. */
    const char *key;     /* Sent to them. May be NULL. */
    const char *trusted; /* If set, they must speak TLS. PEM certificates, beside the system's. */
};

/* For a handle that has just been opened without a data folder. Returns once its shard is loaded.
 * cistern_close() leaves the cluster, whether or not this succeeds. */
cistern_status cistern_join(cistern *db, const struct cistern_node_options *options,
                            cistern_error *err);

/* Answers the body that another node has sent to CISTERN_SHARD_PATH. It must be aligned to 8. */
cistern_status cistern_answer_node(cistern *db, struct cistern_buffer *reply, cistern_text body,
                                   cistern_cancel cancel, cistern_error *err);

/* What this handle holds itself, without asking anyone. On one machine, that is everything. */
typeof(cistern_list) cistern_list_held;
typeof(cistern_describe) cistern_describe_held;

#endif
