/* An upload of a NumPy array: the header's prefix, the header, then the rows. Each is read where it
 * arrives; only one that spans two pieces is gathered first, in the request's body. */
#include <inttypes.h>

#include "base/util.h"
#include "format/npy.h"
#include "format/number.h"
#include "server/handlers.h"
#include "server/upload.h"

struct array {
    struct upload upload;
    size_t header_size;     /* 0 until the prefix has come. */
    struct cistern_npy npy; /* Zero until the header has. */
    uint64_t row;           /* The next. */
};

cistern_status open_npy(struct request *request)
{
    return upload_open(request, sizeof(struct array), "row");
}

/* Moves bytes from the piece to the body until that has `size`. */
static cistern_status gather(struct request *request, cistern_text *piece, size_t size)
{
    size_t moved = CISTERN_MIN(piece->size, size - request->body.size);

    if (!cistern_buffer_append(&request->body, piece->data, moved))
        return cistern_no_memory(&request->err);
    *piece = (cistern_text){ piece->data + moved, piece->size - moved };
    return CISTERN_OK;
}

static cistern_status take_header(struct request *request, cistern_text *piece)
{
    struct array *array = request->state;
    size_t size = array->header_size ? array->header_size : CISTERN_NPY_PREFIX;

    CISTERN_TRY(gather(request, piece, size));
    if (request->body.size < size)
        return CISTERN_OK;
    if (!array->header_size)
        return cistern_npy_header_size(&array->header_size, request->body.data, &request->err);

    cistern_buffer_clear(&request->body);
    CISTERN_TRY(
        cistern_npy_parse(&array->npy, (cistern_text){ request->body.data, size }, &request->err));
    if (array->npy.rows > 0 && array->npy.rows - 1 > UINT64_MAX - request->arguments.first_id)
        return request_invalid(request, "with this \"first_id\" the last id would pass 2^64");
    return CISTERN_OK;
}

static cistern_status take_row(struct request *request, const char *bytes)
{
    struct array *array = request->state;
    struct cistern_arena *arena = &array->upload.filling->arena;
    float *values = cistern_arena_take(arena, array->npy.dim * sizeof *values);
    cistern_text id = {};
    cistern_item item;

    if (request->arguments.has_first_id) {
        char digits[CISTERN_NUMBER_ROOM];
        char *end = cistern_print_integer(digits, request->arguments.first_id + array->row);

        id.size = (size_t)(end - digits);
        id.data = cistern_arena_copy(arena, digits, id.size);
    }
    if (!values || (id.size && !id.data))
        return upload_fail(&array->upload, cistern_no_memory(&request->err), array->row);
    cistern_npy_items(&array->npy, &item, values, bytes, 1);
    item.id = id;
    return upload_add(&array->upload, &item, array->row++);
}

static cistern_status take_next(struct request *request, cistern_text *piece)
{
    struct array *array = request->state;
    size_t size = array->npy.row_bytes;

    if (size == 0)
        return take_header(request, piece);
    if (array->row == array->npy.rows)
        return upload_fail(&array->upload,
                           request_invalid(request,
                                           "more follows the %" PRIu64 " rows that the "
                                           "NPY header states",
                                           array->npy.rows),
                           array->row);
    if (request->body.size == 0 && piece->size >= size) {
        *piece = (cistern_text){ piece->data + size, piece->size - size };
        return take_row(request, piece->data - size);
    }

    cistern_status status = gather(request, piece, size);
    if (status != CISTERN_OK)
        return upload_fail(&array->upload, status, array->row);
    if (request->body.size < size)
        return CISTERN_OK;
    cistern_buffer_clear(&request->body);
    return take_row(request, request->body.data);
}

static cistern_status take_piece(struct request *request, cistern_text piece)
{
    while (piece.size > 0)
        CISTERN_TRY(take_next(request, &piece));
    return CISTERN_OK;
}

cistern_status feed_npy(struct request *request, cistern_text piece)
{
    return upload_feed(request, take_piece, piece);
}

cistern_status handle_npy(struct request *request)
{
    struct array *array = request->state;

    upload_end(&array->upload);
    if (array->npy.row_bytes == 0)
        return request_invalid(request, "the body ends before its NPY header does");
    if (array->row < array->npy.rows)
        return upload_fail(&array->upload,
                           request_invalid(request,
                                           "the body ends here, but the NPY header states "
                                           "%" PRIu64 " rows",
                                           array->npy.rows),
                           array->row);
    return upload_finish(&array->upload);
}
