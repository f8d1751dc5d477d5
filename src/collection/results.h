/* The memory behind answers, which counts against the budget. */
#ifndef CISTERN_COLLECTION_RESULTS_H
#define CISTERN_COLLECTION_RESULTS_H

#include "collection/database.h"
#include "collection/view.h"

static inline cistern_answer cistern_empty_answer(cistern_match subject)
{
    return (cistern_answer){ .subject = subject, .path = "scan", .device = "cpu" };
}

/* Holds the matches of answers. Threads may share it. */
struct cistern_shelf {
    pthread_mutex_t lock;
    struct cistern_arena arena;
    struct cistern_charge charge;
};

void cistern_shelf_init(struct cistern_shelf *shelf, cistern *db);
void *cistern_shelf_take(struct cistern_shelf *shelf, size_t bytes, cistern_error *err);
void cistern_shelf_clear(struct cistern_shelf *shelf);

/* What cistern_results_free() frees. The views keep the matches' rows alive. */
struct cistern_owned_results {
    cistern_results public;
    cistern_answer *answers;
    struct cistern_shelf shelf;
    struct cistern_view *views[2];
};

/* With `n` empty answers. */
cistern_status cistern_results_new(struct cistern_owned_results **out, cistern *db, size_t n,
                                   cistern_error *err);

/* Hands the results to the user if `status` is a success, else frees them. Returns `status`. */
cistern_status cistern_results_give(cistern_results **out, struct cistern_owned_results *results,
                                    cistern_status status);

#endif
