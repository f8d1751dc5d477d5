/* Hashes a batch on the team's threads, and says how long that takes. */
#include "backend/steps.h"

static cistern_status hash_some(void *context, size_t begin, size_t end, cistern_error *err)
{
    const struct cistern_batch *batch = context;
    const struct cistern_model *model = batch->model;
    struct cistern_buffer scratch = {}, lent = {};
    size_t tables = model->index.tables;
    uint32_t *keys = batch->take
                         ? cistern_buffer_reuse(&lent, (end - begin) * tables * sizeof *keys)
                         : batch->keys + begin * tables;
    cistern_status status =
        keys && model->family->hash(keys, model, batch->points, begin, end, &scratch)
            ? CISTERN_OK
            : cistern_no_memory(err);

    if (status == CISTERN_OK && batch->take)
        status = batch->take(batch->context, keys, begin, end, err);
    cistern_buffer_free(&scratch);
    cistern_buffer_free(&lent);
    return status;
}

cistern_status cistern_hash_on_cpu(const struct cistern_batch *batch, cistern_error *err)
{
    size_t n = batch->points->n, grains = cistern_groups_of(n, CISTERN_HASH_GRAIN),
           grain = CISTERN_HASH_GRAIN;

    /* Every thread gets as many grains, so that none is idle in the last round. */
    if (grains > 1)
        grain = cistern_round_up(
            cistern_groups_of(n, cistern_round_up(grains, cistern_team_size(batch->team))),
            CISTERN_BLOCK);
    return cistern_parallel(batch->team, n, grain, hash_some, (void *)batch, err);
}

/* On a server core with AVX-512; bench/hash_speed shows the rates. */
static double row_nanoseconds(const struct cistern_model *model,
                              const struct cistern_points *points)
{
    double bits = (double)model->index.tables * model->index.hashes, size;

    if (model->family == &cistern_forest)
        return points->dim / 4.0 + 25.0 * model->index.tables;
    if (!points->offsets)
        return points->dim * bits / 150;
    size = (double)(points->offsets[points->n] - points->offsets[0]) / (double)points->n;
    if (model->family == &cistern_srp)
        return size * bits / 5;
    return 2 * (size + bits) + (size < 4 * bits ? fmin(size, bits) * bits / 16 : 0);
}

double cistern_cpu_seconds(const struct cistern_batch *batch)
{
    size_t n = batch->points->n;
    size_t threads =
        CISTERN_MIN(cistern_team_size(batch->team), cistern_groups_of(n, CISTERN_HASH_GRAIN));

    return row_nanoseconds(batch->model, batch->points) * 1e-9 * (double)n / (double)threads;
}
