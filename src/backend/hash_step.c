/* Hashes a batch on a device. It is cut into tiles, which the team's threads prepare in pinned
 * memory while the device works on the tile before.
 *
 * A tile has heads and bodies. Those of dense rows are their steps and their codes. Those of other
 * rows are their offsets, and their tokens or terms. */
#include <assert.h>

#include "backend/forest_step.h"
#include "backend/steps.h"
#include "base/error.h"
#include "hash/columns.h"
#include "hash/minhash_bins.h"
#include "hash/projection.h"

enum {
    COPY_GRAIN = 256 << 10,    /* Bytes. */
    ELEMENT = sizeof(uint64_t) /* A token or a term. */
};

static_assert(sizeof(struct cistern_srp_term) == ELEMENT, "terms take the place of tokens");

/* ---- Each family on a device ---- */

static size_t srp_work(const struct cistern_model *model)
{
    return cistern_srp_words(model) * sizeof(uint32_t);
}

static void send_srp(struct cistern_opencl *cl, const struct cistern_model *model)
{
    const struct cistern_matrix *matrix = model->state;

    if (matrix)
        cistern_opencl_write(cl, &cl->weights, matrix->weights, cistern_matrix_bytes(matrix));
}

static void launch_srp(struct cistern_opencl *cl, const struct cistern_model *model, cl_uint n)
{
    const struct cistern_matrix *matrix = model->state;
    cl_uint words = cistern_srp_words(model), tables = model->index.tables;

    if (matrix)
        cistern_opencl_launch(cl,
                              &(struct cistern_launch){ CISTERN_SRP_DENSE,
                                                        (size_t)n * matrix->panels,
                                                        { &cl->work, &cl->bodies, &cl->weights },
                                                        { n, matrix->depth, words } });
    else
        cistern_opencl_launch(cl,
                              &(struct cistern_launch){ CISTERN_SRP_SPARSE,
                                                        (size_t)n * words,
                                                        { &cl->work, &cl->bodies, &cl->heads },
                                                        { n, words, cistern_srp_sampled(model) } });
    cistern_opencl_launch(cl,
                          &(struct cistern_launch){ CISTERN_SRP_KEYS,
                                                    (size_t)n * tables,
                                                    { &cl->keys, &cl->work },
                                                    { n, words, tables, model->index.hashes } });
}

static size_t minhash_work(const struct cistern_model *model)
{
    const struct cistern_bins *bins = model->state;

    return 2 * sizeof(uint32_t) * bins->n;
}

static void send_minhash(struct cistern_opencl *cl, const struct cistern_model *model)
{
    const struct cistern_bins *bins = model->state;

    cistern_opencl_write(cl, &cl->weights, bins->roles, 2 * sizeof *bins->roles * bins->n);
}

static void launch_minhash(struct cistern_opencl *cl, const struct cistern_model *model, cl_uint n)
{
    const struct cistern_bins *bins = model->state;
    struct cistern_launch launch = {
        CISTERN_MINHASH,
        (size_t)n * CISTERN_GROUP,
        { &cl->keys, &cl->work, &cl->bodies, &cl->heads, &cl->weights },
        { model->index.tables, model->index.hashes, (cl_uint)bins->salt,
          (cl_uint)(bins->salt >> 32) },
    };

    cistern_opencl_launch(cl, &launch);
}

static void launch_pooler(struct cistern_opencl *cl, const struct cistern_model *model, cl_uint n)
{
    cistern_launch_inhibit(cl, model, &cl->bodies, &cl->heads, n);
}

/* A row for every family. */
static const struct twin {
    const struct cistern_family *family;
    size_t (*work)(const struct cistern_model *model); /* Bytes of cl->work a row. May be NULL. */
    void (*send)(struct cistern_opencl *cl, const struct cistern_model *model);
    void (*launch)(struct cistern_opencl *cl, const struct cistern_model *model, cl_uint n_rows);
} twins[] = {
    { &cistern_srp, srp_work, send_srp, launch_srp },
    { &cistern_minhash, minhash_work, send_minhash, launch_minhash },
    { &cistern_pooler, nullptr, cistern_send_columns, launch_pooler },
    { &cistern_forest, nullptr, cistern_send_forest, cistern_launch_descend },
};

static const struct twin *twin_of(const struct cistern_model *model)
{
    const struct twin *twin = twins;

    while (twin->family != model->family)
        twin++;
    return twin;
}

/* ---- Tiles ---- */

struct tile {
    const struct cistern_batch *batch;
    size_t first, n;
    size_t head_bytes, body_bytes, work_bytes, key_bytes;
    char *heads, *bodies;
    const uint32_t *keys;
};

/* The bytes in the bodies of the rows before `row`. */
static size_t bodies_before(const struct cistern_points *points, size_t row)
{
    return points->offsets ? points->offsets[row] * ELEMENT : row * cistern_padded_dim(points->dim);
}

/* As many rows from `first` on as `limit` bytes allow, and at least one. */
static struct tile cut_tile(const struct cistern_batch *batch, size_t first, size_t limit)
{
    const struct twin *twin = twin_of(batch->model);
    const struct cistern_points *points = batch->points;
    size_t work = twin->work ? twin->work(batch->model) : 0;
    size_t keys = batch->model->index.tables * sizeof *batch->keys;
    size_t start = bodies_before(points, first), n = 1;

