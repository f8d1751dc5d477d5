#include "cli/message.h"

#include <ctype.h>
#include <stdatomic.h>
#include <stdio.h>

#define ERASE_LINE "\r\033[K"

static atomic_bool status_shown;

void cli_show_status(const char *line)
{
    status_shown = true;
    fprintf(stderr, ERASE_LINE "%.79s", line);
}

void cli_say_list(const char *format, va_list arguments)
{
    char line[2048];

    vsnprintf(line, sizeof line, format, arguments);
    for (char *c = line; *c; c++) {
        if (c[0] == '\xc2' && (c[1] & 0xe0) == 0x80) /* U+0080 to U+009F are controls too. */
            c[0] = c[1] = '?';
        else if (iscntrl((unsigned char)*c))
            *c = '?';
    }
    fprintf(stderr, "%scistern: %s\n", atomic_exchange(&status_shown, false) ? ERASE_LINE : "",
            line);
}

void cli_say(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    cli_say_list(format, arguments);
    va_end(arguments);
}

void cli_log(void *, const char *line)
{
    cli_say("%s", line);
}
