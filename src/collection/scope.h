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
    struct cistern_leaves **leaves;  /* For each part; NULL unless searches go by a forest. */
};

/* `filter` may be NULL. */
cistern_status cistern_scope_over(struct cistern_scope *out,
                                  const struct cistern_collection *collection,
                                  struct cistern_view *view, const struct cistern_filter *filter,
                                  cistern_error *err);

/* Over the current view. */
cistern_status cistern_scope_open(struct cistern_scope *out, struct cistern_collection *collection,
                                  cistern_text filter, cistern_error *err);

/* Makes searches go by the collection's forest. */
cistern_status cistern_scope_use_forest(struct cistern_scope *scope,
                                        struct cistern_collection *collection, cistern_error *err);

/* Accepts a zeroed scope, and leaves one. */
void cistern_scope_close(struct cistern_scope *scope);

struct cistern_target cistern_scope_target(const struct cistern_scope *scope, size_t part);

/* All `count` rows, for the caller to free with cistern_array_free(). */
struct cistern_place *cistern_scope_list(const struct cistern_scope *scope, cistern_error *err);

/* Moves *place on to the first row in scope, itself included. False at the end. */
bool cistern_scope_seek(const struct cistern_scope *scope, struct cistern_place *place);

#endif
