#include "cluster/shard.h"

#include "cluster/follow.h"
#include "cluster/pins.h"
#include "cluster/wire.h"
#include "collection/describe.h"
#include "collection/offload.h"

enum {
    MOST_MATCHES_AT_ONCE = 1 << 18
};

struct task {
    struct cluster_node *node;
    const struct wire_question *question;
    struct cistern_decoder in;
    cistern_search_options options;
    struct cistern_buffer *out;
    struct cistern_charge charge; /* For `out`. */
    bool patient;

    struct cistern_collection *collection;
    struct cistern_view *view;
    struct cistern_scope scope;
    bool moved_on;
};

/* ---- The version to answer from ---- */

static cistern_status move_on(struct task *task, cistern_error *err)
{
    task->moved_on = true;
    return cistern_fail(err, CISTERN_EUNAVAILABLE, "the collection has changed meanwhile");
}

/* Any question with a pin sets it, so a replica can take over while the version is current. */
static cistern_status open_version(struct task *task, cistern_error *err)
{
    const struct wire_question *question = task->question;
    struct cistern_head head = { question->version };

    if (question->pin &&
        cistern_pin_find(task->node, &task->collection, &task->view, question->pin))
        return CISTERN_OK;
    memcpy(head.name.text, question->name, CISTERN_MAX_NAME);

    unsigned manner = (question->flags & WIRE_LOCKED ? FOLLOW_SURELY : 0) |
                      (task->patient ? 0 : FOLLOW_UNLESS_LOADING);
    cistern_status status =
        cistern_follow(task->node, &task->collection, &task->view, &head, manner, err);

    if (status == CISTERN_OK && !task->view && cistern_is_loading(task->collection, &head))
        return cistern_fail(err, CISTERN_EUNAVAILABLE, "it is loading the collection");
    if (status == CISTERN_ENOTFOUND || (status == CISTERN_OK && !task->view))
        return move_on(task, err);
    CISTERN_TRY(status);
    return question->pin
               ? cistern_pin_add(task->node, question->pin, task->collection, task->view, err)
               : CISTERN_OK;
}

static cistern_status open_scope(struct task *task, cistern_error *err)
{
    struct cistern_filter *filter;

    CISTERN_TRY(cistern_filter_new(&filter, task->options.filter, err));
    cistern_status status =
        cistern_scope_over(&task->scope, task->collection, task->view, filter, err);
    cistern_filter_free(filter);
    return status;
}

/* ---- Searching ---- */

struct query {
    cistern_item item;
    uint64_t key;
    bool asked;
};

struct batch {
    struct task *task;
    struct cistern_request request;
    struct query *queries;
    struct cistern_owned_results *results;
    atomic_size_t n_matches;
};

static cistern_status question_of(struct cistern_question *out, const struct batch *batch,
                                  struct cistern_worker *worker, size_t i, cistern_error *err)
{
    const struct task *task = batch->task;
    const struct query *query = &batch->queries[i];
    struct cistern_place place;

    CISTERN_TRY(cistern_question_from(out, worker, &task->scope, &query->item, err));
    if (query->key && cistern_view_reach(task->view, &place, query->key)) {
        out->later_only = task->question->flags & WIRE_LATER_ONLY;
        if (out->later_only || cistern_key_at(task->view, place) == query->key)
            out->subject = cistern_match_at(task->view, place);
    }
    return CISTERN_OK;
}

static bool foresee_query(void *batch, struct cistern_question *out, struct cistern_worker *worker,
                          size_t i)
{
    return question_of(out, batch, worker, i, nullptr) == CISTERN_OK;
}

static cistern_status answer_query(void *context, struct cistern_worker *worker, size_t i,
                                   cistern_error *err)
{
    struct batch *batch = context;
    cistern_answer *answer = &batch->results->answers[i];
    struct cistern_question question;

    if (i > 0 && batch->task->question->flags & WIRE_MAY_PUT_OFF &&
        atomic_load(&batch->n_matches) > MOST_MATCHES_AT_ONCE)
        return CISTERN_OK;
    CISTERN_TRY(cistern_blame(err, question_of(&question, batch, worker, i, err), i));
    CISTERN_TRY(cistern_ask(&batch->task->scope, answer, &batch->results->shelf, worker,
                            &batch->request, &question, err));
    batch->queries[i].asked = true;
    atomic_fetch_add(&batch->n_matches, answer->n_matches);
    return CISTERN_OK;
}

