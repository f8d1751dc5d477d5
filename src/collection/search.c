/* Searching, and fetching by id. */
#include "collection/catalog.h"
#include "collection/offload.h"

struct batch {
    struct cistern_scope scope;
    struct cistern_request request;
    const cistern_item *queries;
    struct cistern_owned_results *results;
};

static cistern_status answer_query(void *context, struct cistern_worker *worker, size_t i,
                                   cistern_error *err)
{
    struct batch *batch = context;
    struct cistern_question question;

    CISTERN_TRY(cistern_blame(
        err, cistern_question_from(&question, worker, &batch->scope, &batch->queries[i], err), i));
    return cistern_ask(&batch->scope, &batch->results->answers[i], &batch->results->shelf, worker,
                       &batch->request, &question, err);
}

static bool foresee_query(void *context, struct cistern_question *out,
                          struct cistern_worker *worker, size_t i)
{
    struct batch *batch = context;

    return cistern_question_from(out, worker, &batch->scope, &batch->queries[i], NULL) ==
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

static cistern_status run_batch(cistern *db, cistern_results **out, const char *name,
                                const cistern_item *queries, size_t n,
                                const cistern_search_options *options, cistern_step *step,
                                cistern_error *err)
{
    struct batch batch = { .queries = queries };
    struct cistern_questions questions = { &batch.scope,
                                           &batch.request,
                                           n,
                                           foresee_query,
                                           step,
                                           &batch,
                                           options ? &options->cancel : NULL };

    CISTERN_TRY(cistern_open_search(db, &batch.scope, &batch.request, name, options, err));
    cistern_status status = cistern_results_new(&batch.results, db, n, err);
    if (status == CISTERN_OK) {
        batch.results->views[0] = cistern_view_share(batch.scope.view);
        status = step == answer_query ? cistern_ask_each(&questions, err)
                                      : cistern_for_each(&batch.scope, n, step, &batch, NULL, err);
    }
    cistern_scope_close(&batch.scope);
    return cistern_results_give(out, batch.results, status);
}

cistern_status cistern_search(cistern *db, cistern_results **out, const char *name,
                              const cistern_item *queries, size_t n,
                              const cistern_search_options *options, cistern_error *err)
{
    return run_batch(db, out, name, queries, n, options, answer_query, err);
}

cistern_status cistern_get(cistern *db, cistern_results **out, const char *name, cistern_text id,
                           cistern_error *err)
{
    return run_batch(db, out, name, &(cistern_item){ .id = id }, 1, NULL, fetch_item, err);
}
