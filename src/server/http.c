/* Connects libmicrohttpd to exchanges. Each connection has a thread, so a slow request holds up no
 * other, and a handler may simply block. The library's epoll mode can stall, and is no faster. */
#include "server/http.h"

#include <math.h>
#include <microhttpd.h>
#include <stdlib.h>

#include "base/util.h"
#include "server/exchange.h"

enum {
    POOL_BYTES = 128 << 10, /* For each connection. It bounds the URL and headers. */
    STACK_BYTES = 4 << 20,
    SPARE_CONNECTIONS = 200, /* Past the limit, these are told 503. Further ones are reset. */
    SMALL_BODY = 64 << 10,   /* Worth reading after a refusal, to keep the connection. */
    LEAST_RATE = 4 << 10     /* Bytes a second, for a body that is read whole. */
};

/* Half-closing is how some clients end a request, so short work is never cancelled by it. */
static const double cancel_after_seconds = 0.25;

struct connection {
    struct client client;
    struct http *http;
    struct exchange *exchange; /* The request in progress, if any. */
    bool body_unread, head_only, takes_chunks;
    size_t sent; /* Of the reply's current part. */
};

static struct connection *connection_of(struct MHD_Connection *handle)
{
    return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void await_client(struct connection *connection)
{
    connection->client.deadline = cistern_now() + connection->http->service->options.timeout;
}

static void on_connection(void *context, struct MHD_Connection *handle, void **slot,
                          enum MHD_ConnectionNotificationCode event)
{
    struct http *http = context;
    struct connection *connection = *slot;

    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        int socket = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;

        *slot = connection = calloc(1, sizeof *connection);
        if (!connection) {
            shutdown(socket, SHUT_RDWR);
            return;
        }
        connection->http = http;
        connection->client.socket = socket;
        await_client(connection);
        clients_add(&http->clients, &connection->client);
        http->service->connections++;
    } else if (connection) {
        http->service->connections--;
        clients_remove(&http->clients, &connection->client);
        exchange_free(connection->exchange);
        free(connection);
    }
}

/* ---- Replying ---- */

static ssize_t on_read(void *context, uint64_t, char *out, size_t capacity)
{
    struct connection *connection = context;
    const struct reply *reply = &connection->exchange->request.reply;

    connection->client.deadline = INFINITY;
    if (connection->sent == reply->body.size && reply->more) {
        connection->sent = 0;
        if (!exchange_refill(connection->exchange)) {
            client_reset_if_unframed(&connection->client);
            return MHD_CONTENT_READER_END_WITH_ERROR;
        }
    }
    await_client(connection);

    size_t size = CISTERN_MIN(capacity, reply->body.size - connection->sent);
    if (size == 0) {
        client_set_unframed(&connection->client, false);
        return MHD_CONTENT_READER_END_OF_STREAM;
    }
    memcpy(out, reply->body.data + connection->sent, size);
    connection->sent += size;
    return (ssize_t)size;
}

static bool add_headers(struct MHD_Response *response, const struct reply *reply, bool last)
{
    return MHD_add_response_header(response, "Content-Type", reply->type) &&
           MHD_add_response_header(response, "X-Content-Type-Options", "nosniff") &&
           (!reply->header ||
            MHD_add_response_header(response, reply->header, reply->header_value)) &&
           (!last || MHD_add_response_header(response, "Connection", "close"));
}

static enum MHD_Result send_reply(struct connection *connection, struct MHD_Connection *handle)
{
    const struct service *service = connection->http->service;
    const struct reply *reply = &connection->exchange->request.reply;

    connection->client.deadline = INFINITY;
    connection->client.next_check = cistern_now() + cancel_after_seconds;
    exchange_finish(connection->exchange);
    await_client(connection);
    connection->sent = 0;
    client_set_unframed(&connection->client,
                        reply->more && !connection->takes_chunks && !connection->head_only);

    struct MHD_Response *response =
        reply->more ? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, POOL_BYTES, on_read,
                                                        connection, nullptr)
                    : MHD_create_response_from_buffer(reply->body.size, reply->body.data,
                                                      MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;

    /* The library follows even the head of a stream with a last chunk, which would be taken for the
     * start of the next reply. */
    bool last = service->stopping || service->connections > SERVER_MAX_CONNECTIONS ||
                (connection->head_only && reply->more);
    bool queued = !reply->body.failed && add_headers(response, reply, last) &&
                  MHD_queue_response(handle, reply->status, response);
    MHD_destroy_response(response);
    return queued ? MHD_YES : MHD_NO;
}

/* ---- Receiving ---- */

/* The only place where the library shows the target before it has decoded it. */
static void *on_target(void *context, const char *target, struct MHD_Connection *handle)
{
    struct http *http = context;
    struct connection *connection = connection_of(handle);

    if (!connection)
        return nullptr;
    exchange_free(connection->exchange);
    connection->exchange = exchange_new(http->service, target ? target : "",
                                        (cistern_cancel){ client_has_gone, &connection->client });
    return connection->exchange ? connection : nullptr;
}

static size_t keep_escapes(void *, struct MHD_Connection *, char *text)
{
    return strlen(text);
}

/* The library leaves a space before the colon in a header's name, and adds a folded line to it. */
static bool is_garbled(const char *name, const char *meant)
{
    size_t size = strlen(meant);

    return strncasecmp(name, meant, size) == 0 && name[size] != '\0' && name[size] != '-';
}

