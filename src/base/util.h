/* Arithmetic and comparisons too small for a file each. */
#ifndef CISTERN_BASE_UTIL_H
#define CISTERN_BASE_UTIL_H

#include <cistern.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

#define CISTERN_COUNT(array) (sizeof(array) / sizeof *(array))
#define CISTERN_MIN(a, b) ((a) < (b) ? (a) : (b))
#define CISTERN_MAX(a, b) ((a) > (b) ? (a) : (b))

/* How many groups of `size` hold `n`. */
static inline size_t cistern_groups_of(size_t n, size_t size)
{
    return (n + size - 1) / size;
}

static inline size_t cistern_round_up(size_t n, size_t multiple)
{
    return cistern_groups_of(n, multiple) * multiple;
}

/* The least b with 2^b >= n. */
static inline unsigned cistern_log2_ceil(uint64_t n)
{
    return n <= 1 ? 0 : 64 - (unsigned)__builtin_clzll(n - 1);
}

static inline cistern_text cistern_text_of(const char *string)
{
    return (cistern_text){ string, strlen(string) };
}

/* Byte order, which for UTF-8 is code point order. */
static inline int cistern_text_compare(cistern_text a, cistern_text b)
{
    size_t common = CISTERN_MIN(a.size, b.size);
    int order = common ? memcmp(a.data, b.data, common) : 0;

    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static inline bool cistern_text_equal(cistern_text a, cistern_text b)
{
    return a.size == b.size && cistern_text_compare(a, b) == 0;
}

static inline bool cistern_text_starts(cistern_text text, cistern_text start)
{
    return cistern_text_equal((cistern_text){ text.data, CISTERN_MIN(text.size, start.size) },
                              start);
}

/* Reference counts. cistern_unref() is true for the caller who must free the object. */
static inline void cistern_ref(atomic_size_t *refs)
{
    atomic_fetch_add_explicit(refs, 1, memory_order_relaxed);
}

static inline bool cistern_unref(atomic_size_t *refs)
{
    return atomic_fetch_sub_explicit(refs, 1, memory_order_acq_rel) == 1;
}

/* Seconds on a clock that never goes back. */
static inline double cistern_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#endif
