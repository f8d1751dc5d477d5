/* A file that is written beside its target, and takes its place only when it is whole. For the main
 * thread only. */
#ifndef CISTERN_CLI_DRAFT_H
#define CISTERN_CLI_DRAFT_H

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>

struct cli_draft {
    char path[PATH_MAX];
    char target[PATH_MAX]; /* Absolute, and without symbolic links. */
    atomic_bool exists;
};

/* Opens a draft for `path`; or gives NULL and sets errno. What cannot be replaced, such as a pipe,
 * a device or /dev/stdout, is opened itself and leaves *out alone. Two drafts may exist at once. */
FILE *cli_draft_open(struct cli_draft **out, const char *path);

/* False, with errno, if it fails. */
bool cli_draft_publish(struct cli_draft *draft);

/* Removes the draft unless it was published. So does a signal that ends the process. */
void cli_draft_free(struct cli_draft *draft);

#endif
