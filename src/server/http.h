/* HTTP and TLS, through libmicrohttpd. */
#ifndef CISTERN_SERVER_HTTP_H
#define CISTERN_SERVER_HTTP_H

#include "server/clients.h"

struct http {
    struct service *service;
    struct clients clients;
    struct MHD_Daemon *daemon;
};

/* Serves the listening socket, which stays the caller's unless this fails: the library then closes
 * it. `cert` and `key` are PEM, or NULL. */
cistern_status http_start(struct http *http, struct service *service, int listener,
                          const char *cert, const char *key, cistern_error *err);

/* Accepts no more connections. */
void http_quiesce(struct http *http);

/* Closes every connection, which cancels its work, and waits for that. Accepts a zeroed struct. */
void http_stop(struct http *http);

#endif
