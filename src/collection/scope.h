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

#define CISTERN_EVERY_ITEM SIZE_MAX

/* The same, where a node's share will not do. The scope has the stored items that `queries` stand
 * for, or if `n` is CISTERN_EVERY_ITEM all. It may lack indexes. See cluster.h for failures. */
cistern_status cistern_scope_gather(struct cistern_scope *out,
                                    struct cistern_collection *collection, cistern_text filter,
                                    const cistern_item *queries, size_t n, cistern_error *err);

/* Accepts a zeroed scope, and leaves one. */
void cistern_scope_close(struct cistern_scope *scope);

struct cistern_target cistern_scope_target(const struct cistern_scope *scope, size_t part);

/* All `count` rows, for the caller to free with cistern_array_free(). */
struct cistern_place *cistern_scope_list(const struct cistern_scope *scope, cistern_error *err);

/* Moves *place on to the first row in scope, itself included. False at the end. */
bool cistern_scope_seek(const struct cistern_scope *scope, struct cistern_place *place);

/* Picks one row from each of `n` equal stretches of a scope. Start it zeroed but for those two. */
struct cistern_stride {
    const struct cistern_scope *scope;
    size_t n, picked, passed;
    struct cistern_place place;
};

struct cistern_place cistern_stride_next(struct cistern_stride *stride);

#endif
