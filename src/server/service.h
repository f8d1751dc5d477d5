/* What all requests share. Each member is either fixed from the start or atomic. */
#ifndef CISTERN_SERVER_SERVICE_H
#define CISTERN_SERVER_SERVICE_H

#include <stdatomic.h>

#include "server/metrics.h"
#include "server/server.h"

enum {
    SERVER_MAX_BODY = 64 << 20, /* A body that is read whole, or a line of NDJSON. */
    SERVER_MAX_BATCH = 1000000, /* Items or queries in a JSON body. */
    SERVER_MAX_CONNECTIONS = 1000,
    SERVER_MAX_REQUESTS = 512,    /* In flight. */
    SERVER_MAX_LONG_REQUESTS = 64 /* Of those: uploads, streams and other long work. */
};

struct service {
    struct server_options options;
    cistern *_Atomic db; /* NULL while it loads. */
    atomic_bool stopping;
    atomic_size_t connections, requests, long_requests;
    atomic_size_t reserved; /* Bytes that requests count against the engine's memory. */
    struct metrics metrics;
};

#endif
