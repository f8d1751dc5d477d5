/* The life of a request. Everything that can be refused by its head is, before its body is read. */
#include "server/exchange.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"
#include "format/number.h"
#include "server/access.h"
#include "server/routes.h"

enum {
    PART_BYTES = 256 << 10, /* A reply that is longer is sent in parts. */
    PARSE_FACTOR = 3        /* A body, and the numbers and strings that are lifted out of it. */
};

static const double part_seconds = 1; /* What is ready after this long is sent. */

struct exchange *exchange_new(struct service *service, const char *target, cistern_cancel cancel)
{
    size_t size = strlen(target) + 1;
    struct exchange *exchange = malloc(sizeof *exchange + size);

    if (!exchange)
        return nullptr;
    *exchange = (struct exchange){ .request = { .service = service,
                                                .arguments.search.cancel = cancel,
                                                .reply = { 200, "application/json" } } };
    memcpy(exchange->target, target, size);
    return exchange;
}

/* ---- The head ---- */

/* A proxy in front could take an ambiguous length to mean something else. */
static cistern_status read_length(struct exchange *exchange, const struct request_head *head)
{
    struct request *request = &exchange->request;

    exchange->length = UINT64_MAX;
    if (head->repeated)
        return request_invalid(request, "the header %s is given twice", head->repeated);
    if (head->garbled_length)
        return request_invalid(request, "write Content-Length or Transfer-Encoding on one line, "
                                        "with no space before its colon");
    if (head->transfer_encoding && head->content_length)
        return request_invalid(request, "give Content-Length or Transfer-Encoding, not both");
    if (head->transfer_encoding)
        return strcasecmp(head->transfer_encoding, "chunked") == 0
                   ? CISTERN_OK
                   : request_invalid(request, "the only Transfer-Encoding is chunked");
    if (!cistern_parse_integer(&exchange->length,
                               cistern_text_of(head->content_length ? head->content_length : "0")))
        return request_invalid(request, "Content-Length must be a whole number");
    return CISTERN_OK;
}

static cistern_status admit(struct exchange *exchange)
{
    struct request *request = &exchange->request;
    struct service *service = request->service;

    if (request->route->access == ACCESS_OPEN)
        return CISTERN_OK;

    /* Counted before `stopping` is read, so that whoever sets it sees every admitted request. */
    bool crowded = ++service->requests > SERVER_MAX_REQUESTS;
    if (request->route->long_work)
        crowded |= ++service->long_requests > SERVER_MAX_LONG_REQUESTS;
    exchange->admitted = true;
    CISTERN_TRY(request_check_ready(request));
    if (request->route->vital)
        return CISTERN_OK;
    if (crowded || service->connections > SERVER_MAX_CONNECTIONS)
        return request_refuse(request, REFUSAL_UNAVAILABLE,
                              "the server is at its limit of %d connections, %d requests, or %d "
                              "uploads and streams; try again",
                              SERVER_MAX_CONNECTIONS, SERVER_MAX_REQUESTS,
                              SERVER_MAX_LONG_REQUESTS);
    return CISTERN_OK;
}

/* For a body that is read whole, and has or will have `size` bytes. */
static cistern_status make_room(struct request *request, uint64_t size)
{
    if (size > 0 && request->route->body == BODY_NONE)
        return request_invalid(request, "%s %s takes no body; its options go in the URL",
                               request->route->method, request->route->path);
    if (size > SERVER_MAX_BODY)
        return request_refuse(request, REFUSAL_TOO_LARGE,
                              "the body is over the limit of %d MiB; split it, or upload items as "
                              "NDJSON or NPY, which have no limit",
                              SERVER_MAX_BODY >> 20);
    return request_reserve(request, size * PARSE_FACTOR - request->body.size);
}

/* HTTP/1.1 lets a client, as for a proxy, put the scheme and the host before the path. */
static char *path_in(char *target)
{
    int start = 0;

    (void)sscanf(target, "%*[hHtTpPsS]://%*[^/]%n", &start);
    if (start && !target[start])
        target[--start] = '/';
    return target + start;
}

