/* Questions to every shard at one moment, and the merging of their answers. */
#ifndef CISTERN_CLUSTER_INQUIRE_H
#define CISTERN_CLUSTER_INQUIRE_H

#include "cluster/moment.h"

/* What a merged match's `rows` points to. */
struct cistern_keyed_item {
    cistern_item item;
    uint64_t key; /* In a query: a stored row to leave out, or 0. */
};

struct cistern_inquiry {
    cistern_search_options options;
    unsigned flags; /* See wire.h. */
    size_t n;
    struct cistern_keyed_item (*query)(const void *context, size_t i);
    const void *context;
};

/* A query for a row in a view. */
struct cistern_keyed_item cistern_keyed_item_of(cistern_match match);

/* Options that give the request again, and ask for ids and scores alone. */
struct cistern_inquiry cistern_inquiry_for(const struct cistern_request *request,
                                           cistern_text filter);

/* An answer that a shard has put off has no `path`. A large inquiry pins the moment. */
cistern_status cistern_inquire(struct cistern_moment *moment, cistern_answer *answers,
                               struct cistern_shelf *shelf, const struct cistern_inquiry *inquiry,
                               cistern_error *err);

/* The keys of up to `most` items that pass the filter, spread evenly, for cistern_array_free(). */
cistern_status cistern_inquire_keys(struct cistern_moment *moment, uint64_t **keys, size_t *n,
                                    cistern_text filter, size_t most, cistern_error *err);

cistern_status cistern_inquire_description(struct cistern_moment *moment, cistern_description *out,
                                           cistern_error *err);

/* Has the shards keep the moment for later questions, and lets writers in again. */
cistern_status cistern_moment_pin(struct cistern_moment *moment, cistern_error *err);
void cistern_moment_unpin(struct cistern_moment *moment);

#endif
