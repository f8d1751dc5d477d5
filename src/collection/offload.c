/* A batch is cut into blocks, which the team takes side by side. So while the device works on one
 * block, others are being prepared or scored.
 *
 * Under "auto" the CPU answers the first few queries, which shows how long it would take over the
 * rest. The device gets them if it was quicker than that on the last batch of such a size. */
#include "collection/offload.h"

#include <stdlib.h>

enum {
    BLOCK = 8192,
    LEAST_ROWS = 1024,    /* In a segment that goes to a device that was asked for, */
    LEAST_GAINFUL = 8192, /* and to one that "auto" found. */
    LEAST_BATCH = 128,
    TRIAL = 32
};

#define LEAST_SECONDS 0.0005 /* Of work for the CPU. Any trip to a device takes about as long. */
#define UPLOAD_BYTES_A_SECOND 4e9
#define FORGIVENESS 0.99 /* A slow time shrinks with each batch, until it is measured again. */

struct offload {
    const struct cistern_questions *questions;
    size_t first; /* The queries before it are done. */
    atomic_bool used;
};

struct block {
    const struct cistern_questions *questions;
    size_t first;
    struct cistern_errand *errands; /* For each part. Those not in use are zeroed. */
    atomic_uint_least64_t nanoseconds;
};

static struct cistern_indexes indexes_of(const struct cistern_segment *segment)
{
    return (struct cistern_indexes){ segment->rows, &segment->copies, segment->cells,
                                     segment->postings };
}

/* False if the part is better left to the CPU. */
static bool plan_errand(struct cistern_errand *errand, const struct cistern_questions *questions,
                        size_t part)
{
    const struct cistern_segment *segment = questions->scope->view->parts[part].segment;
    const struct cistern_request *request = questions->request;
    struct cistern_search search = { .k = request->k,
                                     .floor = cistern_request_floor(request),
                                     .target = cistern_scope_target(questions->scope, part) };

    *errand = (struct cistern_errand){ indexes_of(segment), search.target, .k = request->k,
                                       .containment = request->scorer.containment };
    return (segment->cells || segment->postings) && search.target.n_unskipped &&
           cistern_segment_effort(segment, &errand->effort, &search, request);
}

static cistern_status pose(void *context, struct cistern_worker *worker, size_t i,
                           cistern_error *err)
{
    const struct block *block = context;
    const struct cistern_questions *questions = block->questions;
    const struct cistern_request *request = questions->request;
    struct cistern_search *search = &worker->search;
    struct cistern_question question;

    (void)err;
    if (!questions->foresee(questions->context, &question, worker, block->first + i))
        return CISTERN_OK;
    cistern_search_begin(search, &request->scorer, &question.point, request->k,
                         cistern_request_floor(request));
    for (size_t part = 0; part < questions->scope->view->n_parts; part++)
        if (block->errands[part].n &&
            cistern_question_target(&search->target, questions->scope, part, &question))
            cistern_errand_ask(&block->errands[part], i, search);
    return CISTERN_OK;
}

static cistern_status answer(void *context, struct cistern_worker *worker, size_t i,
                             cistern_error *err)
{
    const struct block *block = context;

    worker->errands = block->errands;
    worker->query = i;
    cistern_status status =
        block->questions->step(block->questions->context, worker, block->first + i, err);

    worker->errands = NULL;
    return status;
}

static cistern_status fetch_shortlists(struct offload *offload, struct block *block, size_t n,
                                       cistern_error *err)
{
    const struct cistern_questions *questions = block->questions;
    const struct cistern_scope *scope = questions->scope;

    for (size_t part = 0; part < scope->view->n_parts; part++) {
        struct cistern_errand *errand = &block->errands[part];

        if (!scope->view->parts[part].segment->lodging.resident ||
            !plan_errand(errand, questions, part))
            continue;
        errand->n = n;
        if (!cistern_errand_start(errand, &scope->db->budget))
            cistern_errand_free(errand);
    }
    CISTERN_TRY(cistern_for_each(scope, n, pose, block, questions->cancel, err));
    for (size_t part = 0; part < scope->view->n_parts; part++) {
        cistern_lodging_run(&scope->view->parts[part].segment->lodging, &block->errands[part]);
        if (block->errands[part].n_answered)
            offload->used = true;
    }
    return CISTERN_OK;
}

