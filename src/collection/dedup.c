/* Insert-if-new. The batch becomes a segment like any other. Its items are searched for among the
 * stored ones, the keepers among the rest are found by a walk, and the others are marked deleted
 * before the segment is ever seen. All that runs as one edit, which makes it atomic. */
#include "collection/catalog.h"
#include "collection/cluster.h"
#include "collection/merge.h"
#include "collection/prepare.h"
#include "collection/screen.h"
#include "collection/walk.h"
#include "collection/write.h"

struct dedup {
    const cistern_item *items;
    size_t n;
    cistern_duplicate_options options;
    bool dry_run;
    struct cistern_filter *filter;
    struct cistern_owned_results *results;

    struct cistern_collection *collection;
    struct cistern_request request;
    struct cistern_scope stored;
    struct cistern_view *batch; /* The new segment alone. */
    struct cistern_depth *screen;
    const struct cistern_view *holders; /* Has every stored item with one of these ids; or NULL. */
    bool *unchanged;                    /* By item: it is stored already. */
};

static struct cistern_row item_row(const struct dedup *dedup, size_t i)
{
    return cistern_view_row(dedup->batch, (struct cistern_place){ 0, (uint32_t)i });
}

static bool kept(const void *context, size_t i)
{
    const struct dedup *dedup = context;

    return !dedup->unchanged[i] && !dedup->results->answers[i].n_matches;
}

static cistern_status check_same_content(const struct dedup *dedup, size_t i,
                                         struct cistern_row holder, cistern_error *err)
{
    struct cistern_row row = item_row(dedup, i);
    /* Sets are the same in any order, but texts with the same shingles may still differ. */
    bool same = cistern_same_point(&row.point, &holder.point) &&
                (dedup->collection->shape.type != CISTERN_TEXT ||
                 cistern_text_equal(row.source, holder.source));

    if (!same)
        return cistern_blame(
            err,
            cistern_fail(
                err, CISTERN_ECONFLICT,
                "id \"%.*s\" exists with other content; use a new id, or upsert to replace it",
                CISTERN_QUOTE(row.id)),
            i);
    return CISTERN_OK;
}

/* Item i has the id of `holder`, which is stored or will be. */
static cistern_status meet_same_id(struct dedup *dedup, size_t i, struct cistern_row holder,
                                   cistern_error *err)
{
    CISTERN_TRY(check_same_content(dedup, i, holder, err));
    dedup->unchanged[i] = true;
    dedup->results->answers[i].n_matches = 0;
    return CISTERN_OK;
}

static cistern_status offer_keeper(struct dedup *dedup, size_t i, cistern_match keeper,
                                   cistern_error *err)
{
    cistern_answer *answer = &dedup->results->answers[i];
    cistern_match *best = (cistern_match *)answer->matches;

    if (dedup->unchanged[i])
        return CISTERN_OK;
    if (best) {
        double gain = cistern_merit_of(dedup->request.scorer.metric, keeper.score - best->score);

        if (gain < 0 || (gain == 0 && cistern_text_compare(keeper.id, best->id) > 0))
            return CISTERN_OK;
    } else if (!(best = cistern_shelf_take(&dedup->results->shelf, sizeof *best, err))) {
        return CISTERN_ENOMEM;
    }
    *best = keeper;
    answer->matches = best;
    answer->n_matches = 1;
    return CISTERN_OK;
}

static cistern_status match_stored(void *context, struct cistern_worker *worker, size_t i,
                                   cistern_error *err)
{
    struct dedup *dedup = context;
    struct cistern_question question =
        cistern_question_about(dedup->batch, (struct cistern_place){ 0, (uint32_t)i });
    struct cistern_request best = dedup->request;
    struct cistern_place place;
    cistern_answer found;

    if (dedup->holders && cistern_view_find(dedup->holders, &place, dedup->items[i].id))
        return meet_same_id(dedup, i, cistern_view_row(dedup->holders, place), err);
    if (cistern_screened_out(dedup->screen, i))
        return CISTERN_OK;
    question.barren = cistern_barren_parts(dedup->screen, i);
    best.k = 1;
    CISTERN_TRY(
        cistern_ask(&dedup->stored, &found, &dedup->results->shelf, worker, &best, &question, err));
    return found.n_matches ? offer_keeper(dedup, i, found.matches[0], err) : CISTERN_OK;
}

