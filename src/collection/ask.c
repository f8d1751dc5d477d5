#include "collection/ask.h"

#include "collection/cluster.h"
#include "collection/leaves.h"
#include "table/tables_join.h"

/* A scope this small is searched exactly, which costs no more than a few microseconds. */
enum {
    SMALL_SCOPE = 2048
};

enum {
    MOST_STEPS_A_GRAIN = 256,
    LEAST_STEPS_A_GRAIN = 4,
    MOST_FULL = 100
};

cistern_match cistern_match_at(const struct cistern_view *view, struct cistern_place place)
{
    const struct cistern_rows *rows = view->parts[place.part].segment->rows;

    return (cistern_match){ .id = cistern_row_id(rows, place.row), .rows = rows, .row = place.row };
}

cistern_item cistern_match_item(const cistern_match *match)
{
    if (match->row == CISTERN_SENT_ROW)
        return *(const cistern_item *)match->rows;
    return cistern_row_item(match->rows, match->row);
}

struct cistern_question cistern_question_about(const struct cistern_view *view,
                                               struct cistern_place place)
{
    return (struct cistern_question){ cistern_view_row(view, place).point,
                                      cistern_match_at(view, place) };
}

cistern_status cistern_question_from(struct cistern_question *out, struct cistern_worker *worker,
                                     const struct cistern_scope *scope, const cistern_item *query,
                                     cistern_error *err)
{
    struct cistern_scorer scorer = { cistern_search_kernels(scope->db->isa), scope->shape.metric };
    struct cistern_digest digest;
    struct cistern_place place;

    if (query->type == CISTERN_NO_TYPE) {
        CISTERN_TRY(cistern_check_id(query->id, err));
        if (!cistern_view_find(scope->view, &place, query->id))
            return cistern_fail(err, CISTERN_ENOTFOUND, "there is no item \"%.*s\"",
                                CISTERN_QUOTE(query->id));
        *out = cistern_question_about(scope->view, place);
        return CISTERN_OK;
    }
    CISTERN_TRY(cistern_digest(&worker->digester, &digest, &scope->shape, query, err));
    cistern_measure_point(&scorer, &digest.point);
    *out = (struct cistern_question){ digest.point };
    return CISTERN_OK;
}

/* Few sets that have tables alone are long ones, and slow to scan. */
static bool is_small(const struct cistern_view *view)
{
    if (cistern_view_count(view) > SMALL_SCOPE)
        return false;
    for (size_t i = 0; i < view->n_parts; i++) {
        const struct cistern_segment *segment = view->parts[i].segment;

        if (segment->tables && !segment->postings && !segment->cells)
            return false;
    }
    return true;
}

struct cistern_request cistern_request_within(const struct cistern_scope *scope,
                                              const struct cistern_request *request)
{
    struct cistern_request own = *request;

    own.recall = is_small(scope->view) ? 1 : own.recall;
    return own;
}

bool cistern_answers_are_full(const struct cistern_scope *scope,
                              const struct cistern_request *request)
{
    return !request->has_threshold && request->k <= CISTERN_MIN(scope->count, MOST_FULL);
}

bool cistern_question_target(struct cistern_target *out, const struct cistern_scope *scope,
                             size_t part, const struct cistern_question *question)
{
    if (question->barren & cistern_part_bit(part))
        return false;
    *out = cistern_scope_target(scope, part);
    if (out->rows == question->subject.rows) {
        out->excluded = question->subject.row;
        out->first = question->later_only ? question->subject.row : 0;
    }
    while (question->later_only && ++part < scope->view->n_parts)
        if (scope->view->parts[part].segment->rows == question->subject.rows)
            return false;
    return out->n_unskipped > 0;
}

static const char *path_on_device(const struct cistern_errand *errand)
{
    const struct cistern_cells *cells = errand->indexes.cells;

    if (!cells)
        return "postings";
    return cells->n_cells > 1 && isfinite(errand->effort.sigmas) ? "tables" : "scan";
}