    for (size_t step = (size_t)1 << cistern_log2_ceil(points->n - first); step > 0; step /= 2)
        if (first + n + step <= points->n &&
            bodies_before(points, first + n + step) - start + (n + step) * (work + keys) <= limit)
            n += step;
    return (struct tile){ .batch = batch,
                          .first = first,
                          .n = n,
                          .head_bytes = cistern_round_up((n + 1) * sizeof(uint32_t), 64),
                          .body_bytes = bodies_before(points, first + n) - start,
                          .work_bytes = n * work,
                          .key_bytes = n * keys };
}

static cistern_status fill_rows(void *context, size_t begin, size_t end, cistern_error *)
{
    const struct tile *tile = context;
    const struct cistern_model *model = tile->batch->model;
    const struct cistern_points *points = tile->batch->points;
    size_t start = bodies_before(points, tile->first);

    for (size_t i = begin; i < end; i++) {
        struct cistern_point point = cistern_point_at(points, tile->first + i);
        size_t place = bodies_before(points, tile->first + i) - start;
        void *body = tile->bodies + place;

        if (model->family == &cistern_forest) {
            cistern_forest_encode(body, model, point.values);
            continue;
        }
        if (!points->offsets) {
            ((float *)tile->heads)[i] = cistern_dense_encode(body, model, &point);
            continue;
        }
        assert(point.tokens);
        ((uint32_t *)tile->heads)[i + 1] = (uint32_t)(place / ELEMENT + point.n);
        if (model->family == &cistern_srp)
            cistern_srp_terms(body, model, &point);
        else
            memcpy(body, point.tokens, point.n * ELEMENT);
    }
    return CISTERN_OK;
}

static cistern_status start_tile(struct cistern_opencl *cl, struct cistern_lane *lane,
                                 struct tile *tile, cistern_error *err)
{
    const struct cistern_model *model = tile->batch->model;

    cistern_opencl_pin(cl, &lane->in, tile->head_bytes + tile->body_bytes);
    cistern_opencl_pin(cl, &lane->out, tile->key_bytes);
    if (!cistern_opencl_ok(cl))
        return CISTERN_OK;
    tile->heads = memset(lane->in.host, 0, tile->head_bytes);
    tile->bodies = tile->heads + tile->head_bytes;
    CISTERN_TRY(
        cistern_parallel(tile->batch->team, tile->n, CISTERN_HASH_GRAIN, fill_rows, tile, err));

    cistern_opencl_write(cl, &cl->heads, tile->heads, tile->head_bytes);
    cistern_opencl_write(cl, &cl->bodies, tile->bodies, tile->body_bytes);
    cistern_opencl_reserve(cl, &cl->work, tile->work_bytes);
    cistern_opencl_reserve(cl, &cl->keys, tile->key_bytes);
    twin_of(model)->launch(cl, model, (cl_uint)tile->n);
    cistern_opencl_read(cl, lane->out.host, &lane->done, &cl->keys, tile->key_bytes);
    return CISTERN_OK;
}

static cistern_status deliver(void *context, size_t begin, size_t end, cistern_error *err)
{
    const struct tile *tile = context;
    const struct cistern_batch *batch = tile->batch;
    size_t tables = batch->model->index.tables, first = tile->first;
    const uint32_t *keys = tile->keys + begin * tables;

    if (batch->take)
        return batch->take(batch->context, keys, first + begin, first + end, err);
    memcpy(batch->keys + (first + begin) * tables, keys, (end - begin) * tables * sizeof *keys);
    return CISTERN_OK;
}

/* Takes the keys of the tile that is in the lane, if one is. */
static cistern_status end_tile(struct cistern_opencl *cl, struct cistern_lane *lane,
                               struct tile *tile, cistern_error *err)
{
    if (!lane->done || !tile->batch)
        return CISTERN_OK;
    size_t grain =
        tile->batch->take ? CISTERN_HASH_GRAIN : COPY_GRAIN * tile->n / tile->key_bytes + 1;

    tile->keys = (const uint32_t *)lane->out.host;
    cistern_opencl_wait(cl, &lane->done);
    return cistern_opencl_ok(cl)
               ? cistern_parallel(tile->batch->team, tile->n, grain, deliver, tile, err)
               : CISTERN_OK;
}

cistern_status cistern_hash_on_device(struct cistern_opencl *cl, const struct cistern_batch *batch,
                                      cistern_error *err)
{
    cistern_status status = CISTERN_OK;
    struct tile tiles[2] = {};
    size_t first = 0;

    if (cl->model_id != batch->model->id || !cl->model_id)
        twin_of(batch->model)->send(cl, batch->model);
    cl->model_id = batch->model->id;
    for (size_t lane = 0; first < batch->points->n && status == CISTERN_OK && cistern_opencl_ok(cl);
         lane ^= 1) {
        status = end_tile(cl, &cl->lanes[lane], &tiles[lane], err);
        tiles[lane] = cut_tile(batch, first, cl->tile_bytes);
        if (status == CISTERN_OK)
            status = start_tile(cl, &cl->lanes[lane], &tiles[lane], err);
        first += tiles[lane].n;
    }
    for (size_t lane = 0; lane < 2; lane++) {
        cistern_status ended = end_tile(cl, &cl->lanes[lane], &tiles[lane], err);

        status = status == CISTERN_OK ? ended : status;
    }
    cistern_opencl_finish(cl);
    return status;
}
