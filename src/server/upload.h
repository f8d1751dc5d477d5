/* Stores a stream of items in order, a batch at a time. While a second thread commits one batch,
 * the request's thread fills the other; they meet only in pthread_join(). The request's thread
 * sleeps while its client does, so a third, the timer, then commits in its place, under `lock`.
 *
 * Whatever fails, every item before the one at fault is stored and none after it, so the client
 * knows where to go on. */
#ifndef CISTERN_SERVER_UPLOAD_H
#define CISTERN_SERVER_UPLOAD_H

#include <pthread.h>

#include "server/request.h"

struct upload_batch {
    struct cistern_buffer items;  /* Of cistern_item. */
    struct cistern_buffer places; /* Of uint64_t: each item's line or row. */
    struct cistern_arena arena;   /* What the items point to. */
    double opened;                /* When the first item came. */

    /* The outcome of its commit. */
    size_t stored;
    cistern_status status;
    cistern_error err;
};

/* The first member of the request's state. */
struct upload {
    struct request *request;
    const char *unit; /* "line" or "row". */
    size_t batch_bytes;
    struct upload_batch batches[2];
    struct upload_batch *filling, *committing; /* The second is NULL while no commit is due. */
    pthread_t committer;
    bool threaded;
    uint64_t upserted;

    pthread_mutex_t lock; /* Guards all of the upload while the timer runs. */
    pthread_cond_t timer_stopped;
    pthread_t timer;
    bool timed, failed, ended;
};

/* Makes the request's state, of `size` bytes. */
cistern_status upload_open(struct request *request, size_t size, const char *unit);

/* Runs `take` on a piece of the body. Items may be added only within it, or after upload_end(). */
typedef cistern_status upload_taker(struct request *request, cistern_text piece);
cistern_status upload_feed(struct request *request, upload_taker *take, cistern_text piece);

/* Notes that the whole body has come. Without this, the upload is logged as cut off, and keeps the
 * items that came whole. */
void upload_end(struct upload *upload);

/* Adds an item whose parts lie in `filling->arena`. It may start a commit, and change `filling`. */
cistern_status upload_add(struct upload *upload, const cistern_item *item, uint64_t place);

/* Ends the upload for a fault at `place`, which the request's `err` explains. Gives `status`, or
 * that of a fault that an earlier item turns out to have. */
cistern_status upload_fail(struct upload *upload, cistern_status status, uint64_t place);

/* Commits what is left, and replies. */
cistern_status upload_finish(struct upload *upload);

#endif
