/* The table of hash families, and which of them a collection's settings allow. */
#include "hash/family.h"

#include "base/error.h"
#include "base/util.h"

enum {
    POOLER_FROM = 4096 /* Rows. Below this, learned buckets save less than choosing one costs. */
};

static const struct cistern_family *const families[] = {
    &cistern_srp,
    &cistern_minhash,
    &cistern_pooler,
    &cistern_forest,
};

const struct cistern_family *cistern_family_row(size_t i)
{
    return i < CISTERN_COUNT(families) ? families[i] : nullptr;
}

const cistern_family_info *cistern_family_at(size_t i)
{
    return i < CISTERN_COUNT(families) ? &families[i]->info : nullptr;
}

static cistern_metric metric_of(const cistern_settings *settings)
{
    if (settings->metric != CISTERN_DEFAULT_METRIC)
        return settings->metric;
    return settings->type == CISTERN_DENSE || settings->type == CISTERN_SPARSE ? CISTERN_COSINE
                                                                               : CISTERN_JACCARD;
}

const struct cistern_family *cistern_family_for(const cistern_settings *settings, size_t n_rows)
{
    const cistern_index *index = &settings->index;
    bool tuned =
        index->tables || index->hashes || index->reservoir || index->probes || index->sparsity != 0;

    for (size_t i = 0; i < CISTERN_COUNT(families); i++)
        if (strncmp(index->family, families[i]->info.name, sizeof index->family) == 0)
            return families[i];
    if (index->family[0])
        return nullptr;
    if (metric_of(settings) == CISTERN_JACCARD)
        return &cistern_minhash;
    if (settings->type == CISTERN_DENSE && !tuned && n_rows >= POOLER_FROM)
        return &cistern_pooler;
    return &cistern_srp;
}

static cistern_status check_parameter(const cistern_family_info *family, const char *name,
                                      double value, cistern_error *err)
{
    if (value == 0)
        return CISTERN_OK;
    for (size_t i = 0; i < family->n_parameters; i++) {
        const cistern_parameter *parameter = &family->parameters[i];

        if (strcmp(parameter->name, name) != 0)
            continue;
        if (value >= parameter->least && value <= parameter->most)
            return CISTERN_OK;
        return cistern_fail(err, CISTERN_EINVAL,
                            "index.%s is %.10g, but the %s family takes %.10g to %.10g", name,
                            value, family->name, parameter->least, parameter->most);
    }
    return cistern_fail(err, CISTERN_EINVAL, "the %s family has no index.%s; leave it out",
                        family->name, name);
}

cistern_status cistern_check_index(const cistern_settings *settings, cistern_error *err)
{
    const cistern_index *index = &settings->index;
    const struct cistern_family *family = cistern_family_for(settings, 0);
    cistern_metric metric = metric_of(settings);

    if (!family)
        return cistern_fail(err, CISTERN_EINVAL,
                            "index.family is \"%.*s\", but must be srp, minhash or pooler",
                            (int)sizeof index->family, index->family);
    if (family->needs_labels)
        return cistern_fail(err, CISTERN_EINVAL,
                            "index.family cannot be %s, which learns from labels; leave it out, "
                            "and train once there are items",
                            family->info.name);
    if (!(family->info.types >> settings->type & 1) || !(family->metrics >> metric & 1)) {
        cistern_settings plain = { .type = settings->type, .metric = metric };

        return cistern_fail(err, CISTERN_EINVAL,
                            "index.family %s does not take %s items under %s; use %s",
                            family->info.name, cistern_type_name(settings->type),
                            cistern_metric_name(metric), cistern_family_for(&plain, 0)->info.name);
    }
    CISTERN_TRY(check_parameter(&family->info, "tables", index->tables, err));
    CISTERN_TRY(check_parameter(&family->info, "hashes", index->hashes, err));
    CISTERN_TRY(check_parameter(&family->info, "reservoir", index->reservoir, err));
    CISTERN_TRY(check_parameter(&family->info, "probes", index->probes, err));
    return check_parameter(&family->info, "sparsity", index->sparsity, err);
}
