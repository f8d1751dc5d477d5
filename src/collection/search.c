/* Searching, and fetching by id. */
#include "collection/catalog.h"
#include "collection/cluster.h"
#include "collection/offload.h"

struct batch {
    struct cistern_scope scope;
    struct cistern_request request;
    const cistern_item *queries;
    struct cistern_owned_results *results;
    cistern_match *room; /* For k matches a query, or NULL. */
};

static cistern_status answer_query(void *context, struct cistern_worker *worker, size_t i,
                                   cistern_error *err)
{
    struct batch *batch = context;
    struct cistern_question question;

    CISTERN_TRY(cistern_blame(
        err, cistern_question_from(&question, worker, &batch->scope, &batch->queries[i], err), i));
    question.room = batch->room ? batch->room + i * batch->request.k : nullptr;
    return cistern_ask(&batch->scope, &batch->results->answers[i], &batch->results->shelf, worker,
                       &batch->request, &question, err);
}

static bool foresee_query(void *context, struct cistern_question *out,
                          struct cistern_worker *worker, size_t i)
{
    struct batch *batch = context;

    return cistern_question_from(out, worker, &batch->scope, &batch->queries[i], nullptr) ==
           CISTERN_OK;
}

static cistern_status fetch_item(void *context, struct cistern_worker *worker, size_t i,
                                 cistern_error *err)
{
    struct batch *batch = context;
    struct cistern_question question;

    CISTERN_TRY(cistern_question_from(&question, worker, &batch->scope, &batch->queries[i], err));
    batch->results->answers[i].subject = question.subject;
    return CISTERN_OK;
}

static cistern_status check_query(void *context, struct cistern_worker *worker, size_t i,
                                  cistern_error *err)
{
    const struct batch *batch = context;
    struct cistern_question question;

    return cistern_blame(
        err, cistern_question_from(&question, worker, &batch->scope, &batch->queries[i], err), i);
}

static cistern_status answer_queries(struct batch *batch, size_t n, const cistern_cancel *cancel,
                                     cistern_error *err)
{
    struct cistern_questions questions = {
        &batch->scope, &batch->request, n, foresee_query, answer_query, batch, cancel,
    };

    if (n > 1 && cistern_answers_are_full(&batch->scope, &batch->request))
        batch->room = cistern_shelf_take(&batch->results->shelf,
                                         n * batch->request.k * sizeof *batch->room, nullptr);
    return cistern_ask_each(&questions, err);
}

static cistern_status fetch_items(struct batch *batch, size_t n, const cistern_cancel *cancel,
                                  cistern_error *err)
{
    return cistern_for_each(&batch->scope, n, fetch_item, batch, cancel, err);
}

static cistern_status run_batch(cistern *db, cistern_results **out, const char *name,
                                const cistern_item *queries, size_t n,
                                const cistern_search_options *options, typeof(fetch_items) *run,
                                cistern_error *err)
{
    struct batch batch = { .queries = queries };

    CISTERN_TRY(
        cistern_open_search(db, &batch.scope, &batch.request, name, queries, n, options, err));
    cistern_status status = cistern_results_new(&batch.results, db, n, err);
    if (status == CISTERN_OK) {
        batch.results->views[0] = cistern_view_share(batch.scope.view);
        status = run(&batch, n, options ? &options->cancel : nullptr, err);
    }
    cistern_scope_close(&batch.scope);
    return cistern_results_give(out, batch.results, status);
}

cistern_status cistern_search(cistern *db, cistern_results **out, const char *name,
                              const cistern_item *queries, size_t n,
                              const cistern_search_options *options, cistern_error *err)
{
    if (db->cluster)
        return db->cluster->search(db, out, name, queries, n, options, err);
    return run_batch(db, out, name, queries, n, options, answer_queries, err);
}

cistern_status cistern_check_queries(cistern *db, const char *name, const cistern_item *queries,
                                     size_t n, cistern_error *err)
{
    struct batch batch = { .queries = queries };

    CISTERN_TRY(
        cistern_open_search(db, &batch.scope, &batch.request, name, queries, n, nullptr, err));
    cistern_status status = cistern_for_each(&batch.scope, n, check_query, &batch, nullptr, err);
    cistern_scope_close(&batch.scope);
    return status;
}

cistern_status cistern_get(cistern *db, cistern_results **out, const char *name, cistern_text id,
                           cistern_error *err)
{
    return run_batch(db, out, name, &(cistern_item){ .id = id }, 1, nullptr, fetch_items, err);
}
