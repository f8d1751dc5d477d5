#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <utf8proc.h>

static void mask_invalid_utf8(char *text)
{
    while (*text) {
        utf8proc_int32_t code;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text, -1, &code);

        if (size > 0)
            text += size;
        else
            *text++ = '?';
    }
}

void cistern_error_set(cistern_error *err, const char *format, ...)
{
    va_list arguments;

    if (!err)
        return;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    mask_invalid_utf8(err->message);
    err->item = 0;
}

cistern_status cistern_check_cancel(const cistern_cancel *cancel, cistern_error *err)
{
    if (cancel && cancel->requested && cancel->requested(cancel->context))
        return cistern_fail(err, CISTERN_ECANCELLED, "the work was cancelled");
    return CISTERN_OK;
}

void cistern_log(const struct cistern_log *log, const char *format, ...)
{
    char line[800];
    va_list arguments;

    if (!log || !log->write)
        return;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    log->write(log->context, line);
}
