/* Sorting for keys whose high bits are evenly spread, as those of fingerprints are. */
#ifndef CISTERN_ITEM_SORT_H
#define CISTERN_ITEM_SORT_H

#include <stddef.h>
#include <stdint.h>

/* How many counters sorting `n` keys needs. `n` is below 2^30. */
static inline size_t cistern_sort_counters(size_t n)
{
    return 2 * n;
}

/* Writes the distinct keys in ascending order to `out`, which has room for `n` and is apart from
 * `keys`, and gives their number. Linear on even keys, repeated or not; n log n on any. */
size_t cistern_sort_distinct(uint64_t *out, uint32_t *counters, const uint64_t *keys, size_t n);

#endif
