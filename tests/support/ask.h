/* Takes a request through the server's exchange, as a connection would, but without a socket. */
#ifndef CISTERN_TESTS_ASK_H
#define CISTERN_TESTS_ASK_H

#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"
#include "server/exchange.h"

struct question {
    const char *method, *target, *content_type;
    cistern_text body;
    size_t piece; /* The body comes chunked, in pieces of this size; or whole, if 0. */
    cistern_cancel cancel;
};

/* The exchange once its head has come. */
static inline struct exchange *ask_begin(struct service *service, struct question question)
{
    struct exchange *exchange = exchange_new(service, question.target, question.cancel);
    char length[32];

    if (!exchange)
        abort();
    snprintf(length, sizeof length, "%zu", question.body.size);
    exchange_begin(exchange, &(struct request_head){
                                 .method = question.method,
                                 .content_type = question.content_type,
                                 .content_length = question.piece ? nullptr : length,
                                 .transfer_encoding = question.piece ? "chunked" : nullptr });
    return exchange;
}

/* Each piece is freed once it is fed, so that a sanitizer sees whoever still borrows from it. */
static inline void ask_feed(struct exchange *exchange, cistern_text body, size_t piece)
{
    for (size_t at = 0, size; body.data && at < body.size; at += size) {
        size = piece ? CISTERN_MIN(piece, body.size - at) : body.size;
        char *copy = malloc(size);

        if (!copy)
            abort();
        exchange_feed(exchange, (cistern_text){ memcpy(copy, body.data + at, size), size });
        free(copy);
    }
}

/* Puts the whole reply in `out`, followed by a NUL. Gives its status, or 0 if it was cut off. */
static inline unsigned ask(struct service *service, struct cistern_buffer *out,
                           struct question question)
{
    struct exchange *exchange = ask_begin(service, question);
    const struct reply *reply = &exchange->request.reply;
    bool more;

    ask_feed(exchange, question.body, question.piece);
    exchange_finish(exchange);
    cistern_buffer_clear(out);
    do {
        cistern_buffer_append(out, reply->body.data, reply->body.size);
        more = reply->more != nullptr;
    } while (more && exchange_refill(exchange));

    unsigned status = more ? 0 : reply->status;
    cistern_buffer_printf(out, "%s", "");
    exchange_free(exchange);
    return status;
}

#endif