/* Fills in the path and the device by which most rows were searched. */
static void search_parts(const struct cistern_scope *scope, cistern_answer *answer,
                         struct cistern_worker *worker, const struct cistern_request *request,
                         const struct cistern_question *question)
{
    struct cistern_search *search = &worker->search;

    for (size_t i = 0, most = 0; i < scope->view->n_parts && !search->failed; i++) {
        if (!cistern_question_target(&search->target, scope, i, question))
            continue;
        bool listed =
            worker->errands && cistern_errand_score(&worker->errands[i], worker->query, search);
        const char *path = listed ? path_on_device(&worker->errands[i])
                           : scope->leaves
                               ? cistern_leaves_search(scope->leaves[i], search, &worker->plan)
                               : cistern_segment_search(scope->view->parts[i].segment, search,
                                                        &worker->plan, request);

        if (search->target.n_unskipped > most) {
            most = search->target.n_unskipped;
            answer->path = path;
            answer->device = listed ? "opencl" : "cpu";
        }
    }
}

static cistern_status collect(cistern_answer *answer, cistern_match *room,
                              struct cistern_shelf *shelf, struct cistern_search *search,
                              cistern_error *err)
{
    size_t n;
    const struct cistern_found *found = cistern_search_end(search, &n);

    answer->touched = search->touched;
    answer->truncated = n == search->k && n > CISTERN_MAX_MATCHES;
    n -= answer->truncated;
    if (n == 0)
        return CISTERN_OK;
    cistern_match *matches = room ? room : cistern_shelf_take(shelf, n * sizeof *matches, err);
    if (!matches)
        return CISTERN_ENOMEM;
    for (size_t i = 0; i < n; i++)
        matches[i] = (cistern_match){ cistern_row_id(found[i].rows, found[i].row),
                                      cistern_merit_of(search->scorer.metric, found[i].merit),
                                      found[i].rows, found[i].row };
    answer->matches = matches;
    answer->n_matches = n;
    return CISTERN_OK;
}

cistern_status cistern_ask(const struct cistern_scope *scope, cistern_answer *out,
                           struct cistern_shelf *shelf, struct cistern_worker *worker,
                           const struct cistern_request *request,
                           const struct cistern_question *question, cistern_error *err)
{
    struct cistern_request own = cistern_request_within(scope, request);

    *out = cistern_empty_answer(question->subject);
    worker->plan.made = false;
    cistern_search_begin(&worker->search, &own.scorer, &question->point, own.k,
                         cistern_request_floor(&own));
    search_parts(scope, out, worker, &own, question);
    return worker->search.failed ? cistern_no_memory(err)
                                 : collect(out, question->room, shelf, &worker->search, err);
}

struct steps {
    const struct cistern_scope *scope;
    cistern_step *step;
    void *context;
    const cistern_cancel *cancel;
    bool many;
};

static cistern_status take_steps(void *context, size_t begin, size_t end, cistern_error *err)
{
    const struct steps *steps = context;
    cistern_status status = CISTERN_OK;

    if (steps->many)
        CISTERN_TRY(cistern_check_cancel(steps->cancel, err));
    struct cistern_worker *worker = cistern_worker_take(steps->scope->db);
    if (!worker)
        return cistern_no_memory(err);
    for (size_t i = begin; i < end && status == CISTERN_OK; i++) {
        status = steps->step(steps->context, worker, i, err);
        cistern_digester_clear(&worker->digester);
    }
    cistern_worker_give(steps->scope->db, worker);
    if (steps->scope->db->spill)
        cistern_view_evict(steps->scope->view);
    return status;
}

cistern_status cistern_for_each(const struct cistern_scope *scope, size_t n, cistern_step *step,
                                void *context, const cistern_cancel *cancel, cistern_error *err)
{
    size_t grain = n / cistern_team_size(scope->db->team) / 16;

    grain = CISTERN_MAX(CISTERN_MIN(grain, MOST_STEPS_A_GRAIN), LEAST_STEPS_A_GRAIN);
    return cistern_parallel(scope->db->team, n, grain, take_steps,
                            &(struct steps){ scope, step, context, cancel, n > 1 }, err);
}
