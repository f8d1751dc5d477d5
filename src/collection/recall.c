/* Measuring recall and latency on a collection's own items. */
#include <stdlib.h>

#include "collection/catalog.h"
#include "collection/cluster.h"

enum {
    DEFAULT_SAMPLES = 100
};

struct sample {
    struct cistern_place place;
    size_t n_true, n_found;
    double worst_true; /* A merit. */
    double seconds, exact_seconds;
    uint64_t touched;
};

struct trial {
    struct cistern_scope scope;
    struct cistern_request request;
    cistern_search_options options;
    struct cistern_moment *moment; /* On a node. */
    struct sample *samples;
    size_t n;
    bool exact;
};

static void record(const struct trial *trial, struct sample *sample, const cistern_answer *answer,
                   double seconds)
{
    cistern_metric metric = trial->request.scorer.metric;

    if (trial->exact) {
        sample->n_true = answer->n_matches;
        sample->worst_true =
            sample->n_true ? cistern_merit_of(metric, answer->matches[sample->n_true - 1].score)
                           : 0;
        sample->exact_seconds = seconds;
        return;
    }
    for (size_t i = 0; i < answer->n_matches; i++)
        sample->n_found += cistern_merit_of(metric, answer->matches[i].score) >= sample->worst_true;
    sample->seconds = seconds;
    sample->touched = answer->touched;
}

static cistern_status try_sample(void *context, struct cistern_worker *worker, size_t i,
                                 cistern_error *err)
{
    const struct trial *trial = context;
    struct cistern_question question =
        cistern_question_about(trial->scope.view, trial->samples[i].place);
    struct cistern_request request = trial->request;
    cistern_search_options options = trial->options;
    struct cistern_shelf shelf;
    cistern_answer answer;

    options.recall = request.recall = trial->exact ? 1 : request.recall;
    cistern_shelf_init(&shelf, trial->scope.db);
    double start = cistern_now();
    cistern_status status =
        trial->moment
            ? trial->scope.db->cluster->ask(trial->moment, &answer, &shelf, &options,
                                            question.subject, err)
            : cistern_ask(&trial->scope, &answer, &shelf, worker, &request, &question, err);

    if (status == CISTERN_OK)
        record(trial, &trial->samples[i], &answer, cistern_now() - start);
    cistern_shelf_clear(&shelf);
    return status;
}

static int by_seconds(const void *a, const void *b)
{
    double x = ((const struct sample *)a)->seconds, y = ((const struct sample *)b)->seconds;

    return (x > y) - (x < y);
}

static cistern_recall_report summarise(struct sample *samples, size_t n)
{
    cistern_recall_report report = { .samples = (uint32_t)n };
    size_t n_found = 0;

    qsort(samples, n, sizeof *samples, by_seconds);
    for (size_t i = 0; i < n; i++) {
        n_found += samples[i].n_found;
        report.expected += samples[i].n_true;
        report.mean_us += 1e6 * samples[i].seconds / (double)n;
        report.exact_mean_us += 1e6 * samples[i].exact_seconds / (double)n;
        report.touched += (double)samples[i].touched / (double)n;
    }
    report.recall = report.expected ? (double)n_found / (double)report.expected : 1;
    report.p50_us = n ? 1e6 * samples[n / 2].seconds : 0;
    report.p99_us = n ? 1e6 * samples[n * 99 / 100].seconds : 0;
    return report;
}

/* Shards work in parallel as it is, and a moment is for one thread. */
static cistern_status try_all(struct trial *trial, bool exact, cistern_error *err)
{
    trial->exact = exact;
    if (!trial->moment)
        return cistern_for_each(&trial->scope, trial->n, try_sample, trial, &trial->options.cancel,
                                err);
    for (size_t i = 0; i < trial->n; i++)
        CISTERN_TRY(try_sample(trial, nullptr, i, err));
    return CISTERN_OK;
}

/* All exact searches come first, so that none warms the cache for its own timed twin. */
static cistern_status run_trial(struct trial *trial, cistern_error *err)
{
    struct cistern_stride stride = { &trial->scope,
                                     trial->n = CISTERN_MIN(trial->n, trial->scope.count) };

    trial->samples =
        cistern_array_new(&trial->scope.db->budget, trial->n, sizeof *trial->samples, err);
    if (!trial->samples)
        return CISTERN_ENOMEM;
    for (size_t i = 0; i < trial->n; i++)
        trial->samples[i].place = cistern_stride_next(&stride);
    CISTERN_TRY(try_all(trial, true, err));
    return try_all(trial, false, err);
}

/* On a node, the scope holds the samples alone. */
static cistern_status sample_shards(struct cistern_collection *collection, void *context,
                                    cistern_error *err)
{
    struct trial *trial = context;
    struct cistern_view *view;

    CISTERN_TRY(cistern_request_for_search(&trial->request, collection, &trial->options, err));
    CISTERN_TRY(collection->db->cluster->sample(collection, &trial->moment, &view, &trial->options,
                                                trial->n, err));
    cistern_scope_over(&trial->scope, collection, view, nullptr, nullptr);
    cistern_view_free(view);
    return CISTERN_OK;
}

cistern_status cistern_measure_recall(cistern *db, cistern_recall_report *out, const char *name,
                                      uint32_t samples, const cistern_search_options *options,
                                      cistern_error *err)
{
    struct trial trial = { .options = options ? *options : (cistern_search_options){},
                           .n = samples ? samples : DEFAULT_SAMPLES };

    if (samples > CISTERN_MAX_SAMPLES)
        return cistern_fail(err, CISTERN_EINVAL, "samples is %u, but the limit is %d", samples,
                            CISTERN_MAX_SAMPLES);
    CISTERN_TRY(db->cluster ? cistern_catalog_use(db, name, sample_shards, &trial, err)
                            : cistern_open_search(db, &trial.scope, &trial.request, name, nullptr,
                                                  0, options, err));
    cistern_status status = run_trial(&trial, err);

    if (status == CISTERN_OK)
        *out = summarise(trial.samples, trial.n);
    if (trial.moment)
        db->cluster->end_moment(trial.moment);
    cistern_array_free(trial.samples);
    cistern_scope_close(&trial.scope);
    return status;
}
