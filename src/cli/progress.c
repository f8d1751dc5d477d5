/* The progress bar. It keeps within 80 columns, and its status line gives way to any message. */
#include "cli/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/util.h"
#include "cli/message.h"

#define FULL_BAR "===================="

static const double seconds_between_frames = 0.1;

bool cli_progress_possible(void)
{
    const char *terminal = getenv("TERM");

    return isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
}

void cli_progress_begin(struct cli_progress *progress, const char *step)
{
    *progress = (struct cli_progress){ progress->visible, step, .began = cistern_now() };
    if (progress->visible)
        cli_show_status(step);
}

void cli_progress_show(struct cli_progress *progress, uint64_t records, double share)
{
    double now = progress->visible ? cistern_now() : 0, spent = now - progress->began;
    char bar[40] = "", time_left[40] = "", line[160];

    if (now - progress->drawn < seconds_between_frames || spent <= 0)
        return;
    progress->drawn = now;
    if (share > 0) {
        int width = (int)strlen(FULL_BAR);
        double done = CISTERN_MIN(share, 1.0);
        unsigned left = (unsigned)CISTERN_MIN(spent * (1 - done) / done + 0.5, 1e7);

        snprintf(bar, sizeof bar, " [%-*.*s] %3d%%", width, (int)(done * width), FULL_BAR,
                 (int)(done * 100));
        snprintf(time_left, sizeof time_left, ", %u:%02u left", left / 60, left % 60);
    }
    snprintf(line, sizeof line, "%s%s %" PRIu64 " records, %.0f/s%s", progress->step, bar, records,
             (double)records / spent, time_left);
    cli_show_status(line);
}
