/* Learning from labels, and statistics. Queries to classify go the way of searches; see search.c.
 */
#include <inttypes.h>

#include "base/util.h"
#include "server/handlers.h"

void write_forest(struct cistern_buffer *out, const cistern_forest_summary *forest)
{
    cistern_write_raw(out, "\"label\":");
    cistern_write_string(out, cistern_text_of(forest->label));
    cistern_write_raw(out, ",\"accuracy\":");
    cistern_write_double(out, forest->accuracy);
    cistern_buffer_printf(out,
                          ",\"held_out\":%" PRIu64 ",\"items\":%" PRIu64 ",\"skipped\":%" PRIu64
                          ",\"classes\":%" PRIu32 ",\"trees\":%" PRIu32 ",\"depth\":%" PRIu32
                          ",\"leaves\":%" PRIu64 ",\"model\":\"%016" PRIx64 "\"",
                          forest->held_out, forest->items, forest->skipped, forest->classes,
                          forest->trees, forest->depth, forest->leaves, forest->model);
}

cistern_status handle_train(struct request *request)
{
    const struct arguments *arguments = &request->arguments;
    cistern_train_options options = { arguments->label, arguments->trees, arguments->depth,
                                      arguments->search.filter, arguments->search.cancel };
    cistern_training_report report;

    CISTERN_TRY(cistern_train(request->db, &report, request->name, &options, &request->err));
    cistern_write_raw(&request->reply.body, "{");
    write_forest(&request->reply.body, &report.forest);
    cistern_buffer_printf(&request->reply.body, ",\"device\":\"%s\"}\n", report.device);
    return CISTERN_OK;
}

void write_classification(struct cistern_buffer *out, const cistern_verdicts *verdicts, size_t i,
                          bool explain)
{
    const cistern_verdict *verdict = &verdicts->verdicts[i];
    cistern_text best = verdict->n_votes ? verdict->votes[0].label : cistern_text_of("null");

    cistern_write_raw(out, "{\"label\":");
    cistern_buffer_append(out, best.data, best.size);
    cistern_write_raw(out, ",\"probabilities\":{");
    for (size_t at = 0; at < verdict->n_votes; at++) {
        cistern_text label = verdict->votes[at].label;
        const char *quote = label.data[0] == '"' ? "" : "\"";

        cistern_write_raw(out, at ? "," : "");
        cistern_write_raw(out, quote);
        cistern_buffer_append(out, label.data, label.size);
        cistern_write_raw(out, quote);
        cistern_write_raw(out, ":");
        cistern_write_double(out, verdict->votes[at].probability);
    }
    cistern_write_raw(out, verdicts->by_forest ? "},\"by\":\"forest\"" : "},\"by\":\"neighbours\"");
    if (explain)
        cistern_buffer_printf(out, ",\"explain\":{\"device\":\"%s\"}", verdicts->device);
    cistern_write_raw(out, "}");
}

/* ---- Statistics ---- */

static void write_doubles(struct cistern_buffer *out, const char *before, const double *values,
                          size_t n)
{
    cistern_write_raw(out, before);
    for (size_t i = 0; i < n; i++) {
        cistern_write_raw(out, i ? "," : "");
        cistern_write_double(out, values[i]);
    }
    cistern_write_raw(out, "]");
}

static void write_matrix_row(struct request *request, size_t i)
{
    const cistern_stats *stats = request->state;

    write_doubles(&request->reply.body, "[", stats->matrix + i * stats->dim, stats->dim);
}

static void write_sizes(struct cistern_buffer *out, const cistern_sizes *sizes)
{
    const struct {
        const char *before;
        double value;
    } members[] = {
        { "{\"mean\":", sizes->mean }, { ",\"min\":", sizes->min }, { ",\"p25\":", sizes->p25 },
        { ",\"p50\":", sizes->p50 },   { ",\"p75\":", sizes->p75 }, { ",\"p90\":", sizes->p90 },
        { ",\"p99\":", sizes->p99 },   { ",\"max\":", sizes->max },
    };

    cistern_write_raw(out, ",\"size\":");
    for (size_t i = 0; i < CISTERN_COUNT(members); i++) {
        cistern_write_raw(out, members[i].before);
        cistern_write_double(out, members[i].value);
    }
    cistern_write_raw(out, "}");
}

static cistern_status read_matrix(struct request *request, cistern_matrix_kind *out)
{
    const char *name = request->arguments.matrix;

    if (name && strcmp(name, "covariance") == 0)
        *out = CISTERN_COVARIANCE;
    else if (name && strcmp(name, "correlation") == 0)
        *out = CISTERN_CORRELATION;
    else if (name)
        return request_invalid(
            request, "\"matrix\" must be covariance, correlation or absent, not \"%.40s\"", name);
    return CISTERN_OK;
}

static void release_stats(void *stats)
{
    cistern_stats_free(stats);
}

cistern_status handle_stats(struct request *request)
{
    const cistern_search_options *search = &request->arguments.search;
    cistern_stats_options options = { .filter = search->filter, .cancel = search->cancel };
    struct cistern_buffer *out = &request->reply.body;
    cistern_stats *stats;

    CISTERN_TRY(read_matrix(request, &options.matrix));
    CISTERN_TRY(cistern_get_stats(request->db, &stats, request->name, &options, &request->err));
    request->state = stats;
    request->release = release_stats;
    cistern_buffer_printf(out, "{\"count\":%" PRIu64, stats->count);
    if (stats->type == CISTERN_DENSE) {
        write_doubles(out, ",\"mean\":[", stats->mean, stats->dim);
        write_doubles(out, ",\"variance\":[", stats->variance, stats->dim);
        write_doubles(out, ",\"stdev\":[", stats->stdev, stats->dim);
        write_doubles(out, ",\"median\":[", stats->median, stats->dim);
    } else if (stats->count) {
        write_sizes(out, &stats->sizes);
    }
    cistern_write_raw(out, options.matrix ? ",\"matrix\":" : "}\n");
    return options.matrix ? reply_list(request, stats->dim, write_matrix_row) : CISTERN_OK;
}
