/* Verdicts from a forest: the queries are hashed as a batch, and their leaves vote. */
#include "collection/ask.h"
#include "collection/verdicts.h"

enum {
    GRAIN = 128
};

struct batch {
    const struct cistern_hearing *hearing;
    const struct cistern_model *forest;
    size_t first, n;
    struct cistern_scope scope;
    const float **vectors;
    float *gathered;
};

static cistern_status find_vector(void *context, struct cistern_worker *worker, size_t i,
                                  cistern_error *err)
{
    struct batch *batch = context;
    const cistern_item *query = &batch->hearing->queries[batch->first + i];
    struct cistern_question question;

    CISTERN_TRY(
        cistern_blame(err, cistern_question_from(&question, worker, &batch->scope, query, err), i));
    batch->vectors[i] = question.point.values;
    return CISTERN_OK;
}

static cistern_status gather(void *context, size_t begin, size_t end, cistern_error *)
{
    const struct batch *batch = context;
    size_t dim = batch->forest->shape.dim;

    for (size_t i = begin; i < end; i++)
        memcpy(batch->gathered + i * dim, batch->vectors[i], dim * sizeof(float));
    return CISTERN_OK;
}

/* The rows of one array are hashed where they lie. */
static cistern_status line_up(struct batch *batch, struct cistern_points *points,
                              cistern_error *err)
{
    cistern *db = batch->hearing->db;
    size_t in_line = 1;

    while (in_line < batch->n &&
           batch->vectors[in_line] == batch->vectors[in_line - 1] + points->dim)
        in_line++;
    points->values = batch->vectors[0];
    if (in_line == batch->n)
        return CISTERN_OK;
    points->values = batch->gathered =
        cistern_array_new(&db->budget, batch->n, points->dim * sizeof(float), err);
    return batch->gathered ? cistern_parallel(db->team, batch->n, GRAIN, gather, batch, err)
                           : CISTERN_ENOMEM;
}

static void add_votes(struct cistern_buffer *votes, const struct cistern_poll *poll,
                      const struct cistern_forest *forest)
{
    double total = 0;

    for (size_t i = 0; i < poll->n; i++)
        total += poll->weights[poll->named[i]];
    for (size_t i = 0; i < poll->n; i++) {
        cistern_vote vote = { forest->labels[poll->named[i]],
                              poll->weights[poll->named[i]] / total };

        cistern_buffer_append(votes, &vote, sizeof vote);
    }
}

/* Moves the votes of `n` verdicts to the shelf, all at once. */
static cistern_status keep_votes(cistern_verdict *verdicts, size_t n, struct cistern_shelf *shelf,
                                 const struct cistern_buffer *votes, cistern_error *err)
{
    if (votes->failed || !votes->data)
        return cistern_no_memory(err);
    cistern_vote *kept = cistern_shelf_take(shelf, votes->size, err);

    if (!kept)
        return CISTERN_ENOMEM;
    memcpy(kept, votes->data, votes->size);
    for (size_t i = 0; i < n; kept += verdicts[i++].n_votes)
        verdicts[i].votes = kept;
    return CISTERN_OK;
}

static cistern_status count_votes(void *context, const uint32_t *keys, size_t begin, size_t end,
                                  cistern_error *err)
{
    const struct batch *batch = context;
    const struct cistern_forest *forest = batch->forest->state;
    struct cistern_owned_verdicts *out = batch->hearing->out;
    cistern_verdict *verdicts = out->verdicts + batch->first;
    size_t n_trees = batch->forest->index.tables;
    struct cistern_buffer votes = {};
    struct cistern_poll poll;

    cistern_poll_init(&poll, forest);
    for (size_t i = begin; i < end; i++) {
        cistern_poll_add(&poll, forest, keys + (i - begin) * n_trees, 0, n_trees);
        cistern_poll_rank(&poll);
        add_votes(&votes, &poll, forest);
        verdicts[i].n_votes = poll.n;
        cistern_poll_clear(&poll);
    }
    cistern_status status = keep_votes(verdicts + begin, end - begin, &out->shelf, &votes, err);

    cistern_buffer_free(&votes);
    return status;
}

static cistern_status judge(struct batch *batch, cistern_error *err)
{
    const struct cistern_hearing *hearing = batch->hearing;
    cistern *db = hearing->db;
    struct cistern_points points = { batch->n, batch->forest->shape.dim };
    struct cistern_workshop shop = { .budget = &db->budget };
    struct cistern_request checked;
    struct cistern_batch hashing = {
        nullptr, batch->forest, &points, db->team, count_votes, batch
    };
    bool on_device;

    CISTERN_TRY(cistern_open_search(db, &batch->scope, &checked, hearing->name,
                                    batch->n ? hearing->queries + batch->first : nullptr, batch->n,
                                    &hearing->options, err));
    if (batch->scope.shape.dim != points.dim)
        return cistern_fail(err, CISTERN_ECONFLICT, "the collection was replaced meanwhile");
    if (batch->n == 0)
        return CISTERN_OK;
    if (!CISTERN_NEW_ARRAY(&shop, batch->vectors, batch->n, err))
        return CISTERN_ENOMEM;
    CISTERN_TRY(cistern_for_each(&batch->scope, batch->n, find_vector, batch,
                                 &hearing->options.cancel, err));
    CISTERN_TRY(line_up(batch, &points, err));
    CISTERN_TRY(cistern_backend_hash_batch(db->backend, &on_device, &hashing, err));
    if (on_device)
        hearing->out->public.device = "opencl";
    return CISTERN_OK;
}

cistern_status cistern_ask_forest(const struct cistern_hearing *hearing, size_t begin, size_t end,
                                  cistern_error *err)
{
    struct batch batch = { hearing, hearing->out->forest, begin, end - begin };
    cistern_status status = judge(&batch, err);

    cistern_array_free(batch.gathered);
    cistern_array_free(batch.vectors);
    cistern_scope_close(&batch.scope);
    return status;
}
