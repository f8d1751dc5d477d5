/* Measuring recall and latency on a collection's own items. */
#include <stdlib.h>

#include "collection/ask.h"
#include "mix.h"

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
    struct sample *samples;
    bool exact;
};

/* One row from each of `n` equal stretches. */
static void pick(const struct trial *trial, size_t n)
{
    size_t count = trial->scope.count, passed = 0;
    struct cistern_place place = { 0 };

    for (size_t i = 0; i < n; i++) {
        size_t first = i * count / n, stride = (i + 1) * count / n - first;
        size_t wanted = first + cistern_random(count, i) % stride;

        for (; cistern_scope_seek(&trial->scope, &place) && passed < wanted; passed++)
            place.row++;
        trial->samples[i].place = place;
    }
}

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
    struct cistern_shelf shelf;
    cistern_answer answer;

    request.recall = trial->exact ? 1 : request.recall;
    cistern_shelf_init(&shelf, trial->scope.db);
    double start = cistern_now();
    cistern_status status =
        cistern_ask(&trial->scope, &answer, &shelf, worker, &request, &question, err);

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

/* All exact searches come first, so that none warms the cache for its own timed twin. */
static cistern_status run_trial(struct trial *trial, size_t n, const cistern_cancel *cancel,
                                cistern_error *err)
{
    trial->samples = cistern_array_new(&trial->scope.db->budget, n, sizeof *trial->samples, err);
    if (!trial->samples)
        return CISTERN_ENOMEM;
    pick(trial, n);
    trial->exact = true;
    CISTERN_TRY(cistern_for_each(&trial->scope, n, try_sample, trial, cancel, err));
    trial->exact = false;
    return cistern_for_each(&trial->scope, n, try_sample, trial, cancel, err);
}

cistern_status cistern_measure_recall(cistern *db, cistern_recall_report *out, const char *name,
                                      uint32_t samples, const cistern_search_options *options,
                                      cistern_error *err)
{
    struct trial trial = { 0 };

    if (samples > CISTERN_MAX_SAMPLES)
        return cistern_fail(err, CISTERN_EINVAL, "samples is %u, but the limit is %d", samples,
                            CISTERN_MAX_SAMPLES);
    CISTERN_TRY(cistern_open_search(db, &trial.scope, &trial.request, name, options, err));
    size_t n = CISTERN_MIN(samples ? samples : DEFAULT_SAMPLES, trial.scope.count);
    cistern_status status = run_trial(&trial, n, options ? &options->cancel : NULL, err);

    if (status == CISTERN_OK)
        *out = summarise(trial.samples, n);
    cistern_array_free(trial.samples);
    cistern_scope_close(&trial.scope);
    return status;
}
