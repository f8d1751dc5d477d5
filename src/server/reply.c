/* The replies that many routes share: long lists, and errors. */
#include "base/util.h"
#include "server/request.h"

static const struct {
    unsigned status;
    const char *code;
    const char *header, *header_value;
} problems[] = {
    [CISTERN_EINVAL] = { 400, "invalid_request" },
    [CISTERN_ENOTFOUND] = { 404, "not_found" },
    [CISTERN_ECONFLICT] = { 409, "conflict" },
    [CISTERN_ENOMEM] = { 507, "out_of_memory" },
    [CISTERN_EFULL] = { 507, "disk_full" },
    [CISTERN_EIO] = { 500, "io_error" },
    [CISTERN_EDAMAGED] = { 500, "damaged" },
    [CISTERN_EDEVICE] = { 500, "device_error" },
    [CISTERN_ECANCELLED] = { 503, "cancelled", "Retry-After", "1" },
    [CISTERN_EUNAVAILABLE] = { 503, "unavailable", "Retry-After", "1" },
    [REFUSAL_UNAUTHORIZED] = { 401, "unauthorized", "WWW-Authenticate", "Bearer" },
    [REFUSAL_FORBIDDEN] = { 403, "forbidden" },
    [REFUSAL_METHOD] = { 405, "method_not_allowed" },
    [REFUSAL_TOO_LARGE] = { 413, "too_large" },
    [REFUSAL_MEDIA_TYPE] = { 415, "unsupported_media_type" },
    [REFUSAL_UNAVAILABLE] = { 503, "unavailable", "Retry-After", "1" },
};

void reply_error(struct request *request, cistern_status status)
{
    unsigned problem = request->refusal ? (unsigned)request->refusal : (unsigned)status;
    struct reply *reply = &request->reply;

    reply->status = problems[problem].status;
    reply->type = "application/json";
    reply->more = nullptr;
    if (problem != REFUSAL_METHOD) { /* Whose Allow header the router has set. */
        reply->header = problems[problem].header;
        reply->header_value = problems[problem].header_value;
    }
    cistern_buffer_clear(&reply->body);
    cistern_buffer_printf(&reply->body,
                          "{\"error\":{\"code\":\"%s\",\"message\":", problems[problem].code);
    cistern_write_string(&reply->body, cistern_text_of(request->err.message));
    cistern_buffer_printf(&reply->body, "%s}%s}\n", reply->in_error, reply->beside_error);
}

static cistern_status continue_list(struct request *request)
{
    struct reply *reply = &request->reply;

    if (reply->next == reply->count) {
        cistern_write_raw(&reply->body, "]}\n");
        reply->more = nullptr;
        return CISTERN_OK;
    }
    if (reply->next > 0)
        cistern_write_raw(&reply->body, ",");
    reply->element(request, reply->next++);
    return CISTERN_OK;
}

cistern_status reply_list(struct request *request, size_t count, reply_element *element)
{
    cistern_write_raw(&request->reply.body, "[");
    request->reply.count = count;
    request->reply.element = element;
    request->reply.more = continue_list;
    return CISTERN_OK;
}
