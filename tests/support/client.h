/* Sample items through the public API. */
#ifndef CISTERN_TESTS_CLIENT_H
#define CISTERN_TESTS_CLIENT_H

#include "support/sample.h"

/* On two threads of the CPU. A NULL folder means memory only. */
cistern *open_cistern(const char *folder);

/* Makes a failed assertion end the process, as it must outside the test's own thread. */
void abort_on_failure(void);

/* The samples with ids from `first` up to `end`, numbered from `number` on. Free it with free(). */
cistern_item *sample_batch(cistern_type type, uint64_t first, uint64_t end, uint64_t number);

cistern_status upsert_samples(cistern *db, const char *name, cistern_type type, uint64_t first,
                              uint64_t end, uint64_t number, cistern_error *err);
cistern_status delete_ids(cistern *db, size_t *deleted, const char *name, uint64_t first,
                          uint64_t end, cistern_error *err);
uint64_t count_of(cistern *db, const char *name);

/* Sets numbers[id] for each item, checked with assert_sample(), and the rest of the `n` to 0. */
void export_numbers(cistern *db, uint64_t *numbers, size_t n, const char *name);

/* An exact search for the sample must find it, or one of its family, first. */
void assert_searchable(cistern *db, const char *name, cistern_type type, uint64_t number);

struct bytes {
    char *data; /* The caller frees it with free(), even after a failure. */
    size_t size;
};

cistern_status take_snapshot(cistern *db, struct bytes *out, const char *name, cistern_error *err);

/* Replaces any collection of that name. */
cistern_status restore_snapshot(cistern *db, const char *name, struct bytes snapshot,
                                cistern_error *err);

#endif
