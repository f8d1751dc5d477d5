/* What changes when a handle is one node of a cluster: src/cluster fills this table in. The catalog
 * then holds only this node's share of each collection, and follows the database. Calls check and
 * decide as on one machine, and turn here for what needs the database or the other shards.
 *
 * A function that takes a collection gives CISTERN_ENOTFOUND, and marks it dropped, if its name has
 * passed to another. So call those through cistern_catalog_change() or _use(), which try again. */
#ifndef CISTERN_COLLECTION_CLUSTER_H
#define CISTERN_COLLECTION_CLUSTER_H

#include "collection/walk.h"

/* The `row` of a match from a shard. Its `rows` then points to the item itself. */
#define CISTERN_SENT_ROW SIZE_MAX

/* For a write that depends on what is stored. No other write comes between. */
struct cistern_inquest {
    struct cistern_request request;
    cistern_text filter;
    cistern_cancel cancel;
    struct cistern_owned_results *results; /* Gets the best match of each new row. */
    bool dry_run;

    /* Called next, with the stored items that have the new rows' ids, and those that are too recent
     * for the shards to have. */
    cistern_status (*decide)(void *context, struct cistern_view *holders,
                             struct cistern_view *recent, cistern_error *err);
    bool (*keeps)(const void *context, size_t row);
    void *context;
};

/* At most one of rows, ids, filter and classifier. Any amendment creates a collection that is new.
 */
struct cistern_amendment {
    struct cistern_segment *segment; /* Its rows replace those with their ids. */
    const struct cistern_inquest *inquest;
    const cistern_text *ids; /* To delete. */
    size_t n_ids;
    cistern_text filter; /* Likewise. */
    cistern_text classifier;

    size_t n_deleted;
};

/* Every shard as it was at one moment. */
struct cistern_moment;

/* If `current`, the share has every write that was acknowledged before the call. */
typedef cistern_status cistern_finder(cistern *db, struct cistern_collection **out,
                                      const char *name, bool current, cistern_error *err);

/* The view for cistern_scope_gather(). */
typedef cistern_status cistern_gatherer(struct cistern_collection *collection,
                                        struct cistern_view **out, const cistern_item *queries,
                                        size_t n, cistern_error *err);

typedef cistern_status cistern_amender(struct cistern_collection *collection,
                                       struct cistern_amendment *amendment, cistern_error *err);

/* Names a restored collection. CISTERN_ECONFLICT, not worded, if the name is in use. */
typedef cistern_status cistern_adopter(struct cistern_collection *collection, uint64_t *count,
                                       const char *name, bool replace, cistern_error *err);

/* Sets the relay of a walk that has no scopes. `against` may be NULL. */
typedef cistern_status cistern_tourer(struct cistern_collection *collection,
                                      struct cistern_walk *walk, struct cistern_collection *against,
                                      cistern_text filter, cistern_error *err);

/* A view of up to `n` items that pass the filter, spread evenly, and the moment at which to ask
 * about them, for the caller to end. */
typedef cistern_status cistern_sampler(struct cistern_collection *collection,
                                       struct cistern_moment **moment, struct cistern_view **out,
                                       const cistern_search_options *options, size_t n,
                                       cistern_error *err);
typedef cistern_status cistern_asker(struct cistern_moment *moment, cistern_answer *out,
                                     struct cistern_shelf *shelf,
                                     const cistern_search_options *options, cistern_match subject,
                                     cistern_error *err);

struct cistern_cluster {
    cistern_finder *find;
    typeof(cistern_list) *list;
    typeof(cistern_describe) *describe;
    typeof(cistern_search) *search;
    cistern_gatherer *gather;
    cistern_tourer *tour;
    cistern_sampler *sample;
    cistern_asker *ask;
    void (*end_moment)(struct cistern_moment *moment);

    cistern_amender *amend;
    cistern_adopter *adopt;
    typeof(cistern_drop) *drop;
    void (*save_state)(struct cistern_collection *collection, cistern_text state);
    void (*leave)(cistern *db);
};

#endif
