/* Looking inside: an item's bucket keys, why two items match, and the recall that searches get. */
#include <inttypes.h>
#include <stdlib.h>

#include "server/handlers.h"

static void write_keys(struct request *request, size_t i)
{
    const cistern_hashes *hashes = request->state;
    size_t each = (size_t)hashes->tables * hashes->probes;

    cistern_write_integers(&request->reply.body, hashes->keys + i * each, each);
}

cistern_status handle_hash(struct request *request)
{
    struct item_list list;
    cistern_hashes *hashes;

    CISTERN_TRY(request_items(request, &list, "items"));
    cistern_status status = cistern_hash(request->db, &hashes, request->name, list.items, list.n,
                                         request->arguments.probes, &request->err);
    CISTERN_TRY(request_blame(request, status, list.items));
    request->state = hashes;
    request->release = free;
    CISTERN_TRY(
        request_reserve(request, list.n * hashes->tables * hashes->probes * sizeof(uint32_t)));

    /* The model is a string, as many JSON readers would round a number of 64 bits. */
    cistern_buffer_printf(&request->reply.body,
                          "{\"model\":\"%016" PRIx64 "\",\"device\":\"%s\",\"tables\":%" PRIu32
                          ",\"probes\":%" PRIu32 ",\"hashes\":",
                          hashes->model, hashes->device, hashes->tables, hashes->probes);
    return reply_list(request, list.n, write_keys);
}

static void write_comparison(struct cistern_buffer *out, const cistern_comparison *comparison)
{
    cistern_write_raw(out, "{\"score\":");
    cistern_write_double(out, comparison->score);
    if (comparison->shared.data || comparison->only_a.data || comparison->only_b.data) {
        cistern_write_raw(out, ",\"shared\":");
        cistern_write_members(out, comparison->shared);
        cistern_write_raw(out, ",\"only_a\":");
        cistern_write_members(out, comparison->only_a);
        cistern_write_raw(out, ",\"only_b\":");
        cistern_write_members(out, comparison->only_b);
    }
    cistern_write_raw(out, "}\n");
}

cistern_status handle_compare(struct request *request)
{
    const cistern_item *a = &request->arguments.a, *b = &request->arguments.b;
    cistern_comparison *comparison;

    if ((!a->type && !a->id.data) || (!b->type && !b->id.data))
        return request_invalid(request, "give both \"a\" and \"b\", each with an id or content");

    cistern_status status =
        cistern_compare(request->db, &comparison, request->name, a, b, &request->err);
    if (status != CISTERN_OK && request->err.item)
        request_locate(request, "\"%c\"", request->err.item == 1 ? 'a' : 'b');
    CISTERN_TRY(status);
    write_comparison(&request->reply.body, comparison);
    free(comparison);
    return CISTERN_OK;
}

cistern_status handle_recall(struct request *request)
{
    struct cistern_buffer *out = &request->reply.body;
    cistern_recall_report report;

    CISTERN_TRY(cistern_measure_recall(request->db, &report, request->name,
                                       request->arguments.samples, &request->arguments.search,
                                       &request->err));
    cistern_write_raw(out, "{\"recall\":");
    cistern_write_double(out, report.recall);
    cistern_buffer_printf(out,
                          ",\"samples\":%" PRIu32 ",\"expected\":%" PRIu64 ",\"touched\":%.1f,"
                          "\"latency_us\":{\"mean\":%.1f,\"p50\":%.1f,\"p99\":%.1f,"
                          "\"exact_mean\":%.1f}}\n",
                          report.samples, report.expected, report.touched, report.mean_us,
                          report.p50_us, report.p99_us, report.exact_mean_us);
    return CISTERN_OK;
}
