/* Answers questions about this node's share, whether they come from another node or from itself. */
#ifndef CISTERN_CLUSTER_SHARD_H
#define CISTERN_CLUSTER_SHARD_H

#include "cluster/node.h"

/* Lets go of the versions that nobody has asked about for minutes, or of `all`. */
void cistern_unpin_idle(struct cluster_node *node, bool all);

#endif