/* An item that fails the filter may be a duplicate, but nothing is a duplicate of it. */
static cistern_status open_keepers(cistern_cursor **out, const struct dedup *dedup,
                                   cistern_error *err)
{
    struct cistern_walk walk = { CISTERN_WALK_KEEPERS, .request = dedup->request,
                                 .cancel = dedup->options.cancel };

    CISTERN_TRY(
        cistern_scope_over(&walk.scope, dedup->collection, dedup->batch, dedup->filter, err));
    cistern_scope_over(&walk.against, dedup->collection, dedup->batch, nullptr, nullptr);
    CISTERN_TRY(cistern_cursor_new(out, &walk, err));
    for (uint32_t i = 0; i < dedup->n; i++)
        if (!kept(dedup, i))
            cistern_cursor_pass_over(*out, (struct cistern_place){ 0, i });
    return CISTERN_OK;
}

static cistern_status match_within(struct dedup *dedup, cistern_error *err)
{
    const cistern_answer *found;
    cistern_cursor *keepers;
    cistern_status status;

    CISTERN_TRY(open_keepers(&keepers, dedup, err));
    while ((status = cistern_next(keepers, &found, err)) == CISTERN_OK && found) {
        cistern_match keeper = found->subject;

        for (size_t m = 0; m < found->n_matches && status == CISTERN_OK; m++) {
            keeper.score = found->matches[m].score;
            status = offer_keeper(dedup, found->matches[m].row, keeper, err);
        }
        if (status != CISTERN_OK)
            break;
    }
    cistern_cursor_free(keepers);
    return status;
}

static cistern_status match_repeated_ids(struct dedup *dedup, cistern_error *err)
{
    const struct cistern_rows *rows = dedup->batch->parts[0].segment->rows;
    /* For the last row with each id: the kept row with that id, plus one. */
    uint32_t *holders =
        cistern_array_new(&dedup->collection->db->budget, dedup->n, sizeof *holders, err);
    cistern_status status = holders ? CISTERN_OK : CISTERN_ENOMEM;

    for (uint32_t i = 0; i < dedup->n && status == CISTERN_OK; i++) {
        cistern_text id = dedup->items[i].id;
        uint32_t last = cistern_rows_find(rows, id, cistern_id_hash(id)), *holder = &holders[last];

        /* Even if this one is dropped: a retry would find its id taken. */
        status = check_same_content(dedup, last, item_row(dedup, i), err);
        if (status == CISTERN_OK && *holder)
            status = meet_same_id(dedup, i, item_row(dedup, *holder - 1), err);
        else if (kept(dedup, i))
            *holder = i + 1;
    }
    cistern_array_free(holders);
    return status;
}

static bool may_hold_ids(const struct cistern_view *view, const struct cistern_rows *rows)
{
    for (size_t i = 0; i < view->n_parts; i++)
        if (cistern_may_share_ids(view->parts[i].segment->rows, rows))
            return true;
    return false;
}

static cistern_status decide(void *context, struct cistern_view *holders,
                             struct cistern_view *stored, cistern_error *err)
{
    struct dedup *dedup = context;
    const struct cistern_segment *segment = dedup->batch->parts[0].segment;

    memset(dedup->unchanged, 0, dedup->n * sizeof *dedup->unchanged);
    cistern_view_free(dedup->results->views[0]);
    dedup->holders = may_hold_ids(holders, segment->rows) ? holders : nullptr;
    dedup->results->views[0] = cistern_view_share(stored);
    CISTERN_TRY(cistern_scope_over(&dedup->stored, dedup->collection, stored, dedup->filter, err));
    cistern_status status =
        cistern_screen(&dedup->screen, segment, &dedup->stored, &dedup->request, err);

    if (status == CISTERN_OK)
        status = cistern_for_each(&dedup->stored, dedup->n, match_stored, dedup,
                                  &dedup->options.cancel, err);
    cistern_array_free(dedup->screen);
    cistern_scope_close(&dedup->stored);
    CISTERN_TRY(status);
    CISTERN_TRY(match_within(dedup, err));
    return segment->rows->repeats_ids ? match_repeated_ids(dedup, err) : CISTERN_OK;
}

