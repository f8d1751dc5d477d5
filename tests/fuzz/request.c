/* Any request gets a reply that is whole, valid JSON where it says so, and no fault of the server.
 * This covers routes, URLs, arguments and uploads. The input is "METHOD TARGET TYPE\nBODY". */
#include "support/ask.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct service service;

/* Each input meets the same two collections, and no others. */
static void reset(struct cistern_buffer *reply)
{
    static const struct question fill[] = {
        { "POST", "/v1/collections/d/items", nullptr,
          CISTERN_TEXT_OF(
              "{\"items\":[{\"id\":1,\"vector\":[1,2]},{\"id\":2,\"vector\":[2,4]}]}") },
        { "POST", "/v1/collections/t/items", nullptr,
          CISTERN_TEXT_OF("{\"id\":1,\"text\":\"red fox\",\"metadata\":{\"n\":1}}") },
    };
    cistern_options options = { .device = "cpu", .threads = 1, .max_memory = 512 << 20 };
    cistern *db = service.db;
    cistern_name *names;
    size_t n;

    if ((!db && cistern_open(&db, &options, nullptr)) || cistern_list(db, &names, &n, nullptr))
        abort();
    service.db = db;
    for (size_t i = 0; i < n; i++)
        cistern_drop(db, names[i].text, nullptr);
    free(names);
    for (size_t i = 0; i < CISTERN_COUNT(fill); i++)
        if (ask(&service, reply, fill[i]) != 200)
            abort();
}

static void check_lines(char *text)
{
    for (char *line; (line = strsep(&text, "\n")) && *line == '{';) {
        cistern_error err;
        struct cistern_json json = cistern_json_begin(cistern_text_of(line), nullptr, &err);

        cistern_json_skip(&json);
        if (cistern_json_end(&json) != CISTERN_OK && !strstr(err.message, "nests"))
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data, *end = size ? memchr(text, '\n', size) : nullptr;
    char *head = end ? strndup(text, (size_t)(end - text)) : nullptr, *rest = head;
    struct question question = { .method = strsep(&rest, " "), .piece = size % 16 };
    struct cistern_buffer reply = {};

    if (rest) {
        question.target = strsep(&rest, " ");
        question.content_type = rest;
        question.body = (cistern_text){ end + 1, (size_t)(text + size - end - 1) };
        reset(&reply);

        unsigned status = ask(&service, &reply, question);
        if (status == 0 || (status >= 500 && status != 507) || service.requests || service.reserved)
            abort();
        check_lines(reply.data);
    }
    cistern_buffer_free(&reply);
    free(head);
    return 0;
}
