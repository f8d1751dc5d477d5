/* The HTTP daemon. It answers /healthz from the start, and the rest once it has an engine.
 *
 *     server.c    starts and stops
 *     http.c      libmicrohttpd, which no other file calls; a thread for each connection
 *     exchange.c  takes one request from its head to its reply, without sockets
 *     routes.c    the whole surface, as a table of handlers
 *
 * Call these functions from one thread at a time, with SIGPIPE blocked or ignored. */
#ifndef CISTERN_SERVER_SERVER_H
#define CISTERN_SERVER_SERVER_H

#include "base/error.h"

/* The strings must outlive the server. */
struct server_options {
    const char *listen;             /* HOST:PORT. Port 0 takes a free one. */
    const char *api_key, *read_key; /* Either may be NULL. */
    const char *tls_cert, *tls_key; /* PEM files: both, or neither. */
    unsigned timeout;               /* Seconds that a client may keep the server waiting. */
    bool log_requests;
    struct cistern_log log;
};

struct server;

cistern_status server_start(struct server **out, const struct server_options *options,
                            cistern_error *err);

/* Where others can reach it: by the host as it was given, or by this machine's name if that stands
 * for every address. */
const char *server_url(const struct server *server);

/* Makes the server ready. `db` must outlive it. */
void server_attach(struct server *server, cistern *db);

/* Takes no more requests, gives those in flight the timeout to finish, cancels what is left, and
 * frees the server. */
void server_stop(struct server *server);

#endif
