#include "collection/joins.h"

#include "collection/catalog.h"
#include "collection/cluster.h"
#include "collection/upkeep.h"

struct order {
    cistern_cursor **out;
    enum cistern_walk_kind kind;
    cistern_search_options search;
    const cistern_duplicate_options *duplicates; /* For pairs and groups. */
    const char *against;
};

static bool same_shape(const struct cistern_collection *a, const struct cistern_collection *b)
{
    return a->shape.type == b->shape.type && a->shape.metric == b->shape.metric &&
           a->shape.dim == b->shape.dim && strcmp(a->settings.shingle, b->settings.shingle) == 0;
}

static cistern_status open_walk(struct cistern_walk *walk, struct cistern_collection *own,
                                struct cistern_collection *other,
                                const cistern_search_options *options, cistern_error *err)
{
    if (other && !same_shape(own, other))
        return cistern_fail(
            err, CISTERN_EINVAL,
            "collections \"%s\" and \"%s\" must have the same type, dim, metric and shingle",
            own->name.text, other->name.text);
    if (own->db->cluster)
        return own->db->cluster->tour(own, walk, other, options->filter, err);
    if (walk->kind != CISTERN_WALK_ITEMS)
        cistern_upkeep_before_walk(other ? other : own);
    if (other)
        CISTERN_TRY(cistern_scope_open(&walk->against, other, options->filter, err));
    CISTERN_TRY(cistern_scope_open(&walk->scope, own, options->filter, err));
    return options->measure == CISTERN_BY_FOREST ? cistern_scope_use_forest(&walk->scope, own, err)
                                                 : CISTERN_OK;
}

static cistern_status start(struct cistern_collection *collection, void *context,
                            cistern_error *err)
{
    const struct order *order = context;
    struct cistern_walk walk = { order->kind, .cancel = order->search.cancel };
    struct cistern_collection *other = nullptr;

    CISTERN_TRY(
        order->duplicates
            ? cistern_request_for_duplicates(&walk.request, collection, order->duplicates, err)
            : cistern_request_for_search(&walk.request, collection, &order->search, err));
    if (order->against && strcmp(order->against, collection->name.text) != 0)
        CISTERN_TRY(cistern_catalog_find(collection->db, &other, order->against, err));

    cistern_status status = open_walk(&walk, collection, other, &order->search, err);
    cistern_collection_free(other);
    if (status == CISTERN_OK)
        return cistern_cursor_new(order->out, &walk, err);
    cistern_scope_close(&walk.scope);
    cistern_scope_close(&walk.against);
    return status;
}

cistern_status cistern_export_collection(struct cistern_collection *collection,
                                         cistern_cursor **out, cistern_error *err)
{
    return start(collection, &(struct order){ out, CISTERN_WALK_ITEMS }, err);
}

cistern_status cistern_export(cistern *db, cistern_cursor **out, const char *name,
                              cistern_error *err)
{
    return cistern_catalog_use(db, name, start, &(struct order){ out, CISTERN_WALK_ITEMS }, err);
}

cistern_status cistern_graph(cistern *db, cistern_cursor **out, const char *name,
                             const cistern_search_options *options, cistern_error *err)
{
    struct order order = { out, CISTERN_WALK_GRAPH,
                           options ? *options : (cistern_search_options){} };

    return cistern_catalog_use(db, name, start, &order, err);
}

static cistern_status join(cistern *db, cistern_cursor **out, enum cistern_walk_kind kind,
                           const char *name, const char *against,
                           const cistern_duplicate_options *given, cistern_error *err)
{
    cistern_duplicate_options options = given ? *given : (cistern_duplicate_options){};
    struct order order = {
        out, kind, { .filter = options.filter, .cancel = options.cancel }, &options, against
    };

    return cistern_catalog_use(db, name, start, &order, err);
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
    return join(db, out, CISTERN_WALK_GROUPS, name, nullptr, options, err);
}
