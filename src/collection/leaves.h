/* A segment's rows, filed under the leaves of a forest. They are filed when a search first asks by
 * that forest, so writes pay nothing and a forest may come at any time. Immutable, and counted. */
#ifndef CISTERN_COLLECTION_LEAVES_H
#define CISTERN_COLLECTION_LEAVES_H

#include "collection/segment.h"

struct cistern_leaves;

/* For the caller to free. Those who ask at the same time wait for one of them to build. */
cistern_status cistern_segment_leaves(struct cistern_segment *segment, struct cistern_leaves **out,
                                      struct cistern_model *forest,
                                      const struct cistern_blueprint *blueprint,
                                      cistern_error *err);
void cistern_leaves_free(struct cistern_leaves *leaves);

/* Offers each row of search->target with the share of the trees in which it meets the query.
 * Returns the name of the way. */
const char *cistern_leaves_search(const struct cistern_leaves *leaves,
                                  struct cistern_search *search, struct cistern_plan *plan);

#endif
