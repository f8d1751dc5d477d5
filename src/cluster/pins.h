/* The views that this node keeps for long reads, so that writes need not wait for them. */
#ifndef CISTERN_CLUSTER_PINS_H
#define CISTERN_CLUSTER_PINS_H

#include "cluster/node.h"

cistern_status cistern_pin_add(struct cluster_node *node, uint64_t id,
                               struct cistern_collection *collection, struct cistern_view *view,
                               cistern_error *err);

/* If there is such a pin, the caller frees *collection and *view. */
bool cistern_pin_find(struct cluster_node *node, struct cistern_collection **collection,
                      struct cistern_view **view, uint64_t id);

void cistern_unpin(struct cluster_node *node, uint64_t id);

/* Lets go of those that have not been used for some minutes, or of `all`. */
void cistern_unpin_idle(struct cluster_node *node, bool all);

#endif
