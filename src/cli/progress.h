/* A progress bar on standard error, if that is a terminal. */
#ifndef CISTERN_CLI_PROGRESS_H
#define CISTERN_CLI_PROGRESS_H

#include <stdint.h>

struct cli_progress {
    bool visible;
    const char *step;
    double began, drawn;
};

bool cli_progress_possible(void);

/* Starts a step, such as "reading", which has a clock of its own. */
void cli_progress_begin(struct cli_progress *progress, const char *step);

/* `share` is how much of the step is done; 0 if that is unknown. Cheap enough for every record. */
void cli_progress_show(struct cli_progress *progress, uint64_t records, double share);

#endif
