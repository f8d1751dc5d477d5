/* Answers questions about this node's share, whether they come from another node or from itself. */
#ifndef CISTERN_CLUSTER_SHARD_H
#define CISTERN_CLUSTER_SHARD_H

#include "cluster/node.h"

/* As cistern_answer_node(). Unless `patient`, its verdict is CISTERN_EUNAVAILABLE while it loads.
 */
cistern_status cistern_answer_question(struct cluster_node *node, struct cistern_buffer *reply,
                                       cistern_text body, cistern_cancel cancel, bool patient,
                                       cistern_error *err);

#endif
