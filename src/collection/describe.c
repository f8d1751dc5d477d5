#include "collection/describe.h"

#include "collection/catalog.h"
#include "collection/classifier.h"
#include "collection/cluster.h"
#include "collection/upkeep.h"

static void describe_forest(cistern_description *out, struct cistern_collection *collection)
{
    struct cistern_model *forest = cistern_collection_forest(collection);

    if (forest) {
        out->forest = cistern_forest_summary_of(forest);
        out->memory_bytes += forest->bytes;
    }
    cistern_model_free(forest);
}

static cistern_index index_in_force(const struct cistern_collection *collection,
                                    const struct cistern_view *view)
{
    const struct cistern_model *model = cistern_view_model(view);

    if (model)
        return model->index;
    return cistern_model_outline(&collection->settings, &collection->shape, 0).index;
}

cistern_status cistern_describe_collection(struct cistern_collection *collection, void *description,
                                           cistern_error *)
{
    cistern_description *out = description;
    /* Asked before and after, as a merge may end and a write may come meanwhile. */
    bool due = cistern_upkeep_due(collection);
    struct cistern_view *view = cistern_collection_view(collection);

    *out = (cistern_description){
        .settings = collection->settings,
        .count = cistern_view_count(view),
        .segments = (uint32_t)view->n_parts,
        .optimizing = due || cistern_upkeep_due(collection),
    };
    out->settings.index = index_in_force(collection, view);
    for (size_t i = 0; i < view->n_parts; i++) {
        const struct cistern_segment *segment = view->parts[i].segment;

        out->memory_bytes +=
            segment->bytes + segment->leaf_bytes + cistern_fields_bytes(segment->fields);
        if (cistern_segment_model(segment))
            cistern_fill_add(&out->fill,
                             segment->tables ? &segment->tables->fill : &segment->cells->fill);
    }
    describe_forest(out, collection);
    cistern_view_free(view);
    return CISTERN_OK;
}

cistern_status cistern_describe(cistern *db, cistern_description *out, const char *name,
                                cistern_error *err)
{
    if (db->cluster)
        return db->cluster->describe(db, out, name, err);
    return cistern_catalog_use(db, name, cistern_describe_collection, out, err);
}
