/* cmocka, with what it needs before it, and what the tests of checks share. */
#ifndef CISTERN_TESTS_CLAIMS_H
#define CISTERN_TESTS_CLAIMS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/util.h"
#include "mix.h"

#define CLAIM(name) static void name(void **state __attribute__((unused)))

#define assert_ok(call) assert_int_equal(call, CISTERN_OK)

static inline void assert_refusal(cistern_status status, const cistern_error *err,
                                  const char *words)
{
    if (status != CISTERN_EINVAL)
        fail_msg("status %d where a refusal with \"%s\" was due", status, words);
    else if (!strstr(err->message, words))
        fail_msg("\"%s\" lacks \"%s\"", err->message, words);
}

/* The next of a seeded stream of numbers below `n`. */
static inline uint32_t draw(uint64_t *stream, size_t n)
{
    return cistern_below(cistern_random(0, ++*stream), (uint32_t)n);
}

#endif