static cistern_status read_head(struct exchange *exchange, const struct request_head *head)
{
    struct request *request = &exchange->request;
    char *query = exchange->target, *path = path_in(strsep(&query, "?"));

    snprintf(exchange->summary, sizeof exchange->summary, "%.10s %.140s", head->method, path);
    CISTERN_TRY(read_length(exchange, head));
    CISTERN_TRY(route_find(request, head->method, path, head->content_type));
    CISTERN_TRY(access_check(request, head));
    CISTERN_TRY(admit(exchange));
    if (head->content_encoding && strcasecmp(head->content_encoding, "identity") != 0)
        return request_refuse(request, REFUSAL_MEDIA_TYPE,
                              "Content-Encoding is not supported; send the body uncompressed");
    CISTERN_TRY(arguments_from_url(request, query));
    /* Whatever followed would be dropped, and the upload would pass for an empty one. */
    if (request->route->open && !head->content_length && !head->transfer_encoding)
        return request_invalid(request, "an upload needs Content-Length or Transfer-Encoding");
    if (request->route->open)
        return request->route->open(request);
    return head->transfer_encoding ? CISTERN_OK : make_room(request, exchange->length);
}

void exchange_begin(struct exchange *exchange, const struct request_head *head)
{
    exchange->begun = true;
    exchange->began = cistern_now();
    exchange->status = read_head(exchange, head);
}

/* ---- The body ---- */

static cistern_status keep_piece(struct request *request, cistern_text piece)
{
    CISTERN_TRY(make_room(request, request->body.size + piece.size));
    if (!cistern_buffer_append(&request->body, piece.data, piece.size))
        return cistern_no_memory(&request->err);
    return CISTERN_OK;
}

void exchange_feed(struct exchange *exchange, cistern_text piece)
{
    struct request *request = &exchange->request;

    if (exchange->status == CISTERN_OK)
        exchange->status =
            (request->route->feed ? request->route->feed : keep_piece)(request, piece);
}

/* ---- The reply ---- */

static cistern_status write_part(struct request *request)
{
    struct reply *reply = &request->reply;
    double due = cistern_now() + part_seconds;

    while (reply->more && reply->body.size < PART_BYTES && !reply->body.failed) {
        CISTERN_TRY(reply->more(request));
        if (request->route->long_work && reply->body.size > 0 && cistern_now() > due)
            break;
    }
    if (reply->body.failed)
        return cistern_no_memory(&request->err);
    /* A part of the usual size is never refused: it may report a write that has been made. */
    return reply->body.size > 2 * PART_BYTES ? request_reserve(request, 0) : CISTERN_OK;
}

static cistern_status respond(struct request *request)
{
    if (request->route->body == BODY_JSON)
        CISTERN_TRY(
            arguments_from_json(request, (cistern_text){ request->body.data, request->body.size }));
    CISTERN_TRY(request->route->handle(request));
    return write_part(request);
}

void exchange_finish(struct exchange *exchange)
{
    exchange->finished = true;
    if (exchange->status == CISTERN_OK)
        exchange->status = respond(&exchange->request);
    if (exchange->status != CISTERN_OK)
        reply_error(&exchange->request, exchange->status);
}

bool exchange_refill(struct exchange *exchange)
{
    cistern_buffer_clear(&exchange->request.reply.body);
    exchange->status = write_part(&exchange->request);
    return exchange->status == CISTERN_OK;
}

/* ---- The end ---- */

static void record(const struct exchange *exchange)
{
    const struct request *request = &exchange->request;
    struct service *service = request->service;
    unsigned status = exchange->finished ? request->reply.status : 499; /* The client left. */
    bool failed = exchange->status != CISTERN_OK;
    bool cut_off = failed && status < 400;
    double seconds = cistern_now() - exchange->began;

    metrics_record(&service->metrics, request->route, status, seconds);
    if (service->options.log_requests || cut_off || status == 500 || status == 507)
        cistern_log(&service->options.log, "%s %u %.3f ms%s%s%s", exchange->summary, status,
                    seconds * 1e3, cut_off ? ", cut off" : "", failed ? ": " : "",
                    failed ? request->err.message : "");
}

void exchange_free(struct exchange *exchange)
{
    if (!exchange)
        return;
    if (exchange->begun)
        record(exchange);
    request_free(&exchange->request);
    if (exchange->admitted && exchange->request.route->long_work)
        exchange->request.service->long_requests--;
    if (exchange->admitted)
        exchange->request.service->requests--;
    free(exchange);
}
