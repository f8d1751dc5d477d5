#include "collection/screen.h"

#include "hash/minhash_bins.h"

/* A join reads every stored entry, so it pays only if enough rows ask. */
enum {
    STORED_ROWS_AN_ASKING_ONE = 64
};

struct screening {
    struct cistern_depth *depths;
    const struct cistern_segment *asking;
    const struct cistern_request *request;
};

static bool can_join(const struct cistern_segment *asking, const struct cistern_segment *stored)
{
    return stored->tables && stored->tables->parities && stored->model->id == asking->model->id;
}

static bool pays(const struct cistern_segment *asking, const struct cistern_scope *searched,
                 const struct cistern_request *request)
{
    const struct cistern_view *view = searched->view;
    struct cistern_request own = cistern_request_within(searched, request);

    if (!asking->tables || !own.has_threshold || cistern_request_is_exact(&own) ||
        asking->rows->n * STORED_ROWS_AN_ASKING_ONE < cistern_view_count(view))
        return false;
    for (size_t i = 0; i < view->n_parts; i++)
        if (!can_join(asking, view->parts[i].segment))
            return false;
    return true;
}

/* A row that has copies, or no plan, must be asked. */
static cistern_status plan_row(void *context, struct cistern_worker *, size_t row, cistern_error *)
{
    const struct screening *screening = context;
    const struct cistern_segment *asking = screening->asking;
    struct cistern_point point = cistern_point_at(&asking->rows->points, row);
    struct cistern_depth *depth = &screening->depths[row];

    depth->tables =
        cistern_minhash_depth(&depth->bits, asking->model, point.n, screening->request->threshold,
                              screening->request->recall);
    if (!cistern_is_head(&asking->copies, row) ||
        cistern_next_copy(&asking->copies, row) != CISTERN_NO_ROW)
        depth->tables = 0;
    atomic_init(&depth->met, depth->tables ? 0 : ~0U);
    return CISTERN_OK;
}

static cistern_status join_with(const struct screening *screening,
                                const struct cistern_scope *searched, cistern_error *err)
{
    size_t n = searched->view->n_parts;
    struct cistern_join join = { screening->asking->tables,
                                 cistern_array_new(nullptr, n, sizeof(void *), err),
                                 n,
                                 screening->depths,
                                 screening->asking->rows->n,
                                 screening->request->threshold };

    if (!join.stored)
        return CISTERN_ENOMEM;
    for (size_t i = 0; i < n; i++)
        join.stored[i] = searched->view->parts[i].segment->tables;

    cistern_status status = cistern_tables_join(&join, searched->db->team, err);
    cistern_array_free(join.stored);
    return status;
}

cistern_status cistern_screen(struct cistern_depth **out, const struct cistern_segment *asking,
                              const struct cistern_scope *searched,
                              const struct cistern_request *request, cistern_error *err)
{
    struct screening screening = { nullptr, asking, request };
    cistern *db = searched->db;

    *out = nullptr;
    if (!pays(asking, searched, request))
        return CISTERN_OK;
    screening.depths = cistern_array_new(&db->budget, asking->rows->n, sizeof **out, err);
    if (!screening.depths)
        return CISTERN_ENOMEM;
    cistern_status status =
        cistern_for_each(searched, asking->rows->n, plan_row, &screening, nullptr, err);

    if (status == CISTERN_OK)
        status = join_with(&screening, searched, err);
    if (status == CISTERN_OK)
        *out = screening.depths;
    else
        cistern_array_free(screening.depths);
    return status;
}
