/* An upload of an item a line. A line is parsed where it arrives; only one that spans two pieces is
 * gathered first, in the request's body. */
#include "format/json_item.h"
#include "server/handlers.h"
#include "server/upload.h"

struct ndjson {
    struct upload upload;
    uint64_t lines; /* That have ended. */
};

cistern_status open_ndjson(struct request *request)
{
    return upload_open(request, sizeof(struct ndjson), "line");
}

/* Copies a text that borrows from the line, which is about to be overwritten. */
static void keep(struct cistern_json *json, cistern_text *text)
{
    if ((uintptr_t)text->data - (uintptr_t)json->start >= (uintptr_t)(json->end - json->start))
        return;
    char *copy = cistern_json_take(json, text->size);

    if (copy)
        text->data = memcpy(copy, text->data, text->size);
}

static cistern_status take_line(struct ndjson *ndjson, cistern_text line)
{
    struct upload *upload = &ndjson->upload;
    struct cistern_json json =
        cistern_json_begin(line, &upload->filling->arena, &upload->request->err);

    ndjson->lines++;
    if (cistern_json_peek(&json) == CISTERN_JSON_ARRAY)
        cistern_json_fail(&json, "NDJSON has an object on each line, not an array; send a list as "
                                 "JSON: {\"items\": [...]}");
    if (json.at == json.end && json.status == CISTERN_OK) /* A blank line. */
        return CISTERN_OK;

    cistern_item item = cistern_json_item(&json);
    if (cistern_json_peek(&json) == CISTERN_JSON_OBJECT)
        cistern_json_fail(&json,
                          "a second item follows on the same line; end each with LF or CRLF");
    keep(&json, &item.id);
    keep(&json, &item.content);
    keep(&json, &item.metadata);
    if (cistern_json_end(&json) != CISTERN_OK)
        return upload_fail(upload, json.status, ndjson->lines);
    return upload_add(upload, &item, ndjson->lines);
}

static cistern_status gather(struct request *request, cistern_text part)
{
    struct ndjson *ndjson = request->state;
    cistern_status status;

    if (request->body.size + part.size > SERVER_MAX_BODY)
        status = request_refuse(request, REFUSAL_TOO_LARGE, "a line is over the limit of %d MiB",
                                SERVER_MAX_BODY >> 20);
    else if (!cistern_buffer_append(&request->body, part.data, part.size))
        status = cistern_no_memory(&request->err);
    else
        status = request_reserve(request, 0);
    return status == CISTERN_OK ? status : upload_fail(&ndjson->upload, status, ndjson->lines + 1);
}

static cistern_status take_gathered(struct request *request)
{
    cistern_text line = { request->body.data, request->body.size };

    cistern_buffer_clear(&request->body);
    return take_line(request->state, line);
}

static cistern_status take_piece(struct request *request, cistern_text piece)
{
    for (const char *end; (end = memchr(piece.data, '\n', piece.size));) {
        cistern_text line = { piece.data, (size_t)(end - piece.data) };

        if (request->body.size == 0) {
            CISTERN_TRY(take_line(request->state, line));
        } else {
            CISTERN_TRY(gather(request, line));
            CISTERN_TRY(take_gathered(request));
        }
        piece = (cistern_text){ end + 1, piece.size - line.size - 1 };
    }
    return gather(request, piece);
}

cistern_status feed_ndjson(struct request *request, cistern_text piece)
{
    return upload_feed(request, take_piece, piece);
}

cistern_status handle_ndjson(struct request *request)
{
    upload_end(request->state);
    CISTERN_TRY(take_gathered(request));
    return upload_finish(request->state);
}
