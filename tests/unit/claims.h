/* What the tests of checks on input share. */
#ifndef CISTERN_TESTS_CLAIMS_H
#define CISTERN_TESTS_CLAIMS_H

#include "base/util.h"
#include "support/scratch.h"

#define CLAIM(name) static void name(void **)

/* Asserts CISTERN_EINVAL, with `words` in the message. The call passes `&err`, declared here. */
#define assert_refusal(call, words)                                                                \
    do {                                                                                           \
        cistern_error err = { "success" };                                                         \
        check_refusal(call, &err, words);                                                          \
    } while (0)

static inline void check_refusal(cistern_status status, const cistern_error *err, const char *words)
{
    if (status != CISTERN_EINVAL || !strstr(err->message, words))
        fail_with("gave %d, \"%s\", where a refusal with \"%s\" was due", status, err->message,
                  words);
}

#endif
