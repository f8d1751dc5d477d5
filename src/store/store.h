/* The system of record. Memory is a cache of it: the store is read only when the database opens.
 * Safe from any thread; concurrent commits share one flush. */
#ifndef CISTERN_STORE_STORE_H
#define CISTERN_STORE_STORE_H

#include "base/error.h"

struct cistern_store;

/* Makes the folder, private to its owner, and holds it against other processes. Collections that
 * never got a name are removed. */
cistern_status cistern_store_open(struct cistern_store **out, const char *folder,
                                  const struct cistern_log *log, cistern_error *err);
void cistern_store_close(struct cistern_store *store);

/* A number for a new collection, above all in use. It exists from its first commit. */
uint64_t cistern_store_new_collection(struct cistern_store *store);

/* Keys are the caller's: below 2^40, never reused in a collection, ascending in order of writing.
 */
struct cistern_record {
    uint64_t key;
    cistern_item item;
};

/* All of it happens, or none. Members that are zero are left out. */
struct cistern_commit {
    uint64_t collection;
    const cistern_settings *settings; /* In the collection's first commit. */
    const char *name;                 /* Names it, and drops any other collection of that name. */
    cistern_text state;               /* Replaces the trained state. */
    cistern_text classifier;          /* Replaces what was learnt from labels. */

    /* `put` may be called from another thread, and more than once for an `i`. */
    size_t n_puts;
    struct cistern_record (*put)(const void *context, size_t i);
    const void *context;

    const uint64_t *deletes; /* Keys that exist once the puts are done. */
    size_t n_deletes;

    bool drop; /* Removes the collection, even a damaged one, and gives its disk back. */
};

/* On disk when it returns. */
cistern_status cistern_store_commit(struct cistern_store *store,
                                    const struct cistern_commit *commit, cistern_error *err);

struct cistern_stored {
    uint64_t collection;
    cistern_name name;
};

/* Every named collection. The caller frees *out with free(). */
cistern_status cistern_store_list(struct cistern_store *store, struct cistern_stored **out,
                                  size_t *n, cistern_error *err);

/* Receives one collection, from the store or from a snapshot. Arguments are only borrowed. */
struct cistern_loader {
    /* First, once. `state` may be absent. */
    cistern_status (*begin)(void *context, const cistern_settings *settings, cistern_text state,
                            cistern_error *err);

    /* Then every record in the order written, several MiB at a time. A snapshot's keys are 0. */
    cistern_status (*take)(void *context, const struct cistern_record *records, size_t n,
                           cistern_error *err);
    void *context;

    /* At any time after `begin`, if the collection has learnt from labels. */
    cistern_status (*learn)(void *context, cistern_text classifier, cistern_error *err);
};

/* CISTERN_EDAMAGED if a checksum fails or a row is missing; then discard what was taken.
 * The loader must not call the store. */
cistern_status cistern_store_load(struct cistern_store *store, uint64_t collection,
                                  const struct cistern_loader *loader, cistern_error *err);

#endif
