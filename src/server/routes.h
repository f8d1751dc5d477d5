/* The whole HTTP surface, as one table. */
#ifndef CISTERN_SERVER_ROUTES_H
#define CISTERN_SERVER_ROUTES_H

#include "server/request.h"

enum access {
    ACCESS_WRITE,
    ACCESS_READ,
    ACCESS_OPEN /* Needs no key, and no engine. */
};

enum body {
    BODY_NONE,
    BODY_JSON, /* Of any content type but the next two. It is read into the arguments. */
    BODY_NDJSON,
    BODY_NPY,
    BODY_BYTES /* Of any content type. */
};

struct route {
    const char *method, *path;
    const char *name; /* Unique. It labels the metrics. */
    enum access access;
    enum body body;
    const char *const *parameters; /* Those that it takes, then NULL. */
    request_step *handle;          /* Called once the whole request has come. */
    bool long_work;                /* Counts against SERVER_MAX_LONG_REQUESTS. */
    bool vital;                    /* Answered during an overload too. */

    /* For a body of any length, which is taken in pieces and not kept. */
    request_step *open;
    cistern_status (*feed)(struct request *request, cistern_text piece);
};

extern const struct route server_routes[];
extern const size_t server_n_routes;

/* Sets the request's route, and what its path names. `path` is decoded in place. */
cistern_status route_find(struct request *request, const char *method, char *path,
                          const char *content_type);

#endif
