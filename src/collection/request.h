/* The border for search options: checks them, and fills in their defaults. */
#ifndef CISTERN_COLLECTION_REQUEST_H
#define CISTERN_COLLECTION_REQUEST_H

#include "collection/scope.h"

cistern_status cistern_request_for_search(struct cistern_request *out,
                                          const struct cistern_collection *collection,
                                          const cistern_search_options *options,
                                          cistern_error *err);

/* The scope and the request for searching the named collection. `options` may be NULL. On a node,
 * the scope is only good for looking up `queries`. */
cistern_status cistern_open_search(cistern *db, struct cistern_scope *scope,
                                   struct cistern_request *request, const char *name,
                                   const cistern_item *queries, size_t n,
                                   const cistern_search_options *options, cistern_error *err);

/* Asks for every match, however many. */
cistern_status cistern_request_for_duplicates(struct cistern_request *out,
                                              const struct cistern_collection *collection,
                                              const cistern_duplicate_options *options,
                                              cistern_error *err);

#endif
