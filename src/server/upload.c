/* The batches of a streamed upload, and their commits. */
#include "server/upload.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/util.h"

enum {
    LARGEST_BATCH = 8 << 20, /* Enough that the flush to disk is a small part of a commit. */
    MEMORY_SHARE = 64        /* A batch takes at most 1/64 of the memory limit. */
};

static const double batch_seconds = 1; /* Items that trickle in wait no longer for company. */

static size_t bytes_of(const struct upload_batch *batch)
{
    return batch->items.size + batch->places.size + batch->arena.capacity;
}

/* Stores the batch, or as much of it as comes before its first bad item. */
static void *commit(void *context)
{
    const struct upload *upload = context;
    struct upload_batch *batch = upload->committing;
    struct item_list list = item_list_of(&batch->items);
    cistern_error err;

    batch->stored = 0;
    batch->status = item_list_name(list, &batch->arena, &batch->err);
    for (size_t n = batch->status == CISTERN_OK ? list.n : 0; n > 0;) {
        cistern_status status =
            cistern_upsert(upload->request->db, upload->request->name, list.items, n, &err);

        if (status == CISTERN_OK) {
            batch->stored = n;
            break;
        }
        batch->status = status;
        batch->err = err;
        n = err.item ? err.item - 1 : 0;
    }
    return nullptr;
}

static void join_committer(struct upload *upload)
{
    if (upload->threaded)
        pthread_join(upload->committer, nullptr);
    upload->threaded = false;
}

static cistern_status report(struct upload *upload, cistern_status status, uint64_t place)
{
    struct reply *reply = &upload->request->reply;

    request_locate(upload->request, "%s %" PRIu64, upload->unit, place);
    snprintf(reply->in_error, sizeof reply->in_error, ",\"%s\":%" PRIu64, upload->unit, place);
    snprintf(reply->beside_error, sizeof reply->beside_error, ",\"upserted\":%" PRIu64,
             upload->upserted);
    return status;
}

/* Waits for the commit in progress, if any, and empties its batch. */
static cistern_status await_commit(struct upload *upload)
{
    struct upload_batch *batch = upload->committing;

    if (!batch)
        return CISTERN_OK;
    join_committer(upload);
    upload->committing = nullptr;
    upload->upserted += batch->stored;
    if (batch->status != CISTERN_OK) {
        upload->request->err = batch->err;
        upload->request->refusal = REFUSAL_NONE;
        return report(upload, batch->status, ((const uint64_t *)batch->places.data)[batch->stored]);
    }
    cistern_buffer_clear(&batch->items);
    cistern_buffer_clear(&batch->places);
    cistern_arena_free(&batch->arena);
    return CISTERN_OK;
}

static cistern_status start_commit(struct upload *upload, bool in_background)
{
    CISTERN_TRY(await_commit(upload));
    upload->committing = upload->filling;
    upload->filling = &upload->batches[upload->filling == upload->batches];
    upload->threaded =
        in_background && pthread_create(&upload->committer, nullptr, commit, upload) == 0;
    if (!upload->threaded)
        commit(upload);
    return CISTERN_OK;
}

static cistern_status commit_all(struct upload *upload)
{
    CISTERN_TRY(start_commit(upload, false));
    return await_commit(upload);
}

/* A failure is left in its batch, for the request's thread to report. */
static void commit_overdue(struct upload *upload)
{
    join_committer(upload);
    if (!upload->committing || upload->committing->status == CISTERN_OK)
        start_commit(upload, true);
}

static void *keep_time(void *context)
{
    struct upload *upload = context;

    pthread_mutex_lock(&upload->lock);
    while (upload->timed && !upload->failed) {
        double now = cistern_now();
        double due = (upload->filling->items.size ? upload->filling->opened : now) + batch_seconds;

        if (due <= now) {
            commit_overdue(upload);
            due = now + batch_seconds;
        }
        struct timespec wake = { (time_t)due, (long)((due - floor(due)) * 1e9) };
        pthread_cond_clockwait(&upload->timer_stopped, &upload->lock, CLOCK_MONOTONIC, &wake);
    }
    pthread_mutex_unlock(&upload->lock);
    return nullptr;
}

