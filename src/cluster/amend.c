/* Writes. They go to the database alone, and every node then follows, this one too.
 *
 * A node's writers to one collection queue up, and neighbours share a transaction where they can.
 * All of them are still waiting, so any order is right: their rows are gathered in a view, and
 * stored last, in one statement. A dedup or a delete by filter asks the shards while it holds the
 * lock. They know nothing of the transaction, so neither shares it with another kind of write. */
#include "cluster/amend.h"

#include "cluster/follow.h"
#include "cluster/inquire.h"
#include "collection/prepare.h"
#include "collection/write.h"

enum {
    LARGE_BATCH = 1000
};

struct transaction {
    struct write_group group;
    bool careful; /* It must look for rows to replace. */
    bool hopeful; /* It has not. */
    bool refused; /* One of the writes failed, and nothing was committed. */
    struct cistern_visit visit;

    struct cistern_place *places; /* Of the rows to store. */
    size_t n_rows;
};

/* ---- Storing the rows ---- */

static cistern_item added_item(const void *context, size_t i)
{
    const struct transaction *transaction = context;
    struct cistern_place place = transaction->places[i];

    return cistern_row_item(transaction->group.added->parts[place.part].segment->rows, place.row);
}

static cistern_status delete_namesakes(struct transaction *transaction, cistern_error *err)
{
    size_t n = transaction->n_rows;
    cistern_text *ids =
        cistern_array_new(&transaction->group.collection->db->budget, n, sizeof *ids, err);

    if (!ids)
        return CISTERN_ENOMEM;
    for (size_t i = 0; i < n; i++)
        ids[i] = added_item(transaction, i).id;

    cistern_status status =
        cistern_visit_delete(&transaction->visit, (struct cistern_selection){ ids, .n = n }, err);
    cistern_array_free(ids);
    return status;
}

/* Looking for rows to replace takes a tenth of a load. So a large batch hopes that there are none,
 * unless the last had some, and if the database refuses it is tried again. */
static cistern_status make_way(struct transaction *transaction, cistern_error *err)
{
    struct cistern_follower *follower = transaction->group.collection->follower;
    uint64_t n_before = transaction->visit.head.count;
    bool large = transaction->n_rows >= LARGE_BATCH;

    transaction->hopeful =
        large && n_before && !transaction->careful && !(follower && follower->replacing);
    if (transaction->hopeful || !n_before)
        return CISTERN_OK;
    CISTERN_TRY(delete_namesakes(transaction, err));
    if (large && follower)
        follower->replacing = transaction->visit.head.count < n_before;
    return CISTERN_OK;
}

/* Shards fill evenly, so this node's share, with what it has yet to follow, must fit every node. */
static cistern_status admit(const struct transaction *transaction, uint64_t n_before,
                            cistern_error *err)
{
    cistern *db = transaction->group.collection->db;
    struct cluster_node *node = cistern_node_of(db);
    struct cistern_view *view = cistern_collection_view(transaction->group.collection);
    double n_shards = node->options.n_shards, n_held = (double)cistern_view_count(view);
    double added = (double)cistern_view_live_bytes(transaction->group.added);
    double each = n_held ? (double)cistern_view_live_bytes(view) / n_held
                         : added / (double)transaction->n_rows;
    double growth = (added - (double)(n_before - transaction->visit.head.count) * each) / n_shards;
    double backlog = fmax((double)n_before / n_shards - n_held, 0) * each;

    cistern_view_free(view);
    if (growth <= 0)
        return CISTERN_OK;
    size_t needed = (size_t)(growth + backlog),
           freed = cistern_replaced_bytes(transaction->group.collection);
    size_t live = atomic_load(&db->live_bytes);

    CISTERN_TRY(cistern_admit(db, needed, freed, err));
    return cistern_roster_admit(&node->roster, live - CISTERN_MIN(freed, live) + needed, err);
}

static cistern_status store_rows(struct transaction *transaction, cistern_error *err)
{
    const struct write_group *group = &transaction->group;
    uint64_t n_before = transaction->visit.head.count;

    if (cistern_view_count(group->added) == 0)
        return CISTERN_OK;
    transaction->places =
        cistern_view_list(group->added, &transaction->n_rows, 0, group->added->n_parts,
                          &group->collection->db->budget, err);
    if (!transaction->places)
        return CISTERN_ENOMEM;
    if (!group->first->amendment->inquest)
        CISTERN_TRY(make_way(transaction, err));
    CISTERN_TRY(admit(transaction, n_before, err));
    return cistern_visit_put(&transaction->visit, transaction->n_rows, added_item, transaction,
                             err);
}

/* ---- Each kind of write ---- */

static cistern_status add_rows(struct write_group *group, struct cistern_segment *segment,
                               cistern_error *err)
{
    struct cistern_edit edit = { group->collection, cistern_view_share(group->added) };
    cistern_status status = cistern_lengthen(&group->added, segment, err);

    edit.draft = group->added;
    if (status == CISTERN_OK)
        status = cistern_replace_rows(&edit, nullptr, err);
    cistern_view_free(edit.before);
    return status;
}

static cistern_status delete_passing(struct cistern_moment *moment, cistern_text filter,
                                     cistern_error *err)
{
    struct cistern_selection passing = {};
    uint64_t *keys;

    CISTERN_TRY(cistern_inquire_keys(moment, &keys, &passing.n, filter, SIZE_MAX, err));
    passing.keys = keys;

    cistern_status status = cistern_visit_delete(moment->writing, passing, err);
    cistern_array_free(keys);
    return status;
}

