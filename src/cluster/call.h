/* Carries one question to one node of every shard, in parallel, over keep-alive HTTP. */
#ifndef CISTERN_CLUSTER_CALL_H
#define CISTERN_CLUSTER_CALL_H

#include "cluster/moment.h"

/* `replies` has an empty buffer for each shard, which the caller frees even on failure. Each gets a
 * verdict of success and what follows it. `charge` grows as they arrive. */
cistern_status cistern_call(struct cistern_moment *moment, struct cistern_buffer *replies,
                            struct cistern_charge *charge, cistern_text question,
                            cistern_error *err);

void cistern_callers_free(struct cluster_node *node);

#endif
