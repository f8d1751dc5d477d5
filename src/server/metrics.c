/* /metrics, in Prometheus's text format. Label values are route and collection names, which need no
 * escapes. */
#include "server/metrics.h"

#include <math.h>
#include <stdlib.h>

#include "base/util.h"
#include "cluster/cluster.h"
#include "server/handlers.h"
#include "server/routes.h"

static const double bounds[METRICS_BUCKETS] = { 0.0001, 0.00025, 0.0005,  0.001, 0.0025,
                                                0.005,  0.01,    0.025,   0.1,   0.5,
                                                2.5,    10,      INFINITY };

void metrics_record(struct metrics *metrics, const struct route *route, unsigned status,
                    double seconds)
{
    struct route_metrics *counts =
        &metrics->routes[route ? (size_t)(route - server_routes) : server_n_routes];
    size_t bucket = 0;

    while (seconds > bounds[bucket])
        bucket++;
    counts->replies[status]++;
    counts->durations[bucket]++;
    counts->nanoseconds += (unsigned long long)(seconds * 1e9);
}

/* By Prometheus's convention, the names of counters end in _total and no others do. */
static void write_heading(struct cistern_buffer *out, const char *name, const char *help)
{
    const char *type = strstr(name, "_total")      ? "counter"
                       : strstr(name, "_duration") ? "histogram"
                                                   : "gauge";

    cistern_buffer_printf(out, "# HELP cistern_%s %s\n# TYPE cistern_%s %s\n", name, help, name,
                          type);
}

/* ---- Requests ---- */

static const char *route_label(size_t row)
{
    return row < server_n_routes ? server_routes[row].name : "unknown";
}

static void write_durations(struct cistern_buffer *out, const char *route,
                            const struct route_metrics *counts)
{
    static const char name[] = "cistern_request_duration_seconds";
    unsigned long long total = 0;

    for (size_t i = 0; i < METRICS_BUCKETS; i++) {
        total += counts->durations[i];
        cistern_buffer_printf(out, "%s_bucket{route=\"%s\",le=\"", name, route);
        if (isinf(bounds[i]))
            cistern_write_raw(out, "+Inf");
        else
            cistern_write_double(out, bounds[i]);
        cistern_buffer_printf(out, "\"} %llu\n", total);
    }
    cistern_buffer_printf(out, "%s_sum{route=\"%s\"} %.6f\n%s_count{route=\"%s\"} %llu\n", name,
                          route, (double)counts->nanoseconds * 1e-9, name, route, total);
}

static void write_requests(struct cistern_buffer *out, const struct metrics *metrics)
{
    write_heading(out, "requests_total", "Requests that have ended, by route and status.");
    for (size_t row = 0; row <= server_n_routes; row++) {
        for (unsigned status = 0; status < METRICS_STATUSES; status++) {
            unsigned long long count = metrics->routes[row].replies[status];

            if (count > 0)
                cistern_buffer_printf(out,
                                      "cistern_requests_total{route=\"%s\",status=\"%u\"} %llu\n",
                                      route_label(row), status, count);
        }
    }
    write_heading(out, "request_duration_seconds", "From a request's head to its reply's end.");
    for (size_t row = 0; row <= server_n_routes; row++)
        if (metrics->routes[row].nanoseconds > 0)
            write_durations(out, route_label(row), &metrics->routes[row]);
}

/* ---- The process ---- */

static void write_totals(struct cistern_buffer *out, const struct service *service, cistern *db)
{
    cistern_info info = cistern_get_info(db);
    const struct {
        const char *name, *help;
        unsigned long long value;
    } totals[] = {
        { "connections", "Open connections.", service->connections },
        { "requests_in_flight", "Requests in progress.", service->requests },
        { "threads", "Threads that share large jobs.", info.threads },
        { "memory_used_bytes", "Memory that counts against the limit.", info.used_memory },
        { "memory_limit_bytes", "The limit, as set by max-memory.", info.max_memory },
        { "item_memory_used_bytes", "Memory of live items and their indexes.", info.item_memory },
        { "item_memory_limit_bytes", "The most that items may take.", info.max_item_memory },
        { "device_memory_bytes", "Memory held on the OpenCL device.", info.device_memory },
        { "cpu_batches_total", "Batches that ran on the CPU.", info.cpu_batches },
        { "opencl_batches_total", "Batches that ran on the OpenCL device.", info.opencl_batches },
        { "device_fallbacks_total", "Device failures that the CPU made up for.",
          info.device_fallbacks },
        { "commits_total", "Transactions written to disk.", info.commits },
        { "merges_total", "Index segments built in the background.", info.merges },
    };

    write_heading(out, "build_info", "The version, and the vector instructions in use.");
    cistern_buffer_printf(out, "cistern_build_info{version=\"%s\",instructions=\"%s\"} 1\n",
                          cistern_version(), info.instructions);
    for (size_t i = 0; i < CISTERN_COUNT(totals); i++) {
        write_heading(out, totals[i].name, totals[i].help);
        cistern_buffer_printf(out, "cistern_%s %llu\n", totals[i].name, totals[i].value);
    }
}

/* ---- Collections ---- */

static const struct {
    const char *name, *help;
} gauges[] = {
    { "collection_items", "Items in the collection." },
    { "collection_memory_bytes", "Memory that the collection holds." },
    { "collection_optimizing", "1 while background work is due." },
    { "collection_damaged",
      "1 if the stored collection cannot be read, or did not fit in memory." },
};

/* A gauge's lines must stand together, so each gauge has a buffer of its own. */
static void write_gauges(struct cistern_buffer *lines, cistern *db, const char *name)
{
    cistern_description about = {};
    cistern_status status = cistern_describe_held(db, &about, name, nullptr);
    unsigned long long values[CISTERN_COUNT(gauges)] = { about.count, about.memory_bytes,
                                                         about.optimizing, status != CISTERN_OK };

    if (status != CISTERN_OK && status != CISTERN_EDAMAGED && status != CISTERN_ENOMEM)
        return;
    for (size_t i = 0; i < CISTERN_COUNT(gauges); i++)
        cistern_buffer_printf(&lines[i], "cistern_%s{collection=\"%s\"} %llu\n", gauges[i].name,
                              name, values[i]);
}

static cistern_status write_collections(struct cistern_buffer *out, cistern *db, cistern_error *err)
{
    struct cistern_buffer lines[CISTERN_COUNT(gauges)] = {};
    cistern_name *names;
    size_t n;

    CISTERN_TRY(cistern_list_held(db, &names, &n, err));
    for (size_t i = 0; i < n; i++)
        write_gauges(lines, db, names[i].text);
    for (size_t i = 0; i < CISTERN_COUNT(gauges); i++) {
        write_heading(out, gauges[i].name, gauges[i].help);
        cistern_buffer_append(out, lines[i].data, lines[i].size);
        out->failed |= lines[i].failed;
        cistern_buffer_free(&lines[i]);
    }
    free(names);
    return CISTERN_OK;
}

cistern_status handle_metrics(struct request *request)
{
    request->reply.type = "text/plain; version=0.0.4; charset=utf-8";
    write_totals(&request->reply.body, request->service, request->db);
    write_requests(&request->reply.body, &request->service->metrics);
    return write_collections(&request->reply.body, request->db, &request->err);
}