static cistern_status apply(struct write_group *group, struct cistern_moment *moment,
                            struct cistern_amendment *amendment, cistern_error *err)
{
    struct cistern_visit *visit = moment->writing;
    struct cistern_selection named = { amendment->ids, .n = amendment->n_ids };
    uint64_t n_before = visit->head.count;

    if (amendment->segment)
        return add_rows(group, amendment->segment, err);
    if (amendment->classifier.data)
        return cistern_visit_teach(visit, amendment->classifier, err);
    CISTERN_TRY(amendment->filter.data ? delete_passing(moment, amendment->filter, err)
                                       : cistern_visit_delete(visit, named, err));
    amendment->n_deleted = n_before - visit->head.count;
    return CISTERN_OK;
}

static cistern_status apply_all(struct transaction *transaction, cistern_error *err)
{
    struct write_group *group = &transaction->group;
    const struct cistern_inquest *inquest = group->first->amendment->inquest;
    struct cistern_moment moment =
        cistern_moment_at(cistern_node_of(group->collection->db), &transaction->visit.head,
                          inquest ? inquest->cancel : (cistern_cancel){});

    moment.writing = &transaction->visit;
    if (inquest)
        CISTERN_TRY(cistern_hold_inquests(&moment, group, err));
    else
        for (struct node_write *write = group->first; write != group->end;
             write = cistern_next_write(write))
            CISTERN_TRY(apply(group, &moment, write->amendment, err));
    return store_rows(transaction, err);
}

/* ---- Transactions ---- */

static cistern_status transact(struct transaction *transaction, cistern_error *err)
{
    struct cistern_collection *collection = transaction->group.collection;
    struct cistern_visit *visit = &transaction->visit;

    CISTERN_TRY(cistern_lengthen(&transaction->group.added, nullptr, err));
    CISTERN_TRY(cistern_visit_begin(visit, cistern_node_of(collection->db)->postgres,
                                    collection->name.text, CISTERN_TO_WRITE, err));
    CISTERN_TRY(cistern_check_head(collection, &visit->head, err));
    if (!collection->number) {
        CISTERN_TRY(cistern_visit_create(visit, &collection->settings, err));
        collection->number = visit->head.version.collection;
    }
    cistern_status status = apply_all(transaction, err);

    if (status == CISTERN_OK)
        status = cistern_visit_commit(visit, err);
    transaction->refused = status != CISTERN_OK && status != CISTERN_EUNAVAILABLE;
    CISTERN_TRY(status);
    atomic_fetch_add(&collection->db->commits, 1);
    return CISTERN_OK;
}

/* False if they must be tried again one by one, so that one's fault does not fail the others. */
static bool write_together(struct write_group group, bool careful)
{
    struct transaction transaction = { group, careful };
    cistern_error error = {};
    cistern_status status = transact(&transaction, &error);

    cistern_visit_end(&transaction.visit);
    cistern_array_free(transaction.places);
    cistern_view_free(transaction.group.added);
    for (struct node_write *write = group.first; write != group.end;
         write = cistern_next_write(write)) {
        write->status = status;
        write->error = error;
    }
    return !transaction.refused ||
           (cistern_next_write(group.first) == group.end && !transaction.hopeful);
}

/* A view finds only the last row with an id, and a dedup may keep an earlier one. */
static bool may_share(const struct cistern_amendment *first, const struct cistern_amendment *next)
{
    if (first->inquest && next->inquest)
        return !first->segment->rows->repeats_ids && !next->segment->rows->repeats_ids;
    return !first->inquest && !next->inquest && !first->filter.data && !next->filter.data;
}

static void write_waiting(void *collection, struct cistern_turn *turns)
{
    for (struct node_write *first = (struct node_write *)turns, *end; first; first = end) {
        for (end = cistern_next_write(first); end && may_share(first->amendment, end->amendment);)
            end = cistern_next_write(end);
        if (!write_together((struct write_group){ collection, first, end }, false))
            for (struct node_write *write = first; write != end; write = cistern_next_write(write))
                write_together((struct write_group){ collection, write, cistern_next_write(write) },
                               true);
    }
}

static cistern_status rehearse(struct write_group group, cistern_error *err)
{
    CISTERN_TRY(cistern_lengthen(&group.added, nullptr, err));

    cistern_status status =
        cistern_look(cistern_node_of(group.collection->db), group.collection->name.text,
                     group.first->amendment->inquest->cancel, cistern_hold_inquests, &group, err);
    cistern_view_free(group.added);
    return status;
}

cistern_status cistern_node_amend(struct cistern_collection *collection,
                                  struct cistern_amendment *amendment, cistern_error *err)
{
    struct cluster_node *node = cistern_node_of(collection->db);
    struct node_write write = { .amendment = amendment };

    if (amendment->inquest && amendment->inquest->dry_run)
        return rehearse((struct write_group){ collection, &write }, err);
    if (collection->phase == CISTERN_RESTORING && !collection->number)
        collection->name =
            cistern_hidden_name(node->roster.self.id, atomic_fetch_add(&node->turns, 1));
    if (collection->follower)
        cistern_combine(&collection->follower->amenders, &write.turn, write_waiting, collection);
    else
        write_waiting(collection, &write.turn);
    if (write.status != CISTERN_OK && err)
        *err = write.error;
    return write.status;
}
