/* Writing, fetching and deleting items by JSON. */
#include "server/access.h"
#include "server/handlers.h"

/* The items of a write, each with an id. They stay in the request's state for its reply. */
static cistern_status items_to_store(struct request *request, struct item_list *out)
{
    CISTERN_TRY(request_items(request, out, "items"));
    CISTERN_TRY(request_reserve(request, out->n * CISTERN_GENERATED_ID_SIZE));
    request->state = out->items;
    return item_list_name(*out, &request->arena, &request->err);
}

static void write_id(struct request *request, size_t i)
{
    const cistern_item *items = request->state;

    cistern_write_string(&request->reply.body, items[i].id);
}

cistern_status handle_upsert(struct request *request)
{
    struct item_list list;

    CISTERN_TRY(items_to_store(request, &list));
    cistern_status status =
        cistern_upsert(request->db, request->name, list.items, list.n, &request->err);
    CISTERN_TRY(request_blame(request, status, list.items));
    cistern_buffer_printf(&request->reply.body, "{\"upserted\":%zu,\"ids\":", list.n);
    return reply_list(request, list.n, write_id);
}

static void write_verdict(struct request *request, size_t i)
{
    const cistern_answer *answer = &request->results->answers[i];
    struct cistern_buffer *out = &request->reply.body;

    cistern_write_raw(out, "{\"id\":");
    write_id(request, i);
    if (answer->n_matches == 0) {
        cistern_write_raw(out, ",\"stored\":true}");
        return;
    }
    cistern_write_raw(out, ",\"stored\":false,\"duplicate_of\":");
    cistern_write_string(out, answer->matches[0].id);
    cistern_write_raw(out, ",\"score\":");
    cistern_write_double(out, answer->matches[0].score);
    cistern_write_raw(out, "}");
}

cistern_status handle_dedup(struct request *request)
{
    cistern_duplicate_options options = arguments_for_duplicates(&request->arguments);
    bool dry_run = request->arguments.dry_run;
    struct item_list list;

    if (!dry_run)
        CISTERN_TRY(access_check_write(request));
    CISTERN_TRY(items_to_store(request, &list));
    cistern_status status = cistern_dedup(request->db, &request->results, request->name, list.items,
                                          list.n, &options, dry_run, &request->err);
    CISTERN_TRY(request_blame(request, status, list.items));
    cistern_write_raw(&request->reply.body, "{\"results\":");
    return reply_list(request, list.n, write_verdict);
}

cistern_status handle_get_item(struct request *request)
{
    CISTERN_TRY(
        cistern_get(request->db, &request->results, request->name, request->id, &request->err));
    cistern_write_item_line(&request->reply.body, &request->results->answers[0]);
    return CISTERN_OK;
}

static cistern_status reply_deleted(struct request *request, size_t deleted)
{
    cistern_buffer_printf(&request->reply.body, "{\"deleted\":%zu}\n", deleted);
    return CISTERN_OK;
}

cistern_status handle_delete_item(struct request *request)
{
    size_t deleted;

    CISTERN_TRY(
        cistern_delete(request->db, &deleted, request->name, &request->id, 1, &request->err));
    if (deleted == 0)
        return cistern_fail(&request->err, CISTERN_ENOTFOUND, "\"%s\" has no item \"%.*s\"",
                            request->name, CISTERN_QUOTE(request->id));
    return reply_deleted(request, deleted);
}

cistern_status handle_delete(struct request *request)
{
    const struct arguments *arguments = &request->arguments;
    size_t deleted;

    if (arguments->has_ids == (arguments->search.filter.data != nullptr))
        return request_invalid(request, "give either \"ids\" or \"filter\"");
    if (arguments->has_ids)
        CISTERN_TRY(cistern_delete(request->db, &deleted, request->name,
                                   (const cistern_text *)arguments->ids.data,
                                   arguments->ids.size / sizeof(cistern_text), &request->err));
    else
        CISTERN_TRY(cistern_delete_where(request->db, &deleted, request->name,
                                         arguments->search.filter, &request->err));
    return reply_deleted(request, deleted);
}
