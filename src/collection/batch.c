/* Dense queries gain from company in two ways. Those that lie near each other are asked one after
 * another, and so find the cells that they read in the cache. And a crew of them shares one pass
 * over the pooler's columns, which would otherwise flush that cache for every query. */
#include "collection/batch.h"

#include "base/sort.h"
#include "hash/dense.h"

enum {
    LARGEST_CREW = 12,
    CREWS_A_THREAD = 16,
    QUERIES_A_DISTRICT = 16,
    MOST_CODE_BYTES = 64 << 20
};

struct batch {
    const struct cistern_questions *questions;
    const struct cistern_cells *cells;
    size_t depth, crew;

    size_t first, n; /* The queries under way. These arrays count from the first. */
    int8_t *codes;
    float *steps;               /* 0 for a query that has no codes. */
    struct cistern_pair *order; /* By district. Room for twice n. */
};

static float encode(const struct batch *batch, struct cistern_worker *worker, size_t i)
{
    const struct cistern_questions *questions = batch->questions;
    struct cistern_question question;

    if (!questions->foresee(questions->context, &question, worker, batch->first + i))
        return 0;
    cistern_search_begin(&worker->search, &questions->request->scorer, &question.point, 1, 0);
    return cistern_cells_encode(batch->cells, batch->codes + i * batch->depth, &worker->search);
}

/* A query's district is the nearest of the first few columns. Queries without codes go first, so
 * that a bad one stops the batch early. */
static cistern_status locate_crew(void *context, struct cistern_worker *worker, size_t crew,
                                  cistern_error *)
{
    const struct batch *batch = context;
    size_t begin = crew * batch->crew, n = CISTERN_MIN(batch->n - begin, batch->crew);
    uint32_t districts[LARGEST_CREW];

    for (size_t i = begin; i < begin + n; i++)
        batch->steps[i] = encode(batch, worker, i);
    cistern_pooler_nearest(districts, batch->cells->model, batch->n / QUERIES_A_DISTRICT + 1,
                           batch->codes + begin * batch->depth, batch->steps + begin, n);
    for (size_t i = begin; i < begin + n; i++)
        batch->order[i] = (struct cistern_pair){ batch->steps[i] > 0 ? districts[i - begin] + 1 : 0,
                                                 (uint32_t)i };
    return CISTERN_OK;
}

static cistern_status ask_crew(void *context, struct cistern_worker *worker, size_t crew,
                               cistern_error *err)
{
    const struct batch *batch = context;
    const struct cistern_pair *members = batch->order + crew * batch->crew;
    size_t n = CISTERN_MIN(batch->n - crew * batch->crew, batch->crew);
    size_t stride = cistern_round_up(batch->cells->n_cells, CISTERN_LANES);
    float *overlaps = cistern_search_scratch(&worker->search, CISTERN_BATCH_SCRATCH,
                                             n * (stride * sizeof(float) + batch->depth));
    float steps[LARGEST_CREW];
    cistern_status status = CISTERN_OK;

    if (!overlaps)
        return cistern_no_memory(err);
    CISTERN_TRY(cistern_check_cancel(batch->questions->cancel, err));
    int8_t *codes = (int8_t *)(overlaps + n * stride);

    for (size_t i = 0; i < n; i++) {
        memcpy(codes + i * batch->depth, batch->codes + members[i].row * batch->depth,
               batch->depth);
        steps[i] = batch->steps[members[i].row];
    }
    cistern_pooler_overlap(overlaps, batch->cells->model, codes, steps, n);
    for (size_t i = 0; i < n && status == CISTERN_OK; i++) {
        if (steps[i] > 0)
            worker->search.known =
                (struct cistern_overlaps){ batch->cells->model, overlaps + i * stride, steps[i] };
        status = batch->questions->step(batch->questions->context, worker,
                                        batch->first + members[i].row, err);
        worker->search.known.model = nullptr;
    }
    return status;
}

static cistern_status ask_crews(struct batch *batch, size_t most, cistern_error *err)
{
    const struct cistern_questions *questions = batch->questions;

    for (; batch->first < questions->n; batch->first += batch->n) {
        batch->n = CISTERN_MIN(questions->n - batch->first, most);
        size_t n_crews = cistern_groups_of(batch->n, batch->crew);

        CISTERN_TRY(cistern_for_each(questions->scope, n_crews, locate_crew, batch,
                                     questions->cancel, err));
        cistern_sort_pairs(batch->order, batch->order + batch->n, batch->n);
        CISTERN_TRY(
            cistern_for_each(questions->scope, n_crews, ask_crew, batch, questions->cancel, err));
    }
    return CISTERN_OK;
}

static cistern_status ask_alone(void *context, struct cistern_worker *worker, size_t i,
                                cistern_error *err)
{
    const struct batch *batch = context;

    return batch->questions->step(batch->questions->context, worker, batch->first + i, err);
}

cistern_status cistern_ask_together(const struct cistern_questions *questions, size_t first,
                                    cistern_error *err)
{
    const struct cistern_scope *scope = questions->scope;
    const struct cistern_segment *main = cistern_view_main(scope->view);
    size_t n = questions->n - first, crew = n / cistern_team_size(scope->db->team) / CREWS_A_THREAD;
    struct batch batch = { questions, main ? main->cells : nullptr,
                           .crew = CISTERN_MIN(crew, LARGEST_CREW), .first = first };

    if (crew < 2 || !batch.cells || batch.cells->n_cells == 1)
        return cistern_for_each(scope, n, ask_alone, &batch, questions->cancel, err);
    batch.depth = batch.cells->code_bytes;
    n = CISTERN_MIN(n, MOST_CODE_BYTES / batch.depth);
    batch.codes = cistern_array_new(&scope->db->budget, n, batch.depth, err);
    batch.steps = cistern_array_new(&scope->db->budget, n, sizeof *batch.steps, err);
    batch.order = cistern_array_new(&scope->db->budget, 2 * n, sizeof *batch.order, err);

    cistern_status status =
        batch.codes && batch.steps && batch.order ? ask_crews(&batch, n, err) : CISTERN_ENOMEM;
    cistern_array_free(batch.codes);
    cistern_array_free(batch.steps);
    cistern_array_free(batch.order);
    return status;
}
