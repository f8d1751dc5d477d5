/* A file that a command writes, through a buffer. A regular file appears whole or not at all. */
#ifndef CISTERN_CLI_OUTPUT_H
#define CISTERN_CLI_OUTPUT_H

#include <cistern.h>
#include <stdio.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/buffer.h"
#include "cli/draft.h"

/* Start it zeroed. Append to `pending`, and call cli_output_pass() now and then. */
struct cli_output {
    const char *name;
    FILE *file;
    gzFile gzip;             /* Writes to `file`, if the name ends in .gz. */
    struct cli_draft *draft; /* What `file` is, if the name is of a regular file. */
    struct cistern_buffer pending;
};

/* Here a NULL path, or "-", is standard output. */
bool cli_output_is(const char *path, const struct stat *file);
cistern_status cli_output_open(struct cli_output *output, const char *path, cistern_error *err);
cistern_status cli_output_open_temporary(struct cli_output *output, cistern_error *err);

/* Whether two open outputs would end in one file. */
bool cli_outputs_collide(const struct cli_output *a, const struct cli_output *b);

/* Writes what is pending, if there is much of it. */
cistern_status cli_output_pass(struct cli_output *output, cistern_error *err);

/* Appends all that was written to a temporary output. */
cistern_status cli_output_copy(struct cli_output *output, struct cli_output *temporary,
                               cistern_error *err);

/* Gives `status` if that is a failure, and else tells whether everything was written. */
cistern_status cli_output_close(struct cli_output *output, cistern_status status,
                                cistern_error *err);

/* After closing: gives the file its name or, if `status` is a failure, leaves what had that name.
 */
cistern_status cli_output_publish(struct cli_output *output, cistern_status status,
                                  cistern_error *err);

#endif
