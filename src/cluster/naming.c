/* Drops and restores, which only pass a name from one collection to another. */
#include "cluster/follow.h"
#include "collection/catalog.h"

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
    struct cistern_collection *mirrored = nullptr;
    struct cistern_visit visit;
    cistern_status status = pass_name(&visit, node, name, successor, replace, err);

    cistern_visit_end(&visit);
    CISTERN_TRY(status);
    /* This frees the old one's memory here. Other nodes see to theirs within a moment. */
    cistern_follower_find(node, &mirrored, &visit.head, nullptr);
    cistern_collection_free(mirrored);
    return CISTERN_OK;
}

cistern_status cistern_node_drop(cistern *db, const char *name, cistern_error *err)
{
    return rename_as(db, name, nullptr, true, err);
}

cistern_status cistern_node_adopt(struct cistern_collection *collection, uint64_t *count,
                                  const char *name, bool replace, cistern_error *err)
{
    struct cistern_head head;

    if (!collection->number)
        CISTERN_TRY(cistern_node_amend(collection, &(struct cistern_amendment){}, err));
    CISTERN_TRY(cistern_ledger_head(cistern_node_of(collection->db)->postgres, &head,
                                    collection->name.text, err));
    CISTERN_TRY(rename_as(collection->db, name, collection, replace, err));
    *count = head.count;
    return CISTERN_OK;
}
