#include "collection/merge.h"

#include "collection/classifier.h"
#include "collection/leaves.h"

struct survivors {
    const struct cistern_view *view;
    struct cistern_place *places;
};

static struct cistern_row read_survivor(const void *context, size_t i)
{
    enum {
        ROWS_BETWEEN_EVICTIONS = 4096
    };
    const struct survivors *survivors = context;
    struct cistern_place place = survivors->places[i];

    if (i % ROWS_BETWEEN_EVICTIONS == 0)
        cistern_view_evict(survivors->view);
    return cistern_view_row(survivors->view, place);
}

static cistern_status gather_rows(struct cistern_rows **out, const struct cistern_run *run,
                                  const struct cistern_blueprint *blueprint, cistern_error *err)
{
    const struct cistern_part *first = &run->view->parts[run->begin];
    struct survivors survivors = { run->view };
    cistern_status status = CISTERN_OK;
    size_t n;

    if (run->end - run->begin == 1 && !first->dead) {
        cistern_ref(&first->segment->rows->refs);
        *out = first->segment->rows;
        return CISTERN_OK;
    }
    survivors.places =
        cistern_view_list(run->view, &n, run->begin, run->end, blueprint->shop.budget, err);
    if (!survivors.places)
        return CISTERN_ENOMEM;
    if (n)
        status = cistern_rows_new(out, blueprint->shape, n, read_survivor, &survivors,
                                  &blueprint->shop, err);
    cistern_array_free(survivors.places);
    return status;
}

cistern_status cistern_merge_rows(struct cistern_segment **out, const struct cistern_run *run,
                                  const struct cistern_blueprint *blueprint, cistern_error *err)
{
    struct cistern_rows *rows = nullptr;

    *out = nullptr;
    CISTERN_TRY(gather_rows(&rows, run, blueprint, err));
    if (!rows)
        return CISTERN_OK;
    CISTERN_TRY(cistern_segment_new(out, rows, blueprint, err));
    /* If this fails, the next filter builds what it needs. */
    for (size_t i = run->begin; i < run->end; i++)
        cistern_fields_inherit((*out)->fields, run->view->parts[i].segment->fields,
                               blueprint->shop.team, nullptr);
    return CISTERN_OK;
}

/* Marks in the merged part, number `at` of the draft, what was deleted during the merge. */
static cistern_status carry_deletes(struct cistern_view *draft, size_t at,
                                    const struct cistern_run *run, const struct cistern_part *now,
                                    cistern_error *err)
{
    uint32_t first = 0;

    for (size_t i = run->begin; i < run->end;
         first += (uint32_t)run->view->parts[i++].n_live, now++) {
        const struct cistern_part *then = &run->view->parts[i];
        size_t n_rows = now->n_live == then->n_live ? 0 : then->segment->rows->n;
        struct cistern_place merged = { (uint32_t)at, first };

        for (size_t row = 0;
             (row = cistern_next_clear(cistern_dead_rows(then), row, n_rows)) < n_rows;
             row++, merged.row++)
            if (cistern_bit(now->dead->bits, row))
                CISTERN_TRY(cistern_view_kill(draft, merged, err));
    }
    return CISTERN_OK;
}

/* With `writing` held. */
static cistern_status install(struct cistern_collection *collection, const struct cistern_run *run,
                              struct cistern_segment *merged, cistern_error *err)
{
    const struct cistern_view *now = collection->view;
    size_t at = 0;

    while (now->parts[at].segment != run->view->parts[run->begin].segment)
        at++;
    struct cistern_view *draft = cistern_view_splice(now, at, at + run->end - run->begin, merged);
    cistern_status status =
        draft ? carry_deletes(draft, at, run, &now->parts[at], err) : cistern_no_memory(err);

    if (status != CISTERN_OK) {
        cistern_view_free(draft);
        return status;
    }
    cistern_collection_publish(collection, draft, false);
    atomic_fetch_add(&collection->db->merges, 1);
    if (merged == cistern_view_main(draft) && !atomic_load(&collection->dropped))
        cistern_store_state(collection);
    return CISTERN_OK;
}

/* Where searches go by the forest, they need not wait after a merge. If this fails, the next does.
 */
static void inherit_leaves(struct cistern_segment *merged, struct cistern_collection *collection,
                           const struct cistern_run *run, const struct cistern_blueprint *blueprint)
{
    struct cistern_leaves *leaves = nullptr;
    bool used = false;

    for (size_t i = run->begin; i < run->end; i++)
        used |= run->view->parts[i].segment->leaf_bytes > 0;

    struct cistern_model *forest = used ? cistern_collection_forest(collection) : nullptr;
    if (forest)
        cistern_segment_leaves(merged, &leaves, forest, blueprint, nullptr);
    cistern_leaves_free(leaves);
    cistern_model_free(forest);
}

cistern_status cistern_merge(struct cistern_collection *collection, const struct cistern_run *run,
                             enum cistern_grade grade, struct cistern_team *team,
                             cistern_error *err)
{
    struct cistern_blueprint blueprint = cistern_blueprint_for(collection, grade, team);
    struct cistern_segment *merged;

    CISTERN_TRY(cistern_merge_rows(&merged, run, &blueprint, err));
    if (merged)
        inherit_leaves(merged, collection, run, &blueprint);
    pthread_mutex_lock(&collection->writing);
    cistern_status status = install(collection, run, merged, err);
    pthread_mutex_unlock(&collection->writing);
    cistern_segment_free(merged);
    return status;
}
