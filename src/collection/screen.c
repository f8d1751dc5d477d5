#include "collection/screen.h"

#include "hash/minhash_bins.h"

/* A merge reads every stored entry, so it pays only if enough rows ask. */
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
    atomic_init(&depth->met, !depth->tables || !cistern_is_head(&asking->copies, row) ||
                                 cistern_next_copy(&asking->copies, row) != CISTERN_NO_ROW);
    return CISTERN_OK;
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

    for (size_t i = 0; i < searched->view->n_parts && status == CISTERN_OK; i++)
        status = cistern_tables_join(screening.depths, asking->tables,
                                     searched->view->parts[i].segment->tables, request->threshold,
                                     db->team, err);
    if (status == CISTERN_OK)
        *out = screening.depths;
    else
        cistern_array_free(screening.depths);
    return status;
}
