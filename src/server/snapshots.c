/* Backing up and restoring a collection, as a stream of bytes. */
#include <inttypes.h>

#include "server/handlers.h"

static void release_snapshot(void *snapshot)
{
    cistern_snapshot_free(snapshot);
}

static cistern_status continue_snapshot(struct request *request)
{
    cistern_text piece;

    CISTERN_TRY(cistern_snapshot_read(request->state, &piece, &request->err));
    cistern_buffer_append(&request->reply.body, piece.data, piece.size);
    if (piece.size == 0)
        request->reply.more = nullptr;
    return CISTERN_OK;
}

cistern_status handle_snapshot(struct request *request)
{
    cistern_snapshot *snapshot;

    CISTERN_TRY(cistern_snapshot_new(request->db, &snapshot, request->name, &request->err));
    request->state = snapshot;
    request->release = release_snapshot;
    request->reply.type = "application/octet-stream";
    request->reply.more = continue_snapshot;
    return CISTERN_OK;
}

static void release_restore(void *restore)
{
    cistern_restore_free(restore);
}

/* Damage in what the client sent is no fault of the server. */
static cistern_status blame_client(cistern_status status)
{
    return status == CISTERN_EDAMAGED ? CISTERN_EINVAL : status;
}

cistern_status open_restore(struct request *request)
{
    cistern_restore *restore;

    CISTERN_TRY(cistern_restore_new(request->db, &restore, request->name,
                                    request->arguments.replace, &request->err));
    request->state = restore;
    request->release = release_restore;
    return CISTERN_OK;
}

cistern_status feed_restore(struct request *request, cistern_text piece)
{
    return blame_client(
        cistern_restore_write(request->state, piece.data, piece.size, &request->err));
}

cistern_status handle_restore(struct request *request)
{
    uint64_t count;

    CISTERN_TRY(blame_client(cistern_restore_finish(request->state, &count, &request->err)));
    cistern_buffer_printf(&request->reply.body, "{\"restored\":%" PRIu64 "}\n", count);
    return CISTERN_OK;
}
