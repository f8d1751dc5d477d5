/* cistern dedup: copies the records that are not near-duplicates of earlier ones.
 *
 * It makes one pass, and the engine keeps the content of kept records on disk, so memory grows with
 * their number and not with their size. */
#include <inttypes.h>
#include <limits.h>
#include <math.h>

#include "base/error.h"
#include "base/temporary.h"
#include "base/util.h"
#include "cli/job.h"
#include "format/json_write.h"

/* Each batch becomes a segment that all later ones search, so batches grow with what is kept. While
 * one is checked, it takes about ten times its bytes. */
enum {
    LEAST_BATCH = 1 << 16,
    LEAST_BATCH_BYTES = 16 << 20,

    KEPT_PER_BATCH_RECORD = 8,
    BATCH_BYTES_A_KEPT_RECORD = 16,
    MEMORY_A_BATCH_BYTE = 32
};

struct dedup {
    struct cli_job job;
    struct cli_labels ids;      /* Of the kept records that have their own, for the report. */
    struct cli_output *records; /* The job's output, or `held`. */
    struct cli_output held;     /* Records that wait for a header which counts them. */
    bool line_open;             /* What was last written lacks a line end. */
    uint64_t n_kept;
};

/* ---- Writing ---- */

static cistern_status copy_raw(struct dedup *dedup, cistern_text raw, cistern_error *err)
{
    const struct cistern_reader *model = dedup->job.sources[0].model;
    struct cistern_buffer *out = &dedup->records->pending;

    if (raw.size == 0)
        return CISTERN_OK;
    if (dedup->line_open)
        cistern_buffer_append(out, &model->input.line_end, 1);
    cistern_buffer_append(out, raw.data, raw.size);
    dedup->line_open =
        !model->format->binary && raw.data[raw.size - 1] != '\n' && raw.data[raw.size - 1] != '\r';
    return cli_output_pass(dedup->records, err);
}

static cistern_status begin_output(struct dedup *dedup, cistern_error *err)
{
    const struct cistern_reader *model = dedup->job.sources[0].model;

    if (dedup->records || !model)
        return CISTERN_OK;
    dedup->records = model->format->recount ? &dedup->held : &dedup->job.output;
    if (model->format->recount)
        return cli_output_open_temporary(&dedup->held, err);
    cistern_write_raw(&dedup->records->pending, model->input.has_bom ? CISTERN_BOM : "");
    return copy_raw(dedup, model->layout.header, err);
}

static cistern_status end_output(struct dedup *dedup, cistern_error *err)
{
    const struct cistern_reader *model = dedup->job.sources[0].model;

    CISTERN_TRY(begin_output(dedup, err)); /* A file may be a header alone. */
    if (dedup->records != &dedup->held)
        return CISTERN_OK;
    model->format->recount(model, &dedup->job.output.pending, dedup->n_kept);
    return cli_output_copy(&dedup->job.output, &dedup->held, err);
}

static cistern_status keep(struct dedup *dedup, const struct cistern_file_record *record,
                           uint64_t number, cistern_error *err)
{
    dedup->n_kept++;
    if (dedup->job.report.file)
        CISTERN_TRY(cli_labels_add(&dedup->ids, number, record->item.id, err));
    return copy_raw(dedup, record->raw, err);
}

static cistern_status report(struct dedup *dedup, const struct cistern_file_record *record,
                             uint64_t number, const cistern_match *match, cistern_error *err)
{
    struct cli_job *job = &dedup->job;
    struct cistern_buffer *out = &job->report.pending;
    uint64_t original = cli_key_number(match->id);

    cistern_write_raw(out, "{\"id\":");
    cistern_write_string(out, cli_record_id(&job->scratch, job->sources, number, record->item.id));
    cistern_write_raw(out, ",\"duplicate_of\":");
    cistern_write_string(out, cli_record_id(&job->scratch, job->sources, original,
                                            cli_labels_find(&dedup->ids, original)));
    cistern_write_raw(out, ",\"score\":");
    cistern_write_double(out, match->score);
    cistern_write_raw(out, "}\n");
    return cli_output_pass(&job->report, err);
}

/* `results` has an answer for each record that is not blank. */
static cistern_status write_batch(struct dedup *dedup, const struct cli_batch *batch,
                                  const cistern_results *results, cistern_error *err)
{
    CISTERN_TRY(begin_output(dedup, err));
    for (size_t i = 0, n_answered = 0; i < batch->n; i++) {
        const struct cistern_file_record *record = &batch->records[i];
        const cistern_answer *answer =
            results && record->item.type ? &results->answers[n_answered++] : nullptr;

        if (!answer || answer->n_matches == 0)
            CISTERN_TRY(keep(dedup, record, batch->first + i, err));
        else if (dedup->job.report.file)
            CISTERN_TRY(report(dedup, record, batch->first + i, answer->matches, err));
    }
    return CISTERN_OK;
}

