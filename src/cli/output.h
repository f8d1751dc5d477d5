/* A file that a command writes, through a buffer. */
#ifndef CISTERN_CLI_OUTPUT_H
#define CISTERN_CLI_OUTPUT_H

#include <cistern.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/buffer.h"

/* Start it zeroed. Append to `pending`, and call cli_output_pass() now and then. */
struct cli_output {
    const char *name;
    FILE *file;
    struct cistern_buffer pending;
};

/* Here a NULL path, or "-", is standard output. */
bool cli_output_is(const char *path, const struct stat *file);
cistern_status cli_output_open(struct cli_output *output, const char *path, cistern_error *err);
cistern_status cli_output_open_temporary(struct cli_output *output, cistern_error *err);

/* Writes what is pending, if there is much of it. */
cistern_status cli_output_pass(struct cli_output *output, cistern_error *err);

/* Appends all that was written to a temporary output. */
cistern_status cli_output_copy(struct cli_output *output, struct cli_output *temporary,
                               cistern_error *err);

/* Gives `status` if that is a failure, and else tells whether everything was written. */
cistern_status cli_output_close(struct cli_output *output, cistern_status status,
                                cistern_error *err);

/* A cell of CSV, which a spreadsheet will not run as a formula. */
void cli_write_cell(struct cistern_buffer *out, cistern_text cell);

#endif
