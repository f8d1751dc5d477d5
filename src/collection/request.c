#include "collection/request.h"

#include "collection/catalog.h"
#include "collection/settings.h"

enum {
    DEFAULT_K = 10
};

static constexpr double DEFAULT_JACCARD_THRESHOLD = 0.8;

/* A forest makes each item the set of its leaves, and counts those that two share exactly. */
static cistern_status request_by_forest(struct cistern_request *request, cistern_error *err)
{
    request->scorer.metric = CISTERN_JACCARD;
    request->recall = 1;
    if (request->has_threshold && !(request->threshold >= 0 && request->threshold <= 1))
        return cistern_fail(err, CISTERN_EINVAL,
                            "threshold is %g, but by the forest it must be from 0 to 1",
                            request->threshold);
    return CISTERN_OK;
}

cistern_status cistern_request_for_search(struct cistern_request *out,
                                          const struct cistern_collection *collection,
                                          const cistern_search_options *options, cistern_error *err)
{
    double usual_recall = options->has_threshold ? 0.99 : 0.95;
    /* One past the cap shows that there were more. */
    size_t usual_k = options->has_threshold ? CISTERN_MAX_MATCHES + 1 : DEFAULT_K;

    *out = (struct cistern_request){
        .scorer = collection->scorer,
        .k = options->k ? options->k : usual_k,
        .has_threshold = options->has_threshold,
        .threshold = options->threshold,
        .recall = options->recall != 0 ? options->recall : usual_recall,
    };
    out->scorer.containment = options->measure == CISTERN_CONTAINMENT;
    if (options->k > CISTERN_MAX_K)
        return cistern_fail(err, CISTERN_EINVAL, "k is %u, but the limit is %d", options->k,
                            CISTERN_MAX_K);
    if (!(out->recall > 0 && out->recall <= 1))
        return cistern_fail(err, CISTERN_EINVAL,
                            "recall is %g, but it must be above 0 and at most 1", out->recall);
    if (options->measure == CISTERN_BY_FOREST)
        return request_by_forest(out, err);
    if (out->scorer.containment && !cistern_counts_tokens(&out->scorer))
        return cistern_fail(err, CISTERN_EINVAL,
                            "containment is for sets and text, but this collection's metric is %s",
                            cistern_metric_name(out->scorer.metric));
    return out->has_threshold ? cistern_check_threshold(out->scorer.metric, out->threshold, err)
                              : CISTERN_OK;
}

cistern_status cistern_request_for_duplicates(struct cistern_request *out,
                                              const struct cistern_collection *collection,
                                              const cistern_duplicate_options *options,
                                              cistern_error *err)
{
    const cistern_settings *settings = &collection->settings;
    cistern_search_options search = { .has_threshold = true,
                                      .threshold = DEFAULT_JACCARD_THRESHOLD,
                                      .recall = options->recall };

    if (options->has_threshold || settings->has_threshold)
        search.threshold = options->has_threshold ? options->threshold : settings->threshold;
    else if (settings->metric != CISTERN_JACCARD)
        return cistern_fail(err, CISTERN_EINVAL, "state a threshold: under %s there is no default",
                            cistern_metric_name(settings->metric));
    CISTERN_TRY(cistern_request_for_search(out, collection, &search, err));
    out->k = SIZE_MAX;
    return CISTERN_OK;
}

struct opening {
    struct cistern_scope *scope;
    struct cistern_request *request;
    const cistern_search_options *options;
    const cistern_item *queries;
    size_t n;
};

static cistern_status open_on(struct cistern_collection *collection, void *context,
                              cistern_error *err)
{
    const struct opening *opening = context;
    const cistern_search_options *options = opening->options;

    CISTERN_TRY(cistern_request_for_search(opening->request, collection, options, err));
    CISTERN_TRY(cistern_scope_gather(opening->scope, collection, options->filter, opening->queries,
                                     opening->n, err));

    cistern_status status = options->measure == CISTERN_BY_FOREST
                                ? cistern_scope_use_forest(opening->scope, collection, err)
                                : CISTERN_OK;
    if (status != CISTERN_OK)
        cistern_scope_close(opening->scope);
    return status;
}

cistern_status cistern_open_search(cistern *db, struct cistern_scope *scope,
                                   struct cistern_request *request, const char *name,
                                   const cistern_item *queries, size_t n,
                                   const cistern_search_options *options, cistern_error *err)
{
    static const cistern_search_options defaults;
    struct opening opening = { scope, request, options ? options : &defaults, queries, n };

    return cistern_catalog_use(db, name, open_on, &opening, err);
}
