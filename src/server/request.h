/* A request as handlers see it, and the reply that they give. One thread uses it at a time.
 *
 * A handler returns a status, with `err` filled on failure; the error reply is written for it.
 * Whatever it leaves in the request is freed once the reply has gone. */
#ifndef CISTERN_SERVER_REQUEST_H
#define CISTERN_SERVER_REQUEST_H

#include "format/json_write.h"
#include "server/arguments.h"
#include "server/service.h"

/* Failures that HTTP has and the engine has not. They continue cistern_status. */
enum refusal {
    REFUSAL_NONE,
    REFUSAL_UNAUTHORIZED = CISTERN_EUNAVAILABLE + 1,
    REFUSAL_FORBIDDEN,
    REFUSAL_METHOD,
    REFUSAL_TOO_LARGE,
    REFUSAL_MEDIA_TYPE,
    REFUSAL_UNAVAILABLE
};

#define request_refuse(request, why, ...)                                                          \
    ((request)->refusal = (why), cistern_fail(&(request)->err, CISTERN_EINVAL, __VA_ARGS__))
#define request_invalid(request, ...) cistern_fail(&(request)->err, CISTERN_EINVAL, __VA_ARGS__)

typedef cistern_status request_step(struct request *request);
typedef void reply_element(struct request *request, size_t i);

struct reply {
    unsigned status;
    const char *type;
    const char *header, *header_value; /* One more header, if any. */
    struct cistern_buffer body;

    /* If set, it is called to add a little to `body` each time, until it clears itself. A long
     * reply is thus sent as it is made. */
    request_step *more;

    reply_element *element; /* For reply_list(). */
    size_t next, count;

    /* Further members, each after a comma: of the "error" object, and beside it. */
    char in_error[48], beside_error[48];
};

struct request {
    struct service *service;
    const struct route *route;
    cistern *db;
    const char *name; /* {name} in the path. */
    cistern_text id;  /* {id} or {file} in the path. */
    bool may_write;
    struct arguments arguments;
    struct cistern_buffer body;
    struct cistern_arena arena;
    size_t reserved;

    struct reply reply;
    enum refusal refusal;
    cistern_error err;

    /* What a handler keeps while its body comes or its reply goes. `release` may be NULL. */
    void *state;
    void (*release)(void *state);
    cistern_results *results;
};

/* Sets `db`, or refuses because the server is loading or stopping. */
cistern_status request_check_ready(struct request *request);

/* Zeroed state that lives as long as the request, and is passed to `release` first; or NULL. */
void *request_state(struct request *request, size_t size, void (*release)(void *state));

/* Counts what the request holds, and `extra` bytes more, against the engine's memory. A small
 * request counts for nothing, so that searches and deletes go on when memory is full. */
cistern_status request_reserve(struct request *request, size_t extra);
void request_free(struct request *request);

/* Starts the error's message with words such as "line 3: ". */
[[gnu::format(printf, 2, 3)]]
void request_locate(struct request *request, const char *format, ...);

/* The same for the item at `position` of a list, from 1. */
void request_locate_item(struct request *request, const char *noun, size_t position,
                         cistern_text id);

/* Passes on the status of a call on `items`, and locates the item that a failure is about. */
cistern_status request_blame(struct request *request, cistern_status status,
                             const cistern_item *items);

struct item_list {
    cistern_item *items;
    size_t n;
};

static inline struct item_list item_list_of(const struct cistern_buffer *items)
{
    return (struct item_list){ (cistern_item *)items->data, items->size / sizeof(cistern_item) };
}

/* The list that was given under `key`, or else the one bare item. */
cistern_status request_items(struct request *request, struct item_list *out, const char *key);

/* Generates the ids that are missing. */
cistern_status item_list_name(struct item_list list, struct cistern_arena *arena,
                              cistern_error *err);

/* Ends a JSON object with an array of `count` elements, after the key that the body ends in. */
cistern_status reply_list(struct request *request, size_t count, reply_element *element);

/* Replaces the reply with the error for a failure. */
void reply_error(struct request *request, cistern_status status);

#endif
