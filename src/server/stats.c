/* A collection's statistics: by dimension, or of its items' sizes. */
#include <inttypes.h>

#include "base/util.h"
#include "server/handlers.h"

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

static void release_stats(void *stats)
{
    cistern_stats_free(stats);
}

cistern_status handle_stats(struct request *request)
{
    const cistern_search_options *search = &request->arguments.search;
    cistern_stats_options options = { request->arguments.matrix, search->filter, search->cancel };
    struct cistern_buffer *out = &request->reply.body;
    cistern_stats *stats;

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