static void put_match(struct cistern_buffer *out, const cistern_match *match, unsigned omit)
{
    cistern_item item = cistern_match_item(match);

    if (omit & CISTERN_OMIT_CONTENT)
        item = (cistern_item){ item.id, item.type, .metadata = item.metadata };
    if (omit & CISTERN_OMIT_METADATA)
        item.metadata = (cistern_text){};
    wire_put_item(out, &item, ((const struct cistern_rows *)match->rows)->keys[match->row],
                  match->score);
}

static void put_answer(const struct batch *batch, size_t i)
{
    const cistern_answer *answer = &batch->results->answers[i];
    struct cistern_buffer *out = batch->task->out;
    struct wire_answer head = {
        .n_matches = answer->n_matches,
        .touched = answer->touched,
        .k = batch->request.k,
        .put_off = !batch->queries[i].asked,
        .truncated = answer->truncated,
        .sense = (int32_t)cistern_merit_of(batch->request.scorer.metric, 1),
    };
    size_t start = out->size;

    strncpy(head.path, answer->path, sizeof head.path - 1);
    strncpy(head.device, answer->device, sizeof head.device - 1);
    cistern_buffer_extend(out, sizeof head);
    for (size_t m = 0; m < answer->n_matches; m++)
        put_match(out, &answer->matches[m], batch->task->options.omit);
    head.size = out->size - start - sizeof head;
    if (!out->failed)
        memcpy(out->data + start, &head, sizeof head);
}

static cistern_status malformed(cistern_error *err)
{
    return cistern_fail(err, CISTERN_EINVAL,
                        "this is not a question from a node of this version of Cistern");
}

static cistern_status answer_batch(struct batch *batch, size_t n, cistern_error *err)
{
    struct task *task = batch->task;

    for (size_t i = 0; i < n; i++) {
        const struct wire_item *head = wire_take_item(&task->in, &batch->queries[i].item);

        if (!head)
            return malformed(err);
        batch->queries[i].key = head->key;
    }
    CISTERN_TRY(cistern_results_new(&batch->results, task->node->db, n, err));
    cistern_status status = cistern_ask_each(
        &(struct cistern_questions){ &task->scope, &batch->request, n, foresee_query, answer_query,
                                     batch, &task->options.cancel },
        err);
    for (size_t i = 0; i < n && status == CISTERN_OK; i++) {
        put_answer(batch, i);
        status = cistern_charge_set(&task->charge, task->out->size, err);
    }
    cistern_results_free(&batch->results->public);
    return status;
}

static cistern_status search(struct task *task, cistern_error *err)
{
    struct batch batch = { task };
    size_t n = task->question->n;

    if (n > task->in.rest.size / sizeof(struct wire_item))
        return malformed(err);
    CISTERN_TRY(cistern_request_for_search(&batch.request, task->collection, &task->options, err));
    if (task->question->flags & WIRE_UNLIMITED)
        batch.request.k = SIZE_MAX;
    CISTERN_TRY(open_scope(task, err));
    if (task->options.measure == CISTERN_BY_FOREST) {
        CISTERN_TRY(cistern_scope_use_forest(&task->scope, task->collection, err));
        if (task->collection->follower->taught > task->question->version.position)
            return move_on(task, err);
    }
    batch.queries = cistern_array_new(&task->node->db->budget, n, sizeof *batch.queries, err);

    cistern_status status = batch.queries ? answer_batch(&batch, n, err) : CISTERN_ENOMEM;
    cistern_array_free(batch.queries);
    return status;
}

/* ---- The other tasks ---- */

