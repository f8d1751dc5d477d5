/* The frame around import, dedup, link and graph. */
#include "cli/job.h"

#include <math.h>
#include <stdarg.h>
#include <unistd.h>

#include "base/error.h"
#include "base/util.h"

/* ---- Starting ---- */

static void interpret_names(struct cli_job *job)
{
    cistern_settings *settings = &job->settings;

    if (job->format && !(job->reading.format = cistern_format_named(job->format)))
        cli_refuse(job->command, "there is no format \"%s\"", job->format);
    if (job->quoting && strcmp(job->quoting, "csv") == 0)
        job->reading.quoting = CISTERN_CSV_QUOTING;
    else if (job->quoting && strcmp(job->quoting, "none") == 0)
        job->reading.quoting = CISTERN_NO_QUOTING;
    else if (job->quoting)
        cli_refuse(job->command, "--quoting takes csv or none, not \"%s\"", job->quoting);
    if (job->type && !(job->reading.type = cistern_type_named(job->type)))
        cli_refuse(job->command, "there is no type \"%s\"", job->type);
    if (job->metric && !(settings->metric = cistern_metric_named(job->metric)))
        cli_refuse(job->command, "there is no metric \"%s\"", job->metric);
    if (job->shingle && strlen(job->shingle) >= sizeof settings->shingle)
        cli_refuse(job->command, "there is no shingle \"%s\"", job->shingle);
    snprintf(settings->shingle, sizeof settings->shingle, "%s", job->shingle ? job->shingle : "");
}

struct cli_arguments cli_job_parse(struct cli_job *job, const struct cli_command *command,
                                   const struct cli_option *options, struct cli_arguments arguments)
{
    job->command = command;
    job->began = cistern_now();
    job->threshold = job->recall = NAN;

    struct cli_arguments operands = cli_parse(command, options, arguments);
    interpret_names(job);
    if (job->recall <= 0 || job->recall > 1)
        cli_refuse(command, "--recall takes a share above 0 and up to 1, not %g", job->recall);
    if (job->k > CISTERN_MAX_K)
        cli_refuse(command, "-k takes at most %d, not %u", CISTERN_MAX_K, job->k);
    if (command->most > command->least && operands.n == command->least && isatty(STDIN_FILENO))
        cli_refuse(command, "%s needs a file, or a pipe into it", command->name);

    job->recall = isnan(job->recall) ? 0 : job->recall;
    job->settings.has_threshold = !isnan(job->threshold);
    job->settings.threshold = job->settings.has_threshold ? job->threshold : 0;
    job->reading.notes.write = cli_log;
    job->sources[0].options = job->sources[1].options = job->reading;
    job->progress.visible = cli_progress_possible();
    return operands;
}

static cistern_status blame_options(struct cli_job *job, cistern_status status)
{
    job->misused = status == CISTERN_EINVAL;
    return status;
}

static cistern_status spare_inputs(struct cli_job *job, const char *path, cistern_error *err)
{
    for (size_t s = 0; s < CISTERN_COUNT(job->sources); s++) {
        for (size_t i = 0; i < job->sources[s].n_files; i++) {
            const struct cli_file *file = &job->sources[s].files[i];

            if (cli_output_is(path, &file->facts))
                return cistern_fail(
                    err, blame_options(job, CISTERN_EINVAL),
                    "%s is both an input and %s%s; write to another file", file->name,
                    path ? "an output" : "standard output",
                    !path && !file->facts.st_size ? ", and the shell's > has emptied it" : "");
        }
    }
    return CISTERN_OK;
}

static cistern_status open_report(struct cli_job *job, cistern_error *err)
{
    CISTERN_TRY(blame_options(job, cli_output_open(&job->report, job->report_path, err)));
    if (cli_outputs_collide(&job->output, &job->report))
        return cistern_fail(err, blame_options(job, CISTERN_EINVAL),
                            "the report and the records cannot both go to %s", job->output.name);
    return CISTERN_OK;
}

cistern_status cli_job_open(struct cli_job *job, cistern_error *err)
{
    CISTERN_TRY(spare_inputs(job, job->output_path, err));
    if (job->report_path)
        CISTERN_TRY(spare_inputs(job, job->report_path, err));
    for (size_t s = 0; s < CISTERN_COUNT(job->sources); s++)
        CISTERN_TRY(cli_source_survey(&job->sources[s], err));

    CISTERN_TRY(blame_options(job, cli_output_open(&job->output, job->output_path, err)));
    job->progress.visible &= !isatty(fileno(job->output.file));
    return job->report_path ? open_report(job, err) : CISTERN_OK;
}

/* ---- The collection ---- */

const cistern_item *cli_job_first_item(struct cli_job *job, const struct cli_batch *batch)
{
    for (size_t i = 0; i < batch->n && !job->settings.type; i++) {
        const cistern_item *item = &batch->records[i].item;

        job->settings.type = item->type;
        job->settings.dim = item->type == CISTERN_DENSE ? (uint32_t)item->n_values : 0;
        if (item->type)
            return item;
    }
    return nullptr;
}

