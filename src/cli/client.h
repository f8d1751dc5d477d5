/* Requests to one collection of a daemon, over one connection. */
#ifndef CISTERN_CLI_CLIENT_H
#define CISTERN_CLI_CLIENT_H

#include <cistern.h>

#include "base/http_client.h"

/* Start it zeroed, and set the first three. */
struct cli_client {
    const char *url;    /* Of the daemon. */
    const char *key;    /* May be NULL. */
    const char *cacert; /* May be NULL. */

    struct cistern_http_client http;
    char curl_error[CURL_ERROR_SIZE];
};

struct cli_request {
    const char *method;
    const char *collection;
    const char *tail; /* What follows the collection's name in the path. */
    const char *content_type;
    cistern_text body;
};

/* What the daemon says of a body of lines that it refuses; else zero. */
struct cli_refusal {
    uint64_t line;
    uint64_t upserted;
};

/* The request must be safe to repeat: it is sent again, for about a minute, while the daemon
 * answers 503. CISTERN_EINVAL means that the daemon refused the content. */
cistern_status cli_client_send(struct cli_client *client, struct cli_refusal *refusal,
                               const struct cli_request *request, cistern_error *err);
void cli_client_free(struct cli_client *client);

#endif
