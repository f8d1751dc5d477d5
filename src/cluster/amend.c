/* Writes. They go to the database alone, and every node then follows, this one too.
 *
 * A node's writers to one collection queue up, and neighbours share a transaction where they can. A
 * dedup or a delete by filter asks the shards while it holds the lock. They know nothing of the
 * transaction, so a dedup shares only with dedups, whose rows it searches itself. */
#include <stdlib.h>

#include "cluster/follow.h"
#include "cluster/inquire.h"
#include "collection/catalog.h"
#include "collection/prepare.h"

enum {
    LARGE_BATCH = 1000
};

struct write {
    struct cistern_turn turn;
    struct cistern_collection *collection;
    struct cistern_amendment *amendment;
    struct cistern_view *recent; /* What earlier dedups of its transaction have kept. */
    bool hopeful, careful;       /* It has tried, or must not try, to do without deleting. */
    cistern_status status;
    cistern_error error;
};

/* ---- Rows ---- */

/* The ids of some of a segment's rows, and which those are. */
struct choice {
    const struct cistern_rows *rows;
    cistern_text *ids;
    uint32_t *places;
    size_t n;
};

/* Those that the inquest keeps, or without one the last row with each id. */
static cistern_status choose(struct choice *out, const struct write *write,
                             const struct cistern_inquest *inquest, cistern_error *err)
{
    const struct cistern_rows *rows = write->amendment->segment->rows;
    cistern_text *ids = cistern_array_new(&write->collection->db->budget, rows->n,
                                          sizeof *out->ids + sizeof *out->places, err);

    if (!ids)
        return CISTERN_ENOMEM;
    *out = (struct choice){ rows, ids, (uint32_t *)(ids + rows->n) };
    for (uint32_t row = 0; row < rows->n; row++) {
        cistern_text id = cistern_row_id(rows, row);

        if (inquest
                ? inquest->keeps(inquest->context, row)
                : !rows->repeats_ids || cistern_rows_find(rows, id, cistern_id_hash(id)) == row) {
            out->ids[out->n] = id;
            out->places[out->n++] = row;
        }
    }
    return CISTERN_OK;
}

static cistern_item chosen_item(const void *context, size_t i)
{
    const struct choice *choice = context;

    return cistern_row_item(choice->rows, choice->places[i]);
}

/* Shards fill evenly, so this node's memory speaks for all. It counts what it has yet to follow. */
static cistern_status admit(const struct write *write, uint64_t n_before, size_t n_replaced,
                            size_t n_added, cistern_error *err)
{
    const struct cistern_segment *segment = write->amendment->segment;
    cistern *db = write->collection->db;
    struct cistern_view *view = cistern_collection_view(write->collection);
    double n_shards = cistern_node_of(db)->options.n_shards,
           n_held = (double)cistern_view_count(view);
    double each_new = (double)segment->bytes / (double)segment->rows->n;
    double each_old = n_held ? (double)cistern_view_live_bytes(view) / n_held : each_new;
    double growth = ((double)n_added * each_new - (double)n_replaced * each_old) / n_shards;
    double backlog = fmax((double)n_before / n_shards - n_held, 0) * each_old;

    cistern_view_free(view);
    return growth > 0 ? cistern_admit(db, (size_t)(growth + backlog), 0, err) : CISTERN_OK;
}

/* Looking for rows to replace takes a tenth of a load. So a large batch hopes that there are none,
 * unless the last had some, and if the database refuses it is tried again. */
static cistern_status make_way(struct write *write, struct cistern_visit *visit,
                               const struct choice *choice, cistern_error *err)
{
    struct cistern_follower *follower = write->collection->follower;
    uint64_t n_before = visit->head.count;
    bool large = choice->n >= LARGE_BATCH;

    write->hopeful = large && n_before && !write->careful && !(follower && follower->replacing);
    if (write->hopeful || !n_before)
        return CISTERN_OK;
    CISTERN_TRY(cistern_visit_delete(
        visit, (struct cistern_selection){ choice->ids, .n = choice->n }, err));
    if (large && follower)
        follower->replacing = visit->head.count < n_before;
    return CISTERN_OK;
}

static cistern_status put_rows(struct write *write, struct cistern_visit *visit, cistern_error *err)
{
    const struct cistern_inquest *inquest = write->amendment->inquest;
    uint64_t n_before = visit->head.count;
    struct choice choice;

    CISTERN_TRY(choose(&choice, write, inquest, err));
    cistern_status status = inquest ? CISTERN_OK : make_way(write, visit, &choice, err);
    if (status == CISTERN_OK)
        status = admit(write, n_before, n_before - visit->head.count, choice.n, err);
    if (status == CISTERN_OK)
        status = cistern_visit_put(visit, choice.n, chosen_item, &choice, err);
    cistern_array_free(choice.ids);
    return status;
}

/* ---- What needs the shards ---- */

static struct cistern_keyed_item new_row(const void *rows, size_t i)
{
    return (struct cistern_keyed_item){ cistern_row_item(rows, i) };
}

