/* One counting pass over more buckets than keys leaves nearly every key within one step of its
 * place. A second pass makes that step, and drops repeats, without a branch to mispredict. */
#include "item/sort.h"

#include <stdlib.h>

#include "base/util.h"
#include "mix.h"

enum {
    STEPS_A_KEY = 8 /* Even keys need a small part of one. */
};

static void distribute(uint64_t *out, uint32_t *counters, const uint64_t *keys, size_t n)
{
    uint32_t n_buckets = (uint32_t)cistern_sort_counters(n), total = 0;

    memset(counters, 0, n_buckets * sizeof *counters);
    for (size_t i = 0; i < n; i++)
        counters[cistern_below(keys[i], n_buckets)]++;
#pragma GCC unroll 2
    for (uint32_t bucket = 0; bucket < n_buckets; bucket++) {
        uint32_t count = counters[bucket];

        counters[bucket] = total;
        total += count;
    }
    for (size_t i = 0; i < n; i++)
        out[counters[cistern_below(keys[i], n_buckets)]++] = keys[i];
}

/* Adds `key` to the `n` sorted ones unless it is there, and gives their new number. */
static size_t insert(uint64_t *sorted, size_t n, uint64_t key, size_t *steps)
{
    size_t at = n;

    while (at && sorted[at - 1] > key)
        at--;
    *steps += n - at;
    if (at && sorted[at - 1] == key)
        return n;
    for (; at <= n; at++) {
        uint64_t displaced = sorted[at];

        sorted[at] = key;
        key = displaced;
    }
    return n + 1;
}

/* An insertion sort that drops repeats. Gives 0, and spoils the keys, if they are far from sorted.
 */
static size_t settle(uint64_t *keys, size_t n)
{
    uint64_t last = keys[0], before_last = UINT64_MAX;
    size_t kept = 1, steps = 0;

    for (size_t i = 1; i < n; i++) {
        uint64_t key = keys[i];

        if (__builtin_expect(key <= before_last, 0)) {
            kept = insert(keys, kept, key, &steps);
            if (steps > STEPS_A_KEY * n)
                return 0;
            last = keys[kept - 1];
            before_last = kept > 1 ? keys[kept - 2] : UINT64_MAX;
            continue;
        }
        uint64_t low = CISTERN_MIN(key, last), high = CISTERN_MAX(key, last);

        keys[kept - 1] = low;
        keys[kept] = high;
        kept += key != last;
        before_last = CISTERN_MAX(before_last, low & -(uint64_t)(key != last));
        last = high;
    }
    return kept;
}

static int compare_keys(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

    return (x > y) - (x < y);
}

size_t cistern_sort_distinct(uint64_t *out, uint32_t *counters, const uint64_t *keys, size_t n)
{
    if (n == 0)
        return 0;
    distribute(out, counters, keys, n);

    size_t n_distinct = settle(out, n);
    if (n_distinct)
        return n_distinct;
    memcpy(out, keys, n * sizeof *out);
    qsort(out, n, sizeof *out, compare_keys);
    return settle(out, n);
}
