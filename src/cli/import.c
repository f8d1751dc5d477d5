/* cistern import: sends files' records to a daemon, as NDJSON.
 *
 * Every item goes with an id that depends only on the files, so a request may be repeated, and so
 * may the whole import. */
#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <nettle/base64.h>

#include "base/error.h"
#include "base/util.h"
#include "cli/client.h"
#include "cli/id_set.h"
#include "cli/job.h"
#include "format/json.h"
#include "format/json_write.h"

enum {
    BATCH_RECORDS = 1 << 16,
    BATCH_BYTES = 16 << 20
};

struct import {
    struct cli_job job;
    struct cli_client client;
    const char *collection;
    struct cli_id_set ids;
    struct cistern_buffer body;
    uint64_t n_stored;
};

/* ---- Items as lines ---- */

/* Base64 is a third the size of decimal numbers, and far quicker to write and read. */
static void write_vector(struct cistern_buffer *out, const cistern_item *item)
{
    size_t size = item->n_values * sizeof *item->values;

    cistern_write_raw(out, ",\"vector\":\"");
    char *text = cistern_buffer_extend(out, BASE64_ENCODE_RAW_LENGTH(size));
    if (text)
        base64_encode_raw(text, size, (const uint8_t *)item->values);
    cistern_write_raw(out, "\"");
}

/* A table's metadata with every cell as text. Whether a cell is a number depends on the rest of its
 * column, and mending one row must not change the ids of the others. */
static void write_cells(struct cistern_buffer *out, cistern_text metadata)
{
    struct cistern_json json = cistern_json_begin(metadata, nullptr, nullptr);

    cistern_json_enter(&json, CISTERN_JSON_OBJECT, "metadata");
    for (const char *start = json.at; cistern_json_member(&json, nullptr); start = json.at) {
        const char *quote = cistern_json_peek(&json) == CISTERN_JSON_NUMBER ? "\"" : "";
        cistern_text value = cistern_json_skip(&json);

        cistern_buffer_append(out, start, (size_t)(value.data - start));
        cistern_write_raw(out, quote);
        cistern_buffer_append(out, value.data, value.size);
        cistern_write_raw(out, quote);
    }
}

/* The hash is of the metadata and of the content as it is sent, from `start` on, so it does not
 * depend on line ends or quoting. Changing how they are written would change the ids, and a
 * repeated import would store them twice. */
static void write_made_id(struct cistern_buffer *out, size_t start,
                          const struct cistern_file_record *record)
{
    size_t end = out->size;

    if (record->cells && record->item.metadata.size)
        write_cells(out, record->item.metadata);
    else
        cistern_write_parts(out, &record->item, CISTERN_WITH_METADATA);

    XXH128_hash_t hash = XXH3_128bits(out->data + start, out->size - start);
    out->size = end;
    cistern_buffer_printf(out, "\"%" PRIu64 "-%016" PRIx64 "%016" PRIx64 "\"", record->row,
                          hash.high64, hash.low64);
}

static cistern_status write_line(struct import *import, const struct cistern_file_record *record,
                                 cistern_error *err)
{
    struct cistern_buffer *out = &import->body;
    const cistern_item *item = &record->item;
    size_t start = out->size;

    if (item->id.data)
        CISTERN_TRY(cli_id_set_add(&import->ids, item->id, err));
    if (item->type == CISTERN_DENSE)
        write_vector(out, item);
    else
        cistern_write_parts(out, item, CISTERN_WITH_CONTENT);
    cistern_write_raw(out, ",\"id\":");
    if (out->failed)
        return cistern_no_memory(err);

    out->data[start] = '{'; /* In place of the first comma. */
    if (item->id.data)
        cistern_write_string(out, item->id);
    else
        write_made_id(out, start, record);
    cistern_write_parts(out, item, CISTERN_WITH_METADATA);
    cistern_write_raw(out, "}\n");
    return CISTERN_OK;
}

/* ---- Requests ---- */

static cistern_status send_body(struct import *import, struct cli_refusal *refusal,
                                struct cli_request request, cistern_error *err)
{
    if (import->body.failed)
        return cistern_no_memory(err);
    request.collection = import->collection;
    request.body = (cistern_text){ import->body.data, import->body.size };
    import->body.size = 0;
    return cli_client_send(&import->client, refusal, &request, err);
}

/* Without settings to state, the first write creates the collection. */
static cistern_status create(struct import *import, cistern_error *err)
{
    struct cli_job *job = &import->job;
    struct cistern_buffer *out = &import->body;

    if (!job->metric && !job->shingle)
        return CISTERN_OK;
    cistern_buffer_printf(out, "{\"type\":\"%s\"", cistern_type_name(job->settings.type));
    if (job->settings.dim)
        cistern_buffer_printf(out, ",\"dim\":%" PRIu32, job->settings.dim);
    if (job->metric)
        cistern_buffer_printf(out, ",\"metric\":\"%s\"", cistern_metric_name(job->settings.metric));
    if (job->shingle) {
        cistern_write_raw(out, ",\"shingle\":");
        cistern_write_string(out, cistern_text_of(job->shingle));
    }
    cistern_write_raw(out, "}");

    struct cli_request request = { "PUT", .tail = "", .content_type = "application/json" };
    cistern_status status = send_body(import, &(struct cli_refusal){}, request, err);
    job->misused = status == CISTERN_EINVAL;
    return status;
}

