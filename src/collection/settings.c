#include "collection/settings.h"

#include <math.h>

#include "base/error.h"
#include "base/util.h"
#include "hash/family.h"

enum {
    DEFAULT_SEED = 7411
};

cistern_status cistern_check_threshold(cistern_metric metric, double threshold, cistern_error *err)
{
    static const struct {
        double least, most;
        const char *range;
    } allowed[] = {
        [CISTERN_COSINE] = { -1, 1, "from -1 to 1" },
        [CISTERN_DOT] = { -INFINITY, INFINITY, "finite" },
        [CISTERN_EUCLIDEAN] = { 0, INFINITY, "a distance of 0 or more" },
        [CISTERN_JACCARD] = { 0, 1, "from 0 to 1" },
    };

    if (isfinite(threshold) && threshold >= allowed[metric].least &&
        threshold <= allowed[metric].most)
        return CISTERN_OK;
    return cistern_fail(err, CISTERN_EINVAL, "threshold is %g, but under %s it must be %s",
                        threshold, cistern_metric_name(metric), allowed[metric].range);
}

cistern_status cistern_settle(cistern_settings *settings, struct cistern_shape *shape,
                              cistern_error *err)
{
    CISTERN_TRY(cistern_shape_of(shape, settings, err));
    CISTERN_TRY(cistern_check_index(settings, err));
    if (settings->has_threshold)
        CISTERN_TRY(cistern_check_threshold(settings->metric, settings->threshold, err));
    if (!settings->has_seed)
        settings->seed = DEFAULT_SEED;
    settings->has_seed = true;
    return CISTERN_OK;
}

cistern_status cistern_settings_from(cistern_settings *out, const cistern_item *first,
                                     cistern_error *err)
{
    struct cistern_shape shape;

    *out = (cistern_settings){ .type = first->type };
    if (first->type == CISTERN_NO_TYPE)
        return cistern_fail(err, CISTERN_EINVAL, "an item needs a vector, sparse, set or text");
    if (first->type == CISTERN_DENSE && (!first->n_values || first->n_values > CISTERN_MAX_DIM))
        return cistern_fail(err, CISTERN_EINVAL,
                            "the vector has %zu dimensions; it needs from 1 to %d", first->n_values,
                            CISTERN_MAX_DIM);
    out->dim = first->type == CISTERN_DENSE ? (uint32_t)first->n_values : 0;
    return cistern_settle(out, &shape, err);
}

const char *cistern_disagreement(const cistern_settings *has, const cistern_settings *stated,
                                 const cistern_settings *settled)
{
    const cistern_index *own = &has->index, *index = &stated->index;
    const struct {
        const char *name;
        bool differs;
    } settings[] = {
        { "type", stated->type != has->type },
        { "dim", stated->dim != has->dim },
        { "metric", stated->metric && stated->metric != has->metric },
        { "shingle", *stated->shingle && strcmp(settled->shingle, has->shingle) != 0 },
        { "threshold",
          stated->has_threshold && (!has->has_threshold || stated->threshold != has->threshold) },
        { "seed", stated->has_seed && stated->seed != has->seed },
        { "index.family", *index->family && strcmp(index->family, own->family) != 0 },
        { "index.tables", index->tables && index->tables != own->tables },
        { "index.hashes", index->hashes && index->hashes != own->hashes },
        { "index.reservoir", index->reservoir && index->reservoir != own->reservoir },
        { "index.probes", index->probes && index->probes != own->probes },
        { "index.sparsity", index->sparsity != 0 && index->sparsity != own->sparsity },
    };

    for (size_t i = 0; i < CISTERN_COUNT(settings); i++)
        if (settings[i].differs)
            return settings[i].name;
    return nullptr;
}
