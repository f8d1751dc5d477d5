/* A batch is cut into a few stretches, which threads take side by side, a block at a time. So while
 * the device works on one block, the rest of the team prepares or scores others.
 *
 * Under "auto" the CPU answers the first few queries, which shows how long it would take over the
 * rest. The device gets them if it was quicker than that on the last batches of such a size. */
#include "collection/offload.h"

#include <stdlib.h>

enum {
    STRETCHES = 4,
    LEAST_STRETCH = 2048,
    LEAST_GAINFUL = 8192, /* Rows in a segment that "auto" uploads. */
    LEAST_BATCH = 64,
    LEAST_TRIAL = 16,
    TRIAL_A_THREAD = 4
};

/* Of work for the CPU. Any trip to a device takes about as long. */
static constexpr double LEAST_SECONDS = 0.0005;

/* With less, the device counts as so many times slower. */
static constexpr double TOO_SHORT = 1.5;
static constexpr double UPLOAD_BYTES_A_SECOND = 4e9;

/* A slow time shrinks with each batch, until it is measured again. */
static constexpr double FORGIVENESS = 0.99;

struct offload {
    const struct cistern_questions *questions;
    size_t first; /* The queries before it are done. */
    size_t block_size;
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
    struct cistern_request request = cistern_request_within(questions->scope, questions->request);
    struct cistern_search search = { .scorer = request.scorer,
                                     .k = request.k,
                                     .floor = cistern_request_floor(&request),
                                     .target = cistern_scope_target(questions->scope, part) };

    *errand = (struct cistern_errand){ .indexes = indexes_of(segment),
                                       .target = search.target,
                                       .k = request.k,
                                       .containment = request.scorer.containment,
                                       .team = questions->scope->db->team };
    return (segment->cells || segment->postings) && search.target.n_unskipped &&
           cistern_segment_effort(segment, &errand->effort, &search, &request);
}

static cistern_status pose(void *context, struct cistern_worker *worker, size_t i, cistern_error *)
{
    const struct block *block = context;
    const struct cistern_questions *questions = block->questions;
    const struct cistern_request *request = questions->request;
    struct cistern_search *search = &worker->search;
    struct cistern_question question;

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

    worker->errands = nullptr;
    return status;
}

