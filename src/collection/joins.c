/* The walks that users can start: export, graph, pairs and groups. */
#include "collection/catalog.h"
#include "collection/walk.h"

cistern_status cistern_export(cistern *db, cistern_cursor **out, const char *name,
                              cistern_error *err)
{
    struct cistern_walk walk = { CISTERN_WALK_ITEMS };

    CISTERN_TRY(cistern_open_search(db, &walk.scope, &walk.request, name, NULL, err));
    return cistern_cursor_new(out, &walk, err);
}

cistern_status cistern_graph(cistern *db, cistern_cursor **out, const char *name,
                             const cistern_search_options *options, cistern_error *err)
{
    struct cistern_walk walk = { CISTERN_WALK_GRAPH,
                                 .cancel = options ? options->cancel : (cistern_cancel){ 0 } };

    CISTERN_TRY(cistern_open_search(db, &walk.scope, &walk.request, name, options, err));
    return cistern_cursor_new(out, &walk, err);
}

static bool same_shape(const struct cistern_collection *a, const struct cistern_collection *b)
{
    return a->shape.type == b->shape.type && a->shape.metric == b->shape.metric &&
           a->shape.dim == b->shape.dim && strcmp(a->settings.shingle, b->settings.shingle) == 0;
}

static cistern_status open_other(struct cistern_scope *out, const struct cistern_collection *own,
                                 const char *name, cistern_text filter, cistern_error *err)
{
    struct cistern_collection *other;

    CISTERN_TRY(cistern_catalog_find(own->db, &other, name, err));
    cistern_status status =
        same_shape(own, other)
            ? cistern_scope_open(out, other, filter, err)
            : cistern_fail(
                  err, CISTERN_EINVAL,
                  "collections \"%s\" and \"%s\" must have the same type, dim, metric and shingle",
                  own->name.text, name);
    cistern_collection_free(other);
    return status;
}

static cistern_status join(cistern *db, cistern_cursor **out, enum cistern_walk_kind kind,
                           const char *name, const char *against,
                           const cistern_duplicate_options *given, cistern_error *err)
{
    cistern_duplicate_options options = given ? *given : (cistern_duplicate_options){ 0 };
    struct cistern_walk walk = { kind, .cancel = options.cancel };
    struct cistern_collection *collection;

    CISTERN_TRY(cistern_catalog_find(db, &collection, name, err));
    cistern_status status =
        cistern_request_for_duplicates(&walk.request, collection, &options, err);
    if (status == CISTERN_OK && against && strcmp(against, name) != 0)
        status = open_other(&walk.against, collection, against, options.filter, err);
    if (status == CISTERN_OK)
        status = cistern_scope_open(&walk.scope, collection, options.filter, err);
    cistern_collection_free(collection);
    if (status == CISTERN_OK)
        return cistern_cursor_new(out, &walk, err);
    cistern_scope_close(&walk.against);
    return status;
}

cistern_status cistern_pairs(cistern *db, cistern_cursor **out, const char *name,
                             const char *against, const cistern_duplicate_options *options,
                             cistern_error *err)
{
    return join(db, out, CISTERN_WALK_PAIRS, name, against, options, err);
}

cistern_status cistern_groups(cistern *db, cistern_cursor **out, const char *name,
                              const cistern_duplicate_options *options, cistern_error *err)
{
    return join(db, out, CISTERN_WALK_GROUPS, name, NULL, options, err);
}
