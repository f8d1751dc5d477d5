#include "cluster/moment.h"

#include "base/temporary.h"
#include "cluster/inquire.h"
#include "collection/catalog.h"
#include "collection/load.h"
#include "collection/prepare.h"

enum {
    TRIES_WITHOUT_LOCK = 2
};

struct cistern_moment cistern_moment_at(struct cluster_node *node, const struct cistern_head *head,
                                        cistern_cancel cancel)
{
    return (struct cistern_moment){ node, *head, cancel, atomic_fetch_add(&node->turns, 1) };
}

cistern_status cistern_look(struct cluster_node *node, const char *name, cistern_cancel cancel,
                            cistern_reading *reading, void *context, cistern_error *err)
{
    CISTERN_TRY(cistern_check_name(name, err));
    for (unsigned tries = 0;; tries++) {
        bool locked = tries == TRIES_WITHOUT_LOCK;
        struct cistern_visit hold = {};
        cistern_status status =
            locked ? cistern_visit_begin(&hold, node->postgres, name, CISTERN_TO_HOLD, err)
                   : cistern_ledger_head(node->postgres, &hold.head, name, err);
        struct cistern_moment moment = cistern_moment_at(node, &hold.head, cancel);

        moment.holding = locked ? &hold : nullptr;
        if (status == CISTERN_OK)
            status = hold.head.version.collection ? reading(&moment, context, err)
                                                  : cistern_no_such_collection(name, err);
        cistern_visit_end(&hold);
        moment.holding = nullptr;
        cistern_moment_unpin(&moment);
        if (!moment.moved_on || locked)
            return status;
    }
}

cistern_status cistern_check_head(struct cistern_collection *collection,
                                  const struct cistern_head *head, cistern_error *err)
{
    if (collection->number == head->version.collection)
        return CISTERN_OK;
    atomic_store(&collection->dropped, true);
    return cistern_fail(err, CISTERN_ENOTFOUND, "the collection was deleted");
}

cistern_status cistern_moment_visit(struct cistern_moment *moment, struct cistern_visit *visit,
                                    enum cistern_purpose purpose, cistern_error *err)
{
    CISTERN_TRY(
        cistern_visit_begin(visit, moment->node->postgres, moment->head.name.text, purpose, err));
    moment->moved_on = visit->head.version.stamp != moment->head.version.stamp;
    if (moment->moved_on)
        return cistern_fail(err, CISTERN_EUNAVAILABLE, "the collection has changed meanwhile");
    return CISTERN_OK;
}

/* ---- Rows from the database ---- */

cistern_status cistern_lengthen(struct cistern_view **view, struct cistern_segment *segment,
                                cistern_error *err)
{
    size_t end = *view ? (*view)->n_parts : 0;
    struct cistern_view *longer = cistern_view_splice(*view, end, end, segment);

    if (!longer)
        return cistern_no_memory(err);
    cistern_view_free(*view);
    *view = longer;
    return CISTERN_OK;
}

struct gathering {
    struct cistern_collection *collection;
    struct cistern_view **view;
    const char *spill;
};

static struct cistern_row read_row(const void *rows, size_t i)
{
    return cistern_row_at(rows, i);
}

static cistern_status spill(struct cistern_segment **segment, const struct gathering *gathering,
                            cistern_error *err)
{
    struct cistern_collection *collection = gathering->collection;
    struct cistern_blueprint blueprint =
        cistern_blueprint_for(collection, CISTERN_UNINDEXED, collection->db->team);
    struct cistern_rows *rows;

    blueprint.shop.spill = gathering->spill;
    cistern_status status = cistern_rows_new(&rows, blueprint.shape, (*segment)->rows->n, read_row,
                                             (*segment)->rows, &blueprint.shop, err);
    cistern_segment_free(*segment);
    CISTERN_TRY(status);
    return cistern_segment_new(segment, rows, &blueprint, err);
}

static cistern_status take(void *context, const struct cistern_record *records, size_t n,
                           cistern_error *err)
{
    const struct gathering *gathering = context;
    struct cistern_segment *segment;

    CISTERN_TRY(cistern_prepare_records(gathering->collection, &segment, records, n,
                                        CISTERN_UNINDEXED, err));
    if (gathering->spill)
        CISTERN_TRY(spill(&segment, gathering, err));

    cistern_status status = cistern_lengthen(gathering->view, segment, err);
    cistern_segment_free(segment);
    return status;
}

/* Into a temporary file once memory is half full, since a collection may be larger than a node. */
static const char *spill_folder(const cistern *db)
{
    bool roomy = atomic_load(&db->budget.used) < db->budget.limit / 2;

    return roomy ? nullptr : cistern_temporary_folder();
}

static cistern_status note_loss(struct cistern_collection *collection, cistern_status status,
                                cistern_error *err)
{
    if (status == CISTERN_ENOTFOUND)
        atomic_store(&collection->dropped, true);
    return cistern_word_damage(status, collection->name.text, err);
}

cistern_status cistern_gather_select(struct cistern_visit *visit,
                                     struct cistern_collection *collection,
                                     struct cistern_selection selection, cistern_error *err)
{
    return note_loss(collection, cistern_visit_select(visit, selection, err), err);
}

static cistern_status append_page(struct cistern_visit *visit, struct gathering gathering,
                                  cistern_error *err)
{
    struct cistern_loader loader = { .take = take, .context = &gathering };
    cistern_status status = cistern_visit_page(visit, &loader, err);

    return note_loss(gathering.collection, status, err);
}

cistern_status cistern_gather_page(struct cistern_visit *visit, struct cistern_view **out,
                                   struct cistern_collection *collection, cistern_error *err)
{
    struct cistern_view *view = cistern_view_splice(nullptr, 0, 0, nullptr);
    cistern_status status = view ? append_page(visit, (struct gathering){ collection, &view }, err)
                                 : cistern_no_memory(err);

    if (status == CISTERN_OK)
        *out = view;
    else
        cistern_view_free(view);
    return status;
}

cistern_status cistern_gather(struct cistern_visit *visit, struct cistern_view **out,
                              struct cistern_collection *collection,
                              struct cistern_selection selection, cistern_error *err)
{
    struct cistern_view *view;

    CISTERN_TRY(cistern_gather_select(visit, collection, selection, err));
    CISTERN_TRY(cistern_gather_page(visit, &view, collection, err));

    cistern_status status = CISTERN_OK;
    while (status == CISTERN_OK && visit->reading)
        status = append_page(
            visit, (struct gathering){ collection, &view, spill_folder(collection->db) }, err);
    if (status == CISTERN_OK)
        *out = view;
    else
        cistern_view_free(view);
    return status;
}

cistern_status cistern_moment_gather(struct cistern_moment *moment, struct cistern_view **out,
                                     struct cistern_collection *collection,
                                     struct cistern_selection selection, cistern_error *err)
{
    struct cistern_visit visit;

    if (moment->writing)
        return cistern_gather(moment->writing, out, collection, selection, err);

    cistern_status status = cistern_moment_visit(moment, &visit, CISTERN_TO_READ, err);
    if (status == CISTERN_OK)
        status = cistern_gather(&visit, out, collection, selection, err);
    cistern_visit_end(&visit);
    moment->moved_on |= status == CISTERN_ENOTFOUND;
    return status;
}