/* Rows are found by id only if they are the last with it, and a kept row may not be. */
static cistern_status drop_repeats(struct cistern_edit *edit, cistern_error *err)
{
    struct cistern_collection *collection = edit->collection;
    struct cistern_blueprint blueprint =
        cistern_blueprint_for(collection, CISTERN_QUICK, collection->db->team);
    struct cistern_run last = { edit->draft, edit->before->n_parts, edit->draft->n_parts };
    struct cistern_segment *segment;

    CISTERN_TRY(cistern_merge_rows(&segment, &last, &blueprint, err));
    struct cistern_view *draft = cistern_view_splice(edit->draft, last.begin, last.end, segment);
    cistern_segment_free(segment);
    if (!draft)
        return cistern_no_memory(err);
    cistern_view_free(edit->draft);
    edit->draft = draft;
    return CISTERN_OK;
}

static void forget_decisions(struct dedup *dedup)
{
    cistern_view_free(dedup->results->views[0]);
    dedup->results->views[0] = nullptr;
    for (size_t i = 0; i < dedup->n; i++) {
        dedup->unchanged[i] = false;
        dedup->results->answers[i] = cistern_empty_answer((cistern_match){});
    }
}

static cistern_status keep_new(struct cistern_edit *edit, void *context, cistern_error *err)
{
    struct dedup *dedup = context;

    forget_decisions(dedup);
    CISTERN_TRY(decide(dedup, edit->before, edit->before, err));
    for (uint32_t i = 0; i < dedup->n; i++)
        if (!kept(dedup, i))
            CISTERN_TRY(cistern_edit_kill(
                edit, (struct cistern_place){ (uint32_t)edit->before->n_parts, i }, err));
    return dedup->batch->parts[0].segment->rows->repeats_ids ? drop_repeats(edit, err) : CISTERN_OK;
}

static cistern_status dedup_across(struct dedup *dedup, struct cistern_segment *segment,
                                   cistern_error *err)
{
    struct cistern_inquest inquest = { dedup->request,
                                       dedup->options.filter,
                                       dedup->options.cancel,
                                       dedup->results,
                                       dedup->dry_run,
                                       decide,
                                       kept,
                                       dedup };

    inquest.request.k = 1;
    return dedup->collection->db->cluster->amend(
        dedup->collection, &(struct cistern_amendment){ segment, &inquest }, err);
}

static cistern_status dedup_into(struct cistern_collection *collection, void *context,
                                 cistern_error *err)
{
    struct dedup *dedup = context;
    struct cistern_segment *segment;

    dedup->collection = collection;
    CISTERN_TRY(cistern_request_for_duplicates(&dedup->request, collection, &dedup->options, err));
    CISTERN_TRY(cistern_prepare(collection, &segment, dedup->items, sizeof *dedup->items, dedup->n,
                                CISTERN_FINISHED, err));
    cistern_view_free(dedup->batch);
    dedup->results->views[1] = dedup->batch = cistern_view_splice(nullptr, 0, 0, segment);
    if (dedup->batch && !dedup->dry_run && !collection->db->cluster)
        return cistern_write(collection, segment, keep_new, dedup, err);
    cistern_segment_free(segment);
    if (!dedup->batch)
        return cistern_no_memory(err);
    if (collection->db->cluster && (collection->number || !dedup->dry_run))
        return dedup_across(dedup, dedup->batch->parts[0].segment, err);

    struct cistern_view *view = cistern_collection_view(collection);
    cistern_status status = decide(dedup, view, view, err);
    cistern_view_free(view);
    return status;
}

cistern_status cistern_dedup(cistern *db, cistern_results **out, const char *name,
                             const cistern_item *items, size_t n,
                             const cistern_duplicate_options *options, bool dry_run,
                             cistern_error *err)
{
    struct dedup dedup = { items, n, options ? *options : (cistern_duplicate_options){}, dry_run };

    CISTERN_TRY(cistern_check_name(name, err));
    CISTERN_TRY(cistern_filter_new(&dedup.filter, dedup.options.filter, err));
    dedup.unchanged = cistern_array_new(&db->budget, n, sizeof *dedup.unchanged, err);

    cistern_status status =
        dedup.unchanged ? cistern_results_new(&dedup.results, db, n, err) : CISTERN_ENOMEM;
    if (status == CISTERN_OK && n)
        status = cistern_catalog_change(db, name, items, dedup_into, &dedup, err);
    cistern_array_free(dedup.unchanged);
    cistern_filter_free(dedup.filter);
    return cistern_results_give(out, dedup.results, status);
}
