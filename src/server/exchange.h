/* One request, from its head to the end of its reply, apart from any socket. Call in this order:
 * new, begin, feed for each piece of the body, finish, refill while `request.reply.more` is set,
 * free. Free may come at any point. After a failure the steps do nothing, but finish writes the
 * error. */
#ifndef CISTERN_SERVER_EXCHANGE_H
#define CISTERN_SERVER_EXCHANGE_H

#include "server/request.h"

/* Headers that are absent are NULL. */
struct request_head {
    const char *method;
    const char *host, *origin, *fetch_site, *authorization;
    const char *content_type, *content_length, *content_encoding, *transfer_encoding, *expect;
    const char *repeated; /* The name of one of these that came twice. */
    bool garbled_length;  /* A header about the body's length is malformed. */
};

struct exchange {
    struct request request;
    cistern_status status;
    uint64_t length; /* Of the body. UINT64_MAX if it is not stated, or not to be trusted. */
    bool begun, admitted, finished;
    double began;
    char summary[160]; /* For the log: the method and the path, never the query. */
    char target[];
};

/* `target` is the path and query as they came. NULL if out of memory. */
struct exchange *exchange_new(struct service *service, const char *target, cistern_cancel cancel);
void exchange_begin(struct exchange *exchange, const struct request_head *head);
void exchange_feed(struct exchange *exchange, cistern_text piece);

/* Leaves the reply, or its first part, in `request.reply`. */
void exchange_finish(struct exchange *exchange);

/* Replaces the reply's body with its next part. False if the reply must be cut off. */
bool exchange_refill(struct exchange *exchange);
void exchange_free(struct exchange *exchange);

#endif
