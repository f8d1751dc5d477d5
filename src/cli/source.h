/* The records of several files, in batches. Records are numbered from 0 across all the files. */
#ifndef CISTERN_CLI_SOURCE_H
#define CISTERN_CLI_SOURCE_H

#include <sys/stat.h>

#include "cli/command.h"
#include "cli/progress.h"
#include "format/reader.h"

struct cli_file {
    const char *path; /* NULL for standard input. */
    const char *name;
    char *label; /* Owned. The name as UTF-8, for ids. */
    struct stat facts;
    uint64_t first; /* The number of its first record, once it is reached. */
};

struct cli_batch {
    const struct cistern_file_record *records;
    size_t n;
    uint64_t first; /* The number of records[0]. */
};

struct cli_limit {
    size_t records, bytes;
};

struct cli_source {
    /* Set by the caller, as is `limit` between batches. A change may act one batch late. */
    struct cistern_read_options options;
    bool uniform; /* The files must be so alike that their records can share one. */
    struct cli_limit limit;

    struct cli_file *files;
    size_t n_files;

    /* These describe the batches that have been handed over. */
    size_t n_reached;
    uint64_t n_records, n_blank;
    const struct cistern_reader *model; /* Of the first file that is not empty. For its layout. */

    struct cli_read_ahead *ahead;
};

/* Finds the files, but reads nothing. No paths, or "-", means standard input. */
cistern_status cli_source_find(struct cli_source *source, struct cli_arguments paths,
                               cistern_error *err);
void cli_source_free(struct cli_source *source);

/* Checks how each of several files begins, so that a mistake shows before any work is done. */
cistern_status cli_source_survey(const struct cli_source *source, cistern_error *err);

typedef cistern_status cli_consumer(void *context, const struct cli_batch *batch,
                                    cistern_error *err);

/* Hands over each batch, none of them empty, while another thread may read the next. All records
 * before a bad one are handed over. */
cistern_status cli_source_run(struct cli_source *source, struct cli_progress *progress,
                              cli_consumer *consume, void *context, cistern_error *err);

/* The file that holds a record which has been handed over. */
const struct cli_file *cli_source_file(const struct cli_source *source, uint64_t number);

/* Puts the file and line of the batch's record `i` before the message. */
void cli_source_blame(const struct cli_source *source, const struct cli_batch *batch, size_t i,
                      cistern_error *err);

#endif