static cistern_status select_keys(struct task *task, cistern_error *err)
{
    CISTERN_TRY(open_scope(task, err));

    size_t count = task->scope.count, n = CISTERN_MIN(task->question->n, count);
    struct cistern_stride stride = { &task->scope, n };
    CISTERN_TRY(cistern_charge_set(&task->charge, n * sizeof(uint64_t), err));
    cistern_encode_number(task->out, count, 8);
    for (size_t i = 0; i < n; i++)
        cistern_encode_number(task->out, cistern_key_at(task->view, cistern_stride_next(&stride)),
                              8);
    return CISTERN_OK;
}

static cistern_status describe(struct task *task, cistern_error *err)
{
    cistern_description own;

    CISTERN_TRY(cistern_describe_collection(task->collection, &own, err));
    struct wire_description head = { cistern_view_count(task->view),
                                     own.memory_bytes,
                                     own.segments,
                                     own.optimizing,
                                     own.fill,
                                     own.forest };
    cistern_buffer_append(task->out, &head, sizeof head);
    cistern_encode_settings(task->out, &own.settings);
    return CISTERN_OK;
}

static cistern_status perform(struct task *task, cistern_error *err)
{
    if (task->question->task == WIRE_UNPIN) {
        cistern_unpin(task->node, task->question->pin);
        return CISTERN_OK;
    }
    CISTERN_TRY(open_version(task, err));
    switch (task->question->task) {
    case WIRE_SEARCH:
        return search(task, err);
    case WIRE_SELECT:
        return select_keys(task, err);
    case WIRE_DESCRIBE:
        return describe(task, err);
    default:
        return CISTERN_OK;
    }
}

static bool read_question(struct task *task, cistern_cancel cancel)
{
    const struct wire_question *question = task->question = wire_take(&task->in, sizeof *question);

    if (!question || question->wire_version != WIRE_VERSION || question->task >= WIRE_TASKS ||
        question->measure > CISTERN_BY_FOREST)
        return false;
    task->options = (cistern_search_options){
        .k = question->k,
        .has_threshold = question->flags & WIRE_HAS_THRESHOLD,
        .threshold = question->threshold,
        .recall = question->recall,
        .measure = (cistern_measure)question->measure,
        .filter = { wire_take(&task->in, question->filter_size), question->filter_size },
        .cancel = cancel,
        .omit = question->omit,
    };
    return !task->in.failed;
}

cistern_status cistern_answer_question(struct cluster_node *node, struct cistern_buffer *reply,
                                       cistern_text body, cistern_cancel cancel, bool patient,
                                       cistern_error *err)
{
    struct task task = { node, .in.rest = body, .out = reply, .charge.budget = &node->db->budget,
                         .patient = patient };
    cistern_error cause = {};

    if (!read_question(&task, cancel))
        return malformed(err);

    struct wire_verdict verdict = { .share = { node->options.shard, node->options.n_shards } };
    cistern_buffer_extend(reply, sizeof verdict);
    verdict.status = perform(&task, &cause);
    cistern_charge_set(&task.charge, 0, nullptr);
    cistern_scope_close(&task.scope);
    cistern_view_free(task.view);
    cistern_collection_free(task.collection);
    if (reply->failed)
        return cistern_no_memory(err);
    if (verdict.status != CISTERN_OK) {
        verdict.moved_on = task.moved_on;
        verdict.item = cause.item;
        reply->size = sizeof verdict;
        cistern_buffer_append(reply, cause.message, strlen(cause.message));
    }
    memcpy(reply->data, &verdict, sizeof verdict);
    return CISTERN_OK;
}

/* The node that asks will turn to a replica by itself, if this one takes long. */
cistern_status cistern_answer_node(cistern *db, struct cistern_buffer *reply, cistern_text body,
                                   cistern_cancel cancel, cistern_error *err)
{
    if (!db->cluster)
        return cistern_fail(err, CISTERN_ENOTFOUND, "this daemon is not a node of a cluster");
    return cistern_answer_question(cistern_node_of(db), reply, body, cancel, true, err);
}