/* ---- Deciding ---- */

static cistern_status create(struct cli_job *job, cistern_error *err)
{
    bool jaccard = job->settings.type == CISTERN_TEXT || job->settings.type == CISTERN_SET ||
                   job->settings.metric == CISTERN_JACCARD;

    job->engine.spill = cistern_temporary_folder();
    CISTERN_TRY(cli_job_need_threshold(job, jaccard ? 0.8 : NAN, err));
    return cli_job_create(job, err);
}

static struct cli_limit next_limit(const struct dedup *dedup)
{
    size_t bytes = CISTERN_MAX(LEAST_BATCH_BYTES, dedup->n_kept * BATCH_BYTES_A_KEPT_RECORD);
    size_t memory =
        dedup->job.db ? cistern_get_info(dedup->job.db).max_memory : dedup->job.engine.max_memory;

    return (struct cli_limit){ CISTERN_MAX(LEAST_BATCH, dedup->n_kept / KEPT_PER_BATCH_RECORD),
                               memory ? CISTERN_MIN(bytes, memory / MEMORY_A_BATCH_BYTE + 1)
                                      : bytes };
}

static cistern_status take_batch(void *context, const struct cli_batch *batch, cistern_error *err)
{
    struct dedup *dedup = context;
    struct cli_job *job = &dedup->job;
    cistern_duplicate_options options = { .recall = job->recall };
    cistern_results *results = nullptr;
    cistern_status status = CISTERN_OK;
    struct cli_items items;

    if (cli_job_first_item(job, batch))
        CISTERN_TRY(create(job, err));
    CISTERN_TRY(cli_job_items(job, &items, batch, err));
    if (items.n > 0)
        status = cistern_dedup(job->db, &results, CLI_COLLECTION, items.at, items.n, &options,
                               false, err);
    CISTERN_TRY(cli_job_blame(job, job->sources, batch, status, err));

    status = write_batch(dedup, batch, results, err);
    cistern_results_free(results);
    job->sources[0].limit = next_limit(dedup);
    return status;
}

static cistern_status deduplicate(struct dedup *dedup, struct cli_arguments paths,
                                  cistern_error *err)
{
    struct cli_job *job = &dedup->job;

    job->sources[0].uniform = true;
    job->sources[0].limit = next_limit(dedup);
    CISTERN_TRY(cli_source_find(job->sources, paths, err));
    CISTERN_TRY(cli_job_open(job, err));
    cli_progress_begin(&job->progress, "checking");
    CISTERN_TRY(cli_source_run(job->sources, &job->progress, take_batch, dedup, err));
    return end_output(dedup, err);
}

static enum cli_exit run(struct cli_arguments arguments)
{
    struct dedup dedup = {};
    struct cli_job *job = &dedup.job;
    const struct cli_option options[] = {
        { "threshold", "T", "drop at this score or better (Jaccard's default: 0.8)",
          .number = &job->threshold },
        { "report", "FILE", "list there what was dropped and why, as NDJSON",
          .text = &job->report_path },
        CLI_READING_OPTIONS(job),
        CLI_ENGINE_OPTIONS(job),
        {},
    };
    cistern_error err;

    struct cli_arguments paths = cli_job_parse(job, &cli_dedup, options, arguments);
    cistern_status status = cli_output_close(&dedup.held, deduplicate(&dedup, paths, &err), &err);
    uint64_t n = job->sources[0].n_records, n_dropped = n - dedup.n_kept;

    cli_labels_free(&dedup.ids);
    return cli_job_end(job, status, &err,
                       "kept %" PRIu64 " of %" PRIu64 " record%s (%" PRIu64
                       " blank) and dropped %" PRIu64 " duplicate%s",
                       dedup.n_kept, n, cli_plural(n), job->sources[0].n_blank, n_dropped,
                       cli_plural(n_dropped));
}

const struct cli_command cli_dedup = {
    .name = "dedup",
    .summary = "Copy files' records, without their near-duplicates",
    .operands = "[FILE]...",
    .details = "The first of each group is written, byte for byte. Files may be gzipped; no file,\n"
               "or -, is standard input. Text is compared by word:1-2, at recall 0.99. Kept\n"
               "records wait in TMPDIR, else /var/tmp.\n\n"
               "  cistern dedup corpus.jsonl.gz --report dropped.jsonl > clean.jsonl\n",
    .most = INT_MAX,
    .run = run,
};
