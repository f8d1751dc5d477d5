#include "collection/leaves.h"

#include <stdlib.h>

#include "base/util.h"

struct cistern_leaves {
    atomic_size_t refs;
    struct cistern_model *forest;
    struct cistern_tables *tables;
};

void cistern_leaves_free(struct cistern_leaves *leaves)
{
    if (!leaves || !cistern_unref(&leaves->refs))
        return;
    cistern_tables_free(leaves->tables);
    cistern_model_free(leaves->forest);
    free(leaves);
}

static cistern_status file_rows(struct cistern_leaves *leaves,
                                const struct cistern_segment *segment,
                                const struct cistern_blueprint *blueprint, cistern_error *err)
{
    const struct cistern_workshop *shop = &blueprint->shop;
    const struct cistern_rows *rows = segment->rows;
    struct cistern_copies copies = segment->copies;
    uint32_t *keys;

    if (!copies.trailing) /* A segment without indexes has not counted its heads. */
        copies.n_heads = rows->n;
    if (!CISTERN_NEW_ARRAY(shop, keys, rows->n * leaves->forest->index.tables, err))
        return CISTERN_ENOMEM;
    cistern_status status = cistern_backend_hash(blueprint->backend, keys, nullptr, leaves->forest,
                                                 &rows->points, shop->team, err);

    if (status == CISTERN_OK)
        status =
            cistern_tables_new(&leaves->tables, leaves->forest, keys, rows, &copies, shop, err);
    cistern_array_free(keys);
    return status;
}

/* With the segment's `filing` held. */
static cistern_status refile(struct cistern_segment *segment, struct cistern_model *forest,
                             const struct cistern_blueprint *blueprint, cistern_error *err)
{
    struct cistern_leaves *leaves = malloc(sizeof *leaves);

    if (!leaves)
        return cistern_no_memory(err);
    *leaves = (struct cistern_leaves){ .refs = 1, .forest = cistern_model_share(forest) };
    cistern_leaves_free(segment->leaves);
    segment->leaves = nullptr;

    cistern_status status = file_rows(leaves, segment, blueprint, err);
    segment->leaf_bytes = status == CISTERN_OK ? leaves->tables->holdings.bytes : 0;
    if (status == CISTERN_OK)
        segment->leaves = leaves;
    else
        cistern_leaves_free(leaves);
    return status;
}

cistern_status cistern_segment_leaves(struct cistern_segment *segment, struct cistern_leaves **out,
                                      struct cistern_model *forest,
                                      const struct cistern_blueprint *blueprint, cistern_error *err)
{
    cistern_status status = CISTERN_OK;

    pthread_mutex_lock(&segment->filing);
    if (!segment->leaves || segment->leaves->forest != forest)
        status = refile(segment, forest, blueprint, err);
    if (status == CISTERN_OK) {
        cistern_ref(&segment->leaves->refs);
        *out = segment->leaves;
    }
    pthread_mutex_unlock(&segment->filing);
    return status;
}

const char *cistern_leaves_search(const struct cistern_leaves *leaves,
                                  struct cistern_search *search, struct cistern_plan *plan)
{
    const struct cistern_model *forest = leaves->forest;
    struct cistern_points query = { 1, forest->shape.dim, .values = search->query.values };
    uint32_t keys[CISTERN_MAX_TABLES];

    if (!plan->made) {
        plan->made = forest->family->hash(keys, forest, &query, 0, 1, &search->scratch[0]);
        plan->n_probes = plan->made ? forest->index.tables : 0;
        for (uint32_t tree = 0; tree < plan->n_probes; tree++)
            plan->probes[tree] = (struct cistern_probe){ tree, keys[tree], 32 };
        search->failed |= !plan->made;
    }
    cistern_tables_meet(leaves->tables, search, plan->probes, plan->n_probes);
    return "tables";
}
