/* Makes, shares and frees models. */
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/util.h"
#include "hash/dense.h"

void *cistern_model_allocate(struct cistern_model *model, size_t bytes)
{
    void *array = cistern_array_new(nullptr, bytes, 1, nullptr);

    model->bytes += cistern_array_bytes(array);
    return array;
}

static bool build(struct cistern_model *model)
{
    if (model->shape.type == CISTERN_DENSE) {
        model->centre = cistern_model_allocate(model, cistern_padded_dim(model->shape.dim) *
                                                          sizeof *model->centre);
        if (!model->centre)
            return false;
    }
    return model->family->build(model);
}

struct cistern_model cistern_model_outline(const cistern_settings *settings,
                                           const struct cistern_shape *shape, size_t n_rows)
{
    struct cistern_model model = { .refs = 1,
                                   .family = cistern_family_for(settings, n_rows),
                                   .shape = *shape,
                                   .index = settings->index,
                                   .seed = settings->seed,
                                   .isa = cistern_isa_best(),
                                   .bytes = sizeof model,
                                   .gain = 1 };

    snprintf(model.index.family, sizeof model.index.family, "%s", model.family->info.name);
    if (!model.index.reservoir)
        model.index.reservoir = CISTERN_USUAL_RESERVOIR;
    model.family->choose(&model, settings, n_rows);
    return model;
}

cistern_status cistern_model_new(struct cistern_model **out, const cistern_settings *settings,
                                 const struct cistern_shape *shape, size_t n_rows,
                                 cistern_error *err)
{
    struct cistern_model *model = malloc(sizeof *model);

    if (!model)
        return cistern_no_memory(err);
    *model = cistern_model_outline(settings, shape, n_rows);
    if (!build(model) || cistern_model_identify(model, err) != CISTERN_OK) {
        cistern_model_free(model);
        return cistern_no_memory(err);
    }
    *out = model;
    return CISTERN_OK;
}

struct cistern_model *cistern_model_share(struct cistern_model *model)
{
    cistern_ref(&model->refs);
    return model;
}

void cistern_model_free(struct cistern_model *model)
{
    if (!model || !cistern_unref(&model->refs))
        return;
    cistern_array_free(model->state);
    cistern_array_free(model->centre);
    cistern_charge_set(&model->charge, 0, nullptr);
    free(model);
}

uint32_t cistern_model_most_probes(const struct cistern_model *model)
{
    uint64_t buckets = model->index.hashes;
    uint32_t allowed = CISTERN_MIN(model->index.probes, CISTERN_MAX_PROBES);

    if (model->family->levels)
        buckets = (uint64_t)1 << model->index.hashes;
    return allowed ? (uint32_t)CISTERN_MIN(allowed, buckets) : 1;
}
