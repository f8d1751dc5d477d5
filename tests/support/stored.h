/* Sample items in the store, beneath the engine. A record's key is also its id and its number. */
#ifndef CISTERN_TESTS_STORED_H
#define CISTERN_TESTS_STORED_H

#include "store/store.h"
#include "support/sample.h"

struct cistern_store *open_store(const char *folder);

/* Commits the dense samples from `first` up to `end`, and whatever else `commit` holds. */
cistern_status commit_samples(struct cistern_store *store, struct cistern_commit commit,
                              uint64_t first, uint64_t end, cistern_error *err);
cistern_status delete_samples(struct cistern_store *store, uint64_t collection, uint64_t first,
                              uint64_t end, cistern_error *err);

/* A first commit, to fill in further. */
struct cistern_commit new_collection(struct cistern_store *store, const char *name);

/* Makes a collection of the samples from `first` up to `end`. */
uint64_t add_collection(struct cistern_store *store, const char *name, uint64_t first,
                        uint64_t end);

/* 0 if there is none. */
uint64_t collection_named(struct cistern_store *store, const char *name);

struct loaded {
    cistern_settings settings;
    char state[32], classifier[32];
    uint64_t count, first, last; /* Of the records' numbers, which must ascend. */
};

/* Fills `loaded`, and checks every item with assert_sample(). */
struct cistern_loader checking_loader(struct loaded *loaded);
cistern_status load_named(struct cistern_store *store, struct loaded *out, const char *name,
                          cistern_error *err);
void assert_holds(struct cistern_store *store, const char *name, uint64_t first, uint64_t end);

#endif
