/* The bucket keys that a collection's model gives to queries. */
#include <stdlib.h>

#include "collection/ask.h"
#include "collection/catalog.h"

struct hashing {
    struct cistern_scope scope;
    struct cistern_model *model;
    const cistern_item *items;
    size_t n;
    struct cistern_row *rows;
    struct cistern_rows *flat;
    double *squares;
    struct cistern_points points;
    cistern_hashes *hashes;
};

/* Whether the items are the rows of one matrix, as those of an NPY file are. */
static bool form_a_matrix(const cistern_item *items, size_t n, size_t dim)
{
    for (size_t i = 0; i < n; i++)
        if (items[i].type != CISTERN_DENSE ||
            (uintptr_t)items[i].values != (uintptr_t)items->values + i * dim * sizeof(float))
            return false;
    return true;
}

static cistern_status check_row(void *context, struct cistern_worker *worker, size_t i,
                                cistern_error *err)
{
    const struct hashing *hashing = context;
    struct cistern_question question;

    CISTERN_TRY(cistern_blame(
        err, cistern_question_from(&question, worker, &hashing->scope, &hashing->items[i], err),
        i));
    hashing->squares[i] = question.point.square;
    return CISTERN_OK;
}

/* A copy would take longer than the hashing. */
static cistern_status borrow_matrix(struct hashing *hashing, size_t n, cistern_error *err)
{
    const struct cistern_scope *scope = &hashing->scope;

    hashing->squares = cistern_array_new(&scope->db->budget, n, sizeof *hashing->squares, err);
    if (!hashing->squares)
        return CISTERN_ENOMEM;
    hashing->points =
        (struct cistern_points){ n, scope->shape.dim, .values = hashing->items->values,
                                 .squares = hashing->squares };
    return cistern_for_each(scope, n, check_row, hashing, nullptr, err);
}

static cistern_status copy_items(struct hashing *hashing, size_t n, struct cistern_worker *worker,
                                 cistern_error *err)
{
    cistern *db = hashing->scope.db;
    struct cistern_workshop shop = { .team = db->team, .budget = &db->budget };

    if (!CISTERN_NEW_ARRAY(&shop, hashing->rows, n, err))
        return CISTERN_ENOMEM;
    for (size_t i = 0; i < n; i++) {
        struct cistern_question question;

        CISTERN_TRY(cistern_blame(
            err, cistern_question_from(&question, worker, &hashing->scope, &hashing->items[i], err),
            i));
        hashing->rows[i].point = question.point;
    }
    CISTERN_TRY(cistern_rows_new(&hashing->flat, &hashing->scope.shape, n, cistern_read_listed_row,
                                 hashing->rows, &shop, err));
    hashing->points = hashing->flat->points;
    return CISTERN_OK;
}

/* Puts the items in flat arrays, as a device takes them. */
static cistern_status flatten(struct hashing *hashing, size_t n, cistern_error *err)
{
    const struct cistern_scope *scope = &hashing->scope;

    if (form_a_matrix(hashing->items, n, scope->shape.dim))
        return borrow_matrix(hashing, n, err);
    struct cistern_worker *worker = cistern_worker_take(scope->db);

    if (!worker)
        return cistern_no_memory(err);
    cistern_status status = copy_items(hashing, n, worker, err);

    cistern_worker_give(scope->db, worker);
    return status;
}

static cistern_status probe_item(void *context, struct cistern_worker *worker, size_t i,
                                 cistern_error *err)
{
    const struct hashing *hashing = context;
    const struct cistern_model *model = hashing->model;
    const cistern_hashes *hashes = hashing->hashes;
    struct cistern_point point = cistern_point_at(&hashing->points, i);
    uint32_t *keys = (uint32_t *)hashes->keys + i * hashes->tables * hashes->probes;

    if (model->family->nearby(keys, model, &point, hashes->probes, &worker->search.scratch[0]))
        return CISTERN_OK;
    return cistern_no_memory(err);
}

static cistern_status hash_items(struct hashing *hashing, size_t n, cistern_error *err)
{
    const struct cistern_scope *scope = &hashing->scope;
    bool on_device;

    CISTERN_TRY(flatten(hashing, n, err));
    if (hashing->hashes->probes > 1)
        return cistern_for_each(scope, n, probe_item, hashing, nullptr, err);
    CISTERN_TRY(cistern_backend_hash(scope->db->backend, (uint32_t *)hashing->hashes->keys,
                                     &on_device, hashing->model, &hashing->points, scope->db->team,
                                     err));
    hashing->hashes->device = on_device ? "opencl" : "cpu";
    return CISTERN_OK;
}

static cistern_status hash_within_budget(struct hashing *hashing, struct cistern_charge *charge,
                                         size_t n, uint32_t probes, cistern_error *err)
{
    const struct cistern_model *model = hashing->model;
    size_t bytes = sizeof *hashing->hashes + n * model->index.tables * probes * sizeof(uint32_t);

    if (probes > cistern_model_most_probes(model))
        return cistern_fail(err, CISTERN_EINVAL,
                            "probes is %u, but this collection's %s model gives at most %u", probes,
                            model->family->info.name, cistern_model_most_probes(model));
    CISTERN_TRY(cistern_charge_set(charge, bytes, err));
    if (!(hashing->hashes = malloc(bytes)))
        return cistern_no_memory(err);
    *hashing->hashes = (cistern_hashes){ (uint32_t *)(hashing->hashes + 1), model->index.tables,
                                         probes, model->id, "cpu" };
    return n ? hash_items(hashing, n, err) : CISTERN_OK;
}

/* The model that files most of the rows, or the untrained one. */
static cistern_status find_model(struct cistern_model **out, struct cistern_collection *collection,
                                 cistern_error *err)
{
    struct cistern_view *view = cistern_collection_view(collection);
    struct cistern_model *model = cistern_view_model(view);

    *out = model ? cistern_model_share(model) : nullptr;
    cistern_view_free(view);
    return *out ? CISTERN_OK
                : cistern_model_new(out, &collection->settings, &collection->shape, 0, err);
}

static cistern_status open_hashing(struct cistern_collection *collection, void *context,
                                   cistern_error *err)
{
    struct hashing *hashing = context;

    CISTERN_TRY(cistern_scope_gather(&hashing->scope, collection, (cistern_text){}, hashing->items,
                                     hashing->n, err));
    cistern_status status = find_model(&hashing->model, collection, err);

    if (status != CISTERN_OK)
        cistern_scope_close(&hashing->scope);
    return status;
}

cistern_status cistern_hash(cistern *db, cistern_hashes **out, const char *name,
                            const cistern_item *items, size_t n, uint32_t probes,
                            cistern_error *err)
{
    struct hashing hashing = { .items = items, .n = n };
    struct cistern_charge charge = { &db->budget };

    CISTERN_TRY(cistern_catalog_use(db, name, open_hashing, &hashing, err));
    cistern_status status = hash_within_budget(&hashing, &charge, n, CISTERN_MAX(probes, 1), err);
    if (status == CISTERN_OK)
        *out = hashing.hashes;
    else
        free(hashing.hashes);
    cistern_charge_set(&charge, 0, nullptr);
    cistern_rows_free(hashing.flat);
    cistern_array_free(hashing.rows);
    cistern_array_free(hashing.squares);
    cistern_model_free(hashing.model);
    cistern_scope_close(&hashing.scope);
    return status;
}