static cistern_status hold_inquest(struct cistern_moment *moment, void *context, cistern_error *err)
{
    const struct write *write = context;
    const struct cistern_inquest *inquest = write->amendment->inquest;
    struct cistern_inquiry inquiry = cistern_inquiry_for(&inquest->request, inquest->filter);
    struct cistern_view *holders = NULL;
    struct choice choice;

    CISTERN_TRY(cistern_check_head(write->collection, &moment->head, err));
    CISTERN_TRY(choose(&choice, write, NULL, err));
    for (size_t i = 0; i < choice.rows->n; i++)
        inquest->results->answers[i] = cistern_empty_answer((cistern_match){ 0 });
    inquiry.n = choice.rows->n;
    inquiry.query = new_row;
    inquiry.context = choice.rows;

    cistern_status status =
        cistern_moment_gather(moment, &holders, write->collection,
                              (struct cistern_selection){ choice.ids, .n = choice.n }, err);
    cistern_array_free(choice.ids);
    if (status == CISTERN_OK && moment->head.count)
        status = cistern_inquire(moment, inquest->results->answers, &inquest->results->shelf,
                                 &inquiry, err);
    if (status == CISTERN_OK)
        status = inquest->decide(inquest->context, holders, write->recent, err);
    cistern_view_free(holders);
    return status;
}

static cistern_status delete_passing(struct cistern_moment *moment, cistern_text filter,
                                     cistern_error *err)
{
    struct cistern_buffer keys = { 0 };
    cistern_status status = cistern_inquire_keys(moment, &keys, filter, SIZE_MAX, err);
    struct cistern_selection passing = { .keys = (const uint64_t *)keys.data,
                                         .n = keys.size / sizeof(uint64_t) };

    if (status == CISTERN_OK)
        status = cistern_visit_delete(moment->writing, passing, err);
    cistern_buffer_free(&keys);
    return status;
}

static cistern_status remember_kept(struct cistern_view **recent,
                                    const struct cistern_amendment *amendment, cistern_error *err)
{
    uint32_t part = (uint32_t)(*recent)->n_parts;
    struct cistern_view *longer = cistern_view_splice(*recent, part, part, amendment->segment);

    if (!longer)
        return cistern_no_memory(err);
    cistern_view_free(*recent);
    *recent = longer;
    for (uint32_t row = 0; row < amendment->segment->rows->n; row++)
        if (!amendment->inquest->keeps(amendment->inquest->context, row))
            CISTERN_TRY(cistern_view_kill(longer, (struct cistern_place){ part, row }, err));
    return CISTERN_OK;
}

/* ---- Transactions ---- */

struct transaction {
    struct cistern_turn *first, *end;
    struct cistern_visit visit;
    struct cistern_head start; /* Where the shards are. */
    struct cistern_view *recent;
    bool refused; /* One of the writes failed, and nothing was committed. */
};

static bool may_share(const struct cistern_turn *one, const struct cistern_turn *other)
{
    const struct cistern_amendment *a = ((const struct write *)one)->amendment;
    const struct cistern_amendment *b = ((const struct write *)other)->amendment;

    return !a->filter.data && !b->filter.data && !a->inquest == !b->inquest;
}

static cistern_status apply(struct transaction *transaction, struct write *write,
                            cistern_error *err)
{
    struct cistern_amendment *amendment = write->amendment;
    const struct cistern_inquest *inquest = amendment->inquest;
    struct cistern_visit *visit = &transaction->visit;
    struct cistern_selection named = { amendment->ids, .n = amendment->n_ids };
    uint64_t n_before = visit->head.count;
    struct cistern_moment moment =
        cistern_moment_at(cistern_node_of(write->collection->db), &transaction->start,
                          inquest ? inquest->cancel : (cistern_cancel){ 0 });

    moment.writing = visit;
    if (inquest) {
        write->recent = transaction->recent;
        CISTERN_TRY(hold_inquest(&moment, write, err));
        CISTERN_TRY(remember_kept(&transaction->recent, amendment, err));
    }
    if (amendment->segment)
        return put_rows(write, visit, err);
    if (amendment->classifier.data)
        return cistern_visit_teach(visit, amendment->classifier, err);
    CISTERN_TRY(amendment->filter.data ? delete_passing(&moment, amendment->filter, err)
                                       : cistern_visit_delete(visit, named, err));
    amendment->n_deleted = n_before - visit->head.count;
    return CISTERN_OK;
}

static cistern_status transact(struct transaction *transaction, cistern_error *err)
{
    struct cistern_collection *collection = ((struct write *)transaction->first)->collection;
    struct cistern_visit *visit = &transaction->visit;

    if (!(transaction->recent = cistern_view_splice(NULL, 0, 0, NULL)))
        return cistern_no_memory(err);
    CISTERN_TRY(cistern_visit_begin(visit, cistern_node_of(collection->db)->postgres,
                                    collection->name.text, CISTERN_TO_WRITE, err));
    CISTERN_TRY(cistern_check_head(collection, &visit->head, err));
    if (!collection->number) {
        CISTERN_TRY(cistern_visit_create(visit, &collection->settings, err));
        collection->number = visit->head.version.collection;
    }
    transaction->start = visit->head;
    for (struct cistern_turn *turn = transaction->first; turn != transaction->end;
         turn = turn->next) {
        cistern_status status = apply(transaction, (struct write *)turn, err);

        transaction->refused = status != CISTERN_OK && status != CISTERN_EUNAVAILABLE;
        CISTERN_TRY(status);
    }
    CISTERN_TRY(cistern_visit_commit(visit, err));
    atomic_fetch_add(&collection->db->commits, 1);
    return CISTERN_OK;
}

