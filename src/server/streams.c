/* The routes that walk a whole collection and reply in NDJSON. */
#include "server/handlers.h"

struct stream {
    cistern_cursor *cursor;
    cistern_line_writer *write;
};

static void release_stream(void *state)
{
    cistern_cursor_free(((struct stream *)state)->cursor);
}

static cistern_status continue_stream(struct request *request)
{
    struct stream *stream = request->state;
    const cistern_answer *answer;

    CISTERN_TRY(cistern_next(stream->cursor, &answer, &request->err));
    if (answer)
        stream->write(&request->reply.body, answer);
    else
        request->reply.more = nullptr;
    return CISTERN_OK;
}

/* Takes over the cursor. */
static cistern_status reply_lines(struct request *request, cistern_cursor *cursor,
                                  cistern_line_writer *write)
{
    struct stream *stream = request_state(request, sizeof *stream, release_stream);

    if (!stream) {
        cistern_cursor_free(cursor);
        return cistern_no_memory(&request->err);
    }
    *stream = (struct stream){ cursor, write };
    request->reply.type = "application/x-ndjson";
    request->reply.more = continue_stream;
    return CISTERN_OK;
}

cistern_status handle_export(struct request *request)
{
    cistern_cursor *cursor;

    CISTERN_TRY(cistern_export(request->db, &cursor, request->name, &request->err));
    return reply_lines(request, cursor, cistern_write_item_line);
}

cistern_status handle_graph(struct request *request)
{
    cistern_cursor *cursor;

    CISTERN_TRY(cistern_graph(request->db, &cursor, request->name, &request->arguments.search,
                              &request->err));
    return reply_lines(request, cursor, cistern_write_graph_line);
}

cistern_status handle_duplicates(struct request *request)
{
    cistern_duplicate_options options = arguments_for_duplicates(&request->arguments);
    const char *against = request->arguments.against;
    enum output output = request->arguments.output;
    cistern_cursor *cursor;

    if (output == OUTPUT_PAIRS || (output == OUTPUT_DEFAULT && against)) {
        CISTERN_TRY(
            cistern_pairs(request->db, &cursor, request->name, against, &options, &request->err));
        return reply_lines(request, cursor, cistern_write_pair_lines);
    }
    if (against)
        return request_invalid(request, "with \"against\", \"output\" must be pairs");
    CISTERN_TRY(cistern_groups(request->db, &cursor, request->name, &options, &request->err));
    return reply_lines(request, cursor, cistern_write_group_line);
}