static enum MHD_Result on_header(void *context, enum MHD_ValueKind, const char *name,
                                 const char *value)
{
    struct request_head *head = context;
    const struct {
        const char *name, **value;
    } wanted[] = {
        { "Host", &head->host },
        { "Origin", &head->origin },
        { "Sec-Fetch-Site", &head->fetch_site },
        { "Authorization", &head->authorization },
        { "Content-Type", &head->content_type },
        { "Content-Length", &head->content_length },
        { "Content-Encoding", &head->content_encoding },
        { "Transfer-Encoding", &head->transfer_encoding },
        { "Expect", &head->expect },
    };

    if (is_garbled(name, "Content-Length") || is_garbled(name, "Transfer-Encoding"))
        head->garbled_length = true;
    for (size_t i = 0; value && i < CISTERN_COUNT(wanted); i++) {
        if (strcasecmp(name, wanted[i].name) != 0)
            continue;
        if (*wanted[i].value && strcmp(*wanted[i].value, value) != 0)
            head->repeated = wanted[i].name;
        *wanted[i].value = value;
    }
    return MHD_YES;
}

/* A reply can be queued now, which ends the connection, or after the body, but not in between. */
static enum MHD_Result take_head(struct connection *connection, struct MHD_Connection *handle,
                                 const char *method, const char *version)
{
    struct exchange *exchange = connection->exchange;
    struct request_head head = { method };

    MHD_get_connection_values(handle, MHD_HEADER_KIND, on_header, &head);
    connection->client.deadline = INFINITY;
    exchange_begin(exchange, &head);
    await_client(connection);
    connection->head_only = strcmp(method, "HEAD") == 0;
    connection->takes_chunks = strcmp(version, MHD_HTTP_VERSION_1_0) != 0;
    connection->body_unread =
        exchange->status != CISTERN_OK && (head.expect || exchange->length > SMALL_BODY);
    return connection->body_unread ? send_reply(connection, handle) : MHD_YES;
}

/* An upload may trickle, as it commits while it goes. Any other body earns its time by the byte,
 * and one that has been refused earns none. */
static void take_piece(struct connection *connection, cistern_text piece)
{
    struct exchange *exchange = connection->exchange;
    double earned = connection->client.deadline;

    connection->client.deadline = INFINITY;
    exchange_feed(exchange, piece);
    await_client(connection);
    if (exchange->status == CISTERN_OK)
        earned += (double)piece.size / LEAST_RATE;
    if (!exchange->request.state)
        connection->client.deadline = fmin(earned, connection->client.deadline);
}

static enum MHD_Result on_request(void *, struct MHD_Connection *handle, const char *,
                                  const char *method, const char *version, const char *piece,
                                  size_t *size, void **slot)
{
    struct connection *connection = *slot;

    if (!connection)
        return MHD_NO;
    if (!connection->exchange->begun)
        return take_head(connection, handle, method, version);
    if (*size == 0)
        return send_reply(connection, handle);
    take_piece(connection, (cistern_text){ piece, *size });
    *size = 0;
    return MHD_YES;
}

static void on_completed(void *, struct MHD_Connection *, void **slot,
                         enum MHD_RequestTerminationCode how)
{
    struct connection *connection = *slot;

    if (!connection)
        return;
    *slot = nullptr;
    exchange_free(connection->exchange);
    connection->exchange = nullptr;
    await_client(connection);
    if (connection->body_unread && how == MHD_REQUEST_TERMINATED_COMPLETED_OK)
        client_linger(&connection->client);
}

/* ---- Starting and stopping ---- */

cistern_status http_start(struct http *http, struct service *service, int listener,
                          const char *cert, const char *key, cistern_error *err)
{
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
    struct MHD_OptionItem tls[] = {
        { cert ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, (void *)cert },
        { MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)key },
        { MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2" },
        { MHD_OPTION_END },
    };

    http->service = service;
    CISTERN_TRY(clients_start(&http->clients, err));
    /* clang-format off */
    http->daemon = MHD_start_daemon(
        flags | (cert ? MHD_USE_TLS : 0), 0, nullptr, nullptr, on_request, http,
        MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)(SERVER_MAX_CONNECTIONS + SPARE_CONNECTIONS),
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)POOL_BYTES,
        MHD_OPTION_THREAD_STACK_SIZE, (size_t)STACK_BYTES,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, http,
        MHD_OPTION_URI_LOG_CALLBACK, on_target, http,
        MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, http,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, http,
        MHD_OPTION_ARRAY, tls,
        MHD_OPTION_END);
    /* clang-format on */
    if (http->daemon)
        return CISTERN_OK;
    if (cert)
        return cistern_fail(err, CISTERN_EINVAL,
                            "cannot start TLS: the certificate and the key must be PEM files that "
                            "belong together, and the key must have no passphrase");
    return cistern_fail(err, CISTERN_EIO, "cannot start the HTTP server");
}

void http_quiesce(struct http *http)
{
    if (http->daemon)
        MHD_quiesce_daemon(http->daemon);
}

void http_stop(struct http *http)
{
    if (http->daemon) {
        clients_reset_unframed(&http->clients);
        MHD_stop_daemon(http->daemon);
    }
    clients_stop(&http->clients);
}
