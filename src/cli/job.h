/* What the commands that read files share: their options, sources, output, engine and ending. */
#ifndef CISTERN_CLI_JOB_H
#define CISTERN_CLI_JOB_H

#include <stdatomic.h>

#include "cli/labels.h"
#include "cli/output.h"
#include "cli/source.h"

/* The name of a job's one collection. */
#define CLI_COLLECTION "records"

struct cli_job {
    const struct cli_command *command;
    double began;

    /* From the command line. */
    const char *format, *quoting, *type, *metric, *shingle;
    const char *output_path, *report_path;
    struct cistern_read_options reading;
    cistern_options engine;
    double threshold; /* NAN if absent. */
    double recall;
    unsigned k;

    cistern_settings settings; /* Type and dim are known after the first item. */
    struct cli_source sources[2];
    struct cli_output output, report;
    struct cli_progress progress;
    cistern *db;                   /* Opened at the first item. */
    struct cistern_buffer items;   /* A batch as the engine takes it. */
    struct cistern_buffer scratch; /* For cli_record_id(). */
    atomic_bool engine_open;
    bool misused; /* The failure lies in the command line. */
};

/* Rows for a command's table of options. */
/* clang-format off */
#define CLI_READING_OPTIONS(job)                                                                   \
    { "field", "F", "what to compare (default: the item field, or the only one)",                  \
      .text = &(job)->reading.field },                                                             \
    { "id-field", "F", "where the ids are (default: id)", .text = &(job)->reading.id_field },      \
    { "format", "F", "jsonl, csv, tsv, lines, npy, fvecs, bvecs or libsvm",                        \
      .text = &(job)->format },                                                                    \
    { "quoting", "Q", "a table's quotes enclose cells (csv) or are text (none)",                   \
      .text = &(job)->quoting },                                                                   \
    { "type", "T", "text, set, dense or sparse (default: from the file)", .text = &(job)->type },  \
    { "metric", "M", "jaccard, cosine, dot or euclidean (default: by type)",                       \
      .text = &(job)->metric },                                                                    \
    { "shingle", "S", "for text: word:N, word:N-M or char:N", .text = &(job)->shingle }

#define CLI_ENGINE_OPTIONS(job)                                                                    \
    { "recall", "R", "the share of true matches to find; 1 is exact", .number = &(job)->recall },  \
    { "output", "FILE", "write there, not to standard output", 'o', .text = &(job)->output_path }, \
    { "device", "D", "auto (the default), cpu, opencl or opencl:N",                                \
      .text = &(job)->engine.device },                                                             \
    { "threads", "N", "how many to use (default: all cores)", .count = &(job)->engine.threads },   \
    { "max-memory", "SIZE", "the most for the index, such as 4G (default: 80%)",                   \
      .size = &(job)->engine.max_memory }
/* clang-format on */

/* Starts a zeroed job from the command line, as cli_parse() does. */
struct cli_arguments cli_job_parse(struct cli_job *job, const struct cli_command *command,
                                   const struct cli_option *options,
                                   struct cli_arguments arguments);

/* Checks the sources that have been found, and opens the outputs unless they are among them. */
cistern_status cli_job_open(struct cli_job *job, cistern_error *err);

/* The batch's first item, if it has any and the job has seen none. It completes the settings. */
const cistern_item *cli_job_first_item(struct cli_job *job, const struct cli_batch *batch);

/* Without --threshold, takes `usual`; or refuses if that is NAN. */
cistern_status cli_job_need_threshold(struct cli_job *job, double usual, cistern_error *err);

/* Opens a database in memory, and creates the collection. */
cistern_status cli_job_create(struct cli_job *job, cistern_error *err);

/* The items of a batch, under their keys, without the blank ones. They live until the next call. */
struct cli_items {
    const cistern_item *at;
    size_t n;
};
cistern_status cli_job_items(struct cli_job *job, struct cli_items *out,
                             const struct cli_batch *batch, cistern_error *err);

/* Passes on the engine's `status` for those items, naming the file and line of one at fault. */
cistern_status cli_job_blame(struct cli_job *job, const struct cli_source *source,
                             const struct cli_batch *batch, cistern_status status,
                             cistern_error *err);

/* Adds a batch to the collection. */
cistern_status cli_job_store(struct cli_job *job, const struct cli_source *source,
                             const struct cli_batch *batch, cistern_error *err);

/* Hands a source that is to be indexed to `consume`, in large batches. */
cistern_status cli_job_load(struct cli_job *job, struct cli_source *source, cli_consumer *consume,
                            void *context, cistern_error *err);

/* Completes the index, if there is one, and starts the progress bar's `next_step`. */
cistern_status cli_job_optimize(struct cli_job *job, const char *next_step, cistern_error *err);

/* Frees the job. Says the summary, with the time taken, or else why the job failed. */
[[gnu::format(printf, 4, 5)]]
enum cli_exit cli_job_end(struct cli_job *job, cistern_status status, cistern_error *err,
                          const char *summary, ...);

#endif