cistern_status cli_job_need_threshold(struct cli_job *job, double usual, cistern_error *err)
{
    if (job->settings.has_threshold)
        return CISTERN_OK;
    if (isnan(usual))
        return cistern_fail(err, blame_options(job, CISTERN_EINVAL),
                            "say with --threshold how close vectors must be: a least cosine such "
                            "as 0.95, a least dot product, or a greatest Euclidean distance");
    job->settings.has_threshold = true;
    job->settings.threshold = usual;
    return CISTERN_OK;
}

/* Most machines have no GPU. That is news only to someone who has asked about the device. */
static void log_engine(void *context, const char *line)
{
    const struct cli_job *job = context;

    if (job->engine_open || job->engine.device)
        cli_say("%s", line);
}

cistern_status cli_job_create(struct cli_job *job, cistern_error *err)
{
    job->engine.log = log_engine;
    job->engine.log_context = job;
    CISTERN_TRY(blame_options(job, cistern_open(&job->db, &job->engine, err)));
    job->engine_open = true;
    return blame_options(job,
                         cistern_create(job->db, &(bool){}, CLI_COLLECTION, &job->settings, err));
}

cistern_status cli_job_items(struct cli_job *job, struct cli_items *out,
                             const struct cli_batch *batch, cistern_error *err)
{
    cistern_item *items =
        cistern_buffer_reuse(&job->items, batch->n * (sizeof *items + CLI_KEY_SIZE));
    size_t n = 0;

    if (!items)
        return cistern_no_memory(err);
    for (size_t i = 0; i < batch->n; i++) {
        char *key = (char *)(items + batch->n) + n * CLI_KEY_SIZE;

        if (!batch->records[i].item.type)
            continue;
        cli_write_key(key, batch->first + i);
        items[n] = batch->records[i].item;
        items[n++].id = (cistern_text){ key, CLI_KEY_SIZE };
    }
    *out = (struct cli_items){ items, n };
    return CISTERN_OK;
}

cistern_status cli_job_blame(struct cli_job *job, const struct cli_source *source,
                             const struct cli_batch *batch, cistern_status status,
                             cistern_error *err)
{
    const cistern_item *items = (const cistern_item *)(void *)job->items.data;

    if (status == CISTERN_OK || !err->item)
        return blame_options(job, status);
    cli_source_blame(source, batch, cli_key_number(items[err->item - 1].id) - batch->first, err);
    return status;
}

cistern_status cli_job_store(struct cli_job *job, const struct cli_source *source,
                             const struct cli_batch *batch, cistern_error *err)
{
    struct cli_items items;

    CISTERN_TRY(cli_job_items(job, &items, batch, err));
    if (items.n == 0)
        return CISTERN_OK;
    return cli_job_blame(job, source, batch,
                         cistern_upsert(job->db, CLI_COLLECTION, items.at, items.n, err), err);
}

cistern_status cli_job_load(struct cli_job *job, struct cli_source *source, cli_consumer *consume,
                            void *context, cistern_error *err)
{
    source->limit = (struct cli_limit){ .records = 1 << 18, .bytes = 64 << 20 };
    cli_progress_begin(&job->progress, "reading");
    return cli_source_run(source, &job->progress, consume, context, err);
}

cistern_status cli_job_optimize(struct cli_job *job, const char *next_step, cistern_error *err)
{
    cli_progress_begin(&job->progress, "indexing");
    if (job->db)
        CISTERN_TRY(cistern_optimize(job->db, CLI_COLLECTION, err));
    cli_progress_begin(&job->progress, next_step);
    return CISTERN_OK;
}

/* ---- Ending ---- */

enum cli_exit cli_job_end(struct cli_job *job, cistern_status status, cistern_error *err,
                          const char *summary, ...)
{
    char line[300];
    va_list arguments;

    if (status == CISTERN_OK && job->scratch.failed)
        status = cistern_no_memory(err);
    status = cli_output_close(&job->report, status, err);
    status = cli_output_close(&job->output, status, err);
    status = cli_output_publish(&job->report, status, err);
    status = cli_output_publish(&job->output, status, err);
    if (job->db)
        cistern_close(job->db);
    for (size_t s = 0; s < CISTERN_COUNT(job->sources); s++)
        cli_source_free(&job->sources[s]);
    cistern_buffer_free(&job->items);
    cistern_buffer_free(&job->scratch);

    va_start(arguments, summary);
    vsnprintf(line, sizeof line, summary, arguments);
    va_end(arguments);
    if (status == CISTERN_OK)
        cli_say("%s in %.1f s", line, cistern_now() - job->began);

    enum cli_exit code = cli_conclude(status, err);
    return job->misused ? CLI_USAGE : code;
}
