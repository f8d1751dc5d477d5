/* The rows that one read works on: a view, less those that a filter leaves out. Threads may share
 * an open scope. */
#ifndef CISTERN_COLLECTION_SCOPE_H
#define CISTERN_COLLECTION_SCOPE_H

#include "collection/collection.h"

struct cistern_scope {
    cistern *db;
    struct cistern_shape shape;
    struct cistern_view *view;
    size_t count;
    struct cistern_passing *passing; /* For each part; NULL without a filter. */
};

/* `filter` may be NULL. */
cistern_status cistern_scope_over(struct cistern_scope *out,
                                  const struct cistern_collection *collection,
                                  struct cistern_view *view, const struct cistern_filter *filter,
                                  cistern_error *err);

/* Over the current view. */
cistern_status cistern_scope_open(struct cistern_scope *out, struct cistern_collection *collection,
                                  cistern_text filter, cistern_error *err);

/* Accepts a zeroed scope, and leaves one. */
void cistern_scope_close(struct cistern_scope *scope);

struct cistern_target cistern_scope_target(const struct cistern_scope *scope, size_t part);

/* Moves *place on to the first row in scope, itself included. False at the end. */
bool cistern_scope_seek(const struct cistern_scope *scope, struct cistern_place *place);

#endif
