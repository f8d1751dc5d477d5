/* The self-test of searching: some rows are asked about, and the device's shortlists must be short
 * and lead to the answers of a scan. */
#include <stdio.h>

#include "backend/steps.h"

enum {
    QUERIES = 34,
    K = 2,
    AMPLE_REACH = 100 /* It misses nothing, yet puts the rule to work. */
};

struct exam {
    const struct cistern_points *points;
    struct cistern_scorer scorer;
    struct cistern_rows *rows;
    struct cistern_copies copies;
    struct cistern_cells *cells;
    struct cistern_postings *postings;
    struct cistern_resident resident;
    struct cistern_errand errand;
    struct cistern_lane lane;
    struct cistern_search searches[2];
};

/* Tokens repeat here, so that some have lists and some have columns. */
static struct cistern_row read_row(const void *context, size_t i)
{
    static const uint64_t tokens[] = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13,
                                       14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27 };
    const struct exam *exam = context;
    struct cistern_row row = { .point = cistern_point_at(exam->points, i), .id = { "id", 2 } };

    if (row.point.tokens) {
        row.point.n = CISTERN_MIN(row.point.n, CISTERN_COUNT(tokens) - i % 10);
        row.point.tokens = tokens + i % 10;
    }
    cistern_measure_point(&exam->scorer, &row.point);
    return row;
}

static cistern_status build(struct exam *exam, const struct cistern_model *model,
                            const uint32_t *keys, cistern_error *err)
{
    struct cistern_workshop shop = { exam->scorer.kernels };

    CISTERN_TRY(
        cistern_rows_new(&exam->rows, &model->shape, exam->points->n, read_row, exam, &shop, err));
    CISTERN_TRY(cistern_copies_find(&exam->copies, exam->rows, &shop, err));
    CISTERN_TRY(model->shape.type == CISTERN_DENSE
                    ? cistern_cells_new(&exam->cells, model,
                                        model->family == &cistern_pooler ? keys : nullptr,
                                        exam->rows, &exam->copies, &shop, err)
                    : cistern_postings_new(&exam->postings, exam->rows, &exam->copies, nullptr,
                                           &shop, err));
    exam->errand = (struct cistern_errand){
        .indexes = { exam->rows, &exam->copies, exam->cells, exam->postings },
        .target = { exam->rows, &exam->copies, .n_unskipped = exam->rows->n, .excluded = SIZE_MAX },
        .effort = { AMPLE_REACH, 3 },
        .n = QUERIES,
        .k = K,
        .resident = &exam->resident,
    };
    return cistern_errand_start(&exam->errand, nullptr) ? CISTERN_OK : cistern_no_memory(err);
}

static struct cistern_search *begin(struct exam *exam, size_t which, size_t query)
{
    struct cistern_search *search = &exam->searches[which];
    struct cistern_point point = cistern_point_at(&exam->rows->points, query);

    cistern_search_begin(search, &exam->scorer, &point, K, -INFINITY);
    search->target = exam->errand.target;
    return search;
}

static bool answers_rightly(struct exam *exam, size_t query)
{
    struct cistern_search *shortlisted = begin(exam, 0, query), *scanned = begin(exam, 1, query);
    bool served = cistern_errand_score(&exam->errand, query, shortlisted);

    cistern_search_scan(scanned);
    return scanned->failed || shortlisted->failed ||
           (served && shortlisted->floor == scanned->floor);
}

static void sit(struct cistern_opencl *cl, struct exam *exam)
{
    if (!cistern_resident_upload(cl, &exam->resident, &exam->errand.indexes, nullptr))
        return;
    size_t n = exam->errand.n = CISTERN_MIN(QUERIES, exam->resident.most_queries);

    for (size_t query = 0; query < n; query++)
        cistern_errand_ask(&exam->errand, query, begin(exam, 0, query));
    struct cistern_trip trip = cistern_trip_for(&exam->errand);

    cistern_trip_start(&trip, cl, &exam->lane);
    cistern_opencl_wait(cl, &exam->lane.done);
    if (cistern_opencl_finish(cl))
        cistern_trip_end(&trip, &exam->lane);
    for (size_t query = 0; query < n && cistern_opencl_ok(cl); query++)
        if (!answers_rightly(exam, query))
            snprintf(cl->failure, sizeof cl->failure, "its self-test gave wrong %s shortlists",
                     cistern_type_name(exam->rows->type));
}

cistern_status cistern_examine_search(struct cistern_opencl *cl, const struct cistern_model *model,
                                      const struct cistern_points *points, const uint32_t *keys,
                                      cistern_error *err)
{
    struct exam exam = { points, { cistern_search_kernels(model->isa), model->shape.metric } };
    cistern_status status = build(&exam, model, keys, err);

    if (status == CISTERN_OK && cistern_opencl_ok(cl))
        sit(cl, &exam);
    cistern_resident_release(cl, &exam.resident);
    cistern_opencl_release(cl, &exam.lane.in);
    cistern_opencl_release(cl, &exam.lane.out);
    cistern_errand_free(&exam.errand);
    for (size_t i = 0; i < CISTERN_COUNT(exam.searches); i++)
        cistern_search_free(&exam.searches[i]);
    cistern_cells_free(exam.cells);
    cistern_postings_free(exam.postings);
    cistern_holdings_free(&exam.copies.holdings);
    cistern_rows_free(exam.rows);
    return status;
}
