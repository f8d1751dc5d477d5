/* A libcurl handle for asking a daemon. It follows no redirect, so the key goes to one place. It is
 * linked into the program alone, so that libcistern does not need libcurl. */
#ifndef CISTERN_BASE_HTTP_CLIENT_H
#define CISTERN_BASE_HTTP_CLIENT_H

#include <curl/curl.h>

#include "base/buffer.h"

struct cistern_http_client {
    CURL *curl;
    struct cistern_buffer reply; /* Each transfer appends its body. */
    size_t longest_reply;        /* A transfer fails past this. Zero: no limit. */
};

/* `client` starts zeroed, and must not move. `key` and `trusted`, a PEM file of certificates, may
 * be NULL. False if out of memory. */
bool cistern_http_client_open(struct cistern_http_client *client, const char *key,
                              const char *trusted);

/* Accepts a zeroed struct. */
void cistern_http_client_close(struct cistern_http_client *client);

#endif
