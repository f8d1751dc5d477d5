/* What the program says on standard error. */
#ifndef CISTERN_CLI_MESSAGE_H
#define CISTERN_CLI_MESSAGE_H

#include <stdarg.h>
#include <stdint.h>

/* One line on standard error, after "cistern: ". Control characters are masked, so that users'
 * text can neither forge a line nor drive the terminal. Safe from any thread. */
[[gnu::format(printf, 1, 2)]]
void cli_say(const char *format, ...);
[[gnu::format(printf, 1, 0)]]
void cli_say_list(const char *format, va_list arguments);

/* The same, as a callback for the library. */
void cli_log(void *context, const char *line);

/* Shows a line that the next one, or a message, will replace. Only for a terminal. */
void cli_show_status(const char *line);

static inline const char *cli_plural(uint64_t n)
{
    return n == 1 ? "" : "s";
}

#endif
