/* Upserts and deletes. */
#include "collection/catalog.h"
#include "collection/cluster.h"
#include "collection/prepare.h"
#include "collection/scope.h"
#include "collection/write.h"

struct upsert {
    const cistern_item *items;
    size_t n;
};

/* A collection's first segment may stay its only one. */
static enum cistern_grade grade_of_upsert(const struct cistern_collection *collection)
{
    if (collection->db->cluster)
        return CISTERN_UNINDEXED;
    return atomic_load(&collection->next_key) > 1 ? CISTERN_PASSING : CISTERN_QUICK;
}

static cistern_status upsert_into(struct cistern_collection *collection, void *context,
                                  cistern_error *err)
{
    const struct upsert *upsert = context;
    struct cistern_segment *segment;

    CISTERN_TRY(cistern_prepare(collection, &segment, upsert->items, sizeof *upsert->items,
                                upsert->n, grade_of_upsert(collection), err));
    return cistern_write_rows(collection, segment, err);
}

cistern_status cistern_upsert(cistern *db, const char *name, const cistern_item *items, size_t n,
                              cistern_error *err)
{
    if (n == 0)
        return cistern_check_name(name, err);
    return cistern_catalog_change(db, name, items, upsert_into, &(struct upsert){ items, n }, err);
}

struct deletion {
    struct cistern_amendment which;
    struct cistern_filter *filter;
};

static cistern_status kill_ids(struct cistern_edit *edit, void *context, cistern_error *err)
{
    struct deletion *deletion = context;
    struct cistern_place place;

    deletion->which.n_deleted = 0;
    for (size_t i = 0; i < deletion->which.n_ids; i++)
        if (cistern_view_find(edit->draft, &place, deletion->which.ids[i])) {
            CISTERN_TRY(cistern_edit_kill(edit, place, err));
            deletion->which.n_deleted++;
        }
    return CISTERN_OK;
}

static cistern_status kill_passing(struct cistern_edit *edit, void *context, cistern_error *err)
{
    struct deletion *deletion = context;
    struct cistern_scope scope;
    cistern_status status = CISTERN_OK;

    CISTERN_TRY(cistern_scope_over(&scope, edit->collection, edit->before, deletion->filter, err));
    for (struct cistern_place place = {};
         status == CISTERN_OK && cistern_scope_seek(&scope, &place); place.row++)
        status = cistern_edit_kill(edit, place, err);
    deletion->which.n_deleted = scope.count;
    cistern_scope_close(&scope);
    return status;
}

static cistern_status delete_from(struct cistern_collection *collection, void *context,
                                  cistern_error *err)
{
    struct deletion *deletion = context;

    if (collection->db->cluster)
        return collection->db->cluster->amend(collection, &deletion->which, err);
    return cistern_write(collection, nullptr, deletion->filter ? kill_passing : kill_ids, deletion,
                         err);
}

static cistern_status run_deletion(cistern *db, size_t *deleted, const char *name,
                                   struct deletion *deletion, cistern_error *err)
{
    CISTERN_TRY(cistern_catalog_change(db, name, nullptr, delete_from, deletion, err));
    if (deleted)
        *deleted = deletion->which.n_deleted;
    return CISTERN_OK;
}

cistern_status cistern_delete(cistern *db, size_t *deleted, const char *name,
                              const cistern_text *ids, size_t n, cistern_error *err)
{
    for (size_t i = 0; i < n; i++)
        CISTERN_TRY(cistern_blame(err, cistern_check_id(ids[i], err), i));
    return run_deletion(db, deleted, name,
                        &(struct deletion){ .which = { .ids = ids, .n_ids = n } }, err);
}

cistern_status cistern_delete_where(cistern *db, size_t *deleted, const char *name,
                                    cistern_text filter, cistern_error *err)
{
    struct deletion deletion = { .which.filter = filter };

    CISTERN_TRY(cistern_filter_new(&deletion.filter, filter, err));
    if (!deletion.filter)
        return cistern_fail(
            err, CISTERN_EINVAL,
            "an empty filter would delete every item; to do that, delete the collection");
    cistern_status status = run_deletion(db, deleted, name, &deletion, err);
    cistern_filter_free(deletion.filter);
    return status;
}
