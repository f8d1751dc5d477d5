/* What handlers need of a request: its memory, its items, and the wording of errors. */
#include "server/request.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/util.h"

enum {
    UNCOUNTED = 1 << 20,
    RESERVE_STEP = 1 << 20
};

cistern_status request_check_ready(struct request *request)
{
    request->db = request->service->db;
    if (request->service->stopping)
        return request_refuse(request, REFUSAL_UNAVAILABLE, "the server is stopping");
    if (!request->db)
        return request_refuse(request, REFUSAL_UNAVAILABLE, "the server is still loading its data");
    return CISTERN_OK;
}

void *request_state(struct request *request, size_t size, void (*release)(void *state))
{
    request->state = cistern_arena_take(&request->arena, size);
    if (!request->state)
        return nullptr;
    request->release = release;
    return memset(request->state, 0, size);
}

cistern_status request_reserve(struct request *request, size_t extra)
{
    size_t held = request->body.size + request->arena.capacity + request->arguments.items.size +
                  request->arguments.ids.size + request->reply.body.size + extra;

    if (held <= request->reserved + UNCOUNTED || !request->db)
        return CISTERN_OK;

    size_t more = cistern_round_up(held - request->reserved, RESERVE_STEP);
    cistern_status status = cistern_reserve(request->db, more, &request->err);
    if (status == CISTERN_OK) {
        request->reserved += more;
        request->service->reserved += more;
        return CISTERN_OK;
    }

    cistern_info info = cistern_get_info(request->db);
    size_t others = request->service->reserved - request->reserved;
    if (others > 0 && info.used_memory + more <= info.max_memory + others)
        return request_refuse(request, REFUSAL_UNAVAILABLE,
                              "other requests hold the memory that this one needs; try again");
    return status;
}

void request_free(struct request *request)
{
    if (request->release)
        request->release(request->state);
    cistern_results_free(request->results);
    cistern_buffer_free(&request->arguments.items);
    cistern_buffer_free(&request->arguments.ids);
    cistern_buffer_free(&request->body);
    cistern_buffer_free(&request->reply.body);
    cistern_arena_free(&request->arena);
    if (request->reserved) {
        request->service->reserved -= request->reserved;
        cistern_release(request->db, request->reserved);
    }
}

void request_locate(struct request *request, const char *format, ...)
{
    cistern_error cause = request->err;
    char place[160];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(place, sizeof place, format, arguments);
    va_end(arguments);
    cistern_error_set(&request->err, "%s: %s", place, cause.message);
}

void request_locate_item(struct request *request, const char *noun, size_t position,
                         cistern_text id)
{
    snprintf(request->reply.in_error, sizeof request->reply.in_error, ",\"item\":%zu", position);
    if (id.size)
        request_locate(request, "%s %zu (id \"%.*s\")", noun, position, CISTERN_QUOTE(id));
    else
        request_locate(request, "%s %zu", noun, position);
}

cistern_status request_blame(struct request *request, cistern_status status,
                             const cistern_item *items)
{
    if (status != CISTERN_OK && request->err.item)
        request_locate_item(request, "item", request->err.item, items[request->err.item - 1].id);
    return status;
}

cistern_status request_items(struct request *request, struct item_list *out, const char *key)
{
    struct arguments *arguments = &request->arguments;
    bool bare = arguments->item.type != CISTERN_NO_TYPE || arguments->item.id.data;

    if (arguments->has_items && (bare || arguments->item.metadata.data))
        return request_invalid(request, "give \"%s\" or the fields of one item, not both", key);
    if (!arguments->has_items && !bare)
        return request_invalid(request,
                               "give one of \"vector\", \"sparse\", \"set\" and \"text\", or "
                               "send a list as {\"%s\": [...]}",
                               key);
    *out = bare ? (struct item_list){ &arguments->item, 1 } : item_list_of(&arguments->items);
    return CISTERN_OK;
}

cistern_status item_list_name(struct item_list list, struct cistern_arena *arena,
                              cistern_error *err)
{
    size_t missing = 0;

    for (size_t i = 0; i < list.n; i++)
        missing += !list.items[i].id.data;
    if (missing == 0)
        return CISTERN_OK;

    char *ids = cistern_arena_take(arena, missing * CISTERN_GENERATED_ID_SIZE);
    if (!ids)
        return cistern_no_memory(err);
    CISTERN_TRY(cistern_generate_ids(ids, missing, err));
    for (size_t i = 0; i < list.n; i++) {
        if (!list.items[i].id.data) {
            list.items[i].id = (cistern_text){ ids, CISTERN_GENERATED_ID_SIZE };
            ids += CISTERN_GENERATED_ID_SIZE;
        }
    }
    return CISTERN_OK;
}