static cistern_status run_block(void *context, size_t begin, size_t end, cistern_error *err)
{
    struct offload *offload = context;
    const struct cistern_questions *questions = offload->questions;
    size_t n_parts = questions->scope->view->n_parts;
    struct block block = { questions, offload->first + begin,
                           calloc(n_parts, sizeof *block.errands) };

    if (!block.errands)
        return cistern_no_memory(err);
    cistern_status status = fetch_shortlists(offload, &block, end - begin, err);

    if (status == CISTERN_OK)
        status =
            cistern_for_each(questions->scope, end - begin, answer, &block, questions->cancel, err);
    for (size_t part = 0; part < n_parts; part++)
        cistern_errand_free(&block.errands[part]);
    free(block.errands);
    return status;
}

static cistern_status finish(struct offload *offload, bool on_device, cistern_error *err)
{
    const struct cistern_questions *questions = offload->questions;
    size_t n = questions->n - offload->first;

    if (on_device)
        return cistern_parallel(questions->scope->db->team, n, BLOCK, run_block, offload, err);
    return cistern_for_each(questions->scope, n, answer,
                            &(struct block){ questions, offload->first }, questions->cancel, err);
}

/* Uploads a segment once the CPU has spent as long on it as that takes, counting `cpu_seconds` for
 * this batch. True if the device can now serve some part. */
static bool lodge(const struct cistern_questions *questions, size_t least_rows, double cpu_seconds)
{
    const struct cistern_scope *scope = questions->scope;
    bool any = false;

    for (size_t part = 0; part < scope->view->n_parts; part++) {
        struct cistern_segment *segment = scope->view->parts[part].segment;
        struct cistern_errand errand;

        if (segment->rows->n < least_rows || !plan_errand(&errand, questions, part))
            continue;
        double spent = segment->cpu_seconds +
                       cpu_seconds * (double)errand.target.n_unskipped / (double)scope->count;

        segment->cpu_seconds = spent;
        if (spent * UPLOAD_BYTES_A_SECOND >= (double)cistern_indexes_bytes(&errand.indexes))
            any |= cistern_backend_lodge(scope->db->backend, &segment->lodging, &errand.indexes,
                                         scope->db->team);
    }
    return any;
}

static cistern_status answer_timed(void *context, struct cistern_worker *worker, size_t i,
                                   cistern_error *err)
{
    struct block *block = context;
    double start = cistern_now();
    cistern_status status = answer(context, worker, i, err);

    block->nanoseconds += (uint64_t)((cistern_now() - start) * 1e9);
    return status;
}

static cistern_status race(struct offload *offload, cistern_error *err)
{
    const struct cistern_questions *questions = offload->questions;
    const struct cistern_scope *scope = questions->scope;
    struct cistern_segment *main = (struct cistern_segment *)cistern_view_main(scope->view);
    _Atomic double *pace =
        &main->device_pace[CISTERN_MIN(cistern_log2_ceil(questions->n), CISTERN_PACES - 1)];
    struct block trial = { questions };
    double rest = (double)(questions->n - TRIAL);

    CISTERN_TRY(cistern_for_each(scope, TRIAL, answer_timed, &trial, questions->cancel, err));
    offload->first = TRIAL;
    double cpu_pace = (double)trial.nanoseconds * 1e-9 / TRIAL / cistern_team_size(scope->db->team);

    if (cpu_pace * rest < LEAST_SECONDS || *pace > cpu_pace ||
        !lodge(questions, LEAST_GAINFUL, cpu_pace * rest)) {
        *pace = *pace * FORGIVENESS;
        return finish(offload, false, err);
    }
    double start = cistern_now();

    CISTERN_TRY(finish(offload, true, err));
    /* Halfway, so that one slow batch, such as the first, does not decide. */
    *pace = (*pace + (cistern_now() - start) / rest) / 2;
    return CISTERN_OK;
}

static enum cistern_policy policy_for(const struct cistern_questions *questions)
{
    const struct cistern_request *request = questions->request;

    if (questions->n == 0 || cistern_scope_is_small(questions->scope) ||
        (request->k > CISTERN_MOST_BOUNDS && !request->has_threshold))
        return CISTERN_NO_DEVICE;
    return cistern_backend_policy(questions->scope->db->backend, questions->n >= LEAST_BATCH);
}

cistern_status cistern_ask_each(const struct cistern_questions *questions, cistern_error *err)
{
    struct offload offload = { questions };
    enum cistern_policy policy = policy_for(questions);
    cistern_status status =
        policy == CISTERN_WHERE_IT_PAYS
            ? race(&offload, err)
            : finish(&offload,
                     policy == CISTERN_EVERY_BATCH && lodge(questions, LEAST_ROWS, INFINITY), err);

    if (questions->n)
        cistern_backend_count_batch(questions->scope->db->backend, offload.used);
    return status;
}
