/* Searches, and classification, whose queries come and go in the same way.
 *
 * A batch goes to the engine in slices, and each slice's matches are written before the next is
 * searched, so memory does not grow with the size of the reply. */
#include <inttypes.h>

#include "base/util.h"
#include "format/npy.h"
#include "server/handlers.h"

enum {
    SLICE_QUERIES = 1 << 16,
    SLICE_MATCHES = 1 << 20,
    SLICE_VALUES = 1 << 23, /* Of an NPY array, converted at once. */
    GUESSED_MATCHES = 256   /* For each query with a threshold and no k, until some have run. */
};

struct search {
    bool batch;
    size_t n;
    const cistern_item *queries; /* Or, if `rows` is set, made from them a slice at a time. */
    const char *rows;
    struct cistern_npy npy;
    struct cistern_buffer converted;

    cistern_verdicts *verdicts; /* Of the slice, if the request has a label. */
    size_t first, end;          /* The slice's queries. Its results are the request's. */
    size_t answer;              /* In the slice: the one being written. */
    size_t match;               /* In that answer: the next to write. */
};

static void release_search(void *state)
{
    struct search *search = state;

    cistern_buffer_free(&search->converted);
    cistern_verdicts_free(search->verdicts);
}

/* ---- Slices ---- */

static size_t slice_size(const struct request *request, size_t first)
{
    const struct search *search = request->state;
    const cistern_search_options *options = &request->arguments.search;
    const cistern_results *last = request->results;
    size_t each = options->k ? options->k : options->has_threshold ? GUESSED_MATCHES : 1;
    size_t most = CISTERN_MIN(search->n - first, (size_t)SLICE_QUERIES), found = 0;

    for (size_t i = 0; last && i < last->n_answers; i++)
        found += last->answers[i].n_matches;
    if (found > 0)
        each = CISTERN_MAX(each, found / last->n_answers);
    if (search->rows)
        most = CISTERN_MIN(most, SLICE_VALUES / search->npy.dim);
    return CISTERN_MIN(most, SLICE_MATCHES / each);
}

static cistern_status slice_queries(struct request *request, const cistern_item **out, size_t first,
                                    size_t n)
{
    struct search *search = request->state;
    size_t bytes = n * (sizeof(cistern_item) + search->npy.dim * sizeof(float));

    if (!search->rows) {
        *out = n ? search->queries + first : nullptr;
        return CISTERN_OK;
    }
    CISTERN_TRY(request_reserve(request, bytes));
    cistern_item *items = cistern_buffer_reuse(&search->converted, bytes);
    if (!items)
        return cistern_no_memory(&request->err);
    cistern_npy_items(&search->npy, items, (float *)(items + n),
                      search->rows + first * search->npy.row_bytes, n);
    *out = items;
    return CISTERN_OK;
}

static cistern_status blame_query(struct request *request, cistern_status status, size_t first)
{
    const struct search *search = request->state;

    if (status != CISTERN_OK && request->err.item && search->batch)
        request_locate_item(request, "query", first + request->err.item, (cistern_text){});
    return status;
}

static cistern_status search_slice(struct request *request, size_t first)
{
    struct search *search = request->state;
    size_t n = slice_size(request, first);
    const cistern_item *queries;

    cistern_results_free(request->results);
    request->results = nullptr;
    cistern_verdicts_free(search->verdicts);
    search->verdicts = nullptr;
    search->first = first;
    search->end = first + n;
    search->answer = 0;
    CISTERN_TRY(slice_queries(request, &queries, first, n));
    const struct arguments *arguments = &request->arguments;
    cistern_status status =
        arguments->label
            ? cistern_classify(request->db, &search->verdicts, request->name, arguments->label,
                               queries, n, &arguments->search, &request->err)
            : cistern_search(request->db, &request->results, request->name, queries, n,
                             &arguments->search, &request->err);

    return blame_query(request, status, first);
}

/* Once the reply has begun, a bad query could only cut it off. So those after the first slice are
 * checked beforehand. */
static cistern_status check_later_slices(struct request *request)
{
    const struct search *search = request->state;

    for (size_t first = slice_size(request, 0), n; first < search->n; first += n) {
        const cistern_item *queries;

        n = slice_size(request, first);
        CISTERN_TRY(cistern_check_cancel(&request->arguments.search.cancel, &request->err));
        CISTERN_TRY(slice_queries(request, &queries, first, n));
        cistern_status status =
            cistern_check_queries(request->db, request->name, queries, n, &request->err);
        CISTERN_TRY(blame_query(request, status, first));
    }
    return CISTERN_OK;
}

/* ---- The reply ---- */

static void end_answer(struct cistern_buffer *out, const cistern_answer *answer, bool explain)
{
    cistern_write_raw(out, answer->truncated ? "],\"truncated\":true" : "],\"truncated\":false");
    if (explain)
        cistern_buffer_printf(
            out, ",\"explain\":{\"path\":\"%s\",\"touched\":%" PRIu64 ",\"device\":\"%s\"}",
            answer->path, answer->touched, answer->device);
    cistern_write_raw(out, "}");
}

