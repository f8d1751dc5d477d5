/* cistern graph: every record with its nearest neighbours, in input order. */
#include <inttypes.h>
#include <limits.h>

#include "base/error.h"
#include "cli/job.h"
#include "format/json_write.h"

struct graph {
    struct cli_job job;
    struct cli_labels ids;
    uint64_t n_written, n_edges;
};

static cistern_status take_batch(void *context, const struct cli_batch *batch, cistern_error *err)
{
    struct graph *graph = context;
    struct cli_job *job = &graph->job;

    if (cli_job_first_item(job, batch))
        CISTERN_TRY(cli_job_create(job, err));
    for (size_t i = 0; i < batch->n; i++)
        CISTERN_TRY(cli_labels_add(&graph->ids, batch->first + i, batch->records[i].item.id, err));
    return cli_job_store(job, job->sources, batch, err);
}

static void write_id(struct graph *graph, uint64_t number)
{
    struct cli_job *job = &graph->job;
    cistern_text own = cli_labels_find(&graph->ids, number);

    cistern_write_raw(&job->output.pending, "{\"id\":");
    cistern_write_string(&job->output.pending,
                         cli_record_id(&job->scratch, job->sources, number, own));
}

static cistern_status write_next(struct graph *graph, const cistern_match *matches, size_t n,
                                 cistern_error *err)
{
    struct cli_job *job = &graph->job;
    struct cistern_buffer *out = &job->output.pending;

    write_id(graph, graph->n_written++);
    cistern_write_raw(out, ",\"matches\":[");
    for (size_t i = 0; i < n; i++) {
        write_id(graph, cli_key_number(matches[i].id));
        cistern_write_raw(out, ",\"score\":");
        cistern_write_double(out, matches[i].score);
        cistern_write_raw(out, i + 1 < n ? "}," : "}");
    }
    cistern_write_raw(out, "]}\n");
    graph->n_edges += n;
    cli_progress_show(&job->progress, graph->n_written,
                      (double)graph->n_written / (double)job->sources[0].n_records);
    return cli_output_pass(&job->output, err);
}

/* Blank records are not in the collection, but they get their lines too. */
static cistern_status write_blanks_before(struct graph *graph, uint64_t number, cistern_error *err)
{
    while (graph->n_written < number)
        CISTERN_TRY(write_next(graph, nullptr, 0, err));
    return CISTERN_OK;
}

static cistern_status write_answers(struct graph *graph, cistern_cursor *cursor, cistern_error *err)
{
    for (const cistern_answer *answer;;) {
        CISTERN_TRY(cistern_next(cursor, &answer, err));
        if (!answer)
            return CISTERN_OK;
        CISTERN_TRY(write_blanks_before(graph, cli_key_number(answer->subject.id), err));
        CISTERN_TRY(write_next(graph, answer->matches, answer->n_matches, err));
    }
}

static cistern_status search(struct graph *graph, cistern_error *err)
{
    struct cli_job *job = &graph->job;
    cistern_search_options options = { .k = job->k, .recall = job->recall };
    cistern_cursor *cursor;

    CISTERN_TRY(cli_job_optimize(job, "searching", err));
    CISTERN_TRY(cistern_graph(job->db, &cursor, CLI_COLLECTION, &options, err));

    cistern_status status = write_answers(graph, cursor, err);
    cistern_cursor_free(cursor);
    return status;
}

static cistern_status build(struct graph *graph, struct cli_arguments paths, cistern_error *err)
{
    struct cli_job *job = &graph->job;

    CISTERN_TRY(cli_source_find(job->sources, paths, err));
    CISTERN_TRY(cli_job_open(job, err));
    CISTERN_TRY(cli_job_load(job, job->sources, take_batch, graph, err));
    if (job->db)
        CISTERN_TRY(search(graph, err));
    return write_blanks_before(graph, job->sources[0].n_records, err);
}

static enum cli_exit run(struct cli_arguments arguments)
{
    struct graph graph = { .job.k = 10 };
    struct cli_job *job = &graph.job;
    const struct cli_option options[] = {
        { "k", "K", "neighbours for each record (default: 10)", 'k', .count = &job->k },
        CLI_READING_OPTIONS(job),
        CLI_ENGINE_OPTIONS(job),
        {},
    };
    cistern_error err;

    cistern_status status = build(&graph, cli_job_parse(job, &cli_graph, options, arguments), &err);
    cli_labels_free(&graph.ids);
    return cli_job_end(job, status, &err,
                       "found %" PRIu64 " neighbour%s for %" PRIu64 " record%s (%" PRIu64 " blank)",
                       graph.n_edges, cli_plural(graph.n_edges), graph.n_written,
                       cli_plural(graph.n_written), job->sources[0].n_blank);
}

const struct cli_command cli_graph = {
    .name = "graph",
    .summary = "Write the k-nearest-neighbour graph of files' records",
    .operands = "[FILE]...",
    .details =
        "Each record gets a line of NDJSON: {\"id\", \"matches\": [{\"id\", \"score\"}]}. One\n"
        "without an id is FILE:ROW, counting from 1. Files may be gzipped; no file, or -,\n"
        "is standard input. Text is compared by word:1-2. The default recall is 0.95.\n\n"
        "  cistern graph vectors.npy --metric euclidean -k 15 > graph.jsonl\n",
    .most = INT_MAX,
    .run = run,
};