/* Sends the lines that were written for the batch's first `n` records. */
static cistern_status send_lines(struct import *import, const struct cli_batch *batch, size_t n,
                                 cistern_error *err)
{
    struct cli_request request = { "POST", .tail = "/items",
                                   .content_type = "application/x-ndjson" };
    struct cli_refusal refusal = {};
    uint64_t n_lines = 0;

    if (import->body.size == 0 && !import->body.failed)
        return CISTERN_OK;
    cistern_status status = send_body(import, &refusal, request, err);
    for (size_t i = 0; i < n; i++)
        if (batch->records[i].item.type && ++n_lines == refusal.line)
            cli_source_blame(import->job.sources, batch, i, err);
    import->n_stored += status == CISTERN_OK ? n_lines : refusal.upserted;
    return status;
}

static cistern_status take_batch(void *context, const struct cli_batch *batch, cistern_error *err)
{
    struct import *import = context;

    if (cli_job_first_item(&import->job, batch))
        CISTERN_TRY(create(import, err));
    for (size_t i = 0; i < batch->n; i++) {
        const struct cistern_file_record *record = &batch->records[i];
        cistern_status status = record->item.type ? write_line(import, record, err) : CISTERN_OK;

        if (status != CISTERN_OK) {
            cli_source_blame(import->job.sources, batch, i, err);
            CISTERN_TRY(send_lines(import, batch, i, err));
            return status;
        }
    }
    return send_lines(import, batch, batch->n, err);
}

/* ---- The command ---- */

static const char *api_key(void)
{
    const char *key = cli_variable("CISTERN_API_KEY");

    for (const char *c = key; c && *c; c++)
        if (iscntrl((unsigned char)*c))
            cli_refuse(&cli_import,
                       "CISTERN_API_KEY holds a line break or another control character");
    return key;
}

static cistern_status send_files(struct import *import, struct cli_arguments paths,
                                 cistern_error *err)
{
    struct cli_job *job = &import->job;

    job->sources[0].options.metadata = true;
    job->sources[0].limit = (struct cli_limit){ BATCH_RECORDS, BATCH_BYTES };
    CISTERN_TRY(cli_source_find(job->sources, paths, err));
    CISTERN_TRY(cli_source_survey(job->sources, err));
    cli_progress_begin(&job->progress, "sending");
    return cli_source_run(job->sources, &job->progress, take_batch, import, err);
}

static enum cli_exit run(struct cli_arguments arguments)
{
    struct import import = { .client.url = cli_variable("CISTERN_URL") };
    struct cli_job *job = &import.job;
    const struct cli_option options[] = {
        { "url", "URL", "the daemon (default: http://127.0.0.1:7411)", .text = &import.client.url },
        { "cacert", "FILE", "trust this certificate for https", .text = &import.client.cacert },
        CLI_READING_OPTIONS(job),
        {},
    };
    cistern_error err;

    struct cli_arguments operands = cli_job_parse(job, &cli_import, options, arguments);
    import.collection = operands.words[0];
    import.client.url = import.client.url ? import.client.url : "http://127.0.0.1:7411";
    import.client.key = api_key();

    cistern_status status =
        send_files(&import, (struct cli_arguments){ operands.words + 1, operands.n - 1 }, &err);
    cli_client_free(&import.client);
    cli_id_set_free(&import.ids);
    cistern_buffer_free(&import.body);

    enum cli_exit code = cli_job_end(
        job, status, &err, "imported %" PRIu64 " record%s into %s (%" PRIu64 " blank skipped)",
        import.n_stored, cli_plural(import.n_stored), import.collection, job->sources[0].n_blank);
    if (code != CLI_OK && import.n_stored > 0)
        cli_say("imported %" PRIu64 " record%s before that; it is safe to import them again",
                import.n_stored, cli_plural(import.n_stored));
    return code;
}

const struct cli_command cli_import = {
    .name = "import",
    .summary = "Send files' records to a collection of a running daemon",
    .operands = "NAME [FILE]...",
    .details =
        "The collection is created if it is missing. Other fields become metadata. A record\n"
        "without an id gets one from its row and content, so importing twice changes\n"
        "nothing. Files may be gzipped; no file, or -, is standard input. CISTERN_API_KEY\n"
        "holds the daemon's key, and CISTERN_URL may stand for --url.\n\n"
        "  cistern import notes notes.csv --field body\n",
    .least = 1,
    .most = INT_MAX,
    .run = run,
};