/* False if they must be tried again one by one, so that one's fault does not fail the others. */
static bool write_together(struct cistern_turn *first, struct cistern_turn *end)
{
    struct transaction transaction = { first, end };
    cistern_error error = { 0 };
    cistern_status status = transact(&transaction, &error);

    cistern_visit_end(&transaction.visit);
    cistern_view_free(transaction.recent);
    for (struct cistern_turn *turn = first; turn != end; turn = turn->next) {
        ((struct write *)turn)->status = status;
        ((struct write *)turn)->error = error;
        ((struct write *)turn)->careful = true;
    }
    return !transaction.refused || (first->next == end && !((struct write *)first)->hopeful);
}

static void write_waiting(void *context, struct cistern_turn *turns)
{
    (void)context;
    for (struct cistern_turn *first = turns, *end; first; first = end) {
        for (end = first->next; end && may_share(first, end);)
            end = end->next;
        if (!write_together(first, end))
            for (struct cistern_turn *turn = first; turn != end; turn = turn->next)
                write_together(turn, turn->next);
    }
}

static cistern_status rehearse(struct write *write, cistern_error *err)
{
    struct cistern_collection *collection = write->collection;

    if (!(write->recent = cistern_view_splice(NULL, 0, 0, NULL)))
        return cistern_no_memory(err);

    cistern_status status =
        cistern_look(cistern_node_of(collection->db), collection->name.text,
                     write->amendment->inquest->cancel, hold_inquest, write, err);
    cistern_view_free(write->recent);
    return status;
}

cistern_status cistern_node_amend(struct cistern_collection *collection,
                                  struct cistern_amendment *amendment, cistern_error *err)
{
    struct cluster_node *node = cistern_node_of(collection->db);
    struct write write = { .collection = collection, .amendment = amendment };

    if (amendment->inquest && amendment->inquest->dry_run)
        return rehearse(&write, err);
    if (collection->phase == CISTERN_RESTORING && !collection->number)
        collection->name =
            cistern_hidden_name(node->roster.self.id, atomic_fetch_add(&node->turns, 1));
    if (collection->follower)
        cistern_combine(&collection->follower->amenders, &write.turn, write_waiting, NULL);
    else
        write_waiting(NULL, &write.turn);
    if (write.status != CISTERN_OK && err)
        *err = write.error;
    return write.status;
}

/* ---- Names ---- */

/* Gives the name to `successor`, or to none. */
static cistern_status pass_name(struct cistern_visit *visit, struct cluster_node *node,
                                const char *name, const struct cistern_collection *successor,
                                bool replace, cistern_error *err)
{
    CISTERN_TRY(cistern_visit_begin(visit, node->postgres, name, CISTERN_TO_WRITE, err));
    if (visit->head.version.collection)
        CISTERN_TRY(replace ? cistern_visit_drop(visit, err) : CISTERN_ECONFLICT);
    else if (!successor)
        return cistern_no_such_collection(name, err);
    if (successor)
        CISTERN_TRY(cistern_visit_adopt(visit, successor->number, err));
    return cistern_visit_commit(visit, err);
}

static cistern_status rename_as(cistern *db, const char *name,
                                const struct cistern_collection *successor, bool replace,
                                cistern_error *err)
{
    struct cluster_node *node = cistern_node_of(db);
    struct cistern_collection *mirrored = NULL;
    struct cistern_visit visit;
    cistern_status status = pass_name(&visit, node, name, successor, replace, err);

    cistern_visit_end(&visit);
    CISTERN_TRY(status);
    /* This frees the old one's memory here. Other nodes see to theirs within a moment. */
    cistern_follower_find(node, &mirrored, &visit.head, NULL);
    cistern_collection_free(mirrored);
    return CISTERN_OK;
}

cistern_status cistern_node_drop(cistern *db, const char *name, cistern_error *err)
{
    return rename_as(db, name, NULL, true, err);
}

cistern_status cistern_node_adopt(struct cistern_collection *collection, uint64_t *count,
                                  const char *name, bool replace, cistern_error *err)
{
    struct cistern_head head;

    if (!collection->number)
        CISTERN_TRY(cistern_node_amend(collection, &(struct cistern_amendment){ 0 }, err));
    CISTERN_TRY(cistern_ledger_head(cistern_node_of(collection->db)->postgres, &head,
                                    collection->name.text, err));
    CISTERN_TRY(rename_as(collection->db, name, collection, replace, err));
    *count = head.count;
    return CISTERN_OK;
}
