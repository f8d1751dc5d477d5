#include "collection/results.h"

#include <stdlib.h>

#include "base/util.h"

void cistern_shelf_init(struct cistern_shelf *shelf, cistern *db)
{
    *shelf = (struct cistern_shelf){ PTHREAD_MUTEX_INITIALIZER, .charge.budget = &db->budget };
}

void *cistern_shelf_take(struct cistern_shelf *shelf, size_t bytes, cistern_error *err)
{
    void *room = nullptr;

    pthread_mutex_lock(&shelf->lock);
    if (cistern_charge_set(&shelf->charge, shelf->charge.bytes + bytes, err) == CISTERN_OK &&
        !(room = cistern_arena_take(&shelf->arena, bytes)))
        cistern_error_set(err, "out of memory");
    pthread_mutex_unlock(&shelf->lock);
    return room;
}

void cistern_shelf_clear(struct cistern_shelf *shelf)
{
    cistern_arena_free(&shelf->arena);
    cistern_charge_set(&shelf->charge, 0, nullptr);
}

cistern_status cistern_results_new(struct cistern_owned_results **out, cistern *db, size_t n,
                                   cistern_error *err)
{
    struct cistern_owned_results *results = calloc(1, sizeof *results);

    if (!results)
        return cistern_no_memory(err);
    cistern_shelf_init(&results->shelf, db);
    results->answers = cistern_shelf_take(&results->shelf, n * sizeof *results->answers, err);
    if (!results->answers) {
        cistern_results_free(&results->public);
        return CISTERN_ENOMEM;
    }
    for (size_t i = 0; i < n; i++)
        results->answers[i] = cistern_empty_answer((cistern_match){});
    results->public = (cistern_results){ results->answers, n };
    *out = results;
    return CISTERN_OK;
}

void cistern_results_free(cistern_results *public)
{
    struct cistern_owned_results *results = (struct cistern_owned_results *)public;

    if (!results)
        return;
    cistern_shelf_clear(&results->shelf);
    for (size_t i = 0; i < CISTERN_COUNT(results->views); i++)
        cistern_view_free(results->views[i]);
    free(results);
}

cistern_status cistern_results_give(cistern_results **out, struct cistern_owned_results *results,
                                    cistern_status status)
{
    if (status == CISTERN_OK)
        *out = &results->public;
    else if (results)
        cistern_results_free(&results->public);
    return status;
}