static cistern_status fetch_shortlists(struct offload *offload, struct block *block, size_t n,
                                       cistern_error *err)
{
    const struct cistern_questions *questions = block->questions;
    const struct cistern_scope *scope = questions->scope;

    for (size_t part = 0; part < scope->view->n_parts; part++) {
        struct cistern_errand *errand = &block->errands[part];
        const struct cistern_lodging *lodging = &scope->view->parts[part].segment->lodging;

        if (n > cistern_lodging_capacity(lodging) || !plan_errand(errand, questions, part))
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

static cistern_status run_block(struct offload *offload, size_t begin, size_t end,
                                cistern_error *err)
{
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

static cistern_status run_stretch(void *context, size_t begin, size_t end, cistern_error *err)
{
    struct offload *offload = context;
    size_t size =
        cistern_groups_of(end - begin, cistern_groups_of(end - begin, offload->block_size));

    for (; begin < end; begin += size)
        CISTERN_TRY(run_block(offload, begin, CISTERN_MIN(begin + size, end), err));
    return CISTERN_OK;
}

static cistern_status finish(struct offload *offload, bool on_device, cistern_error *err)
{
    const struct cistern_questions *questions = offload->questions;
    size_t n = questions->n - offload->first;
    size_t stretch = CISTERN_MAX(cistern_groups_of(n, STRETCHES), LEAST_STRETCH);

    if (on_device)
        return cistern_parallel(questions->scope->db->team, n, stretch, run_stretch, offload, err);
    return cistern_ask_together(questions, offload->first, err);
}

/* Uploads a segment once the CPU has spent as long on it as that takes, counting `cpu_seconds` for
 * this batch. True if the device can now serve some part. */
static bool lodge(struct offload *offload, size_t least_rows, double cpu_seconds)
{
    const struct cistern_questions *questions = offload->questions;
    const struct cistern_scope *scope = questions->scope;

    offload->block_size = SIZE_MAX;
    for (size_t part = 0; part < scope->view->n_parts; part++) {
        struct cistern_segment *segment = scope->view->parts[part].segment;
        struct cistern_errand errand;

        if (segment->rows->n < least_rows || !plan_errand(&errand, questions, part))
            continue;
        double spent = segment->cpu_seconds +
                       cpu_seconds * (double)errand.target.n_unskipped / (double)scope->count;

        segment->cpu_seconds = spent;
        if (spent * UPLOAD_BYTES_A_SECOND >= (double)cistern_indexes_bytes(&errand.indexes) &&
            cistern_backend_lodge(scope->db->backend, &segment->lodging, &errand.indexes,
                                  scope->db->team))
            offload->block_size =
                CISTERN_MIN(offload->block_size, cistern_lodging_capacity(&segment->lodging));
    }
    return offload->block_size < SIZE_MAX;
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

/* Answers the first few queries, and gives the time that the team would take over the rest. */
static cistern_status try_cpu(struct offload *offload, double *seconds, cistern_error *err)
{
    const struct cistern_questions *questions = offload->questions;
    size_t threads = cistern_team_size(questions->scope->db->team);
    size_t n = CISTERN_MAX(CISTERN_MIN(TRIAL_A_THREAD * threads, questions->n / 4), LEAST_TRIAL);
    struct block trial = { questions };

    CISTERN_TRY(
        cistern_for_each(questions->scope, n, answer_timed, &trial, questions->cancel, err));
    offload->first = n;
    *seconds =
        (double)trial.nanoseconds * 1e-9 * (double)(questions->n - n) / (double)(n * threads);
    return CISTERN_OK;
}

/* The CPU's cores are divided among `n_racing` batches, while a trip to the device serves all. */
static cistern_status race(struct offload *offload, struct cistern_segment *main, unsigned n_racing,
                           cistern_error *err)
{
    const struct cistern_questions *questions = offload->questions;
    _Atomic double *device_time =
        &main->device_time[CISTERN_MIN(cistern_log2_ceil(questions->n), CISTERN_BATCH_SIZES - 1)];
    double cpu_seconds;

    /* A trial costs a short batch some time, so there is none while the device is behind. */
    if (*device_time > n_racing) {
        *device_time = *device_time * FORGIVENESS;
        return finish(offload, false, err);
    }
    CISTERN_TRY(try_cpu(offload, &cpu_seconds, err));
    if (cpu_seconds * n_racing < LEAST_SECONDS) {
        *device_time = TOO_SHORT;
        return finish(offload, false, err);
    }
    if (!lodge(offload, LEAST_GAINFUL, cpu_seconds))
        return finish(offload, false, err);

    double start = cistern_now();

    CISTERN_TRY(finish(offload, true, err));
    /* Halfway, so that one slow batch, such as the first, does not decide. */
    *device_time = (*device_time + (cistern_now() - start) / cpu_seconds) / 2;
    return CISTERN_OK;
}

static cistern_status route(struct offload *offload, cistern_error *err)
{
    const struct cistern_questions *questions = offload->questions;
    const struct cistern_request *request = questions->request;
    enum cistern_policy policy = request->k > CISTERN_MOST_BOUNDS && !request->has_threshold
                                     ? CISTERN_NO_DEVICE
                                     : cistern_backend_policy(questions->scope->db->backend);

    if (policy != CISTERN_WHERE_IT_PAYS || questions->n < LEAST_BATCH ||
        questions->scope->count < LEAST_GAINFUL)
        return finish(offload, policy == CISTERN_EVERY_BATCH && lodge(offload, 0, INFINITY), err);

    struct cistern_segment *main =
        (struct cistern_segment *)cistern_view_main(questions->scope->view);
    cistern_status status = race(offload, main, ++main->n_racing, err);

    main->n_racing--;
    return status;
}

cistern_status cistern_ask_each(const struct cistern_questions *questions, cistern_error *err)
{
    struct offload offload = { questions };

    if (questions->n == 0)
        return CISTERN_OK;
    if (questions->scope->leaves)
        return cistern_for_each(questions->scope, questions->n, questions->step, questions->context,
                                questions->cancel, err);
    cistern_status status = route(&offload, err);

    cistern_backend_count_batch(questions->scope->db->backend, offload.used);
    return status;
}
