/* The route table, and finding a request's row in it. */
#include "server/routes.h"

#include "base/util.h"
#include "cluster/cluster.h"
#include "format/json_item.h"
#include "server/handlers.h"
#include "server/url.h"

#define C "/v1/collections/{name}"
#define TAKES(...) ((const char *const[]){ __VA_ARGS__, nullptr })
#define NOTHING ((const char *const[]){ nullptr })
#define QUERY "id", "vector", "sparse", "set", "text"
#define SEARCH "k", "threshold", "recall", "filter", "measure"
#define SHOWN "include", "explain"

/* clang-format off */
const struct route server_routes[] = {
    { "GET", C "/search", "search_url", ACCESS_READ, BODY_NONE,
      TAKES(QUERY, SEARCH, SHOWN), handle_search },
    { "POST", C "/search", "search", ACCESS_READ, BODY_JSON,
      TAKES(QUERY, "queries", SEARCH, SHOWN), handle_search },
    { "POST", C "/search", "search_npy", ACCESS_READ, BODY_NPY,
      TAKES(SEARCH, SHOWN), handle_search_npy },

    { "POST", C "/items", "upsert", ACCESS_WRITE, BODY_JSON,
      TAKES("items", CISTERN_ITEM_FIELDS), handle_upsert },
    { "POST", C "/items", "upsert_ndjson", ACCESS_WRITE, BODY_NDJSON,
      NOTHING, handle_ndjson, .long_work = true, .open = open_ndjson, .feed = feed_ndjson },
    { "POST", C "/items", "upsert_npy", ACCESS_WRITE, BODY_NPY,
      TAKES("first_id"), handle_npy, .long_work = true, .open = open_npy, .feed = feed_npy },
    { "GET", C "/items", "export", ACCESS_READ, BODY_NONE,
      NOTHING, handle_export, .long_work = true },
    { "GET", C "/items/{id}", "get_item", ACCESS_READ, BODY_NONE,
      NOTHING, handle_get_item },
    { "DELETE", C "/items/{id}", "delete_item", ACCESS_WRITE, BODY_NONE,
      NOTHING, handle_delete_item },
    { "POST", C "/delete", "delete", ACCESS_WRITE, BODY_JSON,
      TAKES("ids", "filter"), handle_delete },

    /* The read key allows a dry run, so the handler checks for the other. */
    { "POST", C "/dedup", "dedup", ACCESS_READ, BODY_JSON,
      TAKES("items", "threshold", "recall", "filter", "dry_run", CISTERN_ITEM_FIELDS),
      handle_dedup },
    { "GET", C "/duplicates", "duplicates", ACCESS_READ, BODY_NONE,
      TAKES("threshold", "output", "against", "filter", "recall"),
      handle_duplicates, .long_work = true },
    { "GET", C "/graph", "graph", ACCESS_READ, BODY_NONE,
      TAKES("k", "recall"), handle_graph, .long_work = true },

    { "POST", C "/hash", "hash", ACCESS_READ, BODY_JSON,
      TAKES("items", "probes", QUERY), handle_hash },
    { "POST", C "/compare", "compare", ACCESS_READ, BODY_JSON,
      TAKES("a", "b"), handle_compare },
    { "GET", C "/recall", "recall", ACCESS_READ, BODY_NONE,
      TAKES(SEARCH, "samples"), handle_recall, .long_work = true },

    { "POST", C "/train", "train", ACCESS_WRITE, BODY_JSON,
      TAKES("label", "trees", "depth", "filter"), handle_train, .long_work = true },
    { "POST", C "/classify", "classify", ACCESS_READ, BODY_JSON,
      TAKES(QUERY, "queries", SEARCH, SHOWN, "label"), handle_classify },
    { "POST", C "/classify", "classify_npy", ACCESS_READ, BODY_NPY,
      TAKES(SEARCH, SHOWN, "label"), handle_classify_npy },
    { "GET", C "/stats", "stats", ACCESS_READ, BODY_NONE,
      TAKES("matrix", "filter"), handle_stats, .long_work = true },

    { "GET", C "/snapshot", "snapshot", ACCESS_READ, BODY_NONE,
      NOTHING, handle_snapshot, .long_work = true },
    { "PUT", C "/snapshot", "restore", ACCESS_WRITE, BODY_BYTES,
      TAKES("replace"), handle_restore, .long_work = true,
      .open = open_restore, .feed = feed_restore },

    { "PUT", C, "create", ACCESS_WRITE, BODY_JSON,
      TAKES("type", "dim", "metric", "shingle", "threshold", "seed", "index"), handle_create },
    { "GET", C, "describe", ACCESS_READ, BODY_NONE, NOTHING, handle_describe },
    { "DELETE", C, "drop", ACCESS_WRITE, BODY_NONE, NOTHING, handle_drop },
    { "GET", "/v1/collections", "list", ACCESS_READ, BODY_NONE, NOTHING, handle_list },

    /* Another node has admitted the request that this is a part of. */
    { "POST", CISTERN_SHARD_PATH, "shard", ACCESS_WRITE, BODY_BYTES,
      NOTHING, handle_shard, .vital = true },

    { "GET", "/v1/info", "info", ACCESS_READ, BODY_NONE, NOTHING, handle_info },
    { "GET", "/metrics", "metrics", ACCESS_READ, BODY_NONE, NOTHING, handle_metrics, .vital = true },
    { "GET", "/healthz", "health", ACCESS_OPEN, BODY_NONE, NOTHING, handle_health },
    { "GET", "/readyz", "ready", ACCESS_OPEN, BODY_NONE, NOTHING, handle_ready },

    { "GET", "/openapi.json", "openapi", ACCESS_OPEN, BODY_NONE, NOTHING, handle_openapi },
    { "GET", "/", "console", ACCESS_OPEN, BODY_NONE, NOTHING, handle_console },
    { "GET", "/console/{file}", "console_file", ACCESS_OPEN, BODY_NONE, NOTHING, handle_console },
};
/* clang-format on */