void upload_end(struct upload *upload)
{
    pthread_mutex_lock(&upload->lock);
    bool timed = upload->timed;

    upload->timed = false;
    upload->ended = true;
    pthread_cond_signal(&upload->timer_stopped);
    pthread_mutex_unlock(&upload->lock);
    if (timed)
        pthread_join(upload->timer, nullptr);
}

static void cut_off(struct upload *upload)
{
    const struct request *request = upload->request;

    upload_end(upload);
    bool failed = commit_all(upload) != CISTERN_OK;
    cistern_log(&request->service->options.log,
                "an upload to \"%s\" was cut off; items stored: %" PRIu64 "%s%s", request->name,
                upload->upserted, failed ? "; " : "", failed ? request->err.message : "");
}

static void release_upload(void *state)
{
    struct upload *upload = state;

    if (!upload->ended && !upload->failed)
        cut_off(upload);
    upload_end(upload);
    join_committer(upload);
    pthread_cond_destroy(&upload->timer_stopped);
    pthread_mutex_destroy(&upload->lock);
    for (size_t i = 0; i < CISTERN_COUNT(upload->batches); i++) {
        cistern_buffer_free(&upload->batches[i].items);
        cistern_buffer_free(&upload->batches[i].places);
        cistern_arena_free(&upload->batches[i].arena);
    }
}

cistern_status upload_open(struct request *request, size_t size, const char *unit)
{
    struct upload *upload = request_state(request, size, release_upload);
    uint64_t share = cistern_get_info(request->db).max_memory / MEMORY_SHARE;

    if (!upload)
        return cistern_no_memory(&request->err);
    upload->request = request;
    upload->unit = unit;
    upload->batch_bytes = CISTERN_MIN(share, (uint64_t)LARGEST_BATCH);
    upload->filling = upload->batches;
    pthread_mutex_init(&upload->lock, nullptr);
    pthread_cond_init(&upload->timer_stopped, nullptr);
    return CISTERN_OK;
}

cistern_status upload_feed(struct request *request, upload_taker *take, cistern_text piece)
{
    struct upload *upload = request->state;

    pthread_mutex_lock(&upload->lock);
    cistern_status status = take(request, piece);

    upload->failed = status != CISTERN_OK;
    if (!upload->timed)
        upload->timed = pthread_create(&upload->timer, nullptr, keep_time, upload) == 0;
    pthread_mutex_unlock(&upload->lock);
    return status;
}

cistern_status upload_add(struct upload *upload, const cistern_item *item, uint64_t place)
{
    struct upload_batch *batch = upload->filling;

    /* The other batch is the committer's, and is taken to be as large. */
    cistern_status status =
        request_reserve(upload->request, bytes_of(batch) * (upload->committing ? 2 : 1));
    if (batch->items.size == 0)
        batch->opened = cistern_now();
    if (status == CISTERN_OK && (!cistern_buffer_append(&batch->places, &place, sizeof place) ||
                                 !cistern_buffer_append(&batch->items, item, sizeof *item)))
        status = cistern_no_memory(&upload->request->err);
    if (status != CISTERN_OK)
        return upload_fail(upload, status, place);
    return bytes_of(batch) >= upload->batch_bytes ? start_commit(upload, true) : CISTERN_OK;
}

cistern_status upload_fail(struct upload *upload, cistern_status status, uint64_t place)
{
    CISTERN_TRY(commit_all(upload));
    return report(upload, status, place);
}

cistern_status upload_finish(struct upload *upload)
{
    CISTERN_TRY(commit_all(upload));
    cistern_buffer_printf(&upload->request->reply.body, "{\"upserted\":%" PRIu64 "}\n",
                          upload->upserted);
    return CISTERN_OK;
}
