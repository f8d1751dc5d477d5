/* Runs batch steps on the CPU's cores. */
#include "backend/backend.h"

#include <stdlib.h>

#include "hash/train.h"

struct cistern_backend {
    atomic_uint_fast64_t cpu_batches;
};

size_t cistern_devices(cistern_device *out, size_t capacity)
{
    (void)out;
    (void)capacity;
    return 0;
}

cistern_status cistern_backend_new(struct cistern_backend **out, const char *device,
                                   const struct cistern_log *log, cistern_error *err)
{
    (void)log;
    if (device && strcmp(device, "auto") != 0 && strcmp(device, "cpu") != 0)
        return cistern_fail(err, CISTERN_EDEVICE, "no OpenCL device was found");
    *out = calloc(1, sizeof **out);
    return *out ? CISTERN_OK : cistern_no_memory(err);
}

void cistern_backend_free(struct cistern_backend *backend)
{
    free(backend);
}

void cistern_backend_describe(struct cistern_backend *backend, cistern_info *info)
{
    info->device = NULL;
    info->cpu_batches = backend->cpu_batches;
    info->opencl_batches = info->device_fallbacks = info->device_memory = 0;
}

struct batch {
    uint32_t *keys;
    const struct cistern_model *model;
    const struct cistern_points *points;
};

static cistern_status hash_some(void *context, size_t begin, size_t end, cistern_error *err)
{
    const struct batch *batch = context;
    const struct cistern_model *model = batch->model;
    struct cistern_buffer scratch = { 0 };
    bool done = model->family->hash(batch->keys + begin * model->index.tables, model, batch->points,
                                    begin, end, &scratch);

    cistern_buffer_free(&scratch);
    return done ? CISTERN_OK : cistern_no_memory(err);
}

cistern_status cistern_backend_hash(struct cistern_backend *backend, uint32_t *keys,
                                    bool *on_device, const struct cistern_model *model,
                                    const struct cistern_points *points, struct cistern_team *team,
                                    cistern_error *err)
{
    struct batch batch = { keys, model, points };

    backend->cpu_batches++;
    if (on_device)
        *on_device = false;
    return cistern_parallel(team, points->n, 384, hash_some, &batch, err);
}

cistern_status cistern_backend_train(struct cistern_backend *backend, struct cistern_model *model,
                                     const struct cistern_points *points, struct cistern_team *team,
                                     cistern_error *err)
{
    (void)backend;
    return cistern_model_train(&(struct cistern_training){ model, points, team }, err);
}