const size_t server_n_routes = CISTERN_COUNT(server_routes);
static_assert(CISTERN_COUNT(server_routes) < METRICS_ROUTES, "the metrics need more rows");

/* Where the path's {name} and {id} begin. */
struct captures {
    char *name, *id;
};

static bool path_matches(struct captures *captures, const char *pattern, char *path)
{
    *captures = (struct captures){};
    while (*pattern && *path) {
        if (*pattern == '{' && *path != '/') {
            *(pattern[1] == 'n' ? &captures->name : &captures->id) = path;
            pattern += strcspn(pattern, "/");
            path += strcspn(path, "/");
        } else if (*pattern++ != *path++) {
            return false;
        }
    }
    return !*pattern && !*path;
}

static cistern_status decode_captures(struct request *request, struct captures captures)
{
    cistern_text name;

    if (captures.id)
        CISTERN_TRY(url_decode(&request->id, captures.id, false, &request->err));
    if (!captures.name)
        return CISTERN_OK;
    CISTERN_TRY(url_decode(&name, strsep(&captures.name, "/"), false, &request->err));
    if (strlen(name.data) < name.size)
        return request_invalid(request, "a collection's name must not hold %%00");
    request->name = name.data;
    return CISTERN_OK;
}

static bool is_type(const char *content_type, const char *type)
{
    return content_type && strcspn(content_type, "; \t") == strlen(type) &&
           strncasecmp(content_type, type, strlen(type)) == 0;
}

static bool takes_type(const struct route *route, const char *content_type)
{
    enum body body = is_type(content_type, "application/x-ndjson") ? BODY_NDJSON
                     : is_type(content_type, "application/x-npy")  ? BODY_NPY
                                                                   : BODY_JSON;

    return route->body == body || route->body == BODY_NONE || route->body == BODY_BYTES;
}

/* Says why no row matched. */
static cistern_status refuse(struct request *request, const char *method, char *path)
{
    char *allowed = cistern_arena_take(&request->arena, sizeof "GET, POST, PUT, DELETE, PATCH");
    char *end = allowed;

    if (!allowed)
        return cistern_no_memory(&request->err);
    *end = '\0';
    for (const struct route *route = server_routes; route < server_routes + server_n_routes;
         route++) {
        if (!path_matches(&(struct captures){}, route->path, path))
            continue;
        if (strcmp(route->method, method) == 0)
            return request_refuse(request, REFUSAL_MEDIA_TYPE,
                                  "%s %s does not take this Content-Type; send JSON", method,
                                  route->path);
        if (!strstr(allowed, route->method))
            end = stpcpy(stpcpy(end, end > allowed ? ", " : ""), route->method);
    }
    if (end == allowed)
        return cistern_fail(&request->err, CISTERN_ENOTFOUND, "there is no route %.200s%s", path,
                            strstr(path, "/items/") ? "; write a / in an id as %2F" : "");
    request->reply.header = "Allow";
    request->reply.header_value = allowed;
    return request_refuse(request, REFUSAL_METHOD, "this path takes %s, not %.20s", allowed,
                          method);
}

cistern_status route_find(struct request *request, const char *method, char *path,
                          const char *content_type)
{
    struct captures captures;

    if (strcmp(method, "HEAD") == 0)
        method = "GET";
    for (const struct route *route = server_routes; route < server_routes + server_n_routes;
         route++) {
        if (strcmp(route->method, method) == 0 && path_matches(&captures, route->path, path) &&
            takes_type(route, content_type)) {
            request->route = route;
            request->arguments.fields.names = route->parameters;
            return decode_captures(request, captures);
        }
    }
    return refuse(request, method, path);
}