static unsigned parts_shown(const struct arguments *arguments)
{
    return arguments->has_include ? arguments->include : CISTERN_WITH_METADATA;
}

/* Writes one match, or the end of the answer. */
static void continue_answer(struct request *request, const cistern_answer *answer)
{
    const struct arguments *arguments = &request->arguments;
    struct cistern_buffer *out = &request->reply.body;
    struct search *search = request->state;

    if (search->match == 0)
        cistern_write_raw(out,
                          search->first + search->answer ? ",{\"matches\":[" : "{\"matches\":[");
    if (search->match == answer->n_matches) {
        end_answer(out, answer, arguments->explain);
        search->answer++;
        search->match = 0;
        return;
    }
    if (search->match > 0)
        cistern_write_raw(out, ",");
    cistern_write_match(out, &answer->matches[search->match++], parts_shown(arguments));
}

static cistern_status continue_search(struct request *request)
{
    struct search *search = request->state;

    size_t next = search->first + search->answer;

    if (next < search->end && search->verdicts) {
        cistern_write_raw(&request->reply.body, next ? "," : "");
        write_classification(&request->reply.body, search->verdicts, search->answer++,
                             request->arguments.explain);
        return CISTERN_OK;
    }
    if (next < search->end) {
        continue_answer(request, &request->results->answers[search->answer]);
        return CISTERN_OK;
    }
    if (next < search->n)
        return search_slice(request, next);
    cistern_write_raw(&request->reply.body, search->batch ? "]}\n" : "\n");
    request->reply.more = nullptr;
    return CISTERN_OK;
}

static cistern_status start_search(struct request *request, struct search plan)
{
    struct search *search = request_state(request, sizeof *search, release_search);

    if (!search)
        return cistern_no_memory(&request->err);
    *search = plan;

    unsigned shown =
        request->arguments.label ? CISTERN_WITH_METADATA : parts_shown(&request->arguments);
    request->arguments.search.omit = (shown & CISTERN_WITH_METADATA ? 0 : CISTERN_OMIT_METADATA) |
                                     (shown & CISTERN_WITH_CONTENT ? 0 : CISTERN_OMIT_CONTENT);
    CISTERN_TRY(check_later_slices(request));
    cistern_write_raw(&request->reply.body, search->batch ? "{\"results\":[" : "");
    request->reply.more = continue_search;
    return search_slice(request, 0);
}

/* ---- Handlers ---- */

/* The engine would pass over these, but whoever sent them meant something by them. */
static cistern_status check_query(struct request *request, const cistern_item *query)
{
    if (query->id.data && query->type != CISTERN_NO_TYPE)
        return request_invalid(request, "search by \"id\" or by content, not both");
    if (query->metadata.data)
        return request_invalid(request, "a query has no \"metadata\"; narrow it with \"filter\"");
    return CISTERN_OK;
}

cistern_status handle_search(struct request *request)
{
    bool batch = request->arguments.has_items;
    struct item_list list;

    CISTERN_TRY(request_items(request, &list, "queries"));
    for (size_t i = 0; i < list.n; i++) {
        cistern_status status = check_query(request, &list.items[i]);

        if (status != CISTERN_OK && batch)
            request_locate_item(request, "query", i + 1, list.items[i].id);
        CISTERN_TRY(status);
    }
    return start_search(request, (struct search){ batch, list.n, list.items });
}

cistern_status handle_search_npy(struct request *request)
{
    const struct cistern_buffer *body = &request->body;
    size_t header = CISTERN_NPY_PREFIX;
    struct cistern_npy npy;

    if (body->size >= header)
        CISTERN_TRY(cistern_npy_header_size(&header, body->data, &request->err));
    if (body->size < header)
        return request_invalid(request, "the body ends before its NPY header does");
    CISTERN_TRY(cistern_npy_parse(&npy, (cistern_text){ body->data, header }, &request->err));

    size_t bytes = body->size - header;
    if (bytes % npy.row_bytes || bytes / npy.row_bytes != npy.rows)
        return request_invalid(request,
                               "the NPY header states %" PRIu64 " rows of %zu bytes, but %zu bytes "
                               "follow it",
                               npy.rows, npy.row_bytes, bytes);
    return start_search(request,
                        (struct search){ true, npy.rows, .rows = body->data + header, .npy = npy });
}

/* A search has no label, so an empty one stands in for a missing one, which the engine refuses. */
static struct request *with_label(struct request *request)
{
    if (!request->arguments.label)
        request->arguments.label = "";
    return request;
}

cistern_status handle_classify(struct request *request)
{
    return handle_search(with_label(request));
}

cistern_status handle_classify_npy(struct request *request)
{
    return handle_search_npy(with_label(request));
}
