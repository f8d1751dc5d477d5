/* Failures: a code for programs and a sentence for people. Whoever detects one words it. */
#ifndef CISTERN_BASE_ERROR_H
#define CISTERN_BASE_ERROR_H

#include <cistern.h>

/* Passes a failure up. Only for functions with nothing to clean up. */
#define CISTERN_TRY(call)                                                                          \
    do {                                                                                           \
        cistern_status tried_ = (call);                                                            \
        if (tried_ != CISTERN_OK)                                                                  \
            return tried_;                                                                         \
    } while (0)

/* Words the error and gives `status`. Macros, so that static analysis sees the value. */
#define cistern_fail(err, status, ...) (cistern_error_set(err, __VA_ARGS__), (status))
#define cistern_no_memory(err) cistern_fail(err, CISTERN_ENOMEM, "out of memory")

/* The message is always valid UTF-8, even where the arguments are not, or are cut short. */
[[gnu::format(printf, 2, 3)]]
void cistern_error_set(cistern_error *err, const char *format, ...);

/* Records that a failure, if `status` is one, concerns position `index` of a batch. */
static inline cistern_status cistern_blame(cistern_error *err, cistern_status status, size_t index)
{
    if (err && status != CISTERN_OK)
        err->item = index + 1;
    return status;
}

/* The two arguments of "%.*s" for the start of a user's text. */
#define CISTERN_QUOTE(text) (int)((text).size < 80 ? (text).size : 80), (text).data

/* CISTERN_ECANCELLED if the caller has asked to stop. */
cistern_status cistern_check_cancel(const cistern_cancel *cancel, cistern_error *err);

struct cistern_log {
    void (*write)(void *context, const char *line); /* May be NULL. */
    void *context;
};

[[gnu::format(printf, 2, 3)]]
void cistern_log(const struct cistern_log *log, const char *format, ...);

#endif
